import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeagent.machine.drivetrain import Drivetrain, Shaft
from edgeagent.outputs.charts import MAX_POINTS, entropy_charts, outline, waveform_charts
from edgeagent.outputs.spectra import KEPT_LINES, measured_spectra, pack, unpack
from edgeagent.outputs.spectrum_charts import Dated, View, spectrum_charts, telling_axis
from edgeagent.outputs.trends import trend_charts
from edgeagent.signals import SignalInfo
from edgeagent.states import Fault
from edgeagent.storage.trend_rows import TrendRow
from tests.support.views import OUTER_RACE, frame, machine_frame


def charts(faults=(), view=None, then=None, **fields):
    now, then = frame(**fields), then and Dated("then", unpack(pack(measured_spectra(then))))
    spectra = spectrum_charts(Dated("now", measured_spectra(now)), then, faults, view or View())
    return {chart.key: chart for chart in spectra + waveform_charts(now, 0) + entropy_charts(now)}


def peak(chart, line=0):
    line = chart.lines[line]
    return line.x[np.nanargmax(line.y)], np.nanmax(line.y)


@given(st.integers(1, 50_000), st.floats(0, 1, exclude_max=True), st.sampled_from([-1e9, -1e-9, 1e-9, 3.0]))
def test_an_outline_keeps_a_lone_peak_in_its_place(length, where, height):
    y = np.zeros(length)
    y[int(where * length)] = height
    line = outline("", np.arange(length), y)
    assert len(line.y) <= MAX_POINTS
    assert line.y[line.x.index(int(where * length))] == pytest.approx(height, rel=1e-3)


def test_spectra_give_a_known_tone_its_true_size():
    drawn = charts()
    assert peak(drawn["acceleration"]) == pytest.approx((100, 20 * math.log10(0.5)), abs=0.01)
    assert peak(drawn["velocity"]) == pytest.approx((100, 0.5 * 9806.65 / (2 * math.pi * 100)), abs=0.01)


def test_defect_markers_stand_at_the_6205s_frequencies():
    combs = {comb.fault: comb for comb in charts()["envelope"].combs}
    assert combs["outer_race"].harmonics[:2] == pytest.approx([107.5, 215.1], abs=0.1)
    assert combs["inner_race"].sidebands[:4] == pytest.approx([102.5, 132.5, 192.5, 222.5], abs=0.1)
    assert combs["ball"].sidebands[1:3] == pytest.approx([141.4 - 11.95, 141.4 + 11.95], abs=0.1)


def test_an_uncalibrated_frame_has_no_physical_unit():
    drawn = charts(info=SignalInfo(12000.0, ("x",)))
    labels = [drawn[key].y_label for key in ("waveform", "velocity", "envelope", "acceleration")]
    assert labels == ["uncalibrated"] * 3 + ["dB, uncalibrated"]


@pytest.mark.parametrize("waveform", [np.zeros((12000, 1)), np.ones((1, 1))])
def test_a_flat_frame_has_no_spectrum(waveform):
    assert set(charts(waveform=waveform, envelope_hz=None, entropies=None)) - {"close_up"} == {"waveform"}


def test_a_trend_draws_no_line_across_an_outage():
    rows = [TrendRow(time_s, "ok", {"kurtosis": 3.0}) for time_s in (0, 1, 2, 3, 500, 501)]
    (chart,) = trend_charts(rows, {})
    assert np.isnan(chart.lines[0].y).tolist() == [False] * 4 + [True] + [False] * 2
    assert chart.states == [(0, 4, "ok"), (4, 500, ""), (500, 501, "ok")]


def test_a_trend_shows_its_whole_span_and_a_single_missing_hour():
    rows = [TrendRow(3600 * hour, "ok", {"kurtosis": 3.0}, 3600) for hour in (10, 11, 12, 13, 15)]
    (chart,) = trend_charts(rows, {}, (0, 86400))
    assert chart.x_range == (0, 86400)
    hours = [(from_s / 3600, to_s / 3600, state) for from_s, to_s, state in chart.states]
    assert hours == [(0, 10, ""), (10, 14, "ok"), (14, 15, ""), (15, 16, "ok"), (16, 24, "")]


