"""What the monitor says about a point."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from edgeagent.machine.bearings import DefectOrders
from edgeagent.machine.drivetrain import Drivetrain
from edgeagent.signals import Block, Floats, SignalInfo
from edgeagent.states import Condition, Fault, State, Urgency


@dataclass(frozen=True)
class Verdict:
    state: State
    condition: Condition
    fault: str
    reason: str
    health_score: int | None
    """100 for a machine as it was learned, 0 at worst; None while it is compared with nothing."""
    faults: tuple[Fault, ...] = ()
    """All that stand, with `fault` first."""
    urgency: Urgency = "none"
    advice: str = ""
    acknowledged: bool = False
    learning_progress: float | None = None
    """From 0 to 1; None where no baseline is being learned."""
    undecided: bool = False
    """Nothing has been judged since the start, so the state stands in for an `ok` that would be a guess."""

    @property
    def identity(self) -> tuple[object, ...]:
        """A change in this is an event."""
        return self.state, self.condition, self.fault, {each.fault for each in self.faults}


@dataclass(frozen=True)
class Levels:
    """Of the worst axis, in g where the input is calibrated and in its own scale otherwise."""

    rms: float
    peak: float
    crest_factor: float
    kurtosis: float
    envelope_rms: float
    impact_peak: float
    velocity_rms_mm_s: float | None = None
    iso_zone: str | None = None


@dataclass(frozen=True)
class Entropies:
    mde: Floats
    rcmae: Floats


@dataclass(frozen=True)
class Measurement:
    """One analysed frame. Nothing writes to its arrays, so other threads may keep and read them."""

    pieces: tuple[Floats, ...]
    """Of the waveform, with any tachometer. RecentSamples attaches them."""
    info: SignalInfo
    rate_hz: float
    """The true rate of the waveform."""
    levels: Levels
    rpm: float | None = None
    """As refined from the signal."""
    rpm_origin: str | None = None
    """`stated`, `confirmed` or `found` in the signal, or from a `tachometer`."""
    stated_rpm: float | None = None
    orders: DefectOrders | None = None
    drivetrain: Drivetrain = field(default_factory=Drivetrain)
    shaft_levels: dict[str, dict[str, float]] = field(default_factory=dict)
    """RMS velocities by channel and by line, such as `1x`. In mm/s where the input is calibrated."""
    octaves_db: dict[str, float] = field(default_factory=dict)
    """Of the loudest axis, by the centre in Hz. Over 1 g where the input is calibrated."""
    defect_tones_db: dict[str, float] = field(default_factory=dict)
    """Likewise, in the envelope, by the part of a bearing whose orders are exact."""
    entropies: Entropies | None = None
    baseline_entropies: Entropies | None = None
    class_scores: dict[str, float] = field(default_factory=dict)
    envelope_hz: Floats | None = None
    envelope_db: Floats | None = None
    """The envelope spectrum above its own noise floor, at the frequencies in `envelope_hz`."""
    limits: dict[str, tuple[float, float]] = field(default_factory=dict)
    """The warning and alarm values now in force, by the name of a field of Levels."""

    @cached_property
    def waveform(self) -> Floats:
        """The frame: one row a sample, one column an axis, and 0 for any sample that is not a number."""
        samples = np.concatenate([piece[:, : len(self.info.channels)] for piece in self.pieces], dtype=float)
        samples[~np.isfinite(samples)] = 0
        return samples


@dataclass(frozen=True)
class Reading:
    time_s: float
    """When the last sample was taken, on the timeline that the monitor was given."""
    verdict: Verdict
    measurement: Measurement | None
    """None where there was nothing to measure, as with a silent sensor."""
    rejected: Block | None = None
    """In a sensor fault, the newest samples that failed the signal checks."""
    waveform_span: tuple[int, int] = (0, 0)
    """Where the measurement's waveform starts and stops, counted from the start of the block that was fed."""


@dataclass(frozen=True)
class TrendPoint:
    """How one burst of a series ended."""

    time_s: float
    """Unix time where the recordings give it, and otherwise seconds of signal."""
    verdict: Verdict
    levels: Levels | None


@dataclass(frozen=True)
class Diagnosis:
    """The verdict on a recording, or on a series of bursts."""

    verdict: Verdict
    measurement: Measurement | None
    """A frame that shows what the verdict says; None where nothing could be measured."""
    rate_hz: float
    duration_s: float
    """Of signal, without the pauses between bursts."""
    trend: tuple[TrendPoint, ...] = ()
    """One entry a burst; empty for a single recording."""
    baseline: Measurement | None = None
    """A frame of the healthy recording, where one was given."""
    seen_rpm: float | None = None
    """A speed that the signal shows plainly, where it does not show the stated one."""

    @property
    def state(self) -> State:
        return self.verdict.state

    @property
    def fault(self) -> str:
        return self.verdict.fault

    @property
    def reason(self) -> str:
        return self.verdict.reason
