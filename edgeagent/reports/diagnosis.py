"""The page of `diagnose --report`: each verdict with the evidence for it."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from edgeagent import dsp
from edgeagent.dsp.resample import resample
from edgeagent.errors import InputError
from edgeagent.learn.features import WindowSpec
from edgeagent.monitor.reading import Diagnosis, Levels, Measurement, Verdict
from edgeagent.outputs.charts import (
    Chart,
    amplitude_unit,
    centred_axis,
    entropy_charts,
    outline,
    raw_charts,
    waveform_charts,
)
from edgeagent.outputs.spectra import ENVELOPE, SEARCH, measured_spectra, setup_of
from edgeagent.outputs.spectrum_charts import BASELINE, Dated, View, spectrum_charts, telling_axis
from edgeagent.outputs.trends import fault_levels, trend_charts
from edgeagent.outputs.wording import LEVELS, finding, words
from edgeagent.reports.drawing import Drawn, draw, draw_scores, state_keys
from edgeagent.reports.page import chart_style, utc, write_page
from edgeagent.signals import Block
from edgeagent.states import BEARING, BEARING_FAULTS
from edgeagent.storage.trend_rows import HEALTH, TrendRow

FIRST_DATE_S = 1e8
"""A smaller time is seconds of signal, since three years of signal fit on no disk."""
MAX_OTHER_PARTS = 8
TONE_OVER_MEDIAN = 4
NO_TONE_NOTE = "the accused tone does not show in this frame alone; see the defect search"


class Subject(NamedTuple):
    name: str
    diagnosis: Diagnosis | None
    """None if nothing of it could be read."""
    errors: Sequence[str] = ()
    """One for each file that could not be read."""
    first_burst: Measurement | None = None
    """Of a series that was given no baseline, and so was compared with its own start."""
    last_block: Block | None = None
    """Of a recording in which nothing could be measured."""


def write_report(
    path: Path,
    subjects: Sequence[Subject],
    baseline_name: str = "",
    model_name: str = "",
    in_orders: bool = False,
) -> None:
    with chart_style():
        sections = [{"subject": each, **_section(each, baseline_name, in_orders)} for each in subjects]
        write_page(path, "diagnosis.html", sections=sections, level_names=LEVELS, model_name=model_name)


def _section(subject: Subject, baseline_name: str, in_orders: bool) -> dict[str, Any]:
    if (diagnosis := subject.diagnosis) is None:
        return {}
    frame, trend, verdict = diagnosis.measurement, diagnosis.trend, diagnosis.verdict
    healthy = diagnosis.baseline or subject.first_burst
    healthy = healthy if healthy and frame and setup_of(healthy) == setup_of(frame) else None
    then = Dated(BASELINE if baseline_name else "first burst", measured_spectra(healthy)) if healthy else None
    found = _finding(verdict, baseline_name)
    if verdict.state == "ok" and subject.errors:
        found = "but only as far as it could be read"
    runs = groupby(trend, key=lambda point: (point.verdict.state, point.verdict.fault))
    charts = _trends(diagnosis, frame) if frame else []
    return {
        "finding": found,
        "baseline": baseline_name
        or ("its own first bursts" if trend and verdict.health_score is not None else "none"),
        "healthy_levels": _by_key(healthy.levels, healthy) if healthy else {},
        "levels": _by_key(frame.levels, frame) if frame else {},
        "read_span": " to ".join(_when(point.time_s) for point in (*trend[:1], *trend[-1:])),
        "changes": [
            (_when(point.time_s), point.verdict, _finding(point.verdict, baseline_name))
            for point in (next(run) for _, run in runs)
        ],
        "trends": [draw(chart, height_in=1.7) for chart in charts],
        "state_keys": state_keys(charts),
        "frame_time": next(
            (_when(each.time_s) for each in trend[::-1] if frame and each.levels is frame.levels), ""
        ),
        "figures": _figures(diagnosis, frame, then, in_orders)
        if frame
        else [*map(draw, raw_charts(subject.last_block))],
    }


def _finding(verdict: Verdict, baseline_name: str) -> str:
    uncompared = verdict.state == "ok" and not baseline_name and verdict.learning_progress != 1
    return (
        finding(verdict.state, verdict.condition, verdict.fault)
        or "as far as can be told with no baseline" * uncompared
    )


def _by_key(levels: Levels, frame: Measurement) -> dict[str, float]:
    other_unit = "_raw" if frame.info.calibrated else "_g"
    values = {key: getattr(levels, level.field) for key, level in LEVELS.items()}
    return {key: value for key, value in values.items() if value is not None and not key.endswith(other_unit)}


def _when(time_s: float) -> str:
    return f"{time_s:.1f} s" if time_s < FIRST_DATE_S else utc(time_s)


def _trends(diagnosis: Diagnosis, frame: Measurement) -> list[Chart]:
    rows = []
    for point in diagnosis.trend:
        values = (_by_key(point.levels, frame) if point.levels else {}) | fault_levels(point.verdict.faults)
        if point.verdict.health_score is not None:
            values[HEALTH] = point.verdict.health_score
        rows.append(TrendRow(point.time_s, point.verdict.state, values))
    charts = trend_charts(rows, frame.limits)
    if any(row.time_s < FIRST_DATE_S for row in rows):
        return [replace(chart, x_kind="number", x_label="s of signal") for chart in charts]
    return charts


def _figures(
    diagnosis: Diagnosis, frame: Measurement, then: Dated | None, in_orders: bool
) -> Iterator[Drawn]:
    """Drawn as the page is written, since each recording's take over half a megabyte."""
    faults, spectra = diagnosis.verdict.faults, measured_spectra(frame)
    view = View(telling_axis(spectra, faults), in_orders)
    charts = spectrum_charts(Dated("this frame", spectra), then, faults, view)
    for chart in charts:
        yield draw(replace(chart, note=NO_TONE_NOTE) if _lacks_tone(chart) else chart)
    for chart in charts:
        if chart.key == SEARCH:
            yield from _against_each_part(chart)
    rest = waveform_charts(frame, view.axis) + entropy_charts(frame) + _first_component(frame, view.axis)
    yield from (draw(chart, height_in=1.7) for chart in rest)
    if frame.class_scores:
        yield Drawn("Class scores", "not probabilities", draw_scores(frame.class_scores))


