"""Every measured quantity. Messages, history, limits and the baseline read these tables. No numpy here."""

import math
from typing import Literal, NamedTuple

from edgeagent.monitor import thresholds
from edgeagent.monitor.thresholds import Margins
from edgeagent.states import Region


class Level(NamedTuple):
    """One number a second, of the worst axis."""

    field: str
    """Its name in `Levels`."""
    stem: str
    label: str
    unit: Literal["g", "mm/s", ""]
    region: Region = "high"
    default_limit: Margins | None = None
    raw_label: str = ""
    """For an uncalibrated input, where `label` would claim too much."""

    def key(self, calibrated: bool = True) -> str | None:
        """Its name in messages, history and limits; None where it needs a calibrated input."""
        if self.unit == "mm/s":
            return f"{self.stem}_mm_s" if calibrated else None
        return f"{self.stem}_{'g' if calibrated else 'raw'}" if self.unit else self.stem


LEVELS = (
    Level("velocity_rms_mm_s", "velocity_rms", "Velocity RMS", "mm/s", "low"),
    Level("rms", "acceleration_rms", "Acceleration RMS", "g", raw_label="RMS"),
    Level("envelope_rms", "envelope_rms", "Envelope RMS", "g"),
    Level("peak", "acceleration_peak", "Acceleration peak", "g", raw_label="Peak"),
    Level("impact_peak", "impact_peak", "Impact peak", "g", default_limit=thresholds.IMPACT_LIMIT_G),
    Level("kurtosis", "kurtosis", "Kurtosis", ""),
    Level("crest_factor", "crest_factor", "Crest factor", ""),
)

LEVEL_BY_KEY = {key: level for level in LEVELS for known in (True, False) if (key := level.key(known))}


class Indicator(NamedTuple):
    """An array for each frame, whose usual range the baseline learns."""

    unit: Literal["dB", "nat"]
    speed_power: float | None
    """A sound machine's level rises with at most this power of its speed. None: it has no such rule."""
    margins: Margins
    per_axis: bool = False
    by_octave: bool = False
    by_order: bool = False
    """It is read at multiples of the speed, and so is worthless if that was wrong."""
    needs: tuple[Literal["rate_hz", "orders", "shaft_lines", "window"], ...] = ()
    """What must be the same in two set-ups for their values to be comparable."""

    def rise_db(self, speed_ratio: float) -> float:
        """The most that a sound machine gains by running so many times faster."""
        faster = math.log(speed_ratio) > thresholds.SAME_SPEED
        return 20 * (self.speed_power or 0) * math.log10(speed_ratio) if faster else 0.0


INDICATORS = {
    # The force of an imbalance goes with the square of the speed, and noise of flow and rolling with less.
    "bands_db": Indicator("dB", 2, thresholds.BAND_DB, per_axis=True, by_octave=True),
    "rms_db": Indicator("dB", 2, thresholds.RMS_DB, per_axis=True, needs=("rate_hz",)),
    "velocity_db": Indicator("dB", 2, thresholds.VELOCITY_DB, per_axis=True),
    # Below its first resonance, an imbalance's velocity goes with the cube.
    "shaft_lines_db": Indicator(
        "dB", 3, thresholds.TONE_RISE_DB, per_axis=True, by_order=True, needs=("shaft_lines",)
    ),
    "kurtosis_db": Indicator("dB", 1, thresholds.KURTOSIS_DB, per_axis=True, needs=("rate_hz",)),
    "defect_tones_db": Indicator(
        "dB", 2, thresholds.TONE_RISE_DB, by_order=True, needs=("rate_hz", "orders")
    ),
    "envelope_orders_db": Indicator("dB", 2, thresholds.TONE_RISE_DB, by_order=True, needs=("rate_hz",)),
    "mde": Indicator("nat", None, Margins(thresholds.MDE_SHIFT, math.inf), needs=("rate_hz", "window")),
    "rcmae": Indicator("nat", None, Margins(thresholds.RCMAE_SHIFT, math.inf), needs=("rate_hz", "window")),
}
