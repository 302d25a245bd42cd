"""One measured place on a machine: blocks of samples in, readings out. It has no I/O and no clock."""

from dataclasses import dataclass, replace

from edgeagent.config.monitoring import MonitorSettings
from edgeagent.dsp.envelope import frame_samples
from edgeagent.dsp.frame_speed import is_far
from edgeagent.learn.model import Model
from edgeagent.learn.naming import default_model
from edgeagent.monitor.assessor import Assessor
from edgeagent.monitor.baseline import Baseline
from edgeagent.monitor.detectors.limits import iso_zone
from edgeagent.monitor.frame import Signal
from edgeagent.monitor.framing import FEWEST_BURST_SAMPLES, Framer
from edgeagent.monitor.indicators import INDICATORS
from edgeagent.monitor.mounting import Mounting
from edgeagent.monitor.reading import Entropies, Measurement, Reading, Verdict
from edgeagent.monitor.run_state import COME_OFF, RunState, Status
from edgeagent.monitor.setup import Setup
from edgeagent.monitor.shaft_lines import lines_of
from edgeagent.monitor.snapshot import Snapshot
from edgeagent.monitor.speed import Stated
from edgeagent.monitor.speed_signal import SpeedSignal
from edgeagent.monitor.step_reader import StepReader
from edgeagent.monitor.thresholds import FEWEST_FRAMES
from edgeagent.monitor.verdict import make_verdict
from edgeagent.monitor.windows import Windows, mean_entropies
from edgeagent.signals import Block

FIRST_FRAME_STEPS = 8
"""A slow shaft's whole frame would leave subscribers without a state for too long after a restart."""
STARVED = Status(
    "sensor_fault",
    "samples are lost so often that too few arrive in a row; check the cable, the rate and the load",
)


@dataclass
class _Burst:
    """The recording in hand. Most live sources are one that never ends."""

    starved_since_s: float | None = None
    """The first gap since a step was last whole."""
    steps: int = 0
    dated: bool = False