def _lacks_tone(chart: Chart) -> bool:
    """It may have come and gone earlier in the recording, or be too faint for a wide band."""
    tones = [comb for comb in chart.combs if comb.accused and comb.fault in (*BEARING_FAULTS, BEARING)]
    if chart.key != ENVELOPE or not tones:
        return False
    hz, rms = np.array(chart.lines[-1].x), np.array(chart.lines[-1].y)
    near = np.isclose(hz[:, None], tones[0].harmonics, rtol=0.02).any(axis=1)
    return bool(rms[near].max(initial=0) < TONE_OVER_MEDIAN * np.median(rms))


def _against_each_part(search: Chart) -> Iterator[Drawn]:
    """Where the geometry puts each part of each bearing, so that the reader can see why one was accused."""
    others = [each for each in search.combs if each.fault in BEARING_FAULTS and not each.accused]
    for comb in others[:MAX_OTHER_PARTS]:
        top = min(search.lines[-1].x[-1], comb.harmonics[-1] + comb.harmonics[0])
        title = f"The search against the {words(comb.fault)}"
        chart = replace(
            search, title=title, note=comb.component, lines=search.lines[-1:], x_range=(0, top), wide=False
        )
        yield draw(chart, [comb], 1.6)


def _first_component(frame: Measurement, axis: int) -> list[Chart]:
    spec = WindowSpec()
    window = resample(centred_axis(frame, axis), frame.rate_hz, spec.rate_hz)[-spec.window_samples :]
    try:
        component = dsp.ceitdan(window, max_components=1)[0]
    except InputError:  # A flat or very short signal has none.
        return []
    chart = Chart(
        key="prc",
        title="First PRC",
        x_label="s",
        y_label=amplitude_unit(frame.info.calibrated),
        lines=[outline("now", np.arange(len(component)) / spec.rate_hz, component)],
        note=f"by CEITDAN, of the last {len(window):,} samples at {spec.rate_hz:,.0f} Hz",
    )
    return [chart]
