"""A bearing's defects. How clearly a tone stands out says which part; its size and growth say how bad."""

import math

import numpy as np

from edgeagent.dsp.envelope import order_bins
from edgeagent.dsp.order_spectra import FEWEST_TURNS
from edgeagent.learn.model import Model
from edgeagent.learn.naming import Defect, Naming, name_fault
from edgeagent.monitor import thresholds
from edgeagent.monitor.baseline import Reference
from edgeagent.monitor.findings import ALARM, PASSED, WARNING, WATCH, Finding, Findings, graded
from edgeagent.monitor.frame import Frame
from edgeagent.monitor.indicators import INDICATORS
from edgeagent.monitor.step import SHAFT_BANDS, highest, middle, total_db
from edgeagent.monitor.thresholds import UNCHANGED_DB, Margins
from edgeagent.states import BEARING_FAULTS, BELT, NORMAL, UNKNOWN

CHECK, GROWTH_CHECK = "defect/0", "growth/0"
"""Of the plainest defect. Those of further components are numbered on."""


def detect(frame: Frame, model: Model) -> tuple[Findings, dict[str, float]]:
    """With the findings, the model's scores."""
    findings = {"impacts": _impacts(frame)}
    if frame.envelope.obstacle or frame.speed_in_doubt:
        return findings, {}
    naming = name_fault(frame.envelope, model)
    findings |= {"defect": PASSED, CHECK: _no_defect(frame, naming)}
    if not all(np.isnan(frame.rise_db(name)).all() for name in ("defect_tones_db", "envelope_orders_db")):
        findings["growth"] = PASSED
    # By rank, since which of two like bearings is meant may change from frame to frame.
    bearings = [defect for defect in naming.defects if defect.fault != BELT]
    belts = [(defect.component, defect) for defect in naming.defects if defect.fault == BELT]
    for place, defect in [*enumerate(bearings), *belts]:
        if defect.clear:
            findings[f"defect/{place}"] = _by_size(frame, defect)
        elif (
            frame.signal.setup.calibrated
            and frame.signal.level("impact_peak") >= thresholds.RATTLE_G
            and defect.fault != BELT
            and not defect.estimate
        ):
            # A ruined bearing's own noise buries its tone.
            evidence = f"{defect.evidence}, among impacts of {frame.signal.level('impact_peak'):.2g} g"
            findings[f"defect/{place}"] = _finding(defect, WARNING, evidence, averaged=True)
        if frame.reference:
            findings[f"growth/{place}"] = _by_growth(frame, frame.reference, defect)
    return findings, naming.scores


def obstacle(frame: Frame) -> str:
    """Why no fault could be named."""
    return frame.envelope.obstacle or "the speed is in doubt, so naming a fault needs a speed topic"


def inadequacy(frame: Frame) -> str:
    """Why this signal could not show a bearing fault at all, if so."""
    rate_hz, duration_s, rpm = frame.signal.setup.rate_hz, frame.signal.duration_s, frame.envelope.rpm
    doubtful = frame.envelope.speed and frame.envelope.speed.doubtful
    why = f": {frame.envelope.obstacle}" if frame.envelope.obstacle and rpm and not doubtful else ""
    if rate_hz < thresholds.SLOWEST_RATE_HZ or (why and rpm and duration_s * rpm / 60 >= FEWEST_TURNS):
        return f"a rate of {rate_hz:.0f} Hz is too slow to show a bearing fault{why}"
    if why or (duration_s < thresholds.SHORT_BURST_S and frame.envelope.obstacle):
        return f"{duration_s:.2g} s of signal is too short to show a bearing fault{why}"
    return ""


def _kurtosis(frame: Frame) -> float:
    return 10 ** (highest(frame.values["kurtosis_db"]) / 10)


def _impacts(frame: Frame) -> Finding:
    """Impacts are no part of a sound machine, whatever their rhythm and even if they were always there."""
    kurtosis, calibrated = _kurtosis(frame), frame.signal.setup.calibrated
    if kurtosis < thresholds.IMPULSIVE_KURTOSIS:
        return PASSED
    peak = frame.signal.level("impact_peak")
    size = graded(peak, Margins(thresholds.RATTLE_G, thresholds.IMPACT_LIMIT_G.alarm)) if calibrated else 0
    evidence = f"repeated impacts{f' of {peak:.2g} g' * calibrated}, with a kurtosis of {kurtosis:.0f}"
    return Finding(max(size, WATCH), evidence, UNKNOWN, size_db=20 * math.log10(peak + 1e-300))


