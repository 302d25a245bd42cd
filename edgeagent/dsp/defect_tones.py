"""Families of harmonics in envelope spectra that are laid out in shaft orders."""

import copy
import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from edgeagent.dsp.fourier import TINY, Singles, sample_at
from edgeagent.dsp.line_sums import highest_peak, line_sums, mirrored, peak_depths
from edgeagent.signals import Floats

HARMONICS = 6
WEIGHTS = np.arange(1, HARMONICS + 1, dtype=np.float32) ** -0.5

# A surprise is minus the natural log of the chance that noise alone would stand as high.
LINE_SURPRISE = 5.0
"""A harmonic counts as seen from here."""
MOST_SURPRISE = 12.0
"""No line counts for more, however high: machines are full of single lines."""
SURE_SURPRISE = 18.0
"""A family is taken to be there from here, which one line alone cannot reach."""

IMPACTS_WIDE_DEPTH = 0.12
"""Impacts modulate the whole spectrum this deeply. Steady tones beat in one band only."""

NOISE_BANDWIDTH = 1.2
"""Of the envelope's window, in bins."""
ROUGHNESS_ORDERS = (2, 6)


@dataclass(frozen=True)
class OrderSpectra:
    """Envelope spectra, averaged over recent frames: a row for each band and axis, the widest first."""

    ratio: Singles
    """Power over the noise floor."""
    floor: Singles
    """The noise floor, as a squared depth of modulation."""
    steady_floor: Floats
    """For each row, the floor that steady Gaussian noise would have."""
    per_order: int
    """Columns in one shaft order."""
    turns: float
    """The length of a frame, which sets the width of a line."""
    frames: float = 1.0
    """How many independent frames the average is worth."""

    def averaged_with(self, new: "OrderSpectra", memory_frames: int) -> "OrderSpectra":
        if self.ratio.shape != new.ratio.shape or self.per_order != new.per_order:
            return new
        # A short frame's lines are wide and low, so it counts for much less than its length.
        weight = (new.turns / self.turns) ** 2
        share = weight / (weight + min(self.frames, memory_frames - 1))
        # Ratios are averaged, not powers, so that one violent frame cannot pass for many.
        kept, added = self.ratio * np.float32(1 - share), new.ratio * np.float32(share) + np.float32(TINY)
        return OrderSpectra(
            kept + added,
            (kept * self.floor + added * new.floor) / (kept + added),
            self.steady_floor + share * (new.steady_floor - self.steady_floor),
            self.per_order,
            self.turns + share * (new.turns - self.turns),
            min(1 / ((1 - share) ** 2 / self.frames + share**2), memory_frames),
        )


@dataclass(frozen=True)
class Pattern:
    """Where a family's lines lie. The first HARMONICS of them are searched for, the rest measured."""

    multiples: tuple[int, ...] = tuple(range(1, HARMONICS + 1))
    """Of the family's order. A negative one counts down from as many turns of the shaft."""
    spread: float = 0.004
    """How far each line may be smeared, as a fraction of its place."""
    may_skip: bool = False
    """Whether every other line may be absent. If not, such a series belongs to some higher order."""
    shaft_ratio: float = 1.0

    def lines(self, orders: Floats | float) -> Floats:
        multiples, turns = _multiples_and_turns(self.multiples)
        lines = np.multiply.outer(orders, multiples)
        return lines + turns * self.shaft_ratio if min(self.multiples) < 0 else lines

    def surprise(self, surprises: Floats) -> float:
        capped = [min(each, MOST_SURPRISE) for each in surprises[:HARMONICS].tolist()]
        total = sum(capped)
        if self.may_skip:
            return total
        return min(total, *(3 * (total - sum(capped[step - 1 :: step])) for step in (2, 3)))


@cache
def _multiples_and_turns(multiples: tuple[int, ...]) -> tuple[Floats, Floats]:
    return np.array(multiples, float), np.maximum(-np.array(multiples, float), 0)


