"""The verdict on a finished recording."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import edgeagent
from edgeagent.config.monitoring import MonitorSettings
from edgeagent.dsp.resample import resample
from edgeagent.errors import InputError
from edgeagent.machine.bearings import DefectOrders
from edgeagent.monitor.diagnosis import Healthy, diagnose_blocks
from edgeagent.monitor.point import PointMonitor
from edgeagent.signals import Block, SignalInfo
from edgeagent.sources.simulated import Machine
from tests.support.monitoring import Bench, sine, velocity_tone

TROUBLED = ("warning", "alarm")


def diagnose(x, rate_hz=12000, **options):
    return edgeagent.diagnose(x, rate_hz, **{"rpm": 1797, "bearing": "6205"} | options)


def test_a_healthy_recording_is_ok_with_no_baseline():
    result = diagnose(Machine().run(3))
    assert (result.state, result.verdict.condition, result.fault) == ("ok", "ok", "normal")
    assert (result.rate_hz, result.duration_s, result.trend) == (12000, 3, ())
    assert result.measurement.envelope_hz is not None


@pytest.mark.parametrize("seconds", [0.7, 2, 3.4, 10])
@pytest.mark.parametrize("fault", ["normal", "inner_race", "outer_race"])
def test_a_replay_ends_as_the_diagnosis_does(fault, seconds):
    bench = Bench()
    x = bench.machine.run(seconds, fault, 0.3)
    readings = bench.play(x)
    result = diagnose(x, calibrated=True)
    assert readings[-1].verdict.fault == result.fault == fault
    if fault == "normal":
        assert {reading.verdict.state for reading in readings} == {"learning"}
    else:
        assert readings[-1].verdict.state == result.state
        assert result.state in TROUBLED


def test_undated_recordings_in_a_row_are_each_judged():
    bench = Bench(info={"calibrated": False})
    for fault, gain in (("normal", 100), ("outer_race", 1), ("inner_race", 0.01)):
        bench.play(gain * bench.machine.run(2, fault, 0.3))
        assert bench.verdict.fault == fault


def test_arrays_are_taken_as_people_hold_them():
    x = Machine().run(2, "inner_race", 0.3)
    quiet = Machine(seed=1).run(2)
    forms = [list(x), 100 * x - 7, (x * 8000).astype(np.int16), np.c_[quiet, x], [quiet, x, quiet]]
    assert {diagnose(form).fault for form in forms} == {"inner_race"}
    assert diagnose(x, bearing=None, orders=[3.5848, 5.4152, 2.3568, 0.3983]).fault == "inner_race"


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ([], {}, "real numbers"),
        (["a"], {}, "real numbers"),
        (np.zeros((2, 2, 2)), {}, "one or two dimensions"),
        ([[1], [1, 2]], {}, "unequal"),
        (np.zeros((40, 40)), {}, "40 axes"),
        ([1.0], {"rate_hz": 0}, "rate_hz"),
        ([1.0], {"rpm": float("nan")}, "rpm"),
        ([1.0], {"orders": [3, 5, 2, 0.4]}, "not both"),
        ([1.0], {"baseline": np.zeros(20000)}, "no running machine"),
        ([1.0], {"baseline": np.ones((20000, 3))}, "3 channels"),
    ],
)
def test_bad_arguments_are_named(x, options, message):
    with pytest.raises(InputError, match=message):
        diagnose(x, **options)


@pytest.mark.parametrize("known", [{}, {"rpm": None, "bearing": None}])
@pytest.mark.parametrize(
    ("rate_hz", "seconds", "word"), [(200, 20, "slow"), (12000, 0.1, "short"), (12000, 0.001, "short")]
)
def test_a_signal_that_cannot_show_a_fault_is_called_that(rate_hz, seconds, word, known):
    result = diagnose(
        Machine(rate_hz=rate_hz).run(seconds) + sine(29.95, 0.1, seconds, rate_hz), rate_hz, **known
    )
    assert (result.state, result.fault) == ("sensor_fault", "unknown")
    assert f"too {word}" in result.reason


def test_with_nothing_to_judge_by_it_says_so():
    result = diagnose(Machine().run(2, "outer_race", 0.5), rpm=None, bearing=None)
    assert (result.state, result.fault) == ("learning", "unknown")
    assert "speed" in result.reason


@pytest.mark.parametrize("rpm", [600, None])
def test_a_recording_too_slow_for_any_ringing_is_not_ok(rpm):
    result = diagnose(resample(Machine(rpm=600).run(12), 12000, 800), 800, rpm=rpm)
    assert (result.state, result.verdict.condition) == ("sensor_fault", "unknown")
    assert "800 Hz is too slow" in result.reason


def test_strong_impacts_with_no_rhythm_are_not_called_normal():
    random = np.random.default_rng(0)
    result = diagnose(Machine().run(4) + (random.random(48000) < 0.01) * random.normal(0, 0.5, 48000))
    assert (result.state, result.fault, result.verdict.health_score) == ("ok", "unknown", None)
    assert "impacts" in result.reason


def test_a_baseline_shows_a_change_with_no_speed_or_bearing():
    options = {"rpm": None, "bearing": None, "baseline": Machine(seed=1).run(2)}
    assert diagnose(Machine().run(2), **options).state == "ok"
    changed = diagnose(Machine().run(2, "ball", 0.5), **options)
    assert changed.state in TROUBLED
    assert changed.measurement.baseline_entropies is not None


def test_a_baseline_of_another_speed_is_carried_over():
    info = Bench().info
    slow = Block(Machine(rpm=900).run(4)[:, None] / 5, replace(info, rpm=900.0), ends_burst=True)
    result = diagnose_blocks(
        [Block(Machine().run(2)[:, None], info, ends_burst=True)],
        MonitorSettings(),
        None,
        Healthy(lambda: [slow]),
    )
    assert result.state == "ok"
    assert "another speed" in result.reason


def test_a_short_recording_can_be_over_a_limit():
    result = diagnose(Machine().run(2) + velocity_tone(30, 14, 2), calibrated=True)
    assert (result.state, result.fault) == ("alarm", "imbalance")


def test_what_the_recording_ends_in():
    bench = Bench()
    healthy, faulty, rest = bench.machine.run(8), bench.machine.run(12, "outer_race", 0.3), bench.noise(3)
    holed = np.where(np.arange(len(healthy)) == 40000, np.nan, healthy)
    stopping = diagnose(np.r_[healthy, rest])
    assert stopping.state == "ok"
    assert "ends with a stop" in stopping.reason
    assert diagnose(np.r_[healthy, faulty, rest]).fault == "outer_race"
    dying = diagnose(np.r_[healthy, 0 * rest])
    assert (dying.state, dying.fault) == ("sensor_fault", "unknown")
    assert diagnose(holed).state == "sensor_fault"
    assert diagnose(rest).state == "stopped"


def test_a_series_gives_its_trend_and_is_not_judged_by_a_silent_end():
    bench = Bench()
    bursts = [bench.machine.run(1) for _ in range(8)]
    bursts += [bench.machine.run(1, "outer_race", 0.4) for _ in range(8)] + [bench.noise(1)]
    blocks = [Block(x[:, None], bench.info, ends_burst=True, time_s=600.0 * n) for n, x in enumerate(bursts)]
    result = diagnose_blocks(blocks, bench.settings)
    assert result.fault == "outer_race"
    assert result.state in TROUBLED
    assert [point.time_s for point in result.trend] == pytest.approx([600 * n + 1 for n in range(17)])
    assert [result.trend[n].verdict.state for n in (0, 7, 16)] == ["ok", "ok", "stopped"]


@settings(max_examples=60)
@given(
    arrays(float, st.tuples(st.integers(2, 3000), st.integers(1, 2)), elements=st.floats()),
    st.sampled_from([1, 100, 2000, 48000]),
    st.sampled_from([0, 1e-300, 1e-3, 1e40]),
)
def test_any_samples_get_a_verdict_with_finite_levels(x, rate_hz, noise):
    result = diagnose(x + noise * np.random.default_rng(0).normal(size=x.shape), rate_hz, calibrated=True)
    assert result.reason
    if result.measurement:
        assert np.isfinite([value for value in vars(result.measurement.levels).values() if value]).all()


def test_a_gross_fault_in_the_newest_of_four_monthly_files():
    bench = Bench(info={"rpm": None, "orders": None})
    months = [bench.machine.run(1) for _ in range(3)] + [bench.machine.run(1, "outer_race", 1)]
    blocks = [Block(x[:, None], bench.info, ends_burst=True, time_s=2.6e6 * n) for n, x in enumerate(months)]
    result = diagnose_blocks(blocks, MonitorSettings())
    assert result.state in TROUBLED
    assert result.fault != "normal"
    assert result.verdict.health_score < 70
    monitor = PointMonitor(MonitorSettings())
    assert [monitor.feed(each, each.time_s) for each in blocks][-1][-1].verdict.state in TROUBLED


@pytest.mark.parametrize("calibrated", [True, False])
def test_hard_impacts_that_match_no_known_bearing_are_not_normal_even_if_learned(calibrated):
    bench = Bench(info={"calibrated": calibrated})
    bench.machine.orders = DefectOrders(2.3, 6.7, 1.4, 0.33)
    levels = bench.run(40, "outer_race", 1.8)[-1].measurement.levels
    assert levels.impact_peak == pytest.approx(4.6, abs=0.6)
    assert levels.kurtosis > 20
    assert bench.verdict.state in TROUBLED or not calibrated
    assert bench.verdict.fault != "normal"
    assert bench.verdict.health_score < 90
    assert bench.verdict.urgency != "none"


def test_a_recording_far_below_its_baseline_is_not_a_plain_ok():
    result = diagnose(Machine().run(2) / 30, baseline=Machine(seed=1).run(2))
    assert (result.fault, result.verdict.health_score) == ("unknown", None)
    assert "below the baseline" in result.reason


def test_a_healthy_recording_is_read_once_and_no_diagnosis_changes_it():
    info, reads = SignalInfo(12000, ("x",), rpm=1797), []

    def recording(*fault):
        return [Block(Machine(seed=len(fault)).run(4, *fault)[:, None], info, ends_burst=True)]

    healthy = Healthy(lambda: reads.append(1) or recording())
    first, _, again = (
        diagnose_blocks(recording("outer_race", severity), MonitorSettings(), None, healthy).verdict
        for severity in (0.3, 0, 0.3)
    )
    assert "above baseline" in first.reason
    assert (again, len(reads)) == (first, 1)
