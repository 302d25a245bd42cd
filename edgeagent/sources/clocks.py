"""Measuring a sensor's true sample rate.

The rate in use changes only when a measurement differs from it by more than its own uncertainty,
so a sensor whose nominal rate is right keeps exactly that rate.
"""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgeagent.recordings import time_steps
from edgeagent.recordings.columns import Column
from edgeagent.recordings.recording import SURELY_HZ
from edgeagent.signals import Floats
from edgeagent.units import SECONDS_PER_UNIT

NEGLIGIBLE = 2e-4
"""A relative error of this size is the reference crystal's as much as the sensor's."""


def _differs(measured_hz: float, rate_hz: float, uncertainty: float) -> bool:
    return abs(measured_hz / rate_hz - 1) > uncertainty + NEGLIGIBLE


class DeviceClock:
    """Counts samples against the microcontroller's crystal, which no buffer or busy host can disturb."""

    STAMP_JITTER_S = 2e-4
    MIN_SPAN_S = 0.1
    MAX_SPAN_S = 60.0
    """Then it starts afresh, to follow the sensor's temperature."""

    def __init__(self, nominal_hz: float) -> None:
        self.measured_rate_hz: float | None = None
        self._nominal_hz = nominal_hz
        self._origin: tuple[int, int, int] | None = None

    def add(self, count: int, time_us: int, overflows: int) -> None:
        first_count, first_us, first_overflows = self._origin = self._origin or (count, time_us, overflows)
        samples, span_s = (count - first_count) % 2**32, (time_us - first_us) % 2**32 / 1e6
        if span_s < self.MIN_SPAN_S:
            return
        # An overflow loses samples uncounted, and a reboot takes both counters back.
        rate_hz = samples / span_s
        if (
            overflows != first_overflows
            or span_s > self.MAX_SPAN_S
            or not 0.5 < rate_hz / self._nominal_hz < 2
        ):
            self._origin = (count, time_us, overflows)
            return
        uncertainty = 2 / samples + self.STAMP_JITTER_S / span_s
        if _differs(rate_hz, self.measured_rate_hz or self._nominal_hz, uncertainty):
            self.measured_rate_hz = rate_hz if _differs(rate_hz, self._nominal_hz, uncertainty) else None


@dataclass(frozen=True)
class BufferClock:
    """The stamps of a sketch that fills a buffer and then prints it, slower or faster than it sampled."""

    column: int
    step: float
    rate_hz: float

    @classmethod
    def found_in(cls, columns: Sequence[Column], arrival_span_s: float) -> "BufferClock | None":
        """None for a sketch that prints each sample as it takes it."""
        for at, column in enumerate(columns):
            if len(column.head) < time_steps.LEAST_BURST_ROWS or not time_steps.keeps_rising(column.head):
                continue
            steps = _unwrapped_steps(column.head)
            inner = time_steps.within_bursts(steps)
            step, pauses = time_steps.mean_step(inner), np.isnan(inner)
            stated_s = SECONDS_PER_UNIT.get(column.metadata.unit or "")
            if not step or (step.size == 1 and not stated_s and not (steps[pauses] > 0).any()):
                continue  # A counter.
            ticks_s = [stated_s] if stated_s else [1, 1e-3, 1e-6]
            span = float(np.sum(steps[steps > 0]))
            in_step = [
                tick_s for tick_s in ticks_s if abs(span * tick_s - arrival_span_s) < 0.3 * arrival_span_s
            ]
            likely = [tick_s for tick_s in ticks_s if step.size * tick_s * SURELY_HZ <= 1]
            rate_hz = 1 / (step.size * [*in_step, *likely, *ticks_s][0])
            if pauses.any():
                buffered = len(steps) / (pauses.sum() + 1) >= 0.9 * time_steps.LEAST_BURST_ROWS
            else:
                buffered = not in_step and bool(likely)
            if buffered:
                return cls(at, float(np.median(inner[inner > 0])), time_steps.roundest(rate_hz, step.error))
        return None

    def pauses(self, rows: Floats) -> NDArray[np.bool_]:
        """Between each row and the next."""
        steps = _unwrapped_steps(rows[:, self.column])
        return (steps < 0) | (steps > time_steps.PAUSE_STEPS * self.step)

    def first_start(self, rows: Floats) -> int:
        """Of a buffer that is known to be whole, if there is one."""
        return int(np.argmax([False, *self.pauses(rows)]))


def _unwrapped_steps(stamps: Floats) -> Floats:
    """An unsigned integer of 16 or 32 bits runs over without a pause."""
    steps = np.diff(stamps)
    longest = np.median(steps[steps > 0]) * 2 if (steps > 0).any() else 0
    for modulus in (2**16, 2**32):
        steps[(steps < 0) & (steps + modulus > 0) & (steps + modulus <= longest)] += modulus
    return steps


class ArrivalClock:
    """Counts samples against the host's clock, for a device that has none to send.

    Buffers and a busy host can only make samples late. So of each quarter second, only the most punctual
    arrival is used; and a median of slopes between those passes over the steps that lost samples leave.
    """

    SLICE_S = 0.25
    MIN_SPAN_S = 2.0
    MAX_SPAN_S = 20.0
    MAX_UNCERTAINTY = 0.005
    MAX_WAIT_S = 3.5
    """After this long, a rough rate is better than no samples."""

    def __init__(self) -> None:
        self.nominal_hz: float | None = None
        """The first measurement, to two digits."""
        self.rate_hz: float | None = None
        self._arrivals: deque[tuple[float, int]] = deque()
        self._due_s = -math.inf

    def add(self, time_s: float, count: int) -> None:
        """By `time_s`, `count` samples had arrived in all."""
        self._arrivals.append((time_s, count))
        while time_s - self._arrivals[0][0] > self.MAX_SPAN_S:
            self._arrivals.popleft()
        span_s = time_s - self._arrivals[0][0]
        if span_s < self.MIN_SPAN_S or time_s < self._due_s:
            return
        self._due_s = time_s + (1.0 if self.rate_hz else self.SLICE_S)
        rate_hz, uncertainty = self._fit()
        if not self.nominal_hz:
            if uncertainty > (self.MAX_UNCERTAINTY if span_s < self.MAX_WAIT_S else 0.5):
                return
            self.nominal_hz = float(f"{rate_hz:.2g}")
        # This nominal rate is only a rounding, so a rough measurement is not held to it.
        uncertainty = min(uncertainty, self.MAX_UNCERTAINTY)
        if not self.rate_hz or _differs(rate_hz, self.rate_hz, uncertainty):
            self.rate_hz = rate_hz if _differs(rate_hz, self.nominal_hz, uncertainty) else self.nominal_hz

    def _fit(self) -> tuple[float, float]:
        """The rate and its relative uncertainty."""
        times_s, counts = np.array(self._arrivals).T
        slices = (times_s - times_s[0]) // self.SLICE_S
        lasts = np.flatnonzero(np.diff(slices, append=np.inf))
        if len(lasts) < 4:
            return math.nan, math.inf
        lag, punctual = min(max(1, len(lasts) // 4), 8), lasts
        for _ in range(3):  # Which arrival is most punctual depends on the rate, and the other way round.
            rates_hz = (counts[punctual[lag:]] - counts[punctual[:-lag]]) / (
                times_s[punctual[lag:]] - times_s[punctual[:-lag]]
            )
            rate_hz = float(np.median(rates_hz))
            punctual = np.lexsort((counts / rate_hz - times_s, slices))[lasts]
        spread = float(np.median(np.abs(rates_hz / rate_hz - 1)))
        return rate_hz, 4 * spread / math.sqrt(len(rates_hz))