def _no_defect(frame: Frame, naming: Naming) -> Finding:
    if naming.fault == UNKNOWN:
        # Passing the baseline settles the doubt.
        return Finding(0 if frame.reference else WATCH, naming.reason, UNKNOWN, specific=True, averaged=True)
    faint = naming.defects and not naming.clear
    reason = f"only a faint {naming.reason}, as sound bearings may have" if faint else naming.reason
    return Finding(0, reason, NORMAL, specific=True, averaged=True)


def _by_size(frame: Frame, defect: Defect) -> Finding:
    if frame.signal.setup.calibrated:
        peak = frame.signal.level("impact_peak")
        score = graded(
            peak / (60 * defect.hz / defect.order / 3600) ** thresholds.IMPACT_SPEED_POWER,
            thresholds.DEFECT_IMPACT_G,
        )
        in_band = frame.signal.setup.rate_hz >= thresholds.IMPACTS_RATE_HZ
        if in_band and score < WARNING and _kurtosis(frame) < thresholds.IMPULSIVE_KURTOSIS / 2:
            reason = (
                f"only a small {defect.evidence}, with impacts of {peak:.2g} g, as sound bearings may have"
            )
            return Finding(min(score, WATCH), reason, NORMAL, specific=True, averaged=True)
    else:
        score = ALARM * defect.wide_depth / thresholds.DEEP_MODULATION
    return _finding(defect, max(score, WARNING), defect.evidence, averaged=True)


def _by_growth(frame: Frame, reference: Reference, defect: Defect) -> Finding:
    """Whatever makes a machine louder lifts every line of its envelope. A defect's tone must outgrow them."""
    louder_db = max(highest(frame.rise_db("bands_db")[:, ~SHAFT_BANDS]), 0)
    over_top_db, rise_db, others_db = _tone_rise_db(frame, reference, defect)
    if not over_top_db > UNCHANGED_DB or (not defect.clear and louder_db > UNCHANGED_DB):
        return PASSED
    others_db, margins = max(others_db, louder_db), INDICATORS["defect_tones_db"].margins
    if rise_db - others_db >= margins.warning:
        others_db = min(others_db, margins.warning)  # The rest of the rise is the defect's own doing.
    evidence = f"{defect.evidence}, {rise_db:.0f} dB above baseline"
    score = graded(rise_db - others_db, margins)
    return _finding(defect, score if defect.clear else min(score, ALARM - thresholds.HYSTERESIS), evidence)


def _tone_rise_db(frame: Frame, reference: Reference, defect: Defect) -> tuple[float, float, float]:
    """Over the top of its usual range; over its centre; and how far the other lines have risen."""
    over_top_db = frame.rise_db(name := "defect_tones_db")
    if defect.fault in BEARING_FAULTS and not defect.estimate and np.isfinite(over_top_db).all():
        index, rises_db = BEARING_FAULTS.index(defect.fault), frame.values[name] - reference.centre[name]
        return over_top_db[index], rises_db[index], middle(np.delete(rises_db, index))
    if (name := "envelope_orders_db") not in reference.top:
        return math.nan, math.nan, math.nan
    now_db, top_db, centre_db = (each[name] for each in (frame.values, reference.top, reference.centre))
    # With the bins beside them, since slip moves a tone.
    bins = (order_bins(defect.order)[:, None] + (-1, 0, 1)).clip(0, len(now_db) - 1)
    bins = bins[np.isfinite(now_db[bins] + top_db[bins]).all(axis=1)]
    now, top, centre = (total_db(each[bins].max(axis=1)) for each in (now_db, top_db, centre_db))
    return now - top, now - centre, middle(now_db - centre_db)


def _finding(defect: Defect, score: float, evidence: str, averaged: bool = False) -> Finding:
    return Finding(
        float(score),
        evidence,
        defect.fault,
        defect.component,
        size_db=20 * math.log10(defect.amplitude),
        hz=defect.hz,
        order=defect.order,
        specific=True,
        averaged=averaged,
    )
