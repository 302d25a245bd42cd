"""How every view names, ranks and ages what the messages say."""

import time
from datetime import datetime
from typing import NamedTuple

from edgeagent.monitor.indicators import LEVEL_BY_KEY
from edgeagent.outputs.messages import LevelValues
from edgeagent.states import BAD_CONDITIONS, NORMAL, UNKNOWN

# What a view shows in place of a state that nothing vouches for any more.
STALE = "stale"
OFFLINE = "offline"
AGENT_PROBLEM = "problem"


URGENCY_WORDS = {"watch": "Watch", "plan": "Plan", "act_now": "Act now"}
COMMAND_WORDS = {
    "acknowledge": "Acknowledged",
    "reset-baseline": "Baseline reset",
    "capture-now": "Waveform saved",
}

_WORST_FIRST = (
    "alarm",
    "warning",
    "sensor_fault",
    OFFLINE,
    STALE,
    AGENT_PROBLEM,
    "learning",
    "stopped",
    "ok",
)


class LevelWording(NamedTuple):
    label: str
    unit: str
    field: str
    """Its name in the monitor's Levels and limits."""


LEVELS = {
    key: LevelWording(level.label, level.unit, level.field)
    if key == level.key()
    else LevelWording(f"{level.raw_label or level.label} (uncalibrated)", "", level.field)
    for key, level in LEVEL_BY_KEY.items()
}


def known_levels(levels: LevelValues) -> dict[str, float]:
    return {key: value for key in LEVELS if (value := getattr(levels, key)) is not None}


def rank(shown_state: str, condition: str) -> int:
    """0 for the worst. A bad condition counts through a stop, a sensor fault or a dead agent."""
    words = (shown_state, condition) if condition in BAD_CONDITIONS else (shown_state,)
    return min(map(_WORST_FIRST.index, words))


def worst_first(shown_state: str, condition: str, health_score: int | None) -> tuple[int, int]:
    """A key for sorting: by rank, and then by health."""
    return rank(shown_state, condition), 101 if health_score is None else health_score


def words(key: str) -> str:
    return key.replace("_", " ")


def finding(shown_state: str, condition: str, fault: str | None) -> str:
    """What is wrong with the machine, which outlasts a stop, a dead sensor and a dead agent."""
    if condition not in BAD_CONDITIONS:
        return "but a fault is not ruled out" if shown_state == "ok" and fault == UNKNOWN else ""
    part = "cause unknown" if fault in (None, NORMAL, UNKNOWN) else words(str(fault))
    return part if condition == shown_state else f"{part}, {condition} stands"


def standing_fault(shown_state: str, condition: str, fault: str) -> str | None:
    """The fault to show: one that was found stands, but `normal` needs a sensor that is being heard."""
    unheard = shown_state in ("sensor_fault", STALE, OFFLINE)
    return None if unheard and condition not in BAD_CONDITIONS else fault


def last_heard(state: str, reason: str) -> str:
    return f"last heard as {state}: {reason}"


def unix_time(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp()


def expiry_monotonic_s(valid_until: str | None) -> float:
    """When a state that has just been published goes stale, on a clock that cannot be stepped."""
    return time.monotonic() + unix_time(valid_until) - time.time() if valid_until else float("inf")
