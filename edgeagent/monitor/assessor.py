"""Takes each frame through speed, envelope, detectors, alarms and baseline, in that order."""

import math

from msgspec.structs import replace

from edgeagent.config.monitoring import MonitorSettings
from edgeagent.dsp.envelope import EnvelopeAnalysis
from edgeagent.learn.model import Model
from edgeagent.monitor import thresholds
from edgeagent.monitor.alarms import Observation, OperatingPoint
from edgeagent.monitor.baseline import Baseline
from edgeagent.monitor.detectors import bearing, change, classifier, limits, rotor
from edgeagent.monitor.findings import PASSED, WARNING, WATCH, Findings
from edgeagent.monitor.first_start import is_first_start
from edgeagent.monitor.frame import Frame, Signal
from edgeagent.monitor.frame_analysis import FrameAnalyser
from edgeagent.monitor.indicators import INDICATORS
from edgeagent.monitor.run_state import Running
from edgeagent.monitor.setup import Setup
from edgeagent.monitor.snapshot import Snapshot
from edgeagent.monitor.speed import Ramp, Stated
from edgeagent.monitor.step import Step
from edgeagent.monitor.tones import has_tones
from edgeagent.monitor.verdict import Coverage
from edgeagent.states import NORMAL


class Assessor:
    def __init__(
        self,
        settings: MonitorSettings,
        naming_model: Model,
        own_model: Model | None,
        snapshot: Snapshot,
        baseline: Baseline | None = None,
    ) -> None:
        self._settings, self._naming_model, self._own_model = settings, naming_model, own_model
        self.limits = limits.limits_in_force(settings.limits)
        self.baseline = baseline or Baseline(settings.baseline, snapshot.baseline)
        self.alarms = snapshot.alarms
        self.coverage = snapshot.coverage
        if not own_model:
            self.coverage = replace(self.coverage, model_label=None)
        self.last: Frame | None = None
        """The newest frame that was judged."""
        self.class_scores: dict[str, float] = {}
        self._problems: dict[str, tuple[str, float]] = {}
        """By subject, the text and for how long it has held."""
        self._analyser = FrameAnalyser(settings)
        self._ramp = Ramp()
        self._checked_frames = 0
        self.interrupt()

    @property
    def problems(self) -> list[str]:
        """What has kept the point from being watched in full for more than a moment."""
        lasting = [text for text, lasted_s in self._problems.values() if lasted_s >= thresholds.WAIT_S]
        notices = self.baseline.notices(self.last.signal.setup) if self.last else []
        return lasting + [f"{notice}; if the machine is sound, acknowledge this" for notice in notices]

    def acknowledge(self) -> None:
        self.alarms.acknowledge()
        if self.last:
            self.baseline.settle(self.last.signal.setup)

    def interrupt(self, at_rest_s: float | None = None) -> None:
        """The machine was at rest at that time, or else nobody knows what it does."""
        self.envelope: EnvelopeAnalysis | None = None
        """Of the machine as it runs now."""
        self._seen_s = at_rest_s
        self._analyser.interrupt()
        self._ramp.interrupt(at_rest_s is not None)

    def end_burst(self) -> None:
        self._analyser.interrupt()
        self._ramp.interrupt(at_rest=False)

    def conclude(self, unrelated: bool) -> None:
        """See PointMonitor.conclude."""
        if self.last:
            self.alarms.conclude(_operating_point(self.last), may_end=unrelated)
        if unrelated and self.baseline.in_first_minutes:
            self.baseline.forget_frames()

    def running(self, setup: Setup, stated: Stated, step: Step) -> Running | None:
        """What the machine is like when it runs, to hold a step against."""
        last_rpm = self.baseline.state.rpm
        if not last_rpm or not (nearest := self.baseline.nearest(setup, last_rpm)):
            return None
        running = Running(nearest[1], nearest[0].profile, 0.0)
        as_usual = running.drop_db(step.bands_db) < thresholds.REST_DROP_DB / 2
        if as_usual and has_tones(step.profile, thresholds.NO_TONES):
            return running
        # A cut cable hums too.
        rpm = self._analyser.speed(
            stated, setup, step.signature._replace(at_mains=False), self.baseline
        ).baseline_rpm
        speed, bands_db = self.baseline.nearest(setup, rpm) or nearest
        slower_db = INDICATORS["bands_db"].rise_db(speed.rpm / rpm)
        # A neighbour's tones can pass for the machine's own at a far lower speed.
        most_db = math.inf if stated.measured else thresholds.REST_DROP_DB
        return Running(bands_db, speed.profile, min(slower_db, most_db))

    def assess(self, signal: Signal, stated: Stated, ends_in_stop: bool, provisional: bool) -> None:
        """A `provisional` frame was cut short, to have a first verdict soon."""
        since_s = 0.0 if self._seen_s is None else signal.end_s - self._seen_s
        elapsed_s = max(min(since_s, thresholds.LONGEST_PAUSE_S), signal.duration_s)
        weight_s = max(
            min(since_s, thresholds.BURST_S),
            since_s / thresholds.CYCLE_S * thresholds.WAIT_S,
            signal.duration_s,
        )
        frame, measured = self._frame(signal, stated)
        ramp = self._ramp.update(measured, signal.profile, signal.end_s, signal.duration_s)
        ramp |= bool(frame.envelope.speed and frame.envelope.speed.change > 2 * thresholds.NEAR_SPEED)
        findings = self._detect(frame, elapsed_s, provisional)
        # What the drive or the level says may be a neighbour's vibration can raise trouble, but not end it.
        maybe_at_rest = stated.runs is False or self.coverage.drop_db >= thresholds.REST_DROP_DB / 2
        self.alarms.update(
            findings, Observation(_operating_point(frame), weight_s, elapsed_s, ramp, maybe_at_rest)
        )
        if not (ramp or ends_in_stop):
            self._learn(frame, findings, stated, elapsed_s)
        self._note("speed", frame.speed.dispute, weight_s)
        self._note(
            "tachometer", "the tachometer gives no usable pulses" * self._analyser.tachometer_fails, weight_s
        )
        self.last, self._seen_s = frame, signal.end_s

    def _frame(self, signal: Signal, stated: Stated) -> tuple[Frame, Stated]:
        """With the frame, its speed as the best source has measured it."""
        self.envelope, speed, measured = self._analyser.analyse(signal, stated, self.baseline)
        if self.alarms.severity < WARNING and is_first_start(signal, measured.rpm, speed, self.baseline):
            self.baseline.restart()
            self.coverage = Coverage()
            speed = self._analyser.speed(measured, signal.setup, signal.signature, self.baseline)
        if measured.rpm:
            self.baseline.rescale(speed.misfiled)
            self.alarms.rescale(speed.misfiled)
        reference = self.baseline.reference(signal.setup, speed.baseline_rpm)
        return Frame(signal, speed, self.envelope, reference), measured

    def _learn(self, frame: Frame, findings: Findings, stated: Stated, elapsed_s: float) -> None:
        setup, rpm = frame.signal.setup, frame.speed.baseline_rpm
        passed = max(self.alarms.severity, *(finding.score for finding in findings.values())) < WARNING
        if not self.baseline.has_learned(setup, rpm):
            # With no history of its own to hold it back, what is learned here must pass well.
            changes = (
                finding for name, finding in findings.items() if name.startswith(("change/", "rotor/"))
            )
            passed &= all(finding.score < WATCH for finding in changes)
        passed &= not (stated.runs is False and self.baseline.state.has_run)
        self.baseline.note_running(rpm, by_drive=bool(stated.runs))
        self.baseline.learn(setup, rpm, frame.values, frame.signal.profile, elapsed_s, passed)

    def _detect(self, frame: Frame, elapsed_s: float, provisional: bool) -> Findings:
        group = self._settings.limits.machine_group or limits.MOST_LENIENT
        significant_mm_s = thresholds.SIGNIFICANT_SHARE * limits.ZONE_BOUNDARIES_MM_S[group][1]
        findings, self.class_scores = bearing.detect(frame, self._naming_model)
        findings |= limits.detect(frame, self.limits) | change.detect(frame, significant_mm_s)
        axial = [self._settings.is_axial(channel) for channel in frame.signal.setup.channels]
        findings |= rotor.detect(frame, self.limits["velocity_rms_mm_s"], significant_mm_s, axial)

        before, defect = self.coverage, findings.get(bearing.CHECK)
        # A shaft that shows by chance in one frame must not make the published fault flicker.
        self._checked_frames = self._checked_frames + 1 if defect else 0
        is_sure = (
            bool(frame.speed.rpm or self._settings.rpm_range)
            or self._checked_frames >= thresholds.FEWEST_FRAMES
        )
        carried = not self.baseline.knows_speed(frame.speed.baseline_rpm)
        coverage = Coverage(
            compared=frame.reference is not None,
            carried=carried,
            drop_db=0.0 if carried else self._drop_db(frame),
            model_label=before.model_label,
            bearing_checked=defect is not None,
            bearing_passed=defect is not None
            and ((is_sure and defect.fault == NORMAL) or before.bearing_passed),
            remark=defect.evidence if defect else bearing.obstacle(frame),
            inadequacy=bearing.inadequacy(frame),
        )
        if provisional and not defect:
            coverage = replace(before, compared=coverage.compared)
        if model := self._own_model:
            labels = self._settings.analysis.healthy_labels
            own, self.class_scores = classifier.detect(frame, model, labels, not before.model_label)
            findings |= own
            self._note("model", "" if own else classifier.obstacle(frame, model), elapsed_s)
            if said := own.get(classifier.CHECK):
                label = before.model_label if said.score else said.fault
                coverage = replace(coverage, model_label=label, remark=said.evidence, inadequacy="")
        else:
            findings["classifier"] = PASSED  # What a model said ends once the user has taken the model away.
        self.coverage = coverage
        return findings

    def _drop_db(self, frame: Frame) -> float:
        usual = self.baseline.usual_at(frame.signal.setup, frame.speed.baseline_rpm)
        return Running(usual[1], usual[0].profile, 0.0).drop_db(frame.values["bands_db"]) if usual else 0.0

    def _note(self, subject: str, text: str, lasted_s: float) -> None:
        if text:
            self._problems[subject] = text, self._problems.get(subject, ("", 0.0))[1] + lasted_s
        else:
            self._problems.pop(subject, None)


def _operating_point(frame: Frame) -> OperatingPoint:
    return OperatingPoint(frame.speed.baseline_rpm, frame.signal.setup.rate_hz, len(frame.signal.live_axes))
