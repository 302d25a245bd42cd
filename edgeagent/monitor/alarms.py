"""What stands against a machine. It outlasts stops, sensor faults and restarts, and ends only on evidence."""

import math
from collections import Counter
from statistics import median_high
from typing import NamedTuple

import msgspec

from edgeagent.monitor import thresholds
from edgeagent.monitor.findings import ALARM, PASSED, WARNING, WATCH, Finding, Findings
from edgeagent.monitor.setup import apart
from edgeagent.monitor.thresholds import CYCLE_S, FEWEST_FRAMES, HYSTERESIS, WAIT_S
from edgeagent.units import DAY_S

STAGES = (WATCH, WARNING, ALARM)
RECENT_FRAMES = 2 * FEWEST_FRAMES - 1


class OperatingPoint(NamedTuple):
    """How well a frame could show a fault."""

    rpm: float
    rate_hz: float
    axes: int


class Observation(NamedTuple):
    taken_at: OperatingPoint
    weight_s: float
    """What the frame is worth in showing that something lasts."""
    elapsed_s: float
    """The running time that it stands for."""
    ramp: bool
    maybe_at_rest: bool


class Growth(msgspec.Struct):
    """A straight line through a fault's size over running time, with the newest day counting most."""

    weight: float = 0.0
    mean_age_s: float = 0.0
    mean_db: float = 0.0
    age_variance: float = 0.0
    covariance: float = 0.0

    def update(self, size_db: float, elapsed_s: float) -> None:
        self.weight = self.weight * math.exp(-elapsed_s / CYCLE_S) + elapsed_s
        share = elapsed_s / self.weight
        age_step, size_step = -(self.mean_age_s + elapsed_s), size_db - self.mean_db
        self.mean_age_s += elapsed_s + share * age_step
        self.mean_db += share * size_step
        self.age_variance = (1 - share) * (self.age_variance + share * age_step**2)
        self.covariance = (1 - share) * (self.covariance + share * age_step * size_step)

    @property
    def db_per_day(self) -> float | None:
        """None until hours have passed, since a change of load would pass for a steep line."""
        if self.weight < thresholds.LONGEST_PAUSE_S or not self.age_variance:
            return None
        return -DAY_S * self.covariance / self.age_variance


