"""The one function that makes a verdict, so that its parts cannot contradict each other."""

import msgspec
import numpy as np

from edgeagent.monitor import advice
from edgeagent.monitor.alarms import AlarmState
from edgeagent.monitor.faults import URGENCIES, FaultGroup, grouped
from edgeagent.monitor.findings import ALARM, WARNING, WATCH
from edgeagent.monitor.reading import Verdict
from edgeagent.monitor.run_state import Status
from edgeagent.monitor.thresholds import REST_DROP_DB
from edgeagent.states import HEALTH_BANDS, NORMAL, UNKNOWN, Condition, State


class Coverage(msgspec.Struct, frozen=True, kw_only=True):
    """What the newest frame could be checked against."""

    compared: bool = False
    """With a baseline, even one that is still being learned."""
    carried: bool = False
    """From other speeds, since this one is new."""
    drop_db: float = 0.0
    """How far the whole spectrum lies below the baseline's."""
    model_label: str | None = None
    """The healthy label that the user's model last gave."""
    bearing_checked: bool = False
    """Defect tones could be looked for."""
    bearing_passed: bool = False
    """And some frame has been free of them."""
    remark: str = ""
    """What the checks that need no baseline saw, or why they could not be made."""
    inadequacy: str = ""
    """Why the signal could not show a bearing fault at all."""


def make_verdict(
    status: Status,
    alarms: AlarmState,
    coverage: Coverage,
    progress: float | None,
    notes: list[str],
    awaits_frame: bool = False,
) -> Verdict:
    """`progress` is None where no baseline will be learned. While it `awaits_frame`, `ok` is a guess."""
    groups, severity = grouped(alarms), alarms.severity
    troubled, running = severity >= WARNING, status.kind in ("waiting", "running")
    learned = coverage.compared and progress == 1
    # A finished recording with no baseline is held to what could be checked, and the reason says so.
    checked = progress is None and running and coverage.bearing_checked and not coverage.inadequacy
    earned = learned or bool(coverage.model_label) or checked

    condition: Condition = "ok" if earned else "unknown"
    if troubled:
        condition = "alarm" if severity == ALARM else "warning"
    state: State = "learning" if condition == "unknown" else condition
    reason = "; ".join(
        [_trouble_reason(groups) if troubled else _quiet_reason(coverage, progress, groups), *notes]
    )
    undecided = awaits_frame and running and not troubled
    if undecided:
        state, reason = "stopped", "waiting for the first frame of signal"
    elif state == "learning" and running and progress is None and coverage.inadequacy:
        state, reason = "sensor_fault", coverage.inadequacy
    elif running or (status.kind == "impaired" and troubled):
        reason += f"; {status.reason}" if status.reason else ""
    else:
        state = "stopped" if status.kind == "stopped" else "sensor_fault"
        reason = status.reason + (f"; the {condition} stands: {reason}" if troubled else "")

    faint = coverage.drop_db >= REST_DROP_DB and running and not troubled
    if faint:
        reason += f"; it is {coverage.drop_db:.0f} dB below the baseline, so check the sensor and its gain"
    in_doubt = faint or bool(coverage.inadequacy) or any(group.in_doubt for group in groups)
    sound = not in_doubt and (learned or (coverage.bearing_passed and running))
    scored = troubled or (coverage.compared and not faint) or (earned and not in_doubt)
    urgency = URGENCIES[severity]
    if state == "sensor_fault" and not troubled:
        urgency, sentence = "plan", advice.SENSOR
    elif groups:
        sentence = advice.for_fault(groups[0].main_finding, urgency, groups[0].by_model)
    else:
        sentence = advice.NO_BASELINE if progress is None else advice.NOTHING
    return Verdict(
        state=state,
        condition=condition,
        fault=groups[0].name if troubled else coverage.model_label or (NORMAL if sound else UNKNOWN),
        reason=reason,
        health_score=_health_score(alarms, condition) if scored else None,
        faults=tuple(group.fault() for group in groups if troubled),
        urgency=urgency,
        advice=sentence,
        acknowledged=alarms.acknowledged,
        learning_progress=progress,
        undecided=undecided,
    )


def _trouble_reason(groups: list[FaultGroup]) -> str:
    reason = "; ".join(group.evidence for group in groups)
    checks = [check for group in groups for check in group.checks]
    if any(check.latched for check in checks) and all(check.level < ALARM for check in checks):
        reason += "; it has eased, but the alarm stays until it is acknowledged"
    elif all(check.unverifiable for check in checks):
        reason += (
            "; it cannot be checked again at this speed, level or rate; after a repair, reset the baseline"
        )
    return reason


def _quiet_reason(coverage: Coverage, progress: float | None, groups: list[FaultGroup]) -> str:
    watched = "; ".join(group.evidence for group in groups)
    seen = f"short of a warning: {watched}" if watched else coverage.inadequacy
    if coverage.compared and progress == 1:
        carried = ", as carried over from another speed" * coverage.carried
        return f"no large, lasting change from the baseline{carried}" + (f"; {seen}" if seen else "")
    seen = seen or coverage.remark
    if progress is None:
        lacking = "there is no baseline" + " but its own first minutes" * coverage.compared
        if coverage.bearing_checked or coverage.model_label:
            return f"{seen}; {lacking}, so wear and faults that make no such sign were not checked for"
        return f"nothing to judge by: {lacking}, and {coverage.remark}" + (f"; {seen}" if watched else "")
    so_far = "no large change so far" if coverage.compared else "nothing to compare with yet"
    return f"learning the baseline, {int(100 * progress)}% done, {so_far}" + (f"; {seen}" if seen else "")


def _health_score(alarms: AlarmState, condition: Condition) -> int:
    score = max((each.score for each in alarms.checks.values()), default=0.0)
    lowest, highest = HEALTH_BANDS["ok" if condition == "unknown" else condition]
    ok_from, warning_from = HEALTH_BANDS["ok"][0], HEALTH_BANDS["warning"][0]
    if score > ALARM:  # A third is left after each further level, so that worse still shows.
        health = warning_from * 3 ** (ALARM - score)
    else:
        health = np.interp(score, (WATCH / 2, WARNING, ALARM), (100, ok_from, warning_from))
    return int(min(max(health, lowest), highest))
