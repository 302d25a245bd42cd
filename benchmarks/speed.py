"""Every speed target in one table: the kernels beside their peers, then each interface as a process."""

import argparse
import compileall
import json
import os
import socket
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from subprocess import Popen

import numpy as np

import edgeagent as package
from benchmarks import kernels, pipeline
from benchmarks.kernels import Row
from edgeagent.recordings.formats.wav import write_wav
from edgeagent.recordings.reader import open_recording
from edgeagent.recordings.recording import ReadOptions
from edgeagent.signals import SignalInfo
from edgeagent.sources.simulated import Machine
from tests.support.broker import Broker
from tests.support.processes import EDGEAGENT, background, edgeagent, proportional_mb, wait_for

RECORD = "cwru/246.mat"
REPEATS = 60
"""The record's length is no multiple of a window's, so each pass is cut into other windows."""
TRIAXIAL_S = 360
LATENCY_MESSAGES = 200
MEMORY_POINTS = (4, 20)


class Rig:
    def __init__(self, record: Path, folder: Path, broker: Broker) -> None:
        self.record, self.folder, self.broker = record, folder, broker
        recording = open_recording(record, ReadOptions())
        samples = np.tile(recording.read(), (REPEATS, 1))
        self.durations_s = {"long.wav": len(samples) / recording.info.rate_hz, "triaxial.wav": TRIAXIAL_S}
        write_wav(folder / "long.wav", samples, recording.info)
        axes = np.column_stack([Machine(26667, 1730, seed=axis).run(TRIAXIAL_S) for axis in range(3)])
        write_wav(folder / "triaxial.wav", axes, SignalInfo(26667, ("x", "y", "z"), calibrated=True))
        self.speed_and_bearing = f"rpm = {recording.info.rpm}\norders = {list(recording.info.orders)}"

    @contextmanager
    def service(
        self, sources: list[str], cores: int = 2, tree: Path = pipeline.ROOT, **environment: str
    ) -> Iterator[tuple[Popen, float]]:
        """The agent with MQTT and its stores on, once it is ready, and the seconds that this took."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        points = [
            f'[[point]]\nname = "p{n}"\n{self.speed_and_bearing}\nsource = {{ {source} }}'
            for n, source in enumerate(sources)
        ]
        head = f'device = "{folder.name}"\nstate_dir = "state"\n[mqtt]\nbroker = "{self.broker.url}"'
        unpaced = "max_messages_per_s = 100000"  # Or the default would cap the agent at 500x real time.
        (folder / "agent.toml").write_text("\n".join([head, unpaced, *points]))
        chosen = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
        command = ["taskset", "-c", chosen, *EDGEAGENT, "run", "--config", folder / "agent.toml"]
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
            systemd.bind(str(folder / "notify"))
            systemd.settimeout(120)
            began_s = time.monotonic()
            environment = {**os.environ, **environment, "NOTIFY_SOCKET": str(folder / "notify")}
            environment["PYTHONPATH"] = str(tree)
            with background(command, folder / "log", env=environment, cwd=tree) as agent:
                while systemd.recv(100) != b"READY=1":
                    pass
                yield agent, time.monotonic() - began_s

    def replays(self, count: int, speed: float | str, name: str = "long.wav") -> list[str]:
        """Each under its own name, since equal sources would be read only once."""
        links = [Path(tempfile.mkdtemp(dir=self.folder), name) for _ in range(count)]
        for link in links:
            link.symlink_to(self.folder / name)
        return [f'type = "replay", path = "{link}", speed = {json.dumps(speed)}' for link in links]


def at_most(what: str, value: float, limit: float, unit: str) -> Row:
    return Row(what, f"{value:.3g} {unit}", f"{limit:g} {unit}", value <= limit)


def times_real_time(rig: Rig, name: str, points: int, cores: int, tree: Path = pipeline.ROOT) -> float:
    """From `ready` to the agent's exit."""
    with rig.service(rig.replays(points, "max", name), cores, tree) as (agent, _):
        began_s = time.monotonic()
        assert agent.wait() == 0
        return points * rig.durations_s[name] / (time.monotonic() - began_s)


