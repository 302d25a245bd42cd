"""A column of a file, and what its name, unit and first values show it to be."""

import re
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property

import numpy as np

from edgeagent.recordings.metadata import Metadata
from edgeagent.recordings.spelling import words
from edgeagent.recordings.time_steps import keeps_rising
from edgeagent.signals import Floats
from edgeagent.units import (
    HZ_PER_UNIT,
    NOT_VIBRATION,
    RPM_PER_UNIT,
    SECONDS_PER_UNIT,
    g_per_unit,
    g_s_per_unit,
)


class Role(Enum):
    SIGNAL = auto()
    OTHER = auto()
    """A measurement of something else, or a setting. Analysed only when asked for."""
    TIME = auto()
    INDEX = auto()
    TEXT = auto()


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_TIME = _set("t ts time times timestamp timestamps datetime date epoch zeit tiempo tempo temps 时间")
_AROUND_TIME = _set("stamp elapsed relative rel abs unix utc local sample in of vector axis value")
_INDEX = _set("index idx row id seq sequence counter unnamed")
_ACCELERATION = ("accel", "vib", "beschl", "acel")
_SHORT_ACCELERATION = _set("acc ac accx accy accz ax ay az")
_QUANTITIES = _set(
    "temp tmp temperature tach tacho tachometer trigger keyphasor encoder rpm speed torque current "
    "gyro gyr gyroscope rotation mag magnetometer humidity battery frequency freq"
)
_AROUND_QUANTITY = _set("x y z axis motor shaft bearing ambient phase signal pulse raw c f a")
_SETTINGS = _set("label class fault target status flag load fs rate")
_DERIVED = _set("absolute magnitude resultant total rms")
_MOST_SETTINGS = 20


def leaf(name: str) -> str:
    """The `x` of `run.data.x`."""
    return name.rpartition(".")[2] or name


def _spelt(name: str) -> set[str]:
    """The words of a name's last part, or of the last two in `accel.x` and `accel.1`."""
    last = ".".join(name.split(".")[-2:]) if re.fullmatch(r"(?i)[xyz]|\d+", leaf(name)) else leaf(name)
    return {word for word in words(last) if not word.isdigit()}


def is_time_name(name: str) -> bool:
    spelt = _spelt(name)
    plainly_time = spelt & (_TIME | SECONDS_PER_UNIT.keys()) and spelt != {"s"}
    return bool(plainly_time) and spelt <= _TIME | _AROUND_TIME | SECONDS_PER_UNIT.keys()


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    """Empty where the file gives none."""
    metadata: Metadata = field(default_factory=Metadata)
    rows: int | None = None
    """Equal for columns that belong together. None in a text table."""
    head: Floats = field(default_factory=lambda: np.empty(0))
    """The first values. Text has none, and a waveform needs none."""
    is_waveform: bool = False
    """The format holds nothing but signals."""
    full_scale: float | None = None

    @cached_property
    def unit(self) -> str:
        """`Acceleration (m/s)` has lost its square, or is misnamed; either way its scale is unknown."""
        unit = self.metadata.unit or ""
        return (
            "" if g_s_per_unit(unit) and any(word.startswith("acc") for word in _spelt(self.name)) else unit
        )

    @cached_property
    def role(self) -> Role:
        if not len(self.head):
            return Role.SIGNAL if self.is_waveform else Role.TEXT
        values, spelt = self.head[np.isfinite(self.head)], _spelt(self.name)
        one_way = keeps_rising(values) or keeps_rising(-values)
        in_seconds = self.unit in SECONDS_PER_UNIT
        if is_time_name(self.name) or (in_seconds and (one_way or (np.diff(values) >= 0).all())):
            return Role.TIME
        if self._measures_something_else(values):
            return Role.OTHER
        if one_way:
            return Role.INDEX if (values == np.round(values)).all() and values[0] < 1e8 else Role.TIME
        return Role.INDEX if spelt and spelt <= _INDEX else Role.SIGNAL

    @property
    def is_acceleration(self) -> bool:
        spelt = _spelt(self.name)
        named = any(word.startswith(_ACCELERATION) or word in _SHORT_ACCELERATION for word in spelt)
        named |= spelt in ({"a", "x"}, {"a", "y"}, {"a", "z"})
        return (named and not g_s_per_unit(self.metadata.unit or "")) or g_per_unit(self.unit) is not None

    @property
    def is_frequency_axis(self) -> bool:
        named = self.unit in HZ_PER_UNIT or _spelt(self.name) & {"frequency", "freq"}
        return bool(named) and len(self.head) > 5 and all(np.diff(self.head) > 0)

    def _measures_something_else(self, values: Floats) -> bool:
        """A word alone does not say so: `high_speed_shaft` and `outer_fault` are vibration."""
        spelt = _spelt(self.name)
        if self.unit in (*NOT_VIBRATION, *RPM_PER_UNIT, *HZ_PER_UNIT) or spelt & _DERIVED:
            return True
        if spelt & _QUANTITIES and spelt <= _QUANTITIES | _AROUND_QUANTITY:
            return True
        # The unit that a file states for its signals falls on a column such as `fs` too.
        is_setting = spelt & _SETTINGS and (spelt <= _SETTINGS | {"sample"} or not self.is_acceleration)
        return bool(is_setting) and len(np.unique(values)) <= _MOST_SETTINGS
