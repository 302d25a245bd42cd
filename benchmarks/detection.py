"""How well the monitor detects damage, beside plain RMS: python -m benchmarks.detection DATA"""

import argparse
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

from edgeagent.config.monitoring import BaselineConfig, MonitorSettings
from edgeagent.learn.default_model import build
from edgeagent.learn.model import Model
from edgeagent.monitor.diagnosis import Healthy, diagnose_blocks
from edgeagent.monitor.point import PointMonitor
from edgeagent.monitor.reading import Verdict
from edgeagent.recordings.manifest import Entry, read_manifest
from edgeagent.recordings.reader import open_recording
from edgeagent.signals import Block, Floats, SignalInfo
from edgeagent.sources.simulated import Machine

TROUBLED = ("warning", "alarm")
BURST_INTERVAL_S = 600
BURSTS_PER_DAY = 144
RMS_RULES = {"RMS x 1.25": 1.25, "RMS x 2": 2.0, "RMS x 2.5": 2.5}
"""Each warns at this multiple of the healthy RMS."""


def burst(entry: Entry) -> Block:
    recording = open_recording(entry.path, entry.options)
    return Block(recording.read(), recording.info, ends_burst=True, time_s=entry.time_s)


def watch(bursts: Iterable[Block], model: Model | None) -> tuple[list[Verdict], Floats]:
    """The verdict at the end of each dated burst, and its plain RMS."""
    monitor = PointMonitor(MonitorSettings(), stand_in=model)
    results = [(monitor.feed(each, each.time_s)[-1].verdict, each.samples.std()) for each in bursts]
    return [verdict for verdict, _ in results], np.array([rms for _, rms in results])


def rms_warnings(rms: Floats, multiple: float) -> np.ndarray:
    """Plain RMS gets the same first day to learn from, and three bursts in a row to be sure."""
    over = rms > multiple * np.quantile(rms[:BURSTS_PER_DAY], 0.95)
    return np.convolve(over, np.ones(3))[: len(rms)] == 3


def first(flags: Iterable[bool]) -> int | str:
    return next((index for index, flag in enumerate(flags) if flag), "never")


def adi_group(entry: Entry) -> str:
    if entry.label != "normal":
        return "faulty bearing"
    if "_BS_" in entry.path.name or "_MA_" in entry.path.name:
        return "bent or misaligned shaft"
    return "balanced" if "_BaLo_" in entry.path.name else "imbalance"


def adi_against_baseline(data: Path, model: Model | None, load: str) -> dict[str, Counter]:
    """By method, how many records of each group warn. The baseline is the sound machine at that speed."""
    records = {entry.path.name: (entry, burst(entry)) for entry in read_manifest(data / "adi/manifest.csv")}
    counts: dict[str, Counter] = {name: Counter() for name in ("records", "edgeagent", *RMS_RULES)}
    for name, (entry, block) in records.items():
        healthy = records[f"{name[:4]}_GoB_GS_BaLo_WA_{load}.mat"][1]
        if block is not healthy:
            state = diagnose_blocks(
                [block], MonitorSettings(), None, Healthy(partial(list, [healthy])), stand_in=model
            ).state
            ratio = block.samples.std() / healthy.samples.std()
            warns = {"records": True, "edgeagent": state in TROUBLED}
            for method, warned in (warns | {rule: ratio > most for rule, most in RMS_RULES.items()}).items():
                counts[method][adi_group(entry)] += int(warned)
    return counts


