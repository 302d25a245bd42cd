"""A first guess at how the speed moves, from short-time spectra on a logarithmic axis of frequency.

On that axis a change of speed shifts every line alike, so no line need be known for what it is.
"""

import math

import numpy as np

from edgeagent.dsp.fourier import (
    Singles,
    Spectra,
    fast_length,
    phasors,
    power_of,
    sample_at,
    spectra_of,
    taper,
)
from edgeagent.dsp.jit import kernel
from edgeagent.signals import Floats

WIDEST_CHANGE = 0.4
"""The natural log of the speed may stray this far from its middle within a frame."""
STEEPEST_STEP = 0.06
"""From one window to the next. More would smear the lines within a window beyond use."""
STEP_COST = 1.5
"""Of the steepest step, in standard deviations of the match. It grows as the square of a step."""
WEAK_LINE_RATIO = 3.0
"""Power counts in proportion up to about this, and by its logarithm above, so that no one line rules."""
PASSES = 2


def speed_paths(rows: Singles, windows: int, low_cycles: float, top_cycles: float) -> list[Floats]:
    """Guesses at the log of the relative speed, at the centres of `windows` that overlap by half.

    The rows have a level noise floor, from `low_cycles` to `top_cycles` in their length.
    """
    spectra = _LogSpectra(rows, windows, low_cycles, top_cycles)
    paths = []
    for shifts in (spectra.best_ramp(), spectra.followed()):
        for _ in range(PASSES):
            shifts = best_path(spectra.matches(shifts), spectra.steepest) - spectra.reach
        paths.append(shifts * spectra.step)
    return paths


class _LogSpectra:
    def __init__(self, rows: Singles, windows: int, low_cycles: float, top_cycles: float) -> None:
        hop = rows.shape[1] // (windows + 1)
        pieces = np.lib.stride_tricks.sliding_window_view(rows, 2 * hop, axis=1)[:, ::hop][:, :windows]
        length = fast_length(3 * hop)
        power = power_of(spectra_of(pieces.transpose(1, 0, 2) * taper(2 * hop, 1.0), length))
        low, top = (cycles * length / rows.shape[1] for cycles in (low_cycles, top_cycles))
        self.step = 1 / top
        self.reach = math.ceil(WIDEST_CHANGE / self.step)
        self.steepest = math.ceil(STEEPEST_STEP / self.step)
        columns = np.exp(np.arange(math.log(max(low, 1)), math.log(top), self.step))
        heights = np.log1p(power / (WEAK_LINE_RATIO * power.mean(axis=2, keepdims=True) + np.float32(1e-9)))
        heights = sample_at(heights - heights.mean(axis=2, keepdims=True), columns)
        # The low bins are stretched over many columns, and must count no more for that.
        heights *= np.sqrt(columns / top).astype(np.float32)
        self._length = fast_length(len(columns) + self.reach)
        self._transforms = spectra_of(heights, self._length)
        self._radians = np.arange(self._transforms.shape[2], dtype=np.float32) * (2 * np.pi / self._length)
        self._shifts = np.arange(-self.reach, self.reach + 1)

    def best_ramp(self) -> Floats:
        """The shifts of the steady rise or fall that brings all pairs of windows closest."""
        count = len(self._transforms)
        slopes = self._shifts / (count - 1)
        scores = np.zeros(len(slopes))
        for lag in range(2, count):
            match = self._match(self._transforms[lag:], self._transforms[:-lag], axis=(0, 1))
            scores += sample_at(match, slopes * lag + self.reach)
        return slopes[scores.argmax()] * (np.arange(count) - (count - 1) / 2)

    def followed(self) -> Floats:
        """The shifts found by matching each window with the sum of those before it."""
        shifts, template = [0], self._transforms[0].copy()
        for transform in self._transforms[1:]:
            match = self._match(transform, template, axis=0)
            match[np.abs(self._shifts - shifts[-1]) > self.steepest] = -np.inf
            shifts.append(int(self._shifts[match.argmax()]))
            template += transform * self._undoing(np.array(shifts[-1]))
        return np.array(shifts) - (max(shifts) + min(shifts)) / 2

    def matches(self, shifts: Floats) -> Singles:
        """How well each window, at each shift, matches the others as `shifts` aligns them."""
        aligned = self._transforms * self._undoing(shifts)[:, None]
        # A window and its neighbours share their noise, which would hold each where it is.
        others = aligned.sum(axis=0) - aligned
        aligned *= 0.25  # Complex division is many times slower.
        others[1:] -= aligned[:-1]
        others[:-1] -= aligned[1:]
        matches = self._match(self._transforms, others, axis=1)
        return matches / (matches.std() + np.float32(1e-9))

    def _undoing(self, shifts: Floats) -> Spectra:
        return phasors(shifts[..., None].astype(np.float32) * self._radians)

    def _match(self, moved: Spectra, fixed: Spectra, axis: int | tuple[int, int]) -> Singles:
        correlation = np.fft.irfft((moved * fixed.conj()).sum(axis=axis), self._length)
        return correlation.take(self._shifts, axis=-1).astype(np.float32, copy=False)


@kernel
def best_path(matches: Singles, steepest: int) -> Floats:
    """The column in each row that gives the highest total, less the cost of its steps (Viterbi, 1967)."""
    rows, columns = matches.shape
    totals = np.empty((rows, columns + 2 * steepest), np.float32)
    costs, path = np.empty(2 * steepest + 1, np.float32), np.empty(rows)
    for step in range(len(costs)):
        costs[step] = STEP_COST * (step / steepest - 1) ** 2
    for row in range(rows):
        for column in range(totals.shape[1]):
            totals[row, column] = -np.inf
        best = totals[row, steepest:]
        for step in range(len(costs) if row else 0):
            before = totals[row - 1, step:]
            for column in range(columns):
                best[column] = max(best[column], before[column] - costs[step])
        for column in range(columns):
            best[column] = matches[row, column] + (best[column] if row else 0)
    at = 0
    for column in range(columns):
        at = column if totals[-1, column + steepest] > totals[-1, at + steepest] else at
    for row in range(rows - 1, -1, -1):
        path[row], start = at, at
        for step in range(len(costs) if row else 0):
            kept = at + steepest - start
            if totals[row - 1, start + step] - costs[step] > totals[row - 1, start + kept] - costs[kept]:
                at = start + step - steepest
    return path
