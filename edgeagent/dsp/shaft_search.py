"""The shaft's speed over a wide range, where a wrong answer is far worse than none."""

from collections.abc import Sequence

import numpy as np

from edgeagent.dsp.shaft_speed import (
    FEWEST_TURNS,
    LINE_RATIO,
    MAINS_HZ,
    SEARCH,
    SEARCHED,
    Lines,
    Shaft,
    ShaftFinder,
    may_be_mains,
    peaks_near,
)
from edgeagent.signals import Floats

LIKELY_BONUS = 1.5
"""What a speed gains by lying near one that is expected: about what one faint line gives."""
LEAD = 1.0
LEAD_SHARE = 0.12
"""An unexpected speed must beat all others by LEAD, and by this share of its score."""
SUPPLY_LEAD = 2 * LIKELY_BONUS
"""The speed on the other supply need not show plainly, but must beat the stated one by two faint lines."""
RELATIVES = (1 / 3, 1 / 2, 2 / 3, 3 / 4, 4 / 3, 3 / 2, 2)
"""Speeds that share many lines with a given one. They are its rivals even outside the range."""
PLAIN_RATIO = 20.0
"""Noise does not give a line of this power over the floor."""
PLAIN_RACE_SUPPORT = 2.5
"""What two plain harmonics of a race's tone give."""
SERIES: Floats = np.arange(1.0, 7.0)
MOST_VANES = 13
MOST_UNCOUNTED_PULSES = 8
ROLLING_ERROR = 0.005
"""Of a speed that is known only from the rolling of the balls, which slip."""
WIDE_RANGE = 2.0
"""A range this wide can hold the shaft and its harmonic, a belt or a defect's tone, all with full series."""
DOMINANT_RATIO = 100.0
"""A shaft that is to be known with nothing else to go by stands this high over the floor."""
NEGLIGIBLE_SHARE = 0.1
"""Another line with less than this share of its prominence is no rival."""
TALLEST_HARMONIC = 10.0
"""A line with a harmonic this many times as prominent, past the second, may be a fraction of the shaft's."""


def search_shaft(
    finder: ShaftFinder, low_hz: float, high_hz: float, likely_hz: Sequence[float] = ()
) -> Shaft | None:
    """Within SEARCH of a likely speed, any harmonic will do. Elsewhere the shaft must show plainly."""
    lowest_hz = max(low_hz * (1 - SEARCH), FEWEST_TURNS * finder.bin_hz)
    candidates_hz = np.arange(lowest_hz, high_hz * (1 + SEARCH), finder.bin_hz / 16)
    if not len(candidates_hz):
        return None
    is_wide = high_hz / low_hz >= WIDE_RANGE

    def scored(speeds_hz: Floats) -> Floats:
        return finder.scores(speeds_hz) + finder.ball_support(speeds_hz)

    likely = (np.abs(candidates_hz[:, None] / np.array(likely_hz) - 1) < SEARCH).any(axis=1)
    scores = scored(candidates_hz) + LIKELY_BONUS * likely
    best = scores.argmax()
    hz = float(candidates_hz[best])
    others = np.abs(candidates_hz - hz) > max(SEARCH * hz, 1.5 * finder.bin_hz)
    rivals = np.append(scores[others], scored(hz * np.array(RELATIVES)))
    if likely[best] or scores[best] - rivals.max(initial=0) >= max(LEAD, LEAD_SHARE * scores[best]):
        shaft = finder.refined(hz, hz)
        if shaft.error is not None and (likely[best] or _is_plain(finder, shaft.hz, is_wide)):
            return shaft
        if likely[best] and _ball_agrees_with_cage(finder, hz):
            return Shaft(hz, ROLLING_ERROR)
    return _dominant_shaft(finder, lowest_hz, float(candidates_hz[-1])) if is_wide else None


def on_other_supply(finder: ShaftFinder, nominal_hz: float) -> Shaft | None:
    """The shaft of a 50 Hz motor on 60 Hz, or the reverse, if that fits the lines much better.

    Both speeds lie on a harmonic of the other's cage, so only a known bearing can tell them apart.
    Hum speaks only for the stated one.
    """
    if not finder.ball_orders:
        return None
    stated_hz, factor = nominal_hz * (1 + SEARCHED), max(MAINS_HZ) / min(MAINS_HZ)
    if (plain_peaks(finder.signal, finder.bin_hz, stated_hz[-1])[0] > stated_hz[0]).any():
        return None  # A shaft shows where it was stated, so the other may be one that it drives.

    def scored(speeds_hz: Floats) -> Floats:
        return finder.scores(speeds_hz, mains_trust=0) + finder.ball_support(speeds_hz)

    others_hz = np.append(stated_hz * factor, stated_hz / factor)
    hz = float(others_hz[scored(others_hz).argmax()])
    shaft = finder.refined(hz, hz)
    # At the refined speed, since the skirts of loud hum reach beyond where it is set aside.
    lead = scored(np.array([shaft.hz]))[0] - (finder.scores(stated_hz) + finder.ball_support(stated_hz)).max()
    return shaft if shaft.error is not None and lead >= SUPPLY_LEAD else None


