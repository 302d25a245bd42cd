"""The inner loops of the search for families of lines. Places are in columns of a spectrum."""

import math

import numpy as np

from edgeagent.dsp.fourier import Singles
from edgeagent.dsp.jit import inlined, kernel
from edgeagent.signals import Floats


@inlined
def _column(place: float, columns: int) -> int:
    return np.uint32(min(max(np.rint(place), 0.0), columns - 1))  # type: ignore[return-value]


@kernel
def mirrored(ratio: Singles, spacing: float, bin_columns: float, error: float) -> Singles:
    """What lines at the multiples of `spacing` columns, known to the fraction `error`, explain around them.

    Such a line and its skirts are symmetric about its known place, whereas a bearing's tone stands to one
    side. So each column is explained by its mirror image. Unlike a notch, this spares a tone 1% away.
    """
    rows, columns = ratio.shape
    near, count = np.empty((columns, 3), np.uint32), 0
    for column in range(columns):
        centre = np.rint(column / spacing) * spacing
        offset = column - centre
        if centre > 0 and abs(offset) <= 2 * bin_columns + 0.015 * column:
            doubt, image = 0.15 * bin_columns + (0.0005 + error) * column, column - 2 * offset
            # A second look, nearer the centre by the doubt, allows for an error in the line's place.
            inward = column if abs(offset) <= doubt else image + math.copysign(doubt, offset)
            near[count, 0], near[count, 1] = column, _column(image, columns)
            near[count, 2] = _column(inward, columns)
            count += 1
    explained = np.zeros((rows, columns), np.float32)
    for row in range(rows):
        for index in range(count):
            explained[row, near[index, 0]] = max(ratio[row, near[index, 1]], ratio[row, near[index, 2]])
    return explained


@kernel
def highest_peak(heights: Singles, places: Floats, weights: Singles) -> tuple[int, int]:
    """The row and the candidate whose lines weigh most. `places` has a row for each candidate.

    Only peaks count: a slope at either end belongs to some family outside the range.
    """
    columns = np.empty((len(weights), len(places)), np.uint32)
    for candidate in range(len(places)):
        for line in range(len(weights)):
            columns[line, candidate] = _column(places[candidate, line], heights.shape[1])
    scores = np.empty(len(places), np.float32)
    best, best_row, best_candidate = np.float32(0), 0, 1
    for row in range(len(heights)):
        for candidate in range(len(scores)):
            scores[candidate] = 0
        for line in range(len(weights)):
            for candidate in range(len(scores)):
                scores[candidate] += weights[line] * heights[row, columns[line, candidate]]
        for candidate in range(1, len(scores) - 1):
            score = scores[candidate]
            if score > best and score > scores[candidate - 1] and score >= scores[candidate + 1]:
                best, best_row, best_candidate = score, row, candidate
    return best_row, best_candidate


@kernel
def line_sums(
    ratio: Singles, left: Singles, explained: Singles, floor: Singles, places: Floats, reaches: Floats
) -> Floats:
    """Within reach of each place: the mean of what is `left`, and the unexplained power's sum and peak."""
    sums = np.zeros((3, len(places)))
    for line in range(len(places)):
        first = _column(places[line] - reaches[line] - 1, len(ratio))
        for column in range(first, _column(places[line] + reaches[line], len(ratio)) + 1):
            excess = (ratio[column] - max(explained[column], 1)) * floor[column]
            sums[2, line] = max(sums[2, line], excess)
            if column > first:
                sums[0, line] += left[column] / (2 * reaches[line] + 1)
                sums[1, line] += max(excess, 0) if explained[column] > 1 else excess
    return sums


@kernel
def peak_depths(ratio: Singles, floor: Singles, places: Floats, reach: int, noise: float) -> Singles:
    """The amplitude of the highest column within `reach` of each place, less the ratio that `noise` gives."""
    depths = np.empty(len(places), np.float32)
    for line in range(len(places)):
        centre = np.rint(places[line])
        first, peak = _column(centre - reach, len(ratio)), np.float32(0)
        for column in range(first, _column(centre + reach, len(ratio)) + 1):
            peak = max(peak, ratio[column])
        depths[line] = math.sqrt(max(peak - noise, 0.0) * floor[first])
    return depths
