"""What about a second of signal measures."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from edgeagent.dsp import levels as dsp
from edgeagent.dsp.impacts import impact_peak
from edgeagent.dsp.moments import moments, normalised
from edgeagent.dsp.shaft_speed import FEWEST_TURNS, MAINS_HZ
from edgeagent.dsp.tones import find_tones, floored, hump_db, without_hum
from edgeagent.monitor.reading import Levels
from edgeagent.monitor.thresholds import RUNNING_TONE_DB, SLOW_RPM, TONE_DB
from edgeagent.monitor.tones import tone_profile
from edgeagent.signals import Floats
from edgeagent.units import SLOWEST_RPM

# These define the octaves, and so are part of the stored baseline.
BAND_CENTRES_HZ = 14.0 * 2.0 ** np.arange(11)
SHAFT_BANDS_UP_TO_HZ = 320
SHAFT_BANDS = BAND_CENTRES_HZ < SHAFT_BANDS_UP_TO_HZ
SKIRT_DB_PER_OCTAVE = 30.0
"""Gentle, so that a tone that drifts with the speed does not jump from one band into the next."""
PIECES_PER_S = 8
"""Bands and impacts are medians over pieces this short, so that a knock does not show in them."""

TINY = float(np.finfo(float).tiny)


class Signature(NamedTuple):
    """What shows how fast a machine runs."""

    profile: Floats
    bands_db: Floats
    at_mains: bool


@dataclass(frozen=True)
class Step:
    """Arrays have a row for each axis, with NaN for a dead one."""

    levels: Levels
    bands_db: Floats
    """One column an octave. NaN beyond the sensor's reach."""
    rms_db: Floats
    velocity_db: Floats
    """Over 1 mm/s, for an input in g."""
    kurtosis_db: Floats
    """Of the high frequencies."""
    offsets: Floats
    profile: Floats
    tone_db: float
    """How far the plainest tone that is not the mains' stands out."""
    hump_db: float
    duration_s: float
    """Of the signal that the tones and the velocity were taken from."""
    at_mains: bool
    """A plain tone at 50 or 60 Hz was left out as hum, though it may be a shaft's."""

    @property
    def signature(self) -> Signature:
        return Signature(self.profile, self.bands_db, self.at_mains)


def total_db(bands_db: Floats) -> float:
    """Leaving out NaN."""
    powers = [10 ** (each / 10) for each in bands_db.ravel().tolist() if not math.isnan(each)]
    return 10 * math.log10(sum(powers) + TINY)


def velocity_db_of(bands_db: Floats) -> Floats:
    """For each axis, to within 3 dB: a tone may lie anywhere in its octave."""
    per_g_mm_s = dsp.mm_s_per_g(BAND_CENTRES_HZ)
    known = np.isfinite(bands_db).any(axis=-1)
    return np.where(
        known, decibels(np.nansum(10 ** (bands_db / np.float64(10)) * per_g_mm_s**2, axis=-1)), np.nan
    )


def highest(values: Floats) -> float:
    """Leaving out NaN."""
    return max([-math.inf, *values.ravel().tolist()])  # NaN is greater than nothing.


def middle(values: Floats, fraction: float = 0.5) -> float:
    """A quantile that leaves out NaN; 0 of nothing."""
    known = sorted(filter(math.isfinite, values.ravel().tolist()))
    return known[int(fraction * len(known))] if known else 0.0


def decibels(power: Floats) -> Floats:
    return 10 * np.log10(power + TINY)


