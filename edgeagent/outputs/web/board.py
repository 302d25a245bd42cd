"""What the page shows: the newest messages, with the history and the newest frame where there are any."""

import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import asdict

from edgeagent.errors import InputError
from edgeagent.monitor.reading import Levels
from edgeagent.outputs.charts import Chart
from edgeagent.outputs.contract import Controls
from edgeagent.outputs.history import stored_events
from edgeagent.outputs.last_heard import LastHeard, Summary
from edgeagent.outputs.messages import EventMessage, HealthMessage, MeasurementMessage, Message
from edgeagent.outputs.trends import fault_levels, trend_charts, values_of
from edgeagent.outputs.wording import COMMAND_WORDS, LEVELS, URGENCY_WORDS, finding, unix_time, worst_first
from edgeagent.states import RUNNING, Fault
from edgeagent.storage.history import History
from edgeagent.storage.trend_rows import TrendRow
from edgeagent.storage.waveforms import WaveformStore
from edgeagent.units import HOUR_S

RECENT_MESSAGES = 1200
RECENT_S = HOUR_S
SHOWN_EVENTS = 50


@dataclass
class _Point:
    standing: LastHeard = field(default_factory=LastHeard)
    now_s: float = field(default_factory=time.time)
    """The time of its newest message, which in a replay is the recording's."""
    frame_levels: Levels | None = None
    measured_s: float | None = None
    recent: deque[TrendRow] = field(default_factory=lambda: deque(maxlen=RECENT_MESSAGES))
    events: deque[EventMessage] = field(default_factory=lambda: deque(maxlen=SHOWN_EVENTS))


class Board:
    """`publish` takes no lock: readers copy a deque in one step, and all else is replaced whole."""

    def __init__(
        self,
        device: str,
        points: list[str],
        controls: Controls,
        history: History | None,
        waveforms: WaveformStore | None,
    ) -> None:
        self.device = device
        self.health: HealthMessage | None = None
        self._points = {name: _Point() for name in points}
        self._controls, self._history, self._waveforms = controls, history, waveforms

    def publish(self, message: Message) -> None:
        if isinstance(message, HealthMessage):
            self.health = message
            return
        point = self._points[message.point]
        point.standing, point.now_s = point.standing.after(message), unix_time(message.time)
        if isinstance(message, EventMessage):
            point.events.append(message)
        if message.state == "sensor_fault" or isinstance(message, MeasurementMessage):
            faults = self.faults(message.point) if message.state in RUNNING else ()
            point.recent.append(
                TrendRow(point.now_s, message.state, values_of(message) | fault_levels(faults))
            )
        # Not by the measurement messages, which may be set to come only once an hour.
        frame = self._controls.latest(message.point)
        if frame and frame.levels is not point.frame_levels:
            point.frame_levels, point.measured_s = frame.levels, time.monotonic()

    def summaries(self) -> dict[str, Summary]:
        return {name: point.standing.summary() for name, point in self._points.items()}

    def overview(self) -> dict[str, Any]:
        points = []
        for name, summary in self.summaries().items():
            state = self._points[name].standing.state
            points.append(
                {
                    "name": name,
                    **asdict(summary),
                    "finding": finding(summary.state, summary.condition, summary.fault),
                    "faults": self.faults(name),
                    "urgency": state and state.urgency,
                    "advice": state and state.advice,
                }
            )
        return {
            "device": self.device,
            "points": sorted(
                points, key=lambda each: worst_first(each["state"], each["condition"], each["health_score"])
            ),
            "problems": self.health.problems if self.health else [],
            "levels": {key: level._asdict() for key, level in LEVELS.items()},
            "words": COMMAND_WORDS | URGENCY_WORDS,
            "has_history": self._history is not None,
            "keeps_waveforms": self._waveforms is not None,
            "clock_s": time.monotonic(),
        }

    def faults(self, name: str) -> Sequence[Fault]:
        state = self._point(name).standing.state
        return (state and state.faults) or ()

    def state(self, name: str) -> str | None:
        """As last heard."""
        message = self._point(name).standing.state
        return message.state if message else None

    def frame_age_s(self, name: str) -> float | None:
        measured_s = self._point(name).measured_s
        return measured_s and time.monotonic() - measured_s

    def span(self, name: str, length_s: float | None) -> tuple[float, float]:
        """Up to the point's present. With no length, the last hour, or all in memory if that is more."""
        point = self._point(name)
        if length_s is None:
            length_s = max(RECENT_S, point.now_s - point.recent[0].time_s if point.recent else 0)
        return point.now_s - length_s, point.now_s + 1

    def trend(self, name: str, length_s: float | None) -> list[Chart]:
        (from_s, to_s), measurement = self.span(name, length_s), self._controls.latest(name)
        limits = measurement.limits if measurement else {}
        stored = self._history.trend(name, from_s, to_s) if self._history else []
        if length_s and self._history:
            return trend_charts(stored, limits, (from_s, to_s))
        rows = [row for row in list(self._point(name).recent) if from_s <= row.time_s < to_s]
        rows[:0] = [row for row in stored if not rows or row.time_s + row.step_s <= rows[0].time_s]
        return trend_charts(rows, limits, (max(rows[0].time_s, from_s), to_s) if rows else None)

    def events(self, name: str) -> list[dict[str, Any]]:
        recent = list(self._point(name).events)[::-1]
        return [
            {
                **{key: value for key, value in asdict(event).items() if value is not None},
                "finding": finding(event.state, event.condition, event.fault),
                "waveform_kept": bool(
                    event.waveform and self._waveforms and self._waveforms.holds(event.waveform)
                ),
            }
            for event in (stored_events(self._history, name, SHOWN_EVENTS) if self._history else recent)
        ]

    def _point(self, name: str) -> _Point:
        if name not in self._points:
            raise InputError(f"there is no point named {name!r}")
        return self._points[name]