def adi_sequel(healthy: Block, later: Block, model: Model | None) -> set[str]:
    """The states that `later` brings once `healthy` is learned, with no speed stated."""
    settings = MonitorSettings(baseline=BaselineConfig(learn_hours=1, min_frames=5))
    monitor, states = PointMonitor(settings, stand_in=model), []
    for index in range(18):
        record, start = (healthy, later)[index // 9], index % 9 * 2000
        time_s = index * BURST_INTERVAL_S
        piece = Block(
            record.samples[start : start + 20000],
            replace(record.info, rpm=None),
            ends_burst=True,
            time_s=time_s,
        )
        states.append(monitor.feed(piece, time_s)[-1].verdict.state)
    return set(states[9:])


def adi_without_speed(data: Path, model: Model | None) -> dict[str, list[set[str]]]:
    """After a sound machine is learned, its bearing fails or its speed changes."""
    records = {entry.path.stem: burst(entry) for entry in read_manifest(data / "adi/manifest.csv")}
    faults = [(f"{name[:4]}_GoB_GS_BaLo_WA_{name[-4:]}", name) for name in records if "GoB" not in name]
    sound = [name for name in records if "GoB" in name]
    speeds = [(one, other) for one in sound for other in sound if one != other and one[4:] == other[4:]]
    return {
        group: [adi_sequel(records[one], records[other], model) for one, other in pairs]
        for group, pairs in (("faulty bearing", faults), ("new speed", speeds))
    }


def healthy_month(seed: int, days: int = 30, stated_speed: bool = True) -> Iterator[Block]:
    """A second every ten minutes, with stops, four speeds, changing load, knocks and a drifting gain."""
    random = np.random.default_rng(seed)
    machine = Machine(seed=seed)
    info = SignalInfo(machine.rate_hz, ("x",), calibrated=True, rpm=machine.rpm, orders=machine.orders)
    ring = np.exp(-np.arange(1200) / 150) * np.sin(2 * np.pi * 0.11 * np.arange(1200))
    rpm = 1797.0
    for index in range(days * BURSTS_PER_DAY):
        day = index / BURSTS_PER_DAY
        if index % 36 == 0:
            # The first two days see one speed and a narrow range of load. The rest comes after learning.
            rpm = random.choice([1797.0, 1500.0, 1200.0, 2100.0]) if day >= 2 else rpm
            machine.load = random.uniform(0.2, 2.0) if day >= 2 else random.uniform(0.8, 1.1)
        stopped = day % 7 >= 5 or random.random() < 0.02
        machine.rpm = 0 if stopped else rpm * random.normal(1, 0.004)
        samples = machine.run(1.0)
        if random.random() < 0.05:
            start = random.integers(len(samples) - len(ring))
            samples[start : start + len(ring)] += random.uniform(0.5, 10) * ring
        samples = samples * (1 + 0.25 * day / 30 + 0.05 * np.sin(2 * np.pi * day)) + 1
        known = replace(info, rpm=float(rpm)) if stated_speed else info
        yield Block(samples[:, None], known, ends_burst=True, time_s=index * BURST_INTERVAL_S)


def report_adi(data: Path) -> None:
    model = build(data, without_rig="adi")
    for load in ("00lb", "11lb"):
        print(f"\nADI, records that warn against the sound machine at {load} (model built without ADI)")
        counts = adi_against_baseline(data, model, load)
        totals = counts.pop("records")
        for method, warned in counts.items():
            print(f"  {method:12}", *(f"{group} {warned[group]}/{total};" for group, total in totals.items()))
    print("\nADI as a stream with no speed stated, after the sound machine is learned")
    for group, runs in adi_without_speed(data, model).items():
        warned = sum(not states.isdisjoint(TROUBLED) for states in runs)
        print(f"  {group}: of {len(runs)}, {warned} warn and {sum('stopped' in each for each in runs)} stop")


def report_ims(data: Path) -> None:
    model = build(data, without_rig="ims")
    bursts = [burst(entry) for entry in read_manifest(data / "ims/manifest.csv")]
    blind = [replace(each, info=replace(each.info, rpm=None, orders=None)) for each in bursts]
    print("\nIMS, first burst with each verdict; damage shows from 532 (model built without IMS)")
    for name, series in (("edgeagent", bursts), ("with no speed or bearing", blind)):
        verdicts, rms = watch(series, model)
        warned = first(each.state in TROUBLED for each in verdicts)
        returns = sum(each.state == "ok" and warned != "never" for each in verdicts[warned:])
        named = first(each.fault == "outer_race" for each in verdicts)
        print(
            f"  {name}: warning {warned}, outer_race {named},",
            f"alarm {first(each.state == 'alarm' for each in verdicts)}, back to ok {returns} times;",
            f"ends {verdicts[-1].state}, {verdicts[-1].condition}, {verdicts[-1].fault}",
        )
        health = np.array([each.health_score for each in verdicts[warned:] if each.health_score is not None])
        correlation = spearmanr(health, np.arange(len(health))).statistic
        recovery = (health - np.minimum.accumulate(health)).max()
        print(f"    health: rank correlation {correlation:.2f}, recovers by {recovery}, ends {health[-1]}")
    for rule, multiple in RMS_RULES.items():
        print(f"  {rule}: warning {first(rms_warnings(rms, multiple))}")


def report_month(seeds: int) -> None:
    print("\nA simulated healthy month of 4,320 bursts, bursts in warning or alarm (shipped model)")
    for seed in range(seeds):
        for stated_speed in (True, False):
            verdicts, rms = watch(healthy_month(seed, stated_speed=stated_speed), None)
            print(
                f"  seed {seed}, speed {'stated' if stated_speed else 'not stated'}:",
                f"edgeagent {sum(each.condition in TROUBLED for each in verdicts)};",
                *(f"{rule} {rms_warnings(rms, multiple).sum()};" for rule, multiple in RMS_RULES.items()),
                dict(Counter(each.state for each in verdicts)),
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real recordings")
    parser.add_argument("--months", type=int, default=2, help="how many seeds of the healthy month")
    arguments = parser.parse_args()
    report_adi(arguments.data)
    report_ims(arguments.data)
    report_month(arguments.months)


if __name__ == "__main__":
    main()
