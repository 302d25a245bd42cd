"""Decides which frames' spectra are kept, and which of them are the baseline's."""

import math
import time
from collections import defaultdict
from dataclasses import dataclass

from edgeagent.monitor.reading import Measurement
from edgeagent.outputs.contract import Controls
from edgeagent.outputs.messages import EventMessage, MeasurementMessage, PointMessage, VerdictMessage
from edgeagent.outputs.spectra import measured_spectra, pack, setup_of
from edgeagent.outputs.wording import unix_time
from edgeagent.states import BAD_CONDITIONS, RUNNING
from edgeagent.storage.spectra import Entry, SpectraStore, nearest_baseline, speed_gap
from edgeagent.storage.trend_rows import STATES

INTERVALS_S = (5.0, 3600.0)
INTERVAL_SHARE = 0.25
"""Of the time since a point's first spectrum, so that a new point soon has a waterfall."""
AFTER_CHANGE_S = 900.0
"""Within this, only a worse state brings a spectrum forward, or a restless point would wear the card."""
BASELINE_SPEED_GAP = 0.05
STEADY_SPEED_GAP = 0.01
STEADY_READINGS = 3
FRESH_S = 2.0
SOUND_HEALTH = 90


@dataclass
class _Point:
    entries: list[Entry] | None = None
    verdict: VerdictMessage | None = None
    rpm: float | None = None
    steady_readings: int = 0
    changed: bool = False
    captured: bool = False
    was_reset: bool = False


class SpectraKeeper:
    def __init__(self, store: SpectraStore, controls: Controls) -> None:
        self._store, self._controls = store, controls
        self._points: dict[str, _Point] = defaultdict(_Point)

    def publish(self, message: PointMessage) -> None:
        self._store.retry()
        point = self._points[message.point]
        if isinstance(message, VerdictMessage):
            point.verdict = message
        if isinstance(message, EventMessage):
            point.entries = None  # A rename, too, may have changed them.
            point.changed |= message.state in BAD_CONDITIONS
            point.captured |= message.cause == "capture-now"
            point.was_reset |= message.cause == "reset-baseline"
        if point.was_reset:
            point.was_reset = not self._store.drop_baselines(message.point)
            point.entries, point.steady_readings = None, 0
        if message.state not in RUNNING:
            point.steady_readings = 0
        elif (frame := self._controls.latest(message.point)) and _tells_of(message, frame):
            steady = speed_gap(frame.rpm, point.rpm) <= STEADY_SPEED_GAP
            point.rpm, point.steady_readings = frame.rpm, point.steady_readings * steady + 1
            self._keep(point, message, frame)

    def _keep(self, point: _Point, message: PointMessage, frame: Measurement) -> None:
        entries = point.entries = (
            self._store.entries(message.point) if point.entries is None else point.entries
        )
        now = Entry(unix_time(message.time), message.state, frame.rpm and float(frame.rpm), setup_of(frame))
        due = point.captured or _is_due(entries, now, point.changed)
        baseline = nearest_baseline(entries, now.setup, now.rpm)
        if baseline and speed_gap(baseline.rpm, now.rpm) > BASELINE_SPEED_GAP:
            baseline = None
        healthy = message.health_score is None or message.health_score >= SOUND_HEALTH
        sound = healthy and point.verdict and point.verdict.urgency == "none"
        # With no score the monitor has no baseline yet either, and what went before may have been a run-up.
        wanted = not baseline or (due and message.health_score is None)
        as_baseline = sound and wanted and point.steady_readings >= STEADY_READINGS
        if not (due or as_baseline) or not (spectra := measured_spectra(frame)).by_kind:
            return
        content, point.entries = pack(spectra), None
        if as_baseline:
            self._store.add(message.point, now._replace(is_baseline=True), content, replacing=baseline)
        if due and self._store.add(message.point, now, content):
            point.changed = point.captured = False


def _tells_of(message: PointMessage, frame: Measurement) -> bool:
    """In a fast replay the point runs ahead of its messages, and its newest frame may be a faulty one."""
    if isinstance(message, MeasurementMessage):
        names = ("kurtosis", "crest_factor")
        return all(
            math.isclose(getattr(message.levels, n), getattr(frame.levels, n), rel_tol=1e-4) for n in names
        )
    # Measurement messages may be set to come only once an hour.
    return not isinstance(message, EventMessage) and 0 <= time.time() - unix_time(message.time) < FRESH_S


def _is_due(entries: list[Entry], now: Entry, changed: bool) -> bool:
    earlier = [each for each in entries if not each.is_baseline and each.time_s <= now.time_s]
    if not earlier:
        return True
    last, (shortest_s, longest_s) = earlier[-1], INTERVALS_S
    lately = [each.state for each in earlier if now.time_s - each.time_s < AFTER_CHANGE_S]
    if changed and all(STATES.index(state) < STATES.index(now.state) for state in lately):
        return True
    interval_s = min(max(INTERVAL_SHARE * (last.time_s - earlier[0].time_s), shortest_s), longest_s)
    return now.time_s - last.time_s >= interval_s