def measure_step(
    rows: Floats,
    live: list[int],
    rate_hz: float,
    calibrated: bool,
    rpm: float | None,
    low_band: dsp.Spectrum | None = None,
) -> Step:
    """Only the `live` rows are read. A slow shaft's tones and velocity come from the longer `low_band`."""
    live_rows = rows if len(live) == len(rows) else rows[live]
    (axes, peak), offsets = normalised(live_rows), live_rows.mean(axis=1)
    scale = float(peak.max())
    spectrum = dsp.power_spectrum(axes, rate_hz, scale)
    summed = floored(spectrum)
    tones = find_tones(floored(low_band) if low_band else summed, TONE_DB)
    low = low_band or spectrum
    plain_hz = tones.hz[tones.prominence_db > RUNNING_TONE_DB].tolist()
    at_mains = any(abs(hz - mains_hz) < low.resolution_hz / 2 for hz in plain_hz for mains_hz in MAINS_HZ)
    tones = without_hum(tones, rpm, low.resolution_hz)
    slow = (
        rpm < SLOW_RPM if rpm else any((tones.hz < SLOW_RPM / 60) & (tones.prominence_db > RUNNING_TONE_DB))
    )
    velocity_mm_s = dsp.velocity_rms_mm_s(low, dsp.SLOW_VELOCITY_BAND_HZ if slow else dsp.VELOCITY_BAND_HZ)

    seconds = axes.shape[1] / rate_hz
    count = max(min(round(PIECES_PER_S * seconds), axes.shape[1] // 64), 1)
    pieces = axes[:, : axes.shape[1] // count * count].reshape(len(axes), count, -1)
    coarse = dsp.power_spectrum(pieces - pieces.mean(axis=2, keepdims=True), rate_hz, scale)
    weights = _band_weights(len(coarse.hz), round(coarse.hz[-1], 1))
    bands_db = decibels(
        _median((coarse.power.reshape(-1, len(weights)) @ weights).reshape(len(axes), count, -1))
    )
    # Enough pieces to outvote a knock even in a short burst, but each of half a turn, to hold an impact.
    most = round(2 * seconds * rpm / 60) if rpm else axes.shape[1]
    impact_count = max(min(max(count, PIECES_PER_S // 2), most, axes.shape[1] // 32), 1)
    kurtosis = np.sort(moments(axes, impact_count, of_steps=True).kurtosis)[:, (impact_count - 1) // 2]

    whole = moments(axes)
    rms = scale * np.sqrt(whole.mean_square[:, 0])
    impacts_from_hz = min(dsp.ENVELOPE_FROM_HZ, rate_hz / 4)
    levels = Levels(
        rms=highest(rms),
        peak=scale,
        crest_factor=highest(peak / (rms + TINY)),
        kurtosis=highest(whole.kurtosis),
        envelope_rms=highest(dsp.envelope_rms(spectrum)),
        impact_peak=scale * highest(impact_peak(axes, rate_hz, impacts_from_hz, impact_count)),
        velocity_rms_mm_s=highest(velocity_mm_s) if calibrated else None,
    )

    def by_axis(values: Floats) -> Floats:
        if len(live) == len(rows):
            return values
        every = np.full((len(rows), *values.shape[1:]), np.nan)
        every[live] = values
        return every

    return Step(
        levels,
        by_axis(bands_db),
        by_axis(decibels(scale**2 * _median(moments(axes, impact_count).mean_square))),
        by_axis(decibels(velocity_mm_s**2)),
        by_axis(decibels(np.maximum(kurtosis, 1))),
        by_axis(offsets),
        tone_profile(tones),
        max(highest(tones.prominence_db), 0),
        hump_db(summed),
        1 / low.resolution_hz,
        at_mains,
    )


def low_band_s(rpm: float | None) -> float:
    """How long a signal a slow shaft's tones and velocity need; 0 where a step is enough."""
    if not rpm or rpm >= SLOW_RPM:
        return 0.0
    return float(np.ceil(FEWEST_TURNS * max(60 / max(rpm, SLOWEST_RPM), 1 / dsp.SLOW_VELOCITY_BAND_HZ[0])))


def _median(values: Floats) -> Floats:
    """Over the second index."""
    ordered, count = np.sort(values, axis=1), values.shape[1]
    return (ordered[:, (count - 1) // 2] + ordered[:, count // 2]) / 2


@lru_cache(maxsize=8)
def _band_weights(bins: int, top_hz: float) -> Floats:
    hz = np.linspace(0, top_hz, bins).clip(1e-3)
    outside_octaves = (np.abs(np.log2(hz[:, None] / BAND_CENTRES_HZ)) - 0.35).clip(0)
    weights = 10 ** (-SKIRT_DB_PER_OCTAVE * outside_octaves / 10)
    weights[:, (0.8 * top_hz < BAND_CENTRES_HZ) | (hz[1] > BAND_CENTRES_HZ)] = np.nan
    return weights
