"""A point's monitor, behind calls whose arguments and results can pass between processes."""

import time
from dataclasses import replace
from typing import NamedTuple

from edgeagent.config.monitoring import MonitorSettings
from edgeagent.learn.model import Model
from edgeagent.monitor.point import PointMonitor
from edgeagent.monitor.reading import Reading, Verdict
from edgeagent.monitor.speed_signal import DriveReport
from edgeagent.signals import Block
from edgeagent.states import Command
from edgeagent.storage import baseline_format


class Outcome(NamedTuple):
    readings: list[Reading]
    problems: list[str]
    judged: bool
    """A frame has been through all of the analysis."""
    wanted_samples: int
    """Fewer further samples would only be stored."""
    held_samples: int
    gaps: int
    thinned_windows: int
    cpu_s: float
    """These three are of this call alone."""


class Analysis:
    """`open` comes first."""

    def open(self, settings: MonitorSettings, model: Model | None, stored: bytes | None) -> Verdict:
        """If it raises InputError for what was `stored`, any earlier monitor goes on."""
        snapshot = None if stored is None else baseline_format.decode(stored)
        self._monitor = PointMonitor(settings, model, snapshot)
        return self._monitor.verdict

    def feed(
        self, block: Block, time_s: float, drive: DriveReport, lagging: bool, unrelated: bool
    ) -> Outcome:
        """What follows the block may be `unrelated` to it: another recording, with no date."""
        monitor = self._monitor
        gaps, thinned, began_s = monitor.gaps, monitor.thinned_windows, time.thread_time()
        earlier, monitor.lagging = monitor.assessor.last, lagging
        monitor.drive.take(drive)
        readings = monitor.feed(block, time_s)
        if readings and unrelated:
            readings[-1] = replace(readings[-1], verdict=monitor.conclude(unrelated=True))
        return Outcome(
            readings,
            monitor.problems,
            monitor.assessor.last is not earlier,
            monitor.wanted_samples,
            monitor.held_samples,
            monitor.gaps - gaps,
            monitor.thinned_windows - thinned,
            time.thread_time() - began_s,
        )

    def conclude(self) -> Verdict:
        return self._monitor.conclude(unrelated=False)

    def silence(self, reason: str, time_s: float) -> Reading:
        return self._monitor.silence(reason, time_s)

    def obey(self, command: Command) -> Verdict:
        if command == "acknowledge":
            self._monitor.acknowledge()
        elif command == "reset-baseline":
            self._monitor.reset_baseline()
        return self._monitor.verdict

    def snapshot(self) -> bytes:
        return baseline_format.encode(self._monitor.snapshot())