def is_miscounted(finder: ShaftFinder, hz: float) -> bool:
    """Whether the shaft plainly turns at a whole fraction of `hz`, as with more pulses a turn than stated."""
    speeds_hz = hz / np.arange(1.0, MOST_UNCOUNTED_PULSES + 1)
    speeds_hz = speeds_hz[speeds_hz >= min(FEWEST_TURNS * finder.bin_hz, hz)]
    scores = finder.scores(speeds_hz)
    best_hz = float(speeds_hz[scores.argmax()])
    leads = scores.max() - scores[0] > max(LEAD + LIKELY_BONUS, LEAD_SHARE * scores.max())
    return bool(leads and _leads_series(finder, best_hz) and _is_fundamental(finder, best_hz))


def _dominant_shaft(finder: ShaftFinder, low_hz: float, high_hz: float) -> Shaft | None:
    """The lowest prominent line in the signal, if it leads a series and no other line could be the shaft."""
    peaks_hz, ratios = plain_peaks(finder.signal, finder.bin_hz, high_hz)
    prominent = ratios > max(DOMINANT_RATIO, ratios.max(initial=0) / TALLEST_HARMONIC)
    if not prominent.any():
        return None
    hz, prominence = float(peaks_hz[prominent][0]), ratios[prominent][0]
    # Impacts show in the envelope. Then the line may be a defect's, or one that the damage has raised.
    impacts_hz, impacts = plain_peaks(finder.envelope, finder.bin_hz, MOST_VANES * hz)
    others_hz = np.append(peaks_hz, impacts_hz)[np.append(ratios, impacts) > NEGLIGIBLE_SHARE * prominence]
    unrelated = np.abs(others_hz - np.rint(others_hz / hz) * hz) > finder.bin_hz
    if hz < low_hz or unrelated.any() or not _leads_series(finder, hz) or not _is_fundamental(finder, hz):
        return None
    shaft = finder.refined(hz, hz)
    return None if shaft.error is None else shaft


def _is_fundamental(finder: ShaftFinder, hz: float) -> bool:
    """Whether a line is a force's rather than impacts', with no trace of a slower shaft under it."""
    slower_hz = hz / np.arange(2, MOST_VANES + 1)
    lines_hz: Floats = np.append(
        slower_hz[slower_hz > FEWEST_TURNS / 2 * finder.bin_hz], hz * np.array([1.5, 2.5])
    )
    lines_hz = lines_hz[~may_be_mains(lines_hz, finder.bin_hz)]
    signal, envelope = (
        _ratios(lines, np.array([hz]), finder.bin_hz)[0] for lines in (finder.signal, finder.envelope)
    )
    return (
        signal > max(envelope, PLAIN_RATIO)
        and not (_ratios(finder.signal, lines_hz, finder.bin_hz) > PLAIN_RATIO).any()
    )


def plain_peaks(lines: Lines, bin_hz: float, high_hz: float) -> tuple[Floats, Floats]:
    """The frequencies and heights of the plain lines up to `high_hz`, without drift and the mains."""
    ratio, inner = lines.ratio, lines.ratio[1:-1]
    columns = 1 + np.flatnonzero((inner > ratio[:-2]) & (inner >= ratio[2:]) & (inner > PLAIN_RATIO))
    peaks_hz, ratios = peaks_near(lines, columns.astype(float) * lines.step_hz)
    kept = (peaks_hz > FEWEST_TURNS / 2 * bin_hz) & (peaks_hz < high_hz) & ~may_be_mains(peaks_hz, bin_hz)
    return peaks_hz[kept], ratios[kept]


def _is_plain(finder: ShaftFinder, hz: float, is_wide: bool) -> bool:
    """An envelope is full of sidebands, so it counts only where a bearing's tones agree."""
    signal, envelope = (
        _ratios(lines, hz * SERIES, finder.bin_hz) for lines in (finder.signal, finder.envelope)
    )
    seen = np.maximum(signal, envelope) > PLAIN_RATIO
    own = ~may_be_mains(hz * SERIES, finder.bin_hz)
    speeds_hz = np.array([hz, hz / 2])
    support, at_half = np.maximum(finder.race_support(speeds_hz), finder.ball_support(speeds_hz) / 2)
    if support > PLAIN_RACE_SUPPORT:
        if at_half > support:
            return False  # The bearing's even harmonics fit twice the speed too.
        return bool(own[0] and _is_fundamental(finder, hz) if is_wide else seen[:2].any())
    return not is_wide and bool((own & (signal > PLAIN_RATIO))[:2].any() and seen.sum() >= 2)


def _ball_agrees_with_cage(finder: ShaftFinder, hz: float) -> bool:
    """Either alone could be anything. Together they give the speed though the shaft itself is hidden."""
    plain = np.log1p(PLAIN_RATIO / LINE_RATIO)
    return any(
        finder.envelope.heights(hz * ball * np.linspace(0.99, 1.01, 21)).max() > plain
        and (finder.envelope.heights(hz * cage * SERIES) > plain).sum() >= 2
        for cage, ball in finder.ball_orders
    )


def _leads_series(finder: ShaftFinder, hz: float) -> bool:
    signal, envelope = (
        _ratios(lines, hz * SERIES, finder.bin_hz) for lines in (finder.signal, finder.envelope)
    )
    seen = np.maximum(signal, envelope) > PLAIN_RATIO
    return bool(seen.sum() >= 3 and (seen & ~may_be_mains(hz * SERIES, finder.bin_hz)).sum() >= 2)


def _ratios(lines: Lines, expected_hz: Floats, bin_hz: float) -> Floats:
    """Of the peaks that lie just there."""
    peaks_hz, ratios = peaks_near(lines, expected_hz)
    return ratios * (np.abs(peaks_hz - expected_hz) < 0.5 * bin_hz)