@dataclass(frozen=True)
class Family:
    """The lines of one order, in the band that shows them best."""

    order: float
    row: int
    ratios: Floats
    surprises: Floats
    depths: Floats
    """For each line, how deeply it modulates the band, as a fraction of the mean envelope."""
    surprise: float
    """Of the family as a whole."""
    wide_depth: float
    """Its depth in the whole spectrum. Impacts excite all of that, and waviness only a part."""
    roughness: float
    """The band's floor over steady noise's. Irregular impacts raise it, and steady tones lower it."""
    smear: float
    """The width of the first line, where 1 is a pure tone's."""

    @cached_property
    def depth(self) -> float:
        return math.hypot(*self.depths[:HARMONICS].tolist())

    @property
    def sure(self) -> bool:
        return self.surprise >= SURE_SURPRISE

    @property
    def excites_all_bands(self) -> bool:
        return self.wide_depth > IMPACTS_WIDE_DEPTH

    @property
    def harmonics(self) -> int:
        """How many stand out of the noise."""
        return int((self.surprises > LINE_SURPRISE).sum())

    @cached_property
    def height(self) -> float:
        return float(np.log(self.ratios[:HARMONICS]) @ WEIGHTS[: len(self.ratios)])


def without(ratio: Singles, explained: Singles, frames: float) -> Singles:
    """`ratio`, with the floor raised to what is explained wherever that is more than noise."""
    floor = explained - np.float32(2 / math.sqrt(frames))
    return np.divide(ratio, np.maximum(floor, 1, out=floor), out=floor)


