"""Whether what was learned was only a neighbour or the sensor's noise, as the machine's first start shows."""

from edgeagent.monitor.baseline import Baseline
from edgeagent.monitor.detectors.limits import MOST_LENIENT, ZONE_BOUNDARIES_MM_S
from edgeagent.monitor.frame import Signal
from edgeagent.monitor.indicators import INDICATORS
from edgeagent.monitor.speed import Speed
from edgeagent.monitor.step import SHAFT_BANDS, highest, middle, total_db, velocity_db_of
from edgeagent.monitor.thresholds import ALIKE, FAINT_MM_S, REST_DROP_DB, UNCHANGED_DB
from edgeagent.monitor.tones import has_tones, shaft_share


def is_first_start(signal: Signal, stated_rpm: float | None, speed: Speed, baseline: Baseline) -> bool:
    """A sudden failure can look much the same, so every sign must agree."""
    if baseline.state.has_run or not (nearest := baseline.nearest(signal.setup, speed.baseline_rpm)):
        return False
    faster_db = INDICATORS["bands_db"].rise_db(speed.baseline_rpm / nearest[0].rpm)
    now_db = signal.step_values["bands_db"] - faster_db
    rise_db = now_db - nearest[1]
    if total_db(now_db + 0 * rise_db) - total_db(nearest[1] + 0 * rise_db) < REST_DROP_DB:
        return False
    # A start lifts the whole spectrum, and the shaft's octaves most. A fault lifts one end of it.
    shaft_db, upper_db = rise_db[:, SHAFT_BANDS], rise_db[:, ~SHAFT_BANDS]
    if (
        min(middle(shaft_db), middle(upper_db)) < REST_DROP_DB / 2
        or highest(upper_db) > highest(shaft_db) + UNCHANGED_DB
    ):
        return False
    if signal.setup.calibrated:
        loudest_db = max(highest(velocity_db_of(each.centre("bands_db"))) for each in baseline.speeds)
        as_new = signal.level("velocity_rms_mm_s") < ZONE_BOUNDARIES_MM_S[MOST_LENIENT][0]
        return as_new and 10 ** (loudest_db / 20) < FAINT_MM_S
    known = [each.profile for each in baseline.speeds]
    if stated_rpm:
        return (
            shaft_share(signal.profile, stated_rpm)
            > ALIKE
            > 2 * max(shaft_share(each, stated_rpm) for each in known)
        )
    return has_tones(signal.profile) and not any(map(has_tones, known))
