"""How the speed moves within a frame, from the signal alone: the track that makes its lines sharpest.

Short-time spectra give first guesses. The best is then refined by minimum-entropy autofocus, as in radar
imaging, which uses the phase of the lines and so holds the angle to a small part of a turn.
"""

import math
from typing import NamedTuple

import numpy as np

from edgeagent.dsp.demodulation import Rows
from edgeagent.dsp.fourier import (
    TINY,
    Singles,
    fast_length,
    noise_floor,
    power_of,
    sample_at,
    spectra_of,
    taper,
)
from edgeagent.dsp.speed_path import speed_paths
from edgeagent.dsp.speed_track import SpeedTrack
from edgeagent.signals import Floats

TRACKED_ORDERS = (0.6, 24.0)
"""Lines are followed from below the shaft's to about the fourth harmonic of a defect's."""
WINDOW_TURNS = (10, 4)
"""Long windows show faint lines, and short ones follow quick changes."""
FEWEST_WINDOWS = 5
MOST_WINDOWS = 39
STRONGEST_ORDER_RATIO = 6.0
"""The mean power over an order is cut to this over the floor, so that many lines count for more than one."""
LINE_FROM_RATIO = 6.0
"""Only power above this adds to the sharpness. One bin of noise in 400 gets there."""
CHANCE_PER_WINDOW = 2.0
CHANCE_SHARPNESS = 30.0
"""With the above, more than any track wrings from noise."""
PLAIN_SHARPNESS = 200.0
"""A gain that irregular impacts at a steady speed do not give."""
LEAST_GAIN = 1.25
"""How many times sharper the lines must get. A defect's tone wanders a little at a steady speed too."""
LEAST_CHANGE = 0.02
"""A smaller swing hardly widens a line, and may be no more than a defect's slip."""
REFINEMENTS = 12
TRACK_POINTS = 257
FINER = 3
"""The rows are kept this much finer than they are read, so that straight lines can join their samples."""


class Motion(NamedTuple):
    track: SpeedTrack
    plain: bool
    """It sharpens the lines far more than chance could."""


class _Guess(NamedTuple):
    merit: float
    times: Floats
    """At even steps of angle, as fractions of the frame."""
    windows: int


def track_speed(sources: list[Rows], seconds: float, rpm: float) -> Motion | None:
    """The track about a mean of `rpm`, which need only be rough. None unless the speed surely moved."""
    turns = seconds * rpm / 60
    focus = _Focus(sources, seconds, turns)
    even = np.linspace(0, 1, TRACK_POINTS)
    steady = focus.sharpness(even)
    counts = {min(max(round(2 * turns / each) - 1, FEWEST_WINDOWS), MOST_WINDOWS) for each in WINDOW_TURNS}

    def guesses(start: Floats, windows: int) -> list[_Guess]:
        paths = speed_paths(focus.rows_at(start), windows, *focus.cycles)
        followed = (np.interp(_times_of(path), even, start) for path in paths)
        return [
            _Guess(focus.sharpness(each) - CHANCE_PER_WINDOW * windows, each, windows) for each in followed
        ]

    def merit(guess: _Guess) -> float:
        return guess.merit

    def refined(guess: _Guess) -> _Guess:
        times, sharpness = focus.refined(guess.times, guess.windows)
        return _Guess(sharpness - CHANCE_PER_WINDOW * guess.windows, times, guess.windows)

    firsts = [max(guesses(even, windows), key=merit) for windows in sorted(counts)]
    # Most frames are steady, and refining takes two thirds of the time.
    if all(
        each.merit <= steady and _track_of(each.times, seconds, turns).change < LEAST_CHANGE
        for each in firsts
    ):
        return None
    best = max(map(refined, firsts), key=merit)
    # With most of the change taken out, the higher lines show in short-time spectra too.
    again = max((each for windows in sorted(counts) for each in guesses(best.times, windows)), key=merit)
    best = max(best, refined(again), key=merit)

    track = _track_of(best.times, seconds, turns)
    gain = best.merit - LEAST_GAIN * steady
    if gain < CHANCE_SHARPNESS or track.change < LEAST_CHANGE:
        return None
    return Motion(track, gain > PLAIN_SHARPNESS)


def _times_of(path: Floats) -> Floats:
    """The times of even steps of angle, given the log of the speed at the centres of windows."""
    smooth = np.convolve(np.pad(path, 2, mode="reflect", reflect_type="odd"), (1 / 6, 2 / 3, 1 / 6), "valid")
    even = np.linspace(0, 1, TRACK_POINTS)
    speeds = np.exp(np.interp((even[1:] + even[:-1]) / 2, np.linspace(0, 1, len(smooth)), smooth))
    return np.interp(even, np.append(0, np.cumsum(speeds)) / speeds.sum(), even)


def _track_of(times: Floats, seconds: float, turns: float) -> SpeedTrack:
    return SpeedTrack(times * seconds, np.linspace(0, turns, len(times)), "stated")


