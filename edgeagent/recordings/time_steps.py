"""The sample rate and the holes that a time column shows, allowing for rounded and jittery stamps."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgeagent.signals import Floats
from edgeagent.units import DAY_S

PAUSE_STEPS = 8
LEAST_BURST_ROWS = 40
"""A sensor's FIFO holds 32 samples, and what comes out of it in batches has no breaks."""
_HOLE_STEPS = 1.75
"""One lost row doubles a step. Rounding alone stretches it by less."""
_UNEVEN = 5
_CATCH_UP_ROWS = 16
_STEADY = 0.05
_PIECE_ROWS = 2048


@dataclass(frozen=True)
class Spacing:
    size: float
    """In the time column's own unit."""
    error: float
    """How far off the step may be, as a share of it."""


def keeps_rising(values: Floats) -> bool:
    """As a clock or a counter does, even a coarse one, or one that starts again now and then."""
    steps = np.diff(values[np.isfinite(values)])
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return bool(len(steps) >= 5 and falls <= 0.03 * rises and rises > len(steps) / 50)


def steps_of(times: Floats) -> Floats:
    """A step to or from a missing time is NaN."""
    steps = np.diff(np.where(np.isfinite(times), times, np.nan))
    steps[np.abs(steps + DAY_S) < 1] += DAY_S  # A time of day passes midnight.
    return steps


def within_bursts(steps: Floats) -> Floats:
    """With NaN for each step that leads from one buffer to the next: far ahead, or back to its start."""
    usual = np.median(steps[steps > 0]) if (steps > 0).any() else math.inf
    return np.where((steps > PAUSE_STEPS * usual) | (steps < 0), np.nan, steps)


def is_buffered(steps: Floats) -> bool:
    """Whether the rows are evenly spaced, in buffers of one length with pauses between."""
    inner = within_bursts(steps)
    lengths = np.diff(np.flatnonzero(np.isnan(inner)))
    if not len(lengths) or (length := np.median(lengths)) < LEAST_BURST_ROWS:
        return False
    usual = np.nanmedian(inner)
    even = np.mean(abs(inner - usual) < 0.2 * usual) > 0.9
    return bool(even and np.mean(abs(lengths - length) <= 0.02 * length) > 0.8)


@np.errstate(all="ignore")
def usual_step(steps: Floats) -> float:
    """The longest step that is not a hole; 0 if the time never advances."""
    forward = steps[steps > 0]
    if not len(forward):
        return 0.0
    middle, high, highest = np.quantile(forward, [0.5, 0.9, 0.99], method="lower")
    even = (
        high <= 1.1 * middle and highest <= _UNEVEN * middle and np.mean(np.abs(steps) < middle / 2) < 0.001
    )
    usual = max(middle if even else highest, 2 * middle if _skips_by_rounding(steps, middle) else 0)
    # Where stamps repeat, the step that follows is the clock's resolution, which %g coarsens as time grows.
    ticks = steps[1:][(steps[:-1] == 0) & (steps[1:] > 0)]
    return float(max(usual, np.median(ticks), np.median(ticks[-3:])) if len(ticks) > 2 else usual)


def _skips_by_rounding(steps: Floats, step: float) -> bool:
    """At 9,800 Hz with four decimals, every 49th step is a double one, though no row is lost."""
    doubles = np.flatnonzero(np.abs(steps / step - 2) < 0.25)
    if len(doubles) < 3:
        return False
    exponent, spacing = math.log10(np.median(steps[doubles]) / 2), np.diff(doubles)
    regular = np.mean(np.abs(spacing - np.median(spacing)) <= 1) > 0.6
    return bool(regular) and abs(exponent - round(exponent)) < 0.002


@np.errstate(all="ignore")
def holes_in(steps: Floats, usual: float) -> NDArray[np.bool_]:
    """A stamp that only came late is no hole: the next ones catch up."""
    long = np.abs(steps) > _HOLE_STEPS * usual
    if not long.any() or long.all():
        return long
    excess = np.nan_to_num(steps - np.nanmean(steps[~long]))
    caught_up = -np.convolve(excess * ~long, np.ones(_CATCH_UP_ROWS))[_CATCH_UP_ROWS - 1 :]
    return long & ((steps < 0) | (caught_up < excess / 2))


@np.errstate(all="ignore")
def mean_step(steps: Floats) -> Spacing | None:
    """None if the stamps are too coarse or too uneven to give a rate within 2%."""
    usual, changes = usual_step(steps), np.flatnonzero(steps > 0)
    if len(changes) < 2 or usual > _UNEVEN * np.median(steps[changes]):
        return None
    # Counting from one change of the stamp to another, with no hole between, takes a coarse clock's
    # resolution out of the error.
    broken = ~np.isfinite(steps) | holes_in(steps, usual)
    breaks = np.cumsum(broken)
    whole: NDArray[np.bool_] = breaks[changes[1:]] == (breaks - broken)[changes[:-1]]
    kept = steps[changes[0] + 1 : changes[-1] + 1][np.repeat(whole, np.diff(changes))]
    if not len(kept) or (step := float(np.mean(kept))) <= 0:
        return None
    stretches = 1 + np.count_nonzero(broken[changes[0] + 1 : changes[-1] + 1])
    error = 2 * min(float(np.ptp(kept)), step) * math.sqrt(stretches) / (step * len(kept))
    return Spacing(step, max(error, 1e-9)) if error < 0.02 else None


def roundest(value: float, error: float) -> float:
    """The number with the fewest digits that is within `error`, as a share, of `value`."""
    rounded = (float(f"{value:.{digits}g}") for digits in range(1, 18))
    return next(each for each in rounded if abs(each - value) <= error * value)


def change_of_pace(steps: Floats, step: Spacing) -> int | None:
    """Where the first stretch begins whose own mean step is not `step`, if there is one."""
    if len(steps) < _PIECE_ROWS:
        return None
    for piece in np.array_split(np.arange(len(steps)), min(4, len(steps) // _PIECE_ROWS)):
        local = mean_step(steps[piece[0] + 1 : piece[-1]])
        if local and abs(local.size / step.size - 1) > _STEADY + local.error:
            return int(piece[0])
    return None