class PointMonitor:
    """All methods are called from one thread.

    A `model` is the user's own, and is one more detector. A `stand_in` takes the shipped model's place, which
    is how a rig is scored by a model that has not seen it. A `baseline` takes the place of the snapshot's.
    """

    def __init__(
        self,
        settings: MonitorSettings,
        model: Model | None = None,
        snapshot: Snapshot | None = None,
        *,
        stand_in: Model | None = None,
        baseline: Baseline | None = None,
    ) -> None:
        self.lagging = False
        """Set this while analysis cannot keep up, and it measures one window a second."""
        self.gaps = 0
        self.drive = SpeedSignal()
        self._settings = settings
        self._models = stand_in or default_model(), model
        self._window = (model or self._models[0]).window
        window_method = model.method if model and model.method != "orders-kelm" else None
        self._every_axis = window_method is not None
        snapshot = snapshot or Snapshot()
        self.assessor = Assessor(settings, *self._models, snapshot, baseline)
        self._run_state = RunState(settings.limits.stopped_below_rms, Mounting(snapshot.gravity_g))
        self._windows = Windows(self._window, settings.analysis.hop_samples, window_method)
        self._reader = StepReader()
        self._burst: _Burst | None = None
        self._framer: Framer | None = None
        self._setup: Setup | None = None
        self._drivetrain = settings.drivetrain
        self._stated = Stated(None)
        self._entropies: Entropies | None = None
        self._windowless_steps = 0
        self._rejected: Block | None = None

    @property
    def thinned_windows(self) -> int:
        return self._windows.thinned

    @property
    def wanted_samples(self) -> int:
        """Fewer further samples would only be stored."""
        return self._framer.wanted_samples if self._framer else 0

    @property
    def held_samples(self) -> int:
        """No waveform that is still to come starts further back."""
        return self._framer.waveform_samples if self._framer else 0

    @property
    def status(self) -> Status:
        status = self._run_state.status
        if status.kind == "running" and self._windowless_steps > self._windows.due_s + FEWEST_FRAMES:
            return Status("impaired", STARVED.reason)
        return status

    @property
    def verdict(self) -> Verdict:
        return self.verdict_for(self.status, self.assessor.baseline.progress(self._setup))

    def verdict_for(self, status: Status, progress: float | None) -> Verdict:
        """As it would be in that state of the machine. With no `progress`, nothing more will be learned."""
        assessor, notes = self.assessor, self.problems
        if self._setup and not self._setup.calibrated and self._settings.limits.need_calibration:
            notes.append("no limit is in force, as the input is uncalibrated")
        return make_verdict(status, assessor.alarms, assessor.coverage, progress, notes, self._awaits_frame)

    @property
    def problems(self) -> list[str]:
        """What keeps the point from being watched in full, short of a sensor fault."""
        problems = self.assessor.problems + self.drive.problems
        if self._run_state.overrules_drive:
            problems.append("the drive reports a stop, but the machine vibrates; check the speed topic")
        return problems

    def feed(self, block: Block, time_s: float) -> list[Reading]:
        """`time_s` is when the block's first sample was taken. RecentSamples adds the waveforms."""
        readings = []
        if self._framer and (block.after_gap or block.info != self._framer.source_info):
            readings += self._break_off(self._framer)
        if not self._framer:
            self._framer = Framer(block.info, self._windows, bool(self._settings.pulses_per_turn))
            self._entropies = None
            self._reader.restart()
            self._drivetrain = self._settings.drivetrain_for(block.info)
        if not self._burst:
            self._burst = _Burst()
            self.assessor.alarms.begin_recording()
        framer, burst = self._framer, self._burst
        burst.dated |= block.time_s is not None
        framer.rate_hz, framer.end_s = block.true_rate_hz, time_s
        self._windows.thin = self.lagging
        self.drive.advance(time_s)
        if block.after_gap:
            readings += self._count_gap(framer, burst)

        taken = 0
        while taken < len(block.samples):
            taken += framer.fill(block.samples[taken:])
            framer.end_s = time_s + taken / framer.rate_hz
            if framer.loose_samples == framer.step_samples:
                self._take_step(framer, burst)
                if taken < len(block.samples) or not block.ends_burst:
                    readings += self._readings(framer, taken)
        if block.ends_burst:
            self._end_burst(framer, burst)
            readings += self._readings(framer, taken)
        return readings

    def conclude(self, unrelated: bool) -> Verdict:
        """The recording has ended, so decide on what it showed without waiting for more.

        What follows may be `unrelated` to it: another recording, with no date.
        """
        self.assessor.conclude(unrelated)
        self._reader.forget_samples()
        if unrelated:
            self._run_state.mounting.forget()
        return self.verdict

    def silence(self, reason: str, time_s: float) -> Reading:
        """The source is lost or has stalled."""
        self._framer = self._burst = None
        self._lose_signal(Status("sensor_fault", reason))
        return Reading(time_s, self.verdict, None)

    def acknowledge(self) -> None:
        self.assessor.acknowledge()
        if self.status.reason == COME_OFF:
            self._run_state.mounting.forget()

    def reset_baseline(self) -> None:
        self.assessor = Assessor(self._settings, *self._models, Snapshot())
        self._run_state.mounting.forget()

    def snapshot(self) -> Snapshot:
        """It is the monitor's own state, so encode it before feeding more."""
        assessor, gravity_g = self.assessor, self._run_state.mounting.gravity_g
        return Snapshot(assessor.baseline.state, assessor.alarms, assessor.coverage, gravity_g)

    @property
    def _awaits_frame(self) -> bool:
        """The first frame since a start may well be `ok`, so no other word should come before it."""
        assessor = self.assessor
        if assessor.last:
            return False
        return bool(self._models[1]) or (assessor.coverage.compared and assessor.baseline.progress() == 1)

    @property
    def _rpm(self) -> float | None:
        """The best that is known before the next frame is whole."""
        last = self.assessor.last
        overruled = last and (last.speed.dispute or not self._stated.rpm)
        rpm = last.speed.rpm if last and overruled else self._stated.rpm
        return rpm or (self._settings.rpm_range and self._settings.rpm_range[0])

    def _take_step(self, framer: Framer, burst: _Burst) -> None:
        info, settings, samples = framer.info, self._settings, framer.step()
        orders = self._drivetrain.orders
        setup = self._setup = Setup(
            framer.rate_hz,
            info.channels,
            info.calibrated,
            orders,
            self._window,
            tuple(INDICATORS),
            tuple(line.order for line in lines_of(self._drivetrain)),
        )
        self._stated = self.drive.stated(
            framer.end_s, None if settings.rpm_range else settings.rpm or info.rpm
        )
        troubles, step = checked = self._reader.read(samples, info, setup.rate_hz, self._rpm)
        live, running = checked.live_axes, self.assessor.running(setup, self._stated, step) if step else None
        self._run_state.update(troubles, info, step, self._rpm, self.drive.runs, running)
        if any(troubles):
            self._rejected = Block(samples, info, measured_rate_hz=framer.rate_hz)
        elif self.status.kind not in ("sensor_fault", "impaired"):
            self._rejected = None
        burst.steps += 1
        burst.starved_since_s = None

        kind = self._run_state.newest.kind
        runs = kind in ("running", "impaired")
        if framer.frame and (not runs or live != framer.frame.live_axes):
            self._close_frame(framer, ends_in_stop=kind == "stopped")
        if not (step and runs):
            framer.drop_step()
            self._entropies, self._windowless_steps = None, 0
            self.assessor.interrupt(framer.end_s if kind == "stopped" else None)
            return
        # The user's model is asked about every axis. The baseline takes the first axis's entropies.
        window_axes = live if self._every_axis else [0] if 0 in live else []
        earlier_windows = len(framer.frame.windows) if framer.frame else 0
        frame = framer.keep_step(step, live, window_axes, frame_samples(info.rate_hz, self._rpm))
        self._entropies = mean_entropies(frame.windows) or self._entropies
        windowless = self._every_axis and len(frame.windows) == earlier_windows
        self._windowless_steps = self._windowless_steps + 1 if windowless else 0
        if len(samples) < framer.step_samples:
            return  # A short step ends its burst, whose last windows must still go into the frame.
        enough = bool(frame.windows) if self._every_axis else len(frame.steps) >= FIRST_FRAME_STEPS
        if len(frame.steps) == frame.wanted_steps:
            self._close_frame(framer)
        elif enough and self._awaits_frame:
            self._close_frame(framer, provisional=True)

    def _close_frame(self, framer: Framer, ends_in_stop: bool = False, provisional: bool = False) -> None:
        if (frame := framer.frame) and self._setup:
            samples, pulses = framer.close_frame(frame)
            self._entropies = mean_entropies(frame.windows) or self._entropies
            signal = Signal(
                samples,
                frame.live_axes,
                self._setup,
                self._drivetrain,
                frame.steps,
                self._windows.filled_up(frame.windows),
                framer.end_s,
                pulses,
            )
            self.assessor.assess(signal, self._stated, ends_in_stop, provisional)

    def _break_off(self, framer: Framer) -> list[Reading]:
        before = self.verdict
        self._close_frame(framer)
        self._framer = None
        return self._readings(framer, 0) if self.verdict != before else []

    def _count_gap(self, framer: Framer, burst: _Burst) -> list[Reading]:
        self.gaps += 1
        if burst.starved_since_s is None:
            burst.starved_since_s = framer.end_s
        missed_steps = (framer.end_s - burst.starved_since_s) * framer.rate_hz / framer.step_samples
        if missed_steps < FEWEST_FRAMES or self.status == STARVED:
            return []
        self._lose_signal(STARVED)
        return [Reading(framer.end_s, self.verdict, None)]

    def _lose_signal(self, status: Status) -> None:
        self._run_state.force(status)
        self.assessor.interrupt()

    def _end_burst(self, framer: Framer, burst: _Burst) -> None:
        only_step = not burst.steps and burst.starved_since_s is None
        if framer.loose_samples >= (FEWEST_BURST_SAMPLES if only_step else framer.step_samples / 2):
            self._take_step(framer, burst)
        framer.finish()
        self._close_frame(framer)
        if not burst.steps:
            reason = f"{framer.loose_samples} samples are too short a signal to show a bearing fault"
            self._lose_signal(Status("sensor_fault", reason) if only_step else STARVED)
        elif burst.steps == 1:
            self._run_state.force(self._run_state.newest)
        if self._every_axis and self.status.kind == "running" and not self._entropies:
            window_s = self._window.window_samples / self._window.rate_hz
            reason = f"the signal is too short for the model's window of {window_s:.2g} s"
            self._run_state.force(Status("impaired", reason))
        if burst.dated:
            self._reader.forget_samples()
        self.assessor.end_burst()
        self._framer = self._burst = None

    def _readings(self, framer: Framer, taken: int) -> list[Reading]:
        """The framer has `taken` so many samples of the block in hand."""
        verdict = self.verdict
        if verdict.undecided:
            return []  # The first frame is not yet whole, and it is too soon to say `ok`.
        rejected = self._rejected if verdict.state == "sensor_fault" else None
        span = taken - framer.waveform_samples, taken
        return [Reading(framer.end_s, verdict, self._measurement(framer), rejected, span)]

    def _measurement(self, framer: Framer) -> Measurement | None:
        if not (step := self._reader.step):
            return None
        zone = iso_zone(step, framer.rate_hz, self._rpm, self._settings.limits.machine_group)
        runs = self._run_state.newest.kind != "stopped"
        measurement = Measurement(
            pieces=(),
            info=framer.info,
            rate_hz=framer.rate_hz,
            levels=replace(step.levels, iso_zone=zone) if zone else step.levels,
            rpm=self._stated.rpm if runs else None,
            rpm_origin="stated" if runs and self._stated.rpm else None,
            stated_rpm=self._stated.rpm,
            orders=self._drivetrain.orders,
            drivetrain=self._drivetrain,
            entropies=self._entropies,
            limits=dict(self.assessor.limits) if framer.info.calibrated else {},
        )
        if not (self.assessor.envelope and (frame := self.assessor.last)):
            return measurement
        measurement = replace(measurement, class_scores=dict(self.assessor.class_scores), **frame.published)
        rpm, stated_rpm = measurement.rpm, measurement.stated_rpm
        # What the frame confirmed may be the monitor's own correction of the stated speed.
        corrected = measurement.rpm_origin == "confirmed" and rpm and stated_rpm and is_far(rpm, stated_rpm)
        return replace(measurement, rpm_origin="found") if corrected else measurement
