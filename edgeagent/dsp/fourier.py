"""Transforms in single precision, and the reading of the spectra that they give."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from edgeagent.dsp.jit import kernel
from edgeagent.signals import Floats

Singles = NDArray[np.float32]
Spectra = NDArray[np.complex64]

TINY = 1e-20
ROWS_AT_ONCE = 4
"""numpy transforms so many rows in under twice the time of one, but only rows that it need not pad."""
_STRIDE = 8


@lru_cache(maxsize=64)
def fast_length(count: int, most_odd: int = 27) -> int:
    """The smallest even length from `count` up that numpy.fft is quick at.

    Its odd part is at most `most_odd`, so that by default it can be halved many times.
    """
    odds = {3**threes * 5**fives for threes in range(9) for fives in range(6)}
    return min(odd << max(math.ceil(math.log2(count / odd)), 1) for odd in odds if odd <= most_odd)


@lru_cache(maxsize=32)
def taper(count: int, fraction: float) -> Singles:
    """A Tukey window. A fraction of 1 gives a Hann window."""
    from_end = np.minimum(np.arange(count), np.arange(count)[::-1]) + 0.5
    return (np.sin(np.pi / 2 * np.minimum(from_end / (fraction * count / 2), 1)) ** 2).astype(np.float32)


def spectra_of(rows: Singles, length: int, window: Singles | None = None) -> Spectra:
    """Along the last index, with the power kept."""
    count = math.prod(rows.shape[:-1])
    spectra = np.fft.rfft(_padded(rows.reshape(count, -1), length, window), norm="ortho")
    return spectra.view(np.complex64)[:count].reshape(*rows.shape[:-1], -1)


def analytic_signals(bands: Spectra, length: int) -> Spectra:
    """Of bands of a spectrum, one a row, each moved down to start at 0 Hz."""
    padded = _padded(bands, length, None)
    np.fft.ifft(padded, norm="ortho", out=padded)
    return padded[: len(bands)]


def _padded(rows: np.ndarray, length: int, window: Singles | None) -> np.ndarray:
    count, used = len(rows), min(rows.shape[1], length)
    spare = -count % ROWS_AT_ONCE if count % ROWS_AT_ONCE > 1 else 0
    padded = np.empty((count + spare, length), rows.dtype)
    padded[count:] = padded[:, used:] = 0
    if window is None:
        padded[:count, :used] = rows[:, :used]
    else:
        np.multiply(rows[:, :used], window[:used], out=padded[:count, :used])
    return padded


def phasors(radians: Singles) -> Spectra:
    """In single precision, which makes the sines ten times quicker."""
    waves = np.empty(radians.shape, np.complex64)
    waves.real, waves.imag = np.cos(radians), np.sin(radians)
    return waves


def power_of(spectrum: Spectra) -> Singles:
    power = np.abs(spectrum)
    return np.square(power, out=power)


def sample_at(rows: Singles, positions: NDArray[np.floating]) -> Singles:
    """Each row, interpolated at fractional indices; past an end, that end's value."""
    flat = np.ascontiguousarray(rows, np.float32).reshape(-1, rows.shape[-1])
    values = _interpolated(flat, np.asarray(positions, float).ravel())
    return values.reshape(rows.shape[:-1] + np.shape(positions))


def noise_floor(power: Singles, block: int, low_block: int = 0, low_blocks: int = 0) -> Singles:
    """The mean power of the noise under each row's lines, from the medians of blocks of bins.

    The first `low_blocks` are only `low_block` wide, for a spectrum that is steepest at its low end.
    """
    rows, bins = power.shape
    low_bins = min(low_blocks, bins // max(low_block, 1)) * low_block
    block = block if low_bins else min(block, bins)
    medians = [
        np.sort(part[:, : part.shape[1] // width * width].reshape(rows, -1, width))[..., width // 2]
        for part, width in ((power[:, :low_bins], low_block), (power[:, low_bins:], block))
        if width
    ]
    return _joined_floor(np.concatenate(medians, axis=1), bins, block, low_block, low_bins)


def peak_offsets(power: np.ndarray, peaks: NDArray[np.intp]) -> Floats:
    """How many bins each line lies above its highest bin, by a parabola through the logarithms."""
    below, top, above = np.log(power[np.add.outer((-1, 0, 1), peaks)] + TINY)
    return 0.5 * (above - below) / np.maximum(2 * top - below - above, 1e-9)


@kernel
def _interpolated(rows: Singles, positions: Floats) -> Singles:
    last = rows.shape[1] - 1
    below, share = np.empty(len(positions), np.uint32), np.empty(len(positions), np.float32)
    for index in range(len(positions)):
        position = min(positions[index], last) if positions[index] > 0 else 0.0
        below[index] = int(position)
        share[index] = position - below[index]
    values = np.empty((len(rows), len(positions)), np.float32)
    for row in range(len(rows)):
        for index in range(len(positions)):
            low, high = rows[row, below[index]], rows[row, np.uint32(min(below[index] + 1, last))]
            values[row, index] = low + (high - low) * share[index]
    return values


@kernel
def _joined_floor(medians: Singles, bins: int, block: int, low_block: int, low_bins: int) -> Singles:
    """Straight lines, on a scale of decibels, from the centre of each block to the next."""
    floor = np.empty((len(medians), bins), np.float32)
    for row in range(len(medians)):
        column, start, centre, level = 0, 0, 0.0, 0.0
        for index in range(medians.shape[1]):
            width = low_block if start < low_bins else block
            # The median of exponentially distributed powers is ln 2 of their mean.
            next_centre, next_level = start + (width - 1) / 2, medians[row, index] / math.log(2) + TINY
            factor = (next_level / level) ** (1 / (next_centre - centre)) if index else 1.0
            value = level * (factor if column - centre == 1 else math.sqrt(factor)) if index else next_level
            stretch = floor[row, column : int(next_centre) + 1]
            for each in range(min(len(stretch), _STRIDE)):
                stretch[each] = value
                value *= factor
            # From several columns back, so that no product waits for the one before it.
            stride_factor = np.float32(factor**_STRIDE)
            for each in range(len(stretch) - _STRIDE):
                stretch[each + _STRIDE] = stretch[each] * stride_factor
            column, start, centre, level = column + len(stretch), start + width, next_centre, next_level
        for each in range(column, bins):
            floor[row, each] = level
    return floor
