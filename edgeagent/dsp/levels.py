"""Overall vibration levels, and the power spectrum that they come from. Signals have one row an axis."""

from typing import NamedTuple

import numpy as np

from edgeagent.dsp.fourier import Singles, fast_length, power_of, spectra_of, taper
from edgeagent.signals import Floats
from edgeagent.units import STANDARD_GRAVITY_M_S2

VELOCITY_BAND_HZ = (10.0, 1000.0)
SLOW_VELOCITY_BAND_HZ = (2.0, 1000.0)
ENVELOPE_FROM_HZ = 1000.0
HANN_POWER = 3 / 8


class Spectrum(NamedTuple):
    hz: Floats
    power: Floats
    """The last index is the frequency's. The sum over a band is the signal's mean square in that band."""
    resolution_hz: float
    """One over the signal's duration. The bins may lie a little closer than this."""


def power_spectrum(rows: Singles, rate_hz: float, scale: float) -> Spectrum:
    """Of signals that run along the last index, have no offset, and are fractions of `scale`."""
    samples = rows.shape[-1]
    length = fast_length(samples)
    gain = 2 * scale**2 / (HANN_POWER * samples)
    power = np.multiply(power_of(spectra_of(rows, length, taper(samples, 1.0))), gain, dtype=float)
    return Spectrum(np.arange(power.shape[-1], dtype=float) * (rate_hz / length), power, rate_hz / samples)


def mm_s_per_g(hz: Floats) -> Floats:
    """The velocity of a sine of 1 g."""
    return 1000 * STANDARD_GRAVITY_M_S2 / (2 * np.pi) / hz


def velocity_rms_mm_s(acceleration_g: Spectrum, band_hz: tuple[float, float] = VELOCITY_BAND_HZ) -> Floats:
    """Integrated line by line, which adds no drift and is exact at every frequency."""
    hz, power, resolution_hz = acceleration_g
    # The taper spreads a tone over its neighbours, and a 600 rpm shaft must still count in full.
    skirt_hz = 1.5 * resolution_hz
    low_hz, high_hz = band_hz
    band = slice(*np.searchsorted(hz, (max(low_hz - skirt_hz, skirt_hz), high_hz + skirt_hz)))
    return np.sqrt(power[..., band] @ mm_s_per_g(hz[band]) ** 2)


def envelope_rms(spectrum: Spectrum) -> Floats:
    """The RMS of the Hilbert envelope of all above 1 kHz, or of a slow sensor's top octave."""
    start = np.searchsorted(spectrum.hz, min(ENVELOPE_FROM_HZ, spectrum.hz[-1] / 2))
    return np.sqrt(2 * spectrum.power[..., start:].sum(axis=-1))
