"""What the public functions accept, and what they say about the rest."""

import math
from dataclasses import dataclass
from functools import partial
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from edgeagent.dsp.jit import kernel
from edgeagent.errors import InputError
from edgeagent.signals import Floats

MAX_SAMPLES = 2**26
MAX_SCALES = 4096
MAX_MAGNITUDE = 1e300

_FLOAT = np.dtype(np.float64)

# Within these bounds, squares neither overflow nor vanish, and sums keep 40 bits of the variation.
_ORDINARY_SD = 2.0**-100, 2.0**100
_ORDINARY_OFFSET_SD = 2.0**12


@dataclass(slots=True)
class CheckedSignal:
    """A finite, varying signal, safe for arithmetic. The original is `(samples + offset) * 2**exponent`."""

    samples: Floats
    """Possibly the caller's own array: not to be written to."""
    mean: float
    sd: float
    offset: float = 0.0
    exponent: int = 0


def checked_signal(x: ArrayLike, shortest: int, longest: int = MAX_SAMPLES) -> CheckedSignal:
    samples = x if type(x) is np.ndarray and x.ndim == 1 and x.dtype is _FLOAT else _real_vector(x)
    if len(samples) < shortest:
        raise InputError(f"the signal is too short: it needs {shortest} samples and has {len(samples)}")
    if len(samples) > longest:
        raise InputError(f"the signal is too long: the limit is {longest} samples and it has {len(samples)}")
    if samples.dtype != _FLOAT or not samples.flags.carray:  # Any other kind would compile each kernel anew.
        samples = _as_floats(samples)
    mean, sd = _mean_and_sd(samples)
    if _ORDINARY_SD[0] < sd < _ORDINARY_SD[1] and abs(mean) < _ORDINARY_OFFSET_SD * sd:
        return CheckedSignal(samples, mean, sd)
    return _conditioned(samples)


def checked_count(name: str, value: int, lowest: int, highest: int) -> int:
    if type(value) is int and lowest <= value <= highest:  # Asking the abstract class is slow.
        return value
    if not isinstance(value, Integral) or isinstance(value, bool) or not lowest <= value <= highest:
        raise InputError(f"{name} must be a whole number from {lowest} to {highest}, not {value!r}")
    return int(value)


def checked_number(name: str, value: float, lowest: float, highest: float) -> float:
    number = value.item() if isinstance(value, np.generic) else value
    if type(number) not in (int, float) or not lowest <= number <= highest:
        raise InputError(f"{name} must be a number from {lowest:g} to {highest:g}, not {value!r}")
    return float(value)


def _real_vector(x: ArrayLike) -> np.ndarray:
    try:
        array = np.asanyarray(x)
    except ValueError:
        raise InputError("the signal must be one-dimensional, but it has rows of unequal length") from None
    if type(array) is not np.ndarray:
        if np.ma.is_masked(array):
            raise InputError("the signal has masked samples; fill them or cut them off")
        array = np.asarray(array)
    if array.dtype.kind not in "fiubO" or array.ndim == 0:
        found = array.dtype.name if array.ndim else type(x).__name__
        raise InputError(f"the signal must be a sequence of real numbers, not {found}")
    if array.ndim == 1:
        return array
    if array.size != max(array.shape):
        raise InputError(
            f"the signal must be one-dimensional, but its shape is {array.shape}; pick one channel"
        )
    return array.ravel()


def _as_floats(array: np.ndarray) -> Floats:
    try:
        return np.array(array, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"the signal must be a sequence of real numbers: {error}") from None


def _conditioned(samples: Floats) -> CheckedSignal:
    """Say what is wrong with an unusual signal, or else bring it into the ordinary range.

    Neither step rounds: the scale is a power of two, and the offset is within a factor of two of the samples.
    """
    if not (finite := np.isfinite(samples)).all():
        raise InputError(f"the signal is not finite: sample {finite.argmin()} is {samples[finite.argmin()]}")
    low, high = samples.min(), samples.max()
    if low == high:
        raise InputError(f"the signal is constant: every sample is {low:g}")
    if (peak := max(high, -low)) > MAX_MAGNITUDE:
        raise InputError(f"the signal is too large: it reaches {peak:g}, and the limit is {MAX_MAGNITUDE:g}")
    exponent = math.frexp(peak)[1]
    samples = np.ldexp(samples, -exponent)
    offset = float(samples[0]) if high - low < peak / 2 else 0.0
    samples -= offset
    mean, sd = _mean_and_sd(samples)
    return CheckedSignal(samples, mean, sd, offset, exponent)


@partial(kernel, fastmath={"reassoc", "contract"})  # Sums in lanes and fused products are also more accurate.
def _mean_and_sd(x: Floats) -> tuple[float, float]:
    mean = excess = squares = 0.0
    for t in range(len(x)):
        mean += x[t]
    mean /= len(x)
    for t in range(len(x)):
        deviation = x[t] - mean
        excess += deviation
        squares += deviation * deviation
    return mean + excess / len(x), math.sqrt(squares / (len(x) - 1))
