"""What is known of a shaft's speed, its angle through a frame, and signals read against that angle."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from edgeagent.dsp.demodulation import OVERSAMPLING, Rows
from edgeagent.dsp.fourier import phasors, sample_at, taper
from edgeagent.dsp.shaft_speed import MAINS_HZ
from edgeagent.signals import Floats

HUM_HZ = np.outer((1, 2), MAINS_HZ).ravel()
UNRESOLVED_BINS = 0.5
"""Lines closer than this cannot be parted without taking much of one for the other."""

Origin = Literal["stated", "confirmed", "found", "tachometer"]


class SpeedRange(NamedTuple):
    """The shaft turns somewhere in this range, and the signal must show where."""

    low_rpm: float
    high_rpm: float


ANY_SPEED = SpeedRange(300.0, 7200.0)
"""Nothing is known. A slower shaft hardly shows in acceleration, and a faster line is seldom a shaft."""


@dataclass(frozen=True, eq=False)
class SpeedTrack:
    """The shaft's angle through one frame."""

    times_s: Floats
    """From 0 to the frame's length."""
    turns: Floats
    """At each of those times, from 0."""
    origin: Origin
    """`stated` is a speed that the signal did not show, and `found` one that lies away from any stated."""
    error: float | None = None
    """The standard error of `rpm` as a fraction. None where it is only stated, or belied."""
    steady_frames: int = 0
    """How many frames in a row, before this one, have held this speed."""

    @cached_property
    def rpm(self) -> float:
        """The mean."""
        return float(60 * self.turns[-1] / self.times_s[-1])

    @cached_property
    def rpms(self) -> Floats:
        """From each of `times_s` to the next."""
        return 60 * np.diff(self.turns) / np.diff(self.times_s)

    @cached_property
    def change(self) -> float:
        """From the slowest to the fastest, as a fraction of the mean. Exactly 0 if the speed held."""
        return float(np.ptp(self.rpms)) / self.rpm

    @property
    def doubtful(self) -> bool:
        """No fault may be named: the speed moved and the shaft did not show, or it belies the tachometer."""
        return self.error is None and (self.change > 0 or self.origin == "tachometer")

    def turns_at(self, times_s: Floats) -> Floats:
        return np.interp(times_s, self.times_s, self.turns)

    def at_mean(self, rpm: float, origin: Origin, error: float | None) -> "SpeedTrack":
        """The same rise and fall about another mean."""
        return SpeedTrack(self.times_s, self.turns * (rpm / self.rpm), origin, error)


KnownSpeed = float | SpeedRange | SpeedTrack | None
"""A nominal rpm, a range or ANY_SPEED, a tachometer's track of this frame, or None to seek no shaft."""


def steady_track(rpm: float, seconds: float) -> SpeedTrack:
    return SpeedTrack(np.array([0, seconds]), np.array([0, seconds * rpm / 60]), "stated")


def typical_rpm(speed: KnownSpeed) -> float | None:
    if isinstance(speed, SpeedRange):
        return math.sqrt(speed.low_rpm * speed.high_rpm)
    return speed.rpm if isinstance(speed, SpeedTrack) else speed


def at_even_angles(rows: Rows, track: SpeedTrack, top_hz: float) -> Rows:
    """The rows as they would be had the shaft turned steadily at its mean speed, true up to `top_hz`."""
    samples, rate_hz = rows
    while rate_hz < OVERSAMPLING * top_hz:
        # Cubic midpoints. A sharper filter would leave a cliff in the floor, whose edge is a false line.
        padded = np.pad(samples, ((0, 0), (1, 2)), mode="edge")
        between = (9 * (padded[:, 1:-2] + padded[:, 2:-1]) - padded[:, :-3] - padded[:, 3:]) / 16
        samples, rate_hz = np.stack([samples, between], axis=2).reshape(len(samples), -1), 2 * rate_hz
    turns = np.arange(samples.shape[1]) * (track.rpm / 60 / rate_hz)
    return Rows(sample_at(samples, np.interp(turns, track.turns, track.times_s) * rate_hz), rate_hz)


def order_amplitudes(axes: Rows, track: SpeedTrack, orders: Sequence[float]) -> Floats:
    """The peak amplitude at each order (columns) in each axis (rows).

    An order that reaches half the rate reads 0. The lines are taken exactly where the track puts them, so one
    that is only `stated` may miss them.
    """
    tops_hz = np.array(orders) * track.rpms.max() / 60
    samples, slow_hz = axes
    turns = track.turns_at(np.arange(samples.shape[1] + 1) / slow_hz)
    # A Hann window in angle, and each sample weighed by the angle that it spans.
    window = taper(samples.shape[1], 1.0)
    weights = np.diff(turns) * sample_at(window, turns[:-1] / turns[-1] * len(window))
    weights /= weights.sum()
    weighted = (samples - (samples @ weights)[:, None]) * weights
    cycles = np.outer(orders, turns[:-1])
    lines = weighted @ _waves(cycles).T
    if not track.change:
        # An induction motor's harmonics lie just below the mains', so the two are fitted together.
        lines_hz, seconds = np.array(orders) * track.rpm / 60, track.times_s[-1]
        bins = np.abs(np.subtract.outer(lines_hz, HUM_HZ)) * seconds
        for line, hum in np.argwhere((bins > UNRESOLVED_BINS) & (bins < 2)):
            wave = _waves(HUM_HZ[hum] / slow_hz * np.arange(len(weights)))
            overlap = weights @ (_waves(cycles[line]) * wave.conj())
            lines[:, line] = (lines[:, line] - overlap * (weighted @ wave)) / (1 - abs(overlap) ** 2)
    return 2 * np.abs(lines) * (tops_hz < slow_hz / 2)


def _waves(cycles: Floats) -> np.ndarray:
    return phasors((-2 * np.pi * (cycles - np.floor(cycles))).astype(np.float32))
