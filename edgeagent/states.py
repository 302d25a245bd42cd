"""The words in which verdicts are published and commands are given."""

from typing import Literal

from msgspec import Struct

State = Literal["learning", "ok", "warning", "alarm", "stopped", "sensor_fault"]
Condition = Literal["unknown", "ok", "warning", "alarm"]
Urgency = Literal["none", "watch", "plan", "act_now"]
Region = Literal["low", "high"]
"""Where in the spectrum a finding lies: among the shaft's own tones, or where impacts and flow noise ring."""
Command = Literal["acknowledge", "reset-baseline", "capture-now"]

BAD_CONDITIONS = ("warning", "alarm")
RUNNING = ("learning", "ok", *BAD_CONDITIONS)
"""The states of a machine that is being watched as it runs."""

# A fault is a plain string, since a user's model brings labels of its own.
NORMAL = "normal"
UNKNOWN = "unknown"
BEARING_FAULTS = ("inner_race", "outer_race", "ball", "cage")
BEARING = "bearing"
"""A damaged bearing, where the evidence does not show which part."""
BELT = "belt"
GEAR = "gear"


class Fault(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One thing that is wrong with a machine."""

    fault: str
    component: str
    urgency: Urgency
    evidence: str
    frequency_hz: float | None = None
    order: float | None = None
    band_hz: tuple[float, float] | None = None
    region: Region | None = None
    channel: str | None = None
    level_db: float | None = None
    """Of what is accused, on a scale of its own: only its changes mean anything."""
    growth_db_per_day: float | None = None


HEALTH_BANDS = {"ok": (70, 100), "warning": (40, 69), "alarm": (0, 39)}
"""The health scores that go with each condition."""
