"""The agent in Prometheus's text format."""

from collections.abc import Iterator
from typing import get_args

from prometheus_client import ProcessCollector
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from edgeagent import __version__
from edgeagent.outputs.last_heard import Summary
from edgeagent.outputs.messages import HealthMessage
from edgeagent.outputs.wording import LEVELS, STALE
from edgeagent.states import Condition, State

Sample = tuple[str, str, dict[str, str], float | None]
"""Name, help, labels and value. A value of None is left out."""


class Metrics(Collector):
    def __init__(self, device: str, points: dict[str, Summary], health: HealthMessage | None) -> None:
        self._device = device
        self._points = points
        self._health = health

    def collect(self) -> Iterator[Metric]:
        samples = list(_agent_samples(self._health))
        for point, summary in self._points.items():
            for name, text, labels, value in _point_samples(summary):
                samples.append((name, text, {"point": point, **labels}, value))
        families: dict[str, Metric] = {}
        for name, text, labels, value in samples:
            if value is not None:
                kind = "counter" if name.endswith("_total") else "gauge"
                if name not in families:
                    families[name] = Metric(f"edgeagent_{name.removesuffix('_total')}", text, kind)
                families[name].add_sample(f"edgeagent_{name}", {"device": self._device, **labels}, value)
        yield from families.values()
        yield from ProcessCollector(namespace="edgeagent", registry=None).collect()


def _point_samples(point: Summary) -> Iterator[Sample]:
    for state in (*get_args(State), STALE):
        yield "state", "1 for the point's present state", {"state": state}, point.state == state
    for condition in get_args(Condition):
        holds = point.current_condition == condition
        yield "condition", "1 for the standing verdict on the machine", {"condition": condition}, holds
    if point.fault:
        yield "fault_info", "The fault that was found, or normal", {"fault": point.fault}, 1
    yield "acknowledged", "1 if the warning or alarm is acknowledged", {}, point.acknowledged
    yield "health_score", "100 for a machine as it was learned, 0 at worst", {}, point.health_score
    yield "learning_progress_ratio", "Share of the baseline that is learned", {}, point.learning_progress
    yield "shaft_speed_rpm", "Shaft speed, refined from the signal", {}, point.rpm
    for key, value in point.levels.items():
        if key == "velocity_rms_mm_s":  # Prometheus wants base units, spelt out.
            yield "velocity_rms_meters_per_second", LEVELS[key].label, {}, value / 1000
        else:
            yield key, LEVELS[key].label, {}, value


def _agent_samples(health: HealthMessage | None) -> Iterator[Sample]:
    yield "build_info", "The agent's version", {"version": __version__}, 1
    if health is None:
        return
    yield "problems", "Number of problems that the agent reports of itself", {}, len(health.problems)
    yield "backlog_messages", "Messages that the broker has yet to acknowledge", {}, health.backlog
    yield "dropped_messages_total", "Messages that were given up", {}, health.dropped_messages
    for name, point in health.points.items():
        labels = {"point": name}
        yield "analysis_load_ratio", "Share of one core that analysis takes", labels, point.load
        yield "gaps_total", "Gaps in the signal", labels, point.gaps
        yield "dropped_blocks_total", "Blocks that analysis had no time for", labels, point.dropped_blocks
        yield "thinned_windows_total", "Windows skipped in order to keep up", labels, point.thinned_windows
