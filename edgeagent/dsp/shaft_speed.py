"""The shaft's true speed, from its harmonics near a nominal speed."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeagent.dsp.demodulation import Rows
from edgeagent.dsp.fourier import (
    Singles,
    noise_floor,
    peak_offsets,
    power_of,
    sample_at,
    spectra_of,
    taper,
)
from edgeagent.signals import Floats

SEARCH = 0.05
"""How far off the nominal speed may be. A nameplate's is often 4% off."""
HIGHEST_HARMONIC = 8
FEWEST_TURNS = 8
LINE_RATIO = 8.0
"""A peak of this power over the floor counts as a line."""
MAINS_HZ = (50.0, 60.0)
MAINS_ERROR = 0.001
MAINS_TRUST = 0.4
"""The weight of a line that may be the mains, which lies just above an induction motor's harmonics."""
EXACT = 0.001
"""The error of a nominal speed that is right, such as a tachometer's."""
SLIP_STEP = 0.0025
LOBE_BINS = 3.0
STEADY_SPREAD = 0.002
"""The standard deviation of a speed that counts as steady. A ramp of 1.4% over the frame has this."""
SIDEBAND_SHARE = 0.03
SEARCHED = np.linspace(-SEARCH, SEARCH, 201)


class Shaft(NamedTuple):
    hz: float
    error: float | None
    """The standard error as a fraction. None where the signal hides the shaft, and `hz` is nominal."""


class Lines(NamedTuple):
    """A spectrum as power over its noise floor."""

    ratio: Singles
    step_hz: float

    def heights(self, hz: Floats) -> Singles:
        return np.log1p(sample_at(self.ratio, hz / self.step_hz) / LINE_RATIO)


class Hints(NamedTuple):
    """What a machine's other lines say of its shaft."""

    rival_orders: Sequence[float] = ()
    """Lines that could pass for the shaft's harmonics."""
    race_orders: Sequence[float] = ()
    """Defects that strike in a steady series, which speaks for the speed that accounts for it."""
    ball_orders: Sequence[tuple[float, float]] = ()
    """Each bearing's FTF and twice its BSF. The cage's lines could pass for the shaft in a wide search."""
    has_other_shafts: bool = False
    """One of them could be taken for this one, at a wrong stated speed."""


