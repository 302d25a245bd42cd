"""A frame's velocity, acceleration and envelope spectra: computed one way for page, store and reports."""

import math
import zlib
from dataclasses import dataclass, replace
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec import Struct

from edgeagent.dsp.demodulation import Rows, envelope_of, plain_band
from edgeagent.dsp.fourier import Singles, fast_length, spectra_of, taper
from edgeagent.dsp.levels import SLOW_VELOCITY_BAND_HZ, VELOCITY_BAND_HZ, mm_s_per_g
from edgeagent.dsp.moments import normalised
from edgeagent.monitor.reading import Measurement
from edgeagent.signals import Floats
from edgeagent.states import BEARING_FAULTS

VELOCITY, ACCELERATION, ENVELOPE = "velocity", "acceleration", "envelope"
SEARCH = "search"
"""The monitor's own envelope spectrum: one row, over its noise floor, in the band that shows the most."""
KEPT_LINES = 2048
KEPT_STEP_DB = 0.4
"""One byte then spans 102 dB, and is true to 2.3%."""
FEWEST_SAMPLES = 16
VELOCITY_TOP_ORDER = 200
ENVELOPE_HARMONICS = 4.5
ENVELOPE_TOP_ORDER = 25
"""Shows four harmonics of most bearings' inner race."""
LOWEST_ORDER = 0.35
"""Just under a cage's."""


