"""Units as people and instruments spell them, in lower case and with no superscripts or micro signs."""

import re

STANDARD_GRAVITY_M_S2 = 9.80665
MINUTE_S, HOUR_S, DAY_S = 60, 3600, 86_400

RATE_RANGE_HZ = (1, 2_000_000)
RPM_RANGE = (1, 200_000)
"""What is accepted, whether it is typed, configured or read from a file."""
SLOWEST_RPM = 20
"""Frames grow no longer below this speed, which bounds their memory."""

SECONDS_PER_UNIT = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "millisecond", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "usec", "micros", "microsecond", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nsec", "nanos", "nanosecond", "nanoseconds"), 1e-9),
    **dict.fromkeys(("min", "minutes"), 60.0),
}
HZ_PER_UNIT = {
    **dict.fromkeys(("hz", "sps", "s/s", "sa/s", "samples/s", "1/s"), 1.0),
    **dict.fromkeys(("khz", "k", "ksps", "ks/s", "ksa/s"), 1e3),
    **dict.fromkeys(("mhz", "msps", "ms/s", "msa/s"), 1e6),
}
RPM_PER_UNIT = {**dict.fromkeys(("rpm", "r/min", "u/min", "1/min", "rev/min"), 1.0), "hz": 60.0}
UNCALIBRATED = ("raw", "v", "mv", "volt", "volts", "counts", "lsb", "pa", "um", "mm")
NOT_VIBRATION = ("°c", "°f", "degc", "%", "rad/s", "deg/s", "°/s", "dps", "deg", "nm", "bar", "hpa", "ut")

_G_PER_UNIT = {"g": 1.0, "gs": 1.0, "g's": 1.0, "gn": 1.0, "mg": 1e-3, "ug": 1e-6}
_METRES = {"m": 1, "cm": 1e-2, "mm": 1e-3, "um": 1e-6, "in": 0.0254, "inch": 0.0254, "ft": 0.3048}
_LENGTH = f"({'|'.join(_METRES)})"
_ACCELERATION = re.compile(
    _LENGTH + r"(?:(?:[/_p]|_per_)?s(?:ec)?(?:\^?2|\*\*2|/s|\ufffd)|[.*·]?s\^?-2|/\(s\^?2\)|ss)"
)
_VELOCITY = re.compile(_LENGTH + r"(?:(?:/|p|_per_|(?<!in)_)s(?:ec)?|[.*·]?s\^?-1)")  # Not `time_in_s`.


def _in_g(pattern: re.Pattern[str], unit: str) -> float | None:
    match = pattern.fullmatch(unit.replace(" ", ""))
    return _METRES[match[1]] / STANDARD_GRAVITY_M_S2 if match else None


def g_per_unit(unit: str) -> float | None:
    """The factor that turns `unit` into g, or None if it is no acceleration."""
    return _in_g(_ACCELERATION, unit) or _G_PER_UNIT.get(unit)


def g_s_per_unit(unit: str) -> float | None:
    """The factor that turns a change of `unit` each second into g, or None if it is no velocity."""
    return _in_g(_VELOCITY, "in/s" if unit == "ips" else unit)


def is_calibrated(unit: str) -> bool:
    return bool(g_per_unit(unit) or g_s_per_unit(unit))


def is_unit(text: str) -> bool:
    known = (SECONDS_PER_UNIT, HZ_PER_UNIT, RPM_PER_UNIT, UNCALIBRATED, NOT_VIBRATION)
    return text != "k" and (is_calibrated(text) or any(text in each for each in known))
