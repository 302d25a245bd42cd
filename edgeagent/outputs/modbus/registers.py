"""The block of input registers that each point has. PLC programs hold these numbers, so none may change."""

import math
import struct
from collections.abc import Callable
from typing import NamedTuple

from edgeagent.config.plant import REGISTERS_PER_POINT
from edgeagent.outputs.last_heard import Summary
from edgeagent.outputs.wording import LEVELS, STALE

NONE = 65535
LARGEST_FLOAT32 = 3.4028234e38

STATES = {"learning": 1, "ok": 2, "warning": 3, "alarm": 4, "stopped": 5, "sensor_fault": 6}
CONDITIONS = {"unknown": 0, "ok": 2, "warning": 3, "alarm": 4}
URGENCIES = {"none": 1, "watch": 2, "plan": 3, "act_now": 4}
ZONES = {"A": 1, "B": 2, "C": 3, "D": 4}
FAULTS = {
    "normal": 1,
    "unknown": 2,
    "inner_race": 3,
    "outer_race": 4,
    "ball": 5,
    "cage": 6,
    "bearing": 7,
    "imbalance": 8,
    "misalignment": 9,
    "looseness": 10,
    "gear": 11,
    "belt": 12,
}
MODEL_LABEL = 99
LEVEL_OFFSETS = {
    "velocity_rms_mm_s": 22,
    "acceleration_rms_g": 24,
    "acceleration_peak_g": 26,
    "envelope_rms_g": 28,
    "impact_peak_g": 30,
    "kurtosis": 32,
    "crest_factor": 34,
    # Apart from those in g, so that a PLC never takes the one for the other.
    "acceleration_rms_raw": 60,
    "acceleration_peak_raw": 62,
    "envelope_rms_raw": 64,
    "impact_peak_raw": 66,
}


class PointValues(NamedTuple):
    summary: Summary
    message_count: int


class Register(NamedTuple):
    offset: int
    name: str
    value: Callable[[PointValues], float | None]
    meaning: str
    unit: str = ""
    is_float: bool = False

    def words(self, reading: PointValues) -> tuple[int, ...]:
        value = self.value(reading)
        if value is None or math.isnan(value):
            return (0x7FC0, 0) if self.is_float else (NONE,)
        if self.is_float:
            return struct.unpack(">HH", struct.pack(">f", min(max(value, -LARGEST_FLOAT32), LARGEST_FLOAT32)))
        return (round(min(max(value, 0), NONE - 1)),)


def _legend(codes: dict[str, int], first: str | None = "0 no data") -> str:
    return "; ".join(filter(None, [first, *(f"{code} {word}" for word, code in codes.items())]))


def _fault(reading: PointValues) -> int:
    fault = reading.summary.fault
    # A model's healthy label may be any word.
    other = MODEL_LABEL if reading.summary.condition in ("warning", "alarm") else FAULTS["normal"]
    return 0 if fault is None else FAULTS.get(fault, other)


def _heartbeat(reading: PointValues) -> int:
    return 0 if reading.summary.state == STALE else 1 + (reading.message_count - 1) % (NONE - 1)


def _times_100(value: float | None) -> float | None:
    return None if value is None else 100 * value


def _learned_percent(reading: PointValues) -> int | None:
    percent = _times_100(reading.summary.learning_progress)
    return None if percent is None or reading.summary.state == STALE else int(percent)


def _level(key: str) -> Register:
    level = LEVELS[key]
    meaning = f"{level.label}; NaN for none"
    return Register(LEVEL_OFFSETS[key], key, lambda r: r.summary.levels.get(key), meaning, level.unit, True)


_OR_NONE = f"{NONE} for none"
REGISTERS = (
    Register(0, "state", lambda r: STATES.get(r.summary.state, 0), _legend(STATES)),
    Register(1, "condition", lambda r: CONDITIONS[r.summary.current_condition], _legend(CONDITIONS, None)),
    Register(2, "health_score", lambda r: r.summary.health_score, f"0 to 100; {_OR_NONE}"),
    Register(3, "fault", _fault, f"{_legend(FAULTS)}; {MODEL_LABEL} a label of your own model"),
    Register(4, "urgency", lambda r: URGENCIES.get(r.summary.urgency or "", 0), _legend(URGENCIES)),
    Register(5, "heartbeat", _heartbeat, f"0 no data; else counts from 1 to {NONE - 1} and starts again"),
    Register(
        6, "acknowledged", lambda r: r.summary.acknowledged, "1 if the warning or alarm is acknowledged"
    ),
    Register(7, "learning_progress", _learned_percent, _OR_NONE, "%"),
    Register(8, "iso_zone", lambda r: ZONES.get(r.summary.iso_zone or "", 0), _legend(ZONES)),
    Register(9, "speed_whole", lambda r: r.summary.rpm, _OR_NONE, "rpm"),
    Register(
        10,
        "velocity_rms_whole",
        lambda r: _times_100(r.summary.levels.get("velocity_rms_mm_s")),
        _OR_NONE,
        "0.01 mm/s",
    ),
    Register(20, "speed", lambda r: r.summary.rpm, "Shaft speed; NaN for none", "rpm", is_float=True),
    *map(_level, LEVEL_OFFSETS),
)


def block(reading: PointValues) -> list[int]:
    """Registers that have no meaning yet read 0."""
    words = [0] * REGISTERS_PER_POINT
    for register in REGISTERS:
        own = register.words(reading)
        words[register.offset : register.offset + len(own)] = own
    return words