class Spectrum(NamedTuple):
    step_hz: float
    rms: Floats
    """One row an axis. Column n is at n times `step_hz`, and a sine there shows with its own RMS."""

    @property
    def hz(self) -> Floats:
        return np.arange(self.rms.shape[1], dtype=float) * self.step_hz

    def thinned(self, lines: int = KEPT_LINES) -> "Spectrum":
        """Each line is the highest of those that it stands for, so that a tone keeps its size."""
        width = -(-self.rms.shape[1] // (lines - 1)) if self.rms.shape[1] > lines else 1
        starts = np.arange(-(width // 2), self.rms.shape[1], width).clip(0)
        return Spectrum(self.step_hz * width, np.maximum.reduceat(self.rms, starts, axis=1))


class Forcing(Struct, array_like=True, frozen=True):
    """A ForcingFrequency, as it is stored."""

    kind: str
    component: str
    shaft_ratio: float
    low: float
    high: float


@dataclass(frozen=True)
class Spectra:
    by_kind: dict[str, Spectrum]
    """Empty for a flat or very short frame."""
    channels: tuple[str, ...]
    calibrated: bool
    rpm: float | None
    forcing: tuple[Forcing, ...]
    limits: dict[str, tuple[float, float]]

    def thinned(self) -> "Spectra":
        return replace(self, by_kind={kind: each.thinned() for kind, each in self.by_kind.items()})


def setup_of(frame: Measurement) -> str:
    """The same for two frames whose spectra can be laid over each other."""
    return f"{len(frame.info.channels)} axes {'in g' if frame.info.calibrated else 'uncalibrated'}"


def measured_spectra(frame: Measurement) -> Spectra:
    forcing = tuple(
        Forcing(each.kind, each.component, each.shaft_ratio, each.low, each.high)
        for each in frame.drivetrain.forcing_frequencies
    )
    shaft_hz = (frame.rpm or 0) / 60
    highest_order = max((each.high for each in forcing if each.kind in BEARING_FAULTS), default=0)
    envelope_top_hz = shaft_hz * (ENVELOPE_HARMONICS * highest_order or ENVELOPE_TOP_ORDER) or 1000.0
    by_kind = {}
    if len(frame.waveform) >= FEWEST_SAMPLES and np.ptp(frame.waveform, axis=0).any():
        axes, peaks = normalised(frame.waveform.T)
        scale = float(peaks.max())
        acceleration = _amplitudes(Rows(axes, frame.rate_hz), scale, frame.rate_hz / 2)
        by_kind[VELOCITY], by_kind[ACCELERATION] = _velocity(acceleration, shaft_hz), acceleration
        by_kind[ENVELOPE] = _amplitudes(_envelopes(axes, frame.rate_hz), scale, envelope_top_hz)
    hz, db = frame.envelope_hz, frame.envelope_db
    if hz is not None and db is not None and len(hz) > 1:
        by_kind[SEARCH] = Spectrum(float(hz[1]), 10 ** (db[None, hz <= envelope_top_hz] / 20))
    info, limits = frame.info, {name: (float(low), float(high)) for name, (low, high) in frame.limits.items()}
    return Spectra(by_kind, info.channels, info.calibrated, frame.rpm and float(frame.rpm), forcing, limits)


def _velocity(acceleration: Spectrum, shaft_hz: float) -> Spectrum:
    low_hz, top_hz = VELOCITY_BAND_HZ
    if shaft_hz:
        low_hz = min(low_hz, max(SLOW_VELOCITY_BAND_HZ[0], LOWEST_ORDER * shaft_hz))
        top_hz = min(top_hz, VELOCITY_TOP_ORDER * shaft_hz)
    hz = acceleration.hz[: int(top_hz / acceleration.step_hz) + 1]
    # Below the band, integration only raises the sensor's drift.
    gains = (hz >= low_hz) * mm_s_per_g(np.maximum(hz, low_hz))
    return Spectrum(acceleration.step_hz, acceleration.rms[:, : len(hz)] * gains)


def _envelopes(axes: Singles, rate_hz: float) -> Rows:
    """Without their means, and at a rate that folds none of their lines back."""
    length = fast_length(axes.shape[1])
    band = plain_band(spectra_of(axes, length)[:, :-1], rate_hz / length)
    padded = envelope_of(band, top_bins=band.shape[1])
    rows = padded[:, : axes.shape[1] * padded.shape[1] // length]
    return Rows(rows - rows.mean(axis=1, keepdims=True), rate_hz * padded.shape[1] / length)


def _amplitudes(rows: Rows, scale: float, top_hz: float) -> Spectrum:
    """Of rows that are fractions of `scale`."""
    count = rows.samples.shape[1]
    # Padded to twice the length, so that a tone between two lines loses 4% and not 15%.
    window, length = taper(count, 1.0), fast_length(2 * count, count)
    step_hz = float(rows.rate_hz / length)
    lines = spectra_of(rows.samples, length, window)[:, : int(top_hz / step_hz) + 1]
    return Spectrum(step_hz, np.abs(lines) * np.float64(scale * math.sqrt(2 * length) / float(window.sum())))


class _Packed(Struct, array_like=True):
    by_kind: dict[str, tuple[float, list[tuple[float, bytes]]]]
    """The step in Hz; for each axis, its highest line, and how many KEPT_STEP_DB each lies below that."""
    channels: tuple[str, ...]
    calibrated: bool
    rpm: float | None
    forcing: tuple[Forcing, ...]
    limits: dict[str, tuple[float, float]]


def pack(spectra: Spectra) -> bytes:
    def row(rms: Floats) -> tuple[float, bytes]:
        top = float(rms.max())
        below_db = -20 * np.log10(np.maximum(rms / (top or 1.0), 1e-9))
        return top, np.rint(below_db / KEPT_STEP_DB).clip(0, 255).astype(np.uint8).tobytes()

    kept = {kind: (each.step_hz, [*map(row, each.rms)]) for kind, each in spectra.thinned().by_kind.items()}
    packed = _Packed(kept, spectra.channels, spectra.calibrated, spectra.rpm, spectra.forcing, spectra.limits)
    return zlib.compress(msgspec.msgpack.encode(packed))


def unpack(content: bytes) -> Spectra:
    def row(top: float, steps: bytes) -> Floats:
        below = np.frombuffer(steps, np.uint8)
        return top * 10 ** (below * (-KEPT_STEP_DB / 20)) * (below < 255)

    try:
        packed = msgspec.msgpack.decode(zlib.decompress(content), type=_Packed)
    except zlib.error as error:
        raise msgspec.DecodeError(str(error)) from error
    by_kind = {
        kind: Spectrum(step_hz, np.array([row(*each) for each in rows]))
        for kind, (step_hz, rows) in packed.by_kind.items()
    }
    return Spectra(by_kind, packed.channels, packed.calibrated, packed.rpm, packed.forcing, packed.limits)
