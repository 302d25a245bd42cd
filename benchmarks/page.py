"""What an open page costs the agent, and whether busy clients cost it any samples.

One agent with four simulated points runs with no client, then with a page open in Chromium, then with
clients that ask as fast as they can. `--screenshot FILE` instead pictures the page of a failing bearing.

`--year` instead fills a state folder with a year of 20 triaxial points, times each view of it, and counts
the bytes that one more day of one point's history and spectra sends to the disk.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psutil

from edgeagent.config.viewing import WebConfig
from edgeagent.daemon.bus import iso_time
from edgeagent.outputs.messages import encode
from edgeagent.outputs.spectra import measured_spectra, pack, setup_of
from edgeagent.outputs.trends import values_of
from edgeagent.states import BEARING_FAULTS
from edgeagent.storage import trend_rows
from edgeagent.storage.history import SAVE_INTERVAL_S
from edgeagent.storage.spectra import Entry
from edgeagent.storage.trend_rows import TrendRow
from edgeagent.units import DAY_S, HOUR_S, MINUTE_S
from tests.support.processes import cpu_s, proportional_mb, wait_for
from tests.support.views import (
    ALARM,
    EXPLAINED,
    Plant,
    chromium,
    event,
    fetch,
    machine_frame,
    measurement,
    open_page,
    running_agent,
    simulated_point,
    state,
)

BUSY_CLIENTS = 16
YEAR_POINTS = {f"point{n}": f"machine{n // 2}" for n in range(20)}
MINUTES_DAYS = 5
SHAFT_LEVELS = {
    axis: {f"{line}_mm_s": 1.2345 for line in ("1x", "2x", "harmonics", "vane_pass")} for axis in "xyz"
}
MEASURED = {
    "octaves_db": {str(14 * 2**n): -31.4 for n in range(11)},
    "defect_tones_db": dict.fromkeys(BEARING_FAULTS, -51.4),
    "rpm": 1800.0,
    "shaft_levels": SHAFT_LEVELS,
    "mde": [0.5],
    "rcmae": [0.5],
}


def measure(folder: Path, seconds: float, warm_up_s: float) -> None:
    points = [simulated_point(f"point{n}", seed=n) for n in range(4)]
    with running_agent(folder, *points) as agent, chromium() as browser:

        def ask_for(until_s: float) -> None:
            while time.monotonic() < until_s:
                fetch(f"{agent.url}api/frame?point=point0")

        def report(what: str, busy_clients: int = 0) -> None:
            before_s, started_s = cpu_s(agent.pid), time.monotonic()
            with ThreadPoolExecutor(BUSY_CLIENTS) as pool:
                clients, peak_bytes = pool.map(ask_for, [started_s + seconds] * busy_clients), 0
                while time.monotonic() < started_s + seconds:
                    peak_bytes = max(peak_bytes, 1e6 * proportional_mb(agent.pid))
                    time.sleep(0.2)
                list(clients)
            share = (cpu_s(agent.pid) - before_s) / (time.monotonic() - started_s)
            print(f"{what:<16} {share:6.1%} of a core {peak_bytes / 1e6:6.1f} MB", flush=True)

        wait_for(lambda: json.loads(fetch(f"{agent.url}api/points").body)["points"][0]["state"] == "ok", 200)
        time.sleep(warm_up_s)
        report("no client")
        page = open_page(browser, agent.url)
        page.locator("[data-chart=envelope] canvas").wait_for()
        report("an open page")
        page.close()
        report(f"{BUSY_CLIENTS} busy clients", BUSY_CLIENTS)
        lines = fetch(f"{agent.url}metrics").body.decode().splitlines()
        for name in ("gaps", "dropped_blocks", "thinned_windows"):
            counts = [float(line.split()[-1]) for line in lines if line.startswith(f"edgeagent_{name}_total")]
            print(f"{name:<16} {counts}")


def fill_year(plant: Plant, now_s: float, names: Collection[str]) -> None:
    """Rows are written as a year would have left them, since playing 10 million minutes takes too long."""
    history, frame = plant.folder.history, machine_frame(0.3, axes=3)
    values = dict.fromkeys(trend_rows.LEVELS[:7], 1.2345) | values_of(measurement(**MEASURED))
    content = pack(measured_spectra(frame))
    hours = sorted({*range(48), *range(48, 14 * 24, 6), *range(14 * 24, 366 * 24, 24)}, reverse=True)
    for name in names:
        history.add(name, now_s, "ok", {})
        history.add_event(name, encode(event(name)), now_s)
        plant.folder.spectra.add(
            name, Entry(now_s - 366 * DAY_S, "ok", 1800.0, setup_of(frame), True), content
        )
        for hour in hours:
            plant.folder.spectra.add(
                name, Entry(now_s - HOUR_S * hour, "ok", 1800.0, setup_of(frame)), content
            )
    history.save()
    for step_s, days in ((MINUTE_S, MINUTES_DAYS), (HOUR_S, 366), (DAY_S, 366)):
        times_s = range(int(now_s // DAY_S - days) * DAY_S, int(now_s), step_s)
        rows = [
            (name, TrendRow(time_s, "ok", values, step_s, step_s)) for time_s in times_s for name in names
        ]
        history._database.run(lambda disk, rows=rows: trend_rows.write(disk, rows))


def year(folder: Path) -> None:
    now_s = time.time()
    with closing(Plant(folder, YEAR_POINTS)) as plant:
        fill_year(plant, now_s, YEAR_POINTS)
    print(
        ", ".join(
            f"{path.name} {path.stat().st_size / 1e6:.0f} MB" for path in sorted(folder.glob("[hs]*.sqlite"))
        )
    )
    with closing(Plant(folder, YEAR_POINTS, WebConfig(port=0))) as plant, chromium() as browser:
        plant.controls.frame = machine_frame(0.5, axes=3)
        plant.publish(*(state(name, **ALARM | EXPLAINED) for name in YEAR_POINTS))
        page = open_page(browser, plant.url)

        def timed(what: str, act: Callable[[], object], *drawn: str) -> None:
            time.sleep(3)  # A reader's pause, in which the server's share of the processor builds up again.
            started_s = time.monotonic()
            act()
            for selector in drawn:
                page.wait_for_function("(selector) => document.querySelector(selector)", arg=selector)
            print(f"{what:<24} {time.monotonic() - started_s:5.2f} s", flush=True)

        def clicking(selector: str) -> Callable[[], object]:
            return lambda: page.evaluate("(selector) => document.querySelector(selector).click()", selector)

        spans = "#trends canvas", "#waterfall canvas"
        for span in ("day", "week", "month", "year"):
            timed(span, clicking(f"[data-span={span}]"), *spans)
        timed(
            "another point's year",
            clicking(".card:last-child"),
            ".card:last-child[aria-current=true]",
            "#signal canvas",
            *spans,
        )
        timed("the page, from nothing", page.reload, "#signal canvas", "#trends canvas")
        page.close()

        plant.publish(event("point0"))  # Trims what was filled in beyond the cap, before the counting starts.
        plant.folder.history.save()
        process = psutil.Process()
        written = process.io_counters().write_bytes
        for second in range(0, DAY_S, 10):
            stamp = iso_time(now_s + second)
            plant.publish(
                measurement("point0", time=stamp, **MEASURED),
                state("point0", time=stamp, **ALARM | EXPLAINED),
            )
            if second % SAVE_INTERVAL_S == 0:
                plant.folder.history.save()
        print(
            f"a day of a lone point    {(process.io_counters().write_bytes - written) / 1e6:5.1f} MB written"
        )


def screenshot(folder: Path, path: Path) -> None:
    failing = simulated_point("pump 1, drive end", fault="outer_race", fault_after_s=30)
    healthy = [simulated_point(name, seed=len(name)) for name in ("pump 1, motor", "cooling fan")]
    with running_agent(folder, failing, *healthy) as agent, chromium() as browser:
        page = open_page(browser, agent.url, {"viewport": {"width": 1280, "height": 1560}})
        page.locator(".card", has_text="drive end").click()
        page.locator("#state", has_text="Alarm").wait_for()
        page.wait_for_timeout(24_000)
        page.screenshot(path=path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="of each phase")
    parser.add_argument("--warm-up", type=float, default=60, help="seconds; 1200 fill the recent trend")
    parser.add_argument("--screenshot", type=Path, metavar="FILE")
    parser.add_argument("--year", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if args.screenshot:
            screenshot(Path(name), args.screenshot)
        elif args.year:
            year(Path(name))
        else:
            measure(Path(name), args.seconds, args.warm_up)
