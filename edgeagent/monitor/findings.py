"""What one frame says against a machine."""

import msgspec

from edgeagent.monitor.thresholds import HYSTERESIS, Margins
from edgeagent.states import NORMAL, UNKNOWN, Region

WARNING, ALARM = 1.0, 2.0
WATCH = WARNING - HYSTERESIS


class Finding(msgspec.Struct, frozen=True, omit_defaults=True):
    score: float = 0.0
    """0 is nothing to see, 1 the edge of a warning, and 2 the edge of an alarm."""
    evidence: str = ""
    fault: str | None = None
    """None for a change that says nothing of its cause."""
    component: str | None = None
    region: Region = "high"
    size_db: float | None = None
    """On any scale that stays the same from frame to frame, so that its growth can be followed."""
    hz: float | None = None
    order: float | None = None
    band_hz: tuple[float, float] | None = None
    channel: str | None = None
    specific: bool = False
    """It is a signature that nothing harmless has, so a few frames of it are enough."""
    decisive: bool = False
    """Nothing has yet spoken for the machine, so this is a warning at once."""
    averaged: bool = False
    """It comes from an average over the recent frames, so the newest is the best."""

    @property
    def is_named(self) -> bool:
        return self.fault not in (None, NORMAL, UNKNOWN)


Findings = dict[str, Finding]
"""By the name of the check, such as `limit/rms`. A check that could not be made is left out. `limit` alone
speaks for every check of that detector that is not listed."""

PASSED = Finding()


def graded(value: float, margins: Margins) -> float:
    """A value as a score."""
    warning, alarm = margins
    if value < warning:
        return max(value / warning, 0.0)
    return WARNING + (value - warning) / (alarm - warning) if alarm > warning else ALARM


def against(value: float, limit: Margins) -> str:
    """In words, how a value stands to a limit."""
    kind, edge = ("alarm", limit.alarm) if value >= limit.alarm else ("warning", limit.warning)
    return f"{'over' if value >= edge else 'near'} the {kind} limit of {edge:g}"