class FamilyFinder:
    """Finds families among the lines that the shaft, and the families claimed so far, do not explain."""

    def __init__(self, spectra: OrderSpectra, speed_error: float) -> None:
        self._spectra = spectra
        self._bin_columns = spectra.per_order / spectra.turns
        # Half orders too, since looseness and rubbing repeat every second turn.
        self._explained = mirrored(
            spectra.ratio, spectra.per_order / 2, self._bin_columns, float(speed_error)
        )
        self._ratio = without(spectra.ratio, self._explained, spectra.frames)
        self._ratio[:, -1] = 1  # Stands for every line past the end.
        self._heights = np.log1p(self._ratio)
        lowest, highest = (bound * spectra.per_order for bound in ROUGHNESS_ORDERS)
        self._roughness = spectra.floor[:, lowest:highest].mean(axis=1) / spectra.steady_floor

    @property
    def top_order(self) -> float:
        return self._ratio.shape[1] / self._spectra.per_order

    def copy(self) -> "FamilyFinder":
        """One whose claims leave this one as it is."""
        return copy.copy(self)

    def best(self, low: float, high: float, pattern: Pattern) -> Family:
        """The strongest family with an order from `low` to `high`."""
        weights = WEIGHTS[: len(pattern.multiples)]
        step = 1 / (2 * len(weights) * self._spectra.turns)
        candidates = np.arange(low - step, high + 2 * step, step, dtype=float)
        row, best = highest_peak(self._heights, pattern.lines(candidates) * self._spectra.per_order, weights)
        return self.measure(float(candidates[best]), row, pattern)

    def sidebands(self, family: Family, spacing: float) -> float:
        """The height of the lines `spacing` orders to each side of a family's first two harmonics."""
        lines = family.order * np.array([1, 1, 2, 2]) + spacing * np.array([-1, 1, -1, 1])
        return float(sample_at(self._heights[family.row], lines * self._spectra.per_order).sum())

    def claim(self, family: Family, spacing: float) -> None:
        """Keep a family's harmonics, and their sidebands `spacing` orders apart, from counting again."""
        lines = np.concatenate(
            [n * family.order + np.arange(-2 * n, 2 * n + 1) * spacing for n in range(1, HARMONICS + 1)]
        )
        columns = self._around(lines[lines > family.order / 2]).ravel()
        self._explain(columns, self._spectra.ratio[:, columns])

    def claim_series(self, order: float) -> None:
        """Explain every harmonic of an order, and its skirts.

        Knocks give a smooth series, so a harmonic that towers over its neighbours is left to another cause.
        """
        # The high harmonics fix the order better than the few that it was found by.
        orders = order + np.linspace(-1, 1, 21) / (4 * self._spectra.turns)
        series = orders[:, None] * np.arange(1, max(self.top_order // order, 1) + 1)
        lines = series[
            sample_at(self._heights.max(axis=0), series * self._spectra.per_order).sum(axis=1).argmax()
        ]
        columns = self._around(lines, min(1 / self._spectra.turns, order / 8))
        ratio = self._spectra.ratio[:, columns]
        peaks = np.pad(ratio.max(axis=2), ((0, 0), (2, 2)))
        peaks[:, 1] = np.inf
        neighbours = np.max([peaks[:, start : start + len(lines)] for start in (0, 1, 3, 4)], axis=0)
        level = mirrored(self._spectra.ratio, lines[0] * self._spectra.per_order, self._bin_columns, 0.0)
        level[:, columns] = np.minimum(ratio, 2 * neighbours[..., None])
        touched = np.flatnonzero(level.any(axis=0))
        self._explain(touched, level[:, touched])

    def amplitudes(self, row: int, lines: Floats) -> Floats:
        """The depth of the unexplained peak at each of the orders `lines`, above what noise gives."""
        spectra = self._spectra
        places, noise = lines.ravel() * spectra.per_order, 1 + 2 / math.sqrt(spectra.frames)
        reach = math.ceil(self._bin_columns / 2)
        return peak_depths(self._ratio[row], spectra.floor[row], places, reach, noise).reshape(lines.shape)

    def in_rough_band(self, family: Family, pattern: Pattern) -> Family:
        """The same family in the band that shows it deepest, of those whose floor is raised as by impacts."""
        columns = _nearest(pattern.lines(family.order) * self._spectra.per_order)
        excess = self._ratio.take(columns, axis=1, mode="clip") - 1
        powers = (excess * self._spectra.floor.take(columns, axis=1, mode="clip")).sum(axis=1)
        rough = np.flatnonzero(self._roughness >= 1)
        return (
            self.measure(family.order, int(rough[powers[rough].argmax()]), pattern) if rough.size else family
        )

    def _around(self, lines: Floats, wider_orders: float = 0) -> NDArray[np.intp]:
        """For each line, the columns within a bin of it."""
        reach = math.ceil(self._bin_columns + wider_orders * self._spectra.per_order)
        centres = _nearest(lines * self._spectra.per_order)
        return (centres[:, None] + np.arange(-reach, reach + 1)).clip(0, self._ratio.shape[1] - 1)

    def _explain(self, columns: NDArray[np.intp], level: Singles) -> None:
        # New arrays, since copies of this finder share the old ones.
        self._explained, self._ratio, self._heights = map(
            np.copy, (self._explained, self._ratio, self._heights)
        )
        whole = self._spectra.ratio[:, columns]
        left = np.minimum(self._ratio[:, columns], whole / np.maximum(level, TINY)).clip(1)
        self._explained[:, columns] = np.maximum(self._explained[:, columns], level)
        self._ratio[:, columns] = left
        self._heights[:, columns] = np.log1p(left)

    def measure(self, order: float, row: int, pattern: Pattern) -> Family:
        spectra = self._spectra
        floor, explained = spectra.floor[row], self._explained[row]
        places = np.minimum(pattern.lines(order) * spectra.per_order, len(floor) - 1)
        reach = self._bin_columns + pattern.spread * places
        means, powers, peaks = line_sums(
            spectra.ratio[row], self._ratio[row], explained, floor, places, reach
        )

        # A sharp line is judged by its peak, and a smeared one by its mean.
        ratios = np.maximum(sample_at(self._ratio[row], places), 1).astype(float)
        looks = spectra.frames * np.minimum(reach / self._bin_columns, 3)
        surprises = np.maximum(_surprise(ratios, spectra.frames), _surprise(means, looks))
        powers = np.maximum(powers, 0) / (NOISE_BANDWIDTH * self._bin_columns)
        return Family(
            order,
            row,
            ratios,
            surprises,
            depths=np.sqrt(powers) * np.minimum(surprises / LINE_SURPRISE, 1),
            surprise=pattern.surprise(surprises),
            wide_depth=self._wide_depth(_nearest(places[:HARMONICS])),
            roughness=float(self._roughness[row]),
            smear=float(powers[0] / (peaks[0] + TINY)),
        )

    def _wide_depth(self, columns: NDArray[np.intp]) -> float:
        spectra = self._spectra
        axes = np.count_nonzero(spectra.steady_floor == spectra.steady_floor[0])
        excess = np.maximum(self._ratio[:axes, columns] - 1 - 2 / math.sqrt(spectra.frames), 0)
        return math.sqrt((excess * spectra.floor[:axes, columns]).sum(axis=1).max())


def _surprise(mean_ratios: Floats, count: Floats | float) -> Floats:
    """By the Chernoff bound on the tail of a mean of `count` exponential variables."""
    above = np.maximum(mean_ratios, 1)
    return count * (above - 1 - np.log(above))


def _nearest(positions: Floats) -> NDArray[np.intp]:
    return np.rint(positions).astype(np.intp)
