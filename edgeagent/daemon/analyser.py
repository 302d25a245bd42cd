"""Runs one point's analysis in a worker or in this process, and restores it if the worker is lost."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from edgeagent.config.monitoring import MonitorSettings
from edgeagent.daemon.analysis import Analysis, Outcome
from edgeagent.daemon.workers.pool import Pool, Slot, WorkerLostError
from edgeagent.learn.model import Model
from edgeagent.monitor.reading import Reading, Verdict
from edgeagent.monitor.recent_samples import RecentSamples
from edgeagent.monitor.speed_signal import DriveReport
from edgeagent.problems import DROP_NOTICE_S, Problems
from edgeagent.signals import Block
from edgeagent.states import Command

Result = TypeVar("Result")

KEEP_INTERVAL_S = 30.0
"""A lost worker costs a point at most this much of its learning, and never a change of its verdict."""
MOST_LOSSES = 3
"""Of workers, with no frame judged in between. From the second, the point has a worker to itself."""

_ANALYSING = threading.Lock()
"""Much of the analysis is short numpy calls, at which threads would only pass the GIL around."""
_NEXT_IN_LINE = threading.Lock()
"""Held by a thread that waits, so that a busy point cannot take its place back and starve the others."""


class Analyser:
    """For one thread at a time. `open` comes first."""

    def __init__(self, point: str, settings: MonitorSettings, model: Model | None, pool: Pool | None) -> None:
        self.problems = Problems()
        self.worker_cpu_s = 0.0
        self._point, self._settings, self._model, self._pool = point, settings, model, pool
        self._slot: Slot | None = None
        self._local: Analysis | None = None
        self._kept: bytes | None = None
        self._kept_s = time.monotonic()
        self._kept_verdict: object = None
        self._has_monitor = self._kept_is_current = False
        self._losses = 0
        self._recent = RecentSamples()

    def open(self, stored: bytes | None) -> Verdict:
        return self._retried(lambda _: self._open(stored), restores=False)

    def feed(
        self, block: Block, time_s: float, drive: DriveReport, lagging: bool, unrelated: bool
    ) -> Outcome:
        def attempt(restored: bool) -> Outcome:
            fed = replace(block, after_gap=True) if restored else block
            outcome: Outcome = self._call(Analysis.feed, fed, time_s, drive, lagging, unrelated)
            if self._slot and outcome.readings:
                verdict = outcome.readings[-1].verdict
                standing = verdict.identity, verdict.acknowledged
                if standing != self._kept_verdict or time.monotonic() > self._kept_s + KEEP_INTERVAL_S:
                    self._keep()
                    self._kept_verdict = standing
            if self._slot and self._pool:
                self.worker_cpu_s += outcome.cpu_s
                self._pool.cpu_s += outcome.cpu_s
            if outcome.judged or any(each.verdict.state == "stopped" for each in outcome.readings):
                self._losses = 0
            return outcome

        outcome = self._retried(attempt, MOST_LOSSES - self._losses)
        return outcome._replace(readings=self._recent.attach(block, outcome.readings, outcome.held_samples))

    def conclude(self) -> Verdict:
        return self._retried(lambda _: self._call_and_keep(Analysis.conclude))

    def obey(self, command: Command) -> Verdict:
        return self._retried(lambda _: self._call_and_keep(Analysis.obey, command))

    def silence(self, reason: str, time_s: float) -> Reading:
        return self._retried(lambda _: self._call(Analysis.silence, reason, time_s))

    def snapshot(self) -> bytes:
        return self._kept if self._kept and self._kept_is_current else self._retried(lambda _: self._keep())

    def close(self) -> None:
        if self._slot:
            self._slot.close()
        self._slot, self._has_monitor = None, False

    def _retried(
        self, attempt: Callable[[bool], Result], attempts: int = MOST_LOSSES, restores: bool = True
    ) -> Result:
        """`attempt` is told whether the analysis has just been restored."""
        for _ in range(max(attempts, 1)):
            try:
                if not (self._slot or self._local):
                    self._slot = self._pool.slot(alone=self._losses > 1) if self._pool else None
                    self._local = None if self._slot else Analysis()
                if restored := restores and not self._has_monitor:
                    self._open(self._kept)
                return attempt(restored)
            except WorkerLostError:
                self.close()
                self._losses += 1
                text = f"{self._point}: its worker process was replaced; baseline and alarm were kept"
                self.problems.report("worker", text, DROP_NOTICE_S)
        raise WorkerLostError(f"{self._point}: its worker process ends again and again")

    def _open(self, stored: bytes | None) -> Verdict:
        verdict: Verdict = self._call(Analysis.open, self._settings, self._model, stored)
        self._kept, self._has_monitor = stored, True
        return verdict

    def _call(self, method: Callable[..., Any], *arguments: object) -> Any:
        self._kept_is_current = False
        if self._slot:
            return self._slot.call(method, *arguments)
        if method is not Analysis.feed:
            return method(self._local, *arguments)
        with _NEXT_IN_LINE:
            _ANALYSING.acquire()
        try:
            return method(self._local, *arguments)
        finally:
            _ANALYSING.release()

    def _call_and_keep(self, method: Callable[..., Verdict], *arguments: object) -> Verdict:
        verdict: Verdict = self._call(method, *arguments)
        if self._slot:
            self._keep()
        return verdict

    def _keep(self) -> bytes:
        snapshot: bytes = self._call(Analysis.snapshot)
        self._kept, self._kept_s = snapshot if self._slot else None, time.monotonic()
        self._kept_is_current = True
        return snapshot