def throughput(rig: Rig) -> Iterator[Row]:
    pipeline.unpack_release_1(old_tree := Path(tempfile.mkdtemp(dir=rig.folder)))
    for shape, name in zip(pipeline.SHAPES, rig.durations_s, strict=True):
        runs = [
            [times_real_time(rig, name, 4, *each) for each in ((1, old_tree), (1,), (2,))] for _ in range(3)
        ]
        old, one, two = map(statistics.median, zip(*runs, strict=True))
        measured = f"{one / old:.2f}x ({one:.0f}x against {old:.0f}x real time)"
        yield Row(f"{shape}, the whole agent against release 1", measured, "2x", one >= 2 * old)
        yield Row(f"{shape}, two cores against one", f"{two / one:.2f}x", "1.8x", two >= 1.8 * one)


def memory(rig: Rig) -> Iterator[Row]:
    def memory_mb(sources: list[str]) -> float:
        with rig.service(sources) as (agent, _):
            time.sleep(15)
            return proportional_mb(agent.pid)

    few_mb, many_mb = (memory_mb(rig.replays(points, 3)) for points in MEMORY_POINTS)
    yield at_most("Memory for each further point", (many_mb - few_mb) / np.ptp(MEMORY_POINTS), 5, "MB")
    triaxial_mb = memory_mb(rig.replays(4, 5, "triaxial.wav"))
    yield at_most("Memory of all processes, four points of three axes", triaxial_mb, 300, "MB")


def commands(rig: Rig) -> Iterator[Row]:
    def median_s(*words: object, status: int = 0) -> float:
        times_s = []
        for _ in range(7):
            began_s = time.monotonic()
            assert edgeagent(*words).returncode == status
            times_s.append(time.monotonic() - began_s)
        return statistics.median(times_s)

    (misspelt := rig.folder / "misspelt.toml").write_text("devise = 1")
    yield at_most("`diagnose` on a 10 s file", median_s("diagnose", rig.record), 1.5, "s")
    yield at_most("`--help`", median_s("--help"), 0.2, "s")
    yield at_most("A config error", median_s("run", "--config", misspelt, status=2), 0.2, "s")


def starts(rig: Rig) -> Iterator[Row]:
    for cache, limit_s in (("no", 20), ("a warm", 2)):
        with rig.service(rig.replays(1, 1), NUMBA_CACHE_DIR=str(rig.folder / "cache")) as (_, ready_s):
            yield at_most(f"Service start to ready, {cache} cache", ready_s, limit_s, "s")


def latency(rig: Rig) -> Iterator[Row]:
    """Over a serial port in real time. A measurement's `time` is when its last sample was taken."""
    link = rig.folder / "sensor"
    with background([*EDGEAGENT, "simulate", rig.record, "--serial", link], rig.folder / "sensor.log"):
        wait_for(link.exists)
        with rig.broker.subscriber("edgeagent/+/+/measurement") as subscriber:
            with rig.service([f'type = "serial", path = "{link}"']):
                time.sleep(LATENCY_MESSAGES)
            utc_offset_s = time.time() - time.monotonic()
    delays_ms = [
        1000
        * (
            each.monotonic_s
            + utc_offset_s
            - datetime.fromisoformat(json.loads(each.payload)["time"]).timestamp()
        )
        for each in subscriber.received
    ]
    yield at_most("Last sample to subscriber, 99th percentile", np.percentile(delays_ms, 99), 20, "ms")


def analysis(_rig: Rig) -> Iterator[Row]:
    return pipeline.rows()


PARTS = {part.__name__: part for part in (analysis, throughput, memory, commands, starts, latency)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real recordings")
    parser.add_argument("--only", nargs="+", choices=["kernels", *PARTS], default=["kernels", *PARTS])
    args = parser.parse_args()
    compileall.compile_dir(Path(package.__file__).parent, quiet=1)  # As an installed copy would be.
    print("| What | Measured | Target | Met |\n| --- | --- | --- | --- |")
    # By default Mosquitto holds a message for 40 ms if it follows the answer to a subscriber's ping.
    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder), "set_tcp_nodelay true") as broker:
        rig = Rig(args.data.absolute() / RECORD, Path(folder), broker)
        for name in args.only:
            for row in kernels.rows(args.data) if name == "kernels" else PARTS[name](rig):
                print(
                    f"| {row.what} | {row.measured} | {row.target} | {'yes' if row.met else 'NO'} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