class ShaftFinder:
    """Asks both the signal's spectrum and its envelope's, since either may hide the shaft."""

    def __init__(self, signal: Lines, envelope: Lines, bin_hz: float, hints: Hints) -> None:
        self.signal, self.envelope, self.bin_hz = signal, envelope, bin_hz
        self.has_other_shafts = hints.has_other_shafts
        self._harmonics = _unambiguous_harmonics(tuple(hints.rival_orders))
        self._race_orders, self.ball_orders = hints.race_orders, hints.ball_orders

    def near(self, nominal_hz: float) -> Shaft:
        candidates_hz = nominal_hz * (1 + SEARCHED)
        scores = self.scores(candidates_hz) + (np.abs(SEARCHED) < 0.005)
        hz, error = self.refined(candidates_hz[scores.argmax()], nominal_hz)
        if error is None:
            return Shaft(nominal_hz, None)
        if abs(hz - nominal_hz) < 2 * error * hz:
            hz, error_hz = _consensus(np.array([hz, nominal_hz]), np.array([error * hz, EXACT * nominal_hz]))
            return Shaft(hz, error_hz / hz)
        return Shaft(hz, error)

    def scores(self, candidates_hz: Floats, mains_trust: float = MAINS_TRUST) -> Floats:
        """How well each speed accounts for the lines."""
        lines_hz = candidates_hz[:, None] * self._harmonics
        heights = self.signal.heights(lines_hz) + self.envelope.heights(lines_hz)
        weights = _trust(lines_hz, self.bin_hz, mains_trust) / np.sqrt(self._harmonics)
        scores = (heights * weights).sum(axis=1)
        return scores + self.race_support(candidates_hz)

    def race_support(self, candidates_hz: Floats) -> Floats:
        """How well each speed accounts for a race's tone, whose sidebands could pass for the shaft."""
        return self._support(candidates_hz, np.outer(self._race_orders, (1, 2, 3)), slips=13)

    def ball_support(self, candidates_hz: Floats) -> Floats:
        """Likewise for a cage's series, and a ball's tone with the sidebands that the cage gives it."""
        cages, balls = np.reshape(self.ball_orders, (-1, 2)).T[..., None]
        lines = np.hstack([cages * np.arange(1, 5), balls + cages * np.arange(-2, 2)])
        return self._support(candidates_hz, lines, slips=7)

    def _support(self, candidates_hz: Floats, series: Floats, slips: int) -> Floats:
        """The height of the best of some series of orders, one a row, each tried at so many slips."""
        slipped = series[:, None] * (1 + SLIP_STEP * (np.arange(slips) - slips // 2))[:, None]
        heights = self.envelope.heights(slipped.reshape(-1, series.shape[1], 1) * candidates_hz)
        # The highest line is left out, since a single line may be anything.
        return (heights.sum(axis=1) - heights.max(axis=1)).max(axis=0, initial=0)

    def refined(self, rough_hz: float, nominal_hz: float) -> Shaft:
        """From the peaks beside the harmonics of `rough_hz`, if the search about the nominal covers them."""
        views = (self.signal, self.envelope)
        peaks_hz, ratios = np.concatenate(
            [peaks_near(view, rough_hz * self._harmonics) for view in views], axis=1
        )
        numbers = np.concatenate([self._harmonics] * len(views))
        seen = (ratios > LINE_RATIO) & (np.abs(peaks_hz / numbers / nominal_hz - 1) < 1.1 * SEARCH)
        peaks_hz, ratios, numbers = peaks_hz[seen], ratios[seen], numbers[seen]
        if np.log(ratios[numbers <= 4] / LINE_RATIO).sum() < 1:
            return Shaft(rough_hz, None)
        errors_hz = self.bin_hz * (0.04 + 0.6 / np.sqrt(ratios)) / numbers / _trust(peaks_hz, self.bin_hz)
        hz, error_hz = _consensus(peaks_hz / numbers, errors_hz)
        return Shaft(hz, error_hz / hz)

    def is_sharp(self, shaft_hz: float) -> bool:
        """Whether some harmonic in the signal is so narrow that the speed cannot have moved."""
        ratio, step_hz = self.signal
        bins = step_hz / self.bin_hz
        lines_hz = shaft_hz * self._harmonics
        reach = round(max(shaft_hz / 4 / step_hz, 2 * LOBE_BINS / bins))
        offsets = np.arange(-reach, reach + 1)
        columns = np.rint(lines_hz / step_hz).astype(int)[:, None] + offsets
        excess = ratio.take(columns, mode="clip") - 1.0
        in_lobe = np.abs(offsets * bins) <= LOBE_BINS
        lobes, apart = excess[:, in_lobe], offsets[in_lobe] * bins
        totals = np.maximum(lobes.sum(axis=1), 1)
        # A line's variance is that of its frequency, plus a third of a bin squared for the Hann window.
        variances = lobes @ apart**2 / totals - (lobes @ apart / totals) ** 2 - 1 / 3
        doubts = 2 * np.sqrt(2 / bins * (apart**4).sum()) / totals
        narrow = np.maximum(variances, 0) + doubts < (STEADY_SPREAD * lines_hz / self.bin_hz) ** 2
        # A quick wobble leaves narrow lines too, but with sidebands.
        alone = excess[:, ~in_lobe].sum(axis=1) < SIDEBAND_SHARE * totals
        return bool((narrow & alone & ~may_be_mains(lines_hz, self.bin_hz)).any())


def signal_lines(axes: Rows, step_hz: float, top_hz: float, block_hz: float) -> Lines:
    """The highest of the axes at each frequency, each over a floor that is taken in blocks of `block_hz`."""
    spectra = spectra_of(axes.samples, round(axes.rate_hz / step_hz), taper(axes.samples.shape[1], 1.0))
    power = power_of(spectra[:, : round(top_hz / step_hz)])
    return Lines((power / noise_floor(power, max(32, round(block_hz / step_hz)))).max(axis=0), step_hz)


@lru_cache(maxsize=64)
def _unambiguous_harmonics(rival_orders: tuple[float, ...]) -> Floats:
    """Those that none of the bearing's own lines could pass for. The first two are always used."""
    harmonics = np.arange(1.0, HIGHEST_HARMONIC + 1)
    nearest = np.abs(np.array(rival_orders)[:, None] / harmonics - 1).min(axis=0, initial=1)
    return harmonics[(nearest > 0.025) | (harmonics <= 2)]


def may_be_mains(lines_hz: Floats, bin_hz: float) -> NDArray[np.bool_]:
    off_hz = np.minimum(*(np.abs(lines_hz - np.maximum(np.rint(lines_hz / hz), 1) * hz) for hz in MAINS_HZ))
    return off_hz < 0.3 * bin_hz + MAINS_ERROR * lines_hz


def _trust(lines_hz: Floats, bin_hz: float, mains_trust: float = MAINS_TRUST) -> Floats:
    return np.where(may_be_mains(lines_hz, bin_hz), mains_trust, 1.0)


def peaks_near(lines: Lines, expected_hz: Floats) -> tuple[Floats, Floats]:
    """The frequency and height of the peak beside each, by a parabola; a height of 0 where there is none."""
    ratio, step_hz = lines
    positions = np.rint(expected_hz / step_hz).astype(int)
    around = np.minimum(np.maximum(positions[:, None] + (-1, 0, 1), 1), len(ratio) - 2)
    top = around[np.arange(len(around)), ratio[around].argmax(axis=1)]
    is_peak = (ratio[top] > ratio[top - 1]) & (ratio[top] >= ratio[top + 1]) & (positions < len(ratio) - 2)
    return (top + peak_offsets(ratio, top) * is_peak) * step_hz, ratio[top] * is_peak


def _consensus(values: Floats, errors: Floats) -> tuple[float, float]:
    """The weighted mean, and its error, of the heaviest group of values that agree with each other."""
    agree = np.abs(values[:, None] - values) < 2 * np.hypot(errors[:, None], errors)
    weights = agree[(agree / errors).sum(axis=1).argmax()] / errors**2
    return float(weights @ values / weights.sum()), float(weights.sum() ** -0.5)