def test_the_envelope_gives_a_known_modulation_its_true_size():
    times_s = np.arange(12000) / 12000
    signal = 2 * (1 + 0.25 * np.cos(2 * np.pi * 107 * times_s)) * np.sin(2 * np.pi * 3000 * times_s)
    assert peak(charts(waveform=signal[:, None])["envelope"]) == pytest.approx(
        (107, 0.5 / math.sqrt(2)), rel=0.002
    )


@given(st.floats(20, 5900), st.floats(-6, 6), st.integers(4000, 30_000))
def test_a_stored_spectrum_keeps_a_tone_in_place_and_within_seven_percent(hz, power, samples):
    tone = 10**power * math.sqrt(2) * np.sin(2 * np.pi * hz * np.arange(samples) / 12000)
    kept = unpack(pack(measured_spectra(frame(waveform=tone[:, None])))).by_kind["acceleration"]
    assert len(kept.hz) <= KEPT_LINES
    assert kept.hz[kept.rms.argmax()] == pytest.approx(hz, abs=kept.step_hz)
    assert kept.rms.max() == pytest.approx(10**power, rel=0.07)


def test_in_orders_a_tone_lies_over_its_own_at_another_speed():
    slower = frame(waveform=np.sin(2 * np.pi * 50 * np.arange(12000) / 12000)[:, None], rpm=900.0)
    in_hz, in_orders = (charts(view=View(in_orders=each), then=slower)["velocity"] for each in (False, True))
    assert [peak(in_hz, line)[0] for line in (0, 1)] == [50, 100]
    assert [peak(in_orders, line)[0] for line in (0, 1)] == pytest.approx([10 / 3, 10 / 3], abs=0.001)
    assert [(line.name, line.is_baseline) for line in in_hz.lines] == [
        ("then, 900 rpm", True),
        ("now, 1800 rpm", False),
    ]


@pytest.mark.parametrize(
    ("fault", "place", "first", "tone_hz"),
    [
        ("outer_race", {"order": 3.5}, "envelope", 105),
        ("bearing", {"order": 4.1}, "envelope", 123),
        ("imbalance", {"order": 1.0, "frequency_hz": 30.0}, "velocity", 30),
        ("misalignment", {"order": 2.0, "frequency_hz": 60.0}, "velocity", 60),
        ("gear", {"frequency_hz": 1500.0}, "acceleration", 1500),
        ("unknown", {"band_hz": (2800.0, 5700.0)}, "acceleration", None),
        ("unknown", {"band_hz": (44.0, 88.0)}, "velocity", None),
    ],
)
def test_each_kind_of_fault_leads_with_the_spectrum_that_shows_it(fault, place, first, tone_hz):
    drawn = charts([Fault(fault=fault, component="pump", urgency="plan", evidence="", **place)])
    assert next(iter(drawn)) == first
    assert [comb.harmonics[0] for comb in drawn[first].combs if comb.accused] == (
        [tone_hz] if tone_hz else []
    )
    assert (drawn[first].bands, drawn["envelope"].bands) == ([] if tone_hz else [place["band_hz"]], [])


def test_every_component_is_on_offer():
    motor = Shaft(vanes=7)
    combs = charts(drivetrain=Drivetrain((motor, motor.driving_by_gears("fan", 20, 40))))["velocity"].combs
    offered = {(comb.component, comb.harmonics[0]) for comb in combs}
    assert offered == {("shaft", 30), ("vanes", 210), ("fan shaft", 15), ("fan gears", 600)}


def test_the_axis_is_the_one_that_is_named_or_else_the_one_that_shows_most():
    spectra = measured_spectra(machine_frame(0.5, axes=3))
    named = Fault(
        fault="unknown", component="machine", urgency="plan", evidence="velocity is high", channel="y"
    )
    assert [telling_axis(spectra, [fault]) for fault in (OUTER_RACE, named)] == [2, 1]