class _Focus:
    """The sharpness of the lines in some whitened rows, when they are read at given times."""

    def __init__(self, sources: list[Rows], seconds: float, turns: float) -> None:
        self.cycles = (TRACKED_ORDERS[0] * turns, TRACKED_ORDERS[1] * turns)
        self._count = fast_length(math.ceil(2.1 * self.cycles[1]))
        self._length = fast_length(3 * self._count // 2)
        self._fine = np.concatenate([self._whitened(rows, seconds, turns) for rows in sources])
        self._slopes = np.diff(self._fine, axis=1, append=self._fine[:, -1:])
        self._places = np.linspace(0, TRACK_POINTS - 1, self._count, endpoint=False)

    def _whitened(self, rows: Rows, seconds: float, turns: float) -> Singles:
        """Tapered, and with a floor of 1 in the spectra that `_lines` takes."""
        samples = rows.samples - rows.samples.mean(axis=1, keepdims=True)
        length = fast_length(samples.shape[1])
        padding = length / rows.rate_hz / seconds
        low, top = (round(cycles * padding) for cycles in self.cycles)
        spectrum = spectra_of(samples * taper(samples.shape[1], 0.25), length)[:, :top]
        power = power_of(spectrum)
        order_bins = max(round(turns * padding), 1)
        # The gain changes slowly along the spectrum, or it would bend the lines that sweep across it.
        nearby = _smoothed(_smoothed(power, order_bins // 2), order_bins // 4)
        floor = noise_floor(power, max(3 * order_bins, 32)) + 1e-10 * power.mean() + np.float32(TINY)
        spectrum = spectrum / np.sqrt(np.maximum(floor, nearby / STRONGEST_ORDER_RATIO))
        spectrum[:, :low] = 0
        fine = FINER * self._count
        fine_length = fast_length(round(fine * padding))
        whitened = np.fft.irfft(spectrum, fine_length, norm="ortho").astype(np.float32, copy=False)
        gain = math.sqrt(fine_length * self._length) / (padding * self._count)
        return sample_at(
            whitened, np.arange(fine, dtype=float) * (fine_length / padding / fine)
        ) * np.float32(gain)

    def rows_at(self, times: Floats) -> Singles:
        return self._read(times)[0]

    def _read(self, times: Floats) -> tuple[Singles, Singles]:
        """The rows, and their slopes for each fine sample."""
        fine = self._fine.shape[1]
        positions = (np.interp(self._places, np.arange(TRACK_POINTS), times) * fine).clip(0, fine - 1)
        below = positions.astype(np.intp)
        slopes = self._slopes.take(below, axis=1)
        return self._fine.take(below, axis=1) + slopes * (positions - below).astype(np.float32), slopes

    def sharpness(self, times: Floats) -> float:
        return (
            _sharpness(power_of(spectra_of(self.rows_at(times), self._length)))[0]
            * self._count
            / self._length
        )

    def refined(self, start: Floats, terms: int) -> tuple[Floats, float]:
        """The nearest peak of sharpness, by BFGS over the first `terms` of a sine series added to `start`."""
        harmonics = np.arange(1, terms + 1)
        basis = np.sin(np.pi * np.outer(harmonics, np.linspace(0, 1, TRACK_POINTS)))
        edges = np.searchsorted(self._places, np.arange(TRACK_POINTS) - 0.5).clip(0, self._count - 1)
        share = self._count / self._length

        def climb(times: Floats) -> tuple[float, Floats, float]:
            rows, slopes = self._read(times)
            spectra = spectra_of(rows, self._length)
            power = power_of(spectra)
            sharpness, weights = _sharpness(power)
            lines = np.fft.irfft(spectra * weights, self._length, norm="ortho")[:, : self._count]
            pull = np.add.reduceat((lines * slopes).sum(axis=0), edges) * self._fine.shape[1]
            radians = np.arange(power.shape[1]) * (2 * np.pi * share)
            stiffness = float((weights * power).sum(axis=0) @ radians**2)
            return sharpness * share, basis @ pull * share, stiffness * share

        times = start
        sharpness, gradient, stiffness = climb(times)
        inverse = np.eye(terms) * 3 / (stiffness + TINY)
        for _ in range(REFINEMENTS):
            step = inverse @ gradient
            if step @ gradient < 0.002 * sharpness + 0.2:
                break
            tried = times + step @ basis
            if np.diff(tried).min() < 0.25 / TRACK_POINTS:
                break
            higher, slope, _ = climb(tried)
            if (bend := step @ (gradient - slope)) > 0:
                turn = np.eye(terms) - np.outer(step, gradient - slope) / bend
                inverse = turn @ inverse @ turn.T + np.outer(step, step) / bend
            else:
                inverse = inverse * (2 if higher > sharpness else 0.25)
            if higher > sharpness:
                times, sharpness, gradient = tried, higher, slope
        return times, sharpness


def _sharpness(power: Singles) -> tuple[float, Singles]:
    """The negative entropy of what stands out of the floor, and its derivative by each power."""
    above = np.maximum(power, np.float32(LINE_FROM_RATIO))
    weights = np.log(above / np.float32(LINE_FROM_RATIO))
    return float((above * weights - (above - np.float32(LINE_FROM_RATIO))).sum()), weights


def _smoothed(power: Singles, reach: int) -> Singles:
    sums = np.cumsum(np.pad(power, ((0, 0), (reach + 1, reach)), mode="edge"), axis=1, dtype=float)
    return ((sums[:, 2 * reach + 1 :] - sums[:, : -2 * reach - 1]) / (2 * reach + 1)).astype(np.float32)
