"""A velocity waveform as its rate of change, since the monitor takes acceleration."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

from edgeagent.signals import Floats

_REACH = 32
_LAGS = np.arange(-_REACH, _REACH + 1)
_TAPS = np.sign(_LAGS) * (-1.0) ** _LAGS / np.maximum(abs(_LAGS), 1) * np.kaiser(len(_LAGS), 9)
"""The ideal differentiator, windowed: within 0.1% up to 0.45 of the rate, where a difference is 30% low."""


def differentiated(pieces: Iterable[Floats], columns: Sequence[int], rate_hz: float) -> Iterator[Floats]:
    """The rows of one unbroken run, with these columns as their change in a second. Its ends are mirrored."""
    held: Floats | None = None
    lead = _REACH
    for piece in chain(pieces, [None]):
        if piece is not None:
            held = piece if held is None else np.concatenate([held, piece])
        trail = _REACH if piece is None else 0
        if held is not None and len(held) > (0 if trail else 2 * _REACH):
            with np.errstate(all="ignore"):
                held = np.pad(held, ((lead, trail), (0, 0)), "reflect", reflect_type="odd")
                rows = held[_REACH:-_REACH].copy()
                for column in columns:
                    rows[:, column] = np.convolve(held[:, column], _TAPS * rate_hz, "valid")
            yield rows
            held, lead = held[-2 * _REACH :], 0
