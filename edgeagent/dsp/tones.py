"""The lines that stand out of a power spectrum."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from edgeagent.dsp.fourier import TINY, noise_floor, peak_offsets
from edgeagent.dsp.levels import Spectrum
from edgeagent.dsp.shaft_speed import MAINS_HZ
from edgeagent.signals import Floats

TOP_HZ = 1000.0
"""Higher tones say little of the shaft."""
LOWEST_BINS = 3.5
"""Anything slower than this many cycles in the whole signal is sway or drift."""


class Tones(NamedTuple):
    hz: Floats
    prominence_db: Floats


class Floored(NamedTuple):
    """The axes' spectra summed, and the median under them, both as fractions of the highest line."""

    power: Floats
    floor: Floats
    step_hz: float
    resolution_hz: float


def floored(spectrum: Spectrum) -> Floored:
    power = spectrum.power.sum(axis=0)
    power /= power.max() + np.finfo(float).tiny
    floor = noise_floor(power[None].astype(np.float32), 63, low_block=15, low_blocks=6)[0]
    return Floored(power, floor * np.float64(math.log(2)), float(spectrum.hz[1]), spectrum.resolution_hz)


def find_tones(spectrum: Floored, least_db: float) -> Tones:
    power, floor, step_hz, resolution_hz = spectrum
    low = max(math.ceil(LOWEST_BINS * min(resolution_hz, 1) / step_hz), 2)
    band = slice(low, min(math.ceil(TOP_HZ / step_hz), len(power) - 1))
    peaks = (power[band] > 10 ** (least_db / 10) * floor[band]).nonzero()[0] + low
    heights = power[peaks]
    peaks = peaks[(heights > power[peaks - 1]) & (heights >= power[peaks + 1])]
    return Tones((peaks + peak_offsets(power, peaks)) * step_hz, 10 * np.log10(power[peaks] / floor[peaks]))


def without_hum(tones: Tones, rpm: float | None, resolution_hz: float) -> Tones:
    """Leave out the mains and its harmonics, unless the shaft is said to turn at just that frequency."""
    hums_hz = np.array([hz for hz in MAINS_HZ if rpm is None or abs(rpm / 60 / hz - 1) > 0.005])[:, None]
    harmonics = np.maximum(np.rint(tones.hz / hums_hz), 1)
    reach_hz = 0.2 * resolution_hz + np.minimum(0.06 * harmonics, 1.5)
    kept = (np.abs(tones.hz - harmonics * hums_hz) > reach_hz).all(axis=0)
    return Tones(tones.hz[kept], tones.prominence_db[kept])


def hump_db(spectrum: Floored) -> float:
    """How far the floor rises over what it was at any lower frequency, as a resonance makes it."""
    short = spectrum.resolution_hz > 2
    # A floor that is taken from a few bins at the low end is uneven enough to pass for a hump.
    edges, widths = _hump_bands(min(32 if short else 64, len(spectrum.floor) // 4), len(spectrum.floor))
    floor_db = 10 * np.log10(np.add.reduceat(spectrum.floor, edges)[:-1] / widths)
    if short:  # Too short to part a shaft's tones, so anything but white noise must count.
        lowest_db = 10 * math.log10(spectrum.power[2:12].mean() + TINY)
        return float(np.ptp([*floor_db, max(lowest_db, floor_db[0])]))
    return float((floor_db - np.minimum.accumulate(floor_db)).max())


@lru_cache(maxsize=16)
def _hump_bands(lowest: int, bins: int) -> tuple[np.ndarray, np.ndarray]:
    edges = np.unique(np.geomspace(lowest, 0.7 * bins, 12).astype(int))
    return edges, np.diff(edges)