class Debouncer(msgspec.Struct):
    """Follows one check. A stage begins when its evidence has added up to 1, and ends likewise."""

    level: float = 0.0
    """The highest of the STAGES that stands, or 0."""
    cause: Finding = PASSED
    explanation: Finding | None = None
    """For a cause with no name, the named fault that stood beside it. A ruined bearing may lose its tone."""
    latched: bool = False
    """An alarm that has not yet been both acknowledged and ended."""
    unverifiable: bool = False
    """The newest frame could show neither that it is still there nor that it has gone."""
    score: float = 0.0
    """Damage does not heal, so in a warning or an alarm this is the worst that has been seen."""
    taken_at: OperatingPoint | None = None
    """Where it was worst."""
    evidence: list[float] = msgspec.field(default_factory=lambda: [0.0] * len(STAGES))
    """For each stage: that it should begin or, if it stands, that it should end."""
    recent: list[Finding] = []
    unconcluded: int = 0
    """How many of those are of the recording in hand."""
    growth: Growth = msgspec.field(default_factory=Growth)

    @property
    def severity(self) -> float:
        return ALARM if self.latched else self.level

    @property
    def main_finding(self) -> Finding:
        return self.explanation or self.cause

    @property
    def newest_size_db(self) -> float | None:
        return next((each.size_db for each in reversed(self.recent) if each.size_db is not None), None)

    @property
    def is_idle(self) -> bool:
        return not (self.severity or any(self.evidence) or self.score)

    def update(self, finding: Finding, seen: Observation, acknowledged: bool) -> None:
        ending_s = self._ending_weight_s(seen, acknowledged)
        self.unverifiable = finding.score < self.level - HYSTERESIS and ending_s != seen.weight_s
        for index, stage in enumerate(STAGES):
            if stage > self.level:
                gain = _beginning_evidence(finding, stage, self.level, seen)
            elif finding.score < stage - HYSTERESIS:
                gain = ending_s / (2 * WAIT_S)
            else:
                gain = -self.evidence[index] / 2
            self.evidence[index] = max(round(self.evidence[index] + gain, 9), 0.0)
        if finding.score >= self.level or ending_s == seen.weight_s:
            self.recent = [*self.recent[1 - RECENT_FRAMES :], finding]
            self.unconcluded += 1
        if finding.size_db is not None and finding.score >= WATCH and not seen.ramp:
            self.growth.update(finding.size_db, seen.elapsed_s)
        stages = zip(STAGES, self.evidence, strict=True)
        level = max((stage for stage, total in stages if (stage <= self.level) != (total >= 1)), default=0.0)
        scores = sorted(each.score for each in self.recent[-FEWEST_FRAMES:])
        self._set(level, scores[(len(scores) - 1) // 2] if scores else 0.0, seen.taken_at)

    def conclude(self, taken_at: OperatingPoint, may_end: bool) -> None:
        """No more of this recording will come, so go by the most of its last frames."""
        if own := self.recent[len(self.recent) - min(self.unconcluded, len(self.recent)) :]:
            self.recent = own
            score = median_high(finding.score for finding in own)
            if any(finding.score >= ALARM for finding in own):
                score = max(score, WATCH)
            if own[-1].averaged:
                score = max(score, own[-1].score)
            level = max((stage for stage in STAGES if stage <= score), default=0.0)
            if may_end:
                kept = [stage for stage in STAGES if score >= stage - HYSTERESIS and stage <= self.level]
                self.score, self.evidence = 0.0, [0.0] * len(STAGES)
                self._set(max([level, *kept]), score, taken_at)
            else:
                self._set(max(level, self.level), score, taken_at)

    def _ending_weight_s(self, seen: Observation, acknowledged: bool) -> float:
        """A fault that cannot be checked has not gone."""
        if not self.taken_at or self.level < WARNING:
            return seen.weight_s
        # An octave that the rate no longer reaches is not checked at all.
        needs_rate = self.cause.region == "high" and not self.cause.band_hz
        slower = needs_rate and seen.taken_at.rate_hz < (1 - thresholds.SAME_SPEED) * self.taken_at.rate_hz
        if seen.maybe_at_rest or slower or seen.taken_at.axes < self.taken_at.axes:
            return 0.0
        if apart(seen.taken_at.rpm, self.taken_at.rpm) <= thresholds.NEAR_SPEED:
            return seen.weight_s
        # The machine may never run at that speed again.
        return seen.elapsed_s * 2 * WAIT_S / CYCLE_S if acknowledged else 0.0

    def _set(self, level: float, score: float, taken_at: OperatingPoint) -> None:
        for index, stage in enumerate(STAGES):
            if (stage <= level) != (stage <= self.level):
                self.evidence[index] = 0.0
        if level < max(self.level, WARNING) or score >= self.score or level > self.level:
            # A finding that comes and goes must not make the health score jump about.
            self.score = max(score, min(self.score, level + WARNING) - thresholds.RECOVERY)
            if score >= level > 0 or level > self.level:
                self.taken_at = taken_at
        if not level:
            self.taken_at, self.growth = None, Growth() if self.level else self.growth
        self.level, self.latched = level, self.latched or level == ALARM
        least = max(level, WARNING if self.latched else WATCH)
        if causes := [each for each in self.recent if each.score >= least]:
            # The newest frame may be outvoted, and the evidence must not be of another fault.
            votes = Counter(each.fault for each in causes)
            self.cause = max(reversed(causes), key=lambda each: (each.is_named, votes[each.fault]))


def _beginning_evidence(finding: Finding, stage: float, level: float, seen: Observation) -> float:
    """The larger the excess, the less waiting."""
    if finding.decisive and finding.score >= WARNING >= stage:
        return 1.0
    share = seen.weight_s / WAIT_S
    if finding.specific:
        share = max(share, 1 / FEWEST_FRAMES + 1e-9)
    if finding.score < stage:
        return -share / 2  # Slowly, so that a fault that comes and goes adds up.
    if finding.specific:
        return share
    if seen.ramp:
        return share / 2
    # What has crept up to a warning has shown already that it is no knock.
    excess = 1.0 if (level, stage) == (WATCH, WARNING) else min((finding.score - stage) / (2 * HYSTERESIS), 1)
    # An alarm stays until someone comes, so it is hurried only half as much.
    return share * thresholds.FASTEST ** (excess / max(stage, WARNING))


def _is_change(check: str) -> bool:
    return check.startswith("change/")


class AlarmState(msgspec.Struct):
    checks: dict[str, Debouncer] = {}
    acknowledged: bool = False

    @property
    def severity(self) -> float:
        return max((each.severity for each in self.checks.values()), default=0.0)

    def update(self, findings: Findings, seen: Observation) -> None:
        before = self._levels()
        for name, finding in findings.items():
            if name not in self.checks and finding.score >= WATCH / 2:
                self.checks[name] = Debouncer()
        # A rise that has only moved to the next octave has not gone.
        raised = {each.region for name, each in findings.items() if _is_change(name) and each.score >= WATCH}
        for name, debouncer in self.checks.items():
            if found := findings.get(name) or (name.partition("/")[0] in findings and PASSED):
                if _is_change(name) and debouncer.level >= WARNING and debouncer.cause.region in raised:
                    found = msgspec.structs.replace(found, score=max(found.score, WATCH))
                debouncer.update(found, seen, self.acknowledged)
            else:
                debouncer.unverifiable = True
        self._tidy(before)

    def begin_recording(self) -> None:
        for debouncer in self.checks.values():
            debouncer.unconcluded = 0

    def conclude(self, taken_at: OperatingPoint, may_end: bool) -> None:
        before = self._levels()
        for debouncer in self.checks.values():
            debouncer.conclude(taken_at, may_end)
        self._tidy(before)

    def rescale(self, factor: float) -> None:
        """As the baseline's speeds are."""
        for each in self.checks.values():
            each.taken_at = each.taken_at and each.taken_at._replace(rpm=each.taken_at.rpm * factor)

    def acknowledge(self) -> None:
        self.acknowledged = True
        self._tidy(self._levels())

    def _levels(self) -> dict[str, float]:
        return {name: each.level for name, each in self.checks.items()}

    def _tidy(self, levels_before: dict[str, float]) -> None:
        worst_before = max(levels_before.values(), default=0)
        known = {
            each.main_finding.fault
            for name, each in self.checks.items()
            if levels_before.get(name, 0) >= WARNING
        }
        for name, each in self.checks.items():
            # An acknowledgement covers more signs of the same trouble, but neither worse nor another fault.
            if each.level > levels_before.get(name, 0) and each.level >= max(worst_before, WARNING):
                self.acknowledged &= each.level == worst_before and (
                    each.cause.fault in known or not each.cause.is_named
                )
        named = [each for each in self.checks.values() if each.cause.is_named and each.level >= WARNING]
        explanations = {each.cause.region: each.cause for each in sorted(named, key=lambda each: each.score)}
        for each in self.checks.values():
            each.latched &= each.level == ALARM or not self.acknowledged
            explanation = explanations.get(each.cause.region, each.explanation)
            each.explanation = explanation if each.severity >= WARNING and not each.cause.is_named else None
        self.acknowledged &= self.severity >= WARNING
        self.checks = {name: each for name, each in self.checks.items() if not each.is_idle}
