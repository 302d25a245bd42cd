"""The detection benchmark's claims, each on recordings that its model has not seen."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import spearmanr

from benchmarks import detection, pumps, rotor
from benchmarks.detection import TROUBLED, burst, first, watch
from edgeagent.config.monitoring import MonitorSettings
from edgeagent.dsp.resample import resample
from edgeagent.monitor.diagnosis import Healthy, diagnose_blocks
from edgeagent.recordings.manifest import read_manifest


def test_adi_faults_stand_out_from_a_healthy_record(data, simulator_model):
    warned = detection.adi_against_baseline(data, simulator_model, "00lb")["edgeagent"]
    assert warned["faulty bearing"] >= 34
    assert warned["balanced"] == 0
    assert warned["imbalance"] <= 8


def test_the_ims_run_to_failure(data, simulator_model):
    verdicts, _ = watch(map(burst, read_manifest(data / "ims/manifest.csv")), simulator_model)
    warned = first(each.state in TROUBLED for each in verdicts)
    assert 500 <= warned <= 540
    assert first(each.fault == "outer_race" for each in verdicts) <= 560
    assert first(each.state == "alarm" for each in verdicts) <= 720
    assert {each.state for each in verdicts[warned:-2]} == set(TROUBLED)
    health = np.array([each.health_score for each in verdicts[warned:]])
    assert spearmanr(health, np.arange(len(health))).statistic <= -0.9
    assert (health - np.minimum.accumulate(health)).max() <= 10
    assert health[-1] < 15
    assert (verdicts[-1].state, verdicts[-1].condition, verdicts[-1].fault) == (
        "stopped",
        "alarm",
        "outer_race",
    )


def test_a_real_sensor_at_rest_is_stopped_with_no_history(data):
    for entry in read_manifest(data / "ims/manifest.csv")[-2:]:
        assert diagnose_blocks([burst(entry)], MonitorSettings()).state == "stopped"


def test_a_baseline_at_a_higher_rate_is_used(data, simulator_model):
    records = {entry.path.stem: entry for entry in read_manifest(data / "cwru/manifest.csv")}
    healthy = Healthy(lambda: [burst(records["97"])])
    result = diagnose_blocks(
        [burst(records["130"])], MonitorSettings(), None, healthy, stand_in=simulator_model
    )
    assert (result.state, result.fault) == ("alarm", "outer_race")
    assert "above baseline" in result.reason


def test_a_healthy_simulated_machine_raises_nothing():
    verdicts, _ = watch(detection.healthy_month(seed=7, days=4, stated_speed=False), None)
    assert {each.state for each in verdicts} == {"learning", "ok", "stopped"}


@pytest.mark.parametrize(
    ("healthy", "later", "troubled"),
    [
        ("0600_GoB_GS_BaLo_WA_11lb", "0600_LOR_GS_BaLo_WA_11lb", True),
        ("1800_GoB_GS_BaLo_WA_11lb", "1800_HBF_GS_BaLo_WA_00lb", True),
        ("0600_GoB_BS_BaLo_WA_00lb", "3000_GoB_BS_BaLo_WA_00lb", False),
    ],
)
def test_damage_is_told_from_a_new_speed_with_none_stated(data, simulator_model, healthy, later, troubled):
    records = {entry.path.stem: entry for entry in read_manifest(data / "adi/manifest.csv")}
    states = detection.adi_sequel(burst(records[healthy]), burst(records[later]), simulator_model)
    assert states.isdisjoint(TROUBLED) != troubled


def test_the_femto_lives_end_in_alarm_and_warn_no_later_than_rms(data):
    lives = [pumps.femto_life(data, name, short_learning=True) for name in pumps.FEMTO_LIVES]
    for life in lives:
        states = [each.state for each in life.verdicts]
        assert states[-1] == "alarm"
        assert "learning" not in states[states.index("ok") :]
    assert sum(life.lasting_warning <= life.lasting_rms for life in lives) >= 3


@pytest.mark.parametrize("name", pumps.FEMTO_LIVES)
def test_a_femto_life_that_ends_in_the_first_day_is_not_learned(data, name):
    assert pumps.femto_life(data, name, short_learning=False).verdicts[-1].state in TROUBLED


@pytest.mark.parametrize("rpm_at", [pumps.on_a_drive, pumps.on_duty])
@pytest.mark.parametrize("onset_h", [2, 26])
def test_cavitation_warns_before_rms_has_risen_fivefold(rpm_at, onset_h):
    assert pumps.rise_at_first_warning(pumps.pump(rpm_at, 4, onset_h, growth_h=36)) <= 5


def test_a_sound_pump_on_a_drive_is_ok_after_a_day():
    states = [each.verdict.state for each in pumps.pump(pumps.on_a_drive, 2, seed=3)]
    assert states == ["learning"] * 144 + ["ok"] * 144


def test_adi_imbalance_is_named_from_three_axes(data, simulator_model):
    named = rotor.adi_imbalance(data, simulator_model)
    assert named["imbalance"] >= 20
    assert named["balanced"] == 0


def test_the_pumps_are_told_apart_by_size(data):
    alone, against = rotor.pumps(data, None)
    assert {each.state for each in alone["normal"]} == {"ok"}
    assert {each.state for each in alone["bearing"]} <= set(TROUBLED)
    assert min(each.health_score for each in alone["normal"]) > max(
        each.health_score for each in alone["bearing"]
    )
    assert {each.fault for each in against["imbalance"]} == {"imbalance"}


def in_g_at(rate_hz, entry):
    block = burst(entry)
    info = replace(block.info, rate_hz=rate_hz, calibrated=True, full_scale=None)
    return replace(block, samples=resample(block.samples, block.info.rate_hz, rate_hz), info=info)


def test_a_slow_sensor_cannot_show_a_defect_to_be_small(data, simulator_model):
    entry = next(each for each in read_manifest(data / "cwru/manifest.csv") if each.path.stem == "130")
    result = diagnose_blocks([in_g_at(3200, entry)], MonitorSettings(), stand_in=simulator_model)
    assert result.measurement.levels.impact_peak < 0.3
    assert (result.state, result.fault) == ("warning", "outer_race")


@pytest.mark.parametrize("rate_hz", [3200, 4000, 5900, 6000, 8000, 12000])
def test_a_sound_pump_is_ok_at_any_rate(data, rate_hz):
    sound = [each for each in read_manifest(data / "pumps/manifest.csv") if each.label == "normal"]
    assert {diagnose_blocks([in_g_at(rate_hz, each)], MonitorSettings()).state for each in sound} == {"ok"}


def test_a_50_hz_nameplate_on_60_hz_gives_the_same_speed_and_tone(data, simulator_model):
    """At five sixths of the speed, twice the cage's order lies where the shaft is expected."""
    for block in (burst(each) for each in read_manifest(data / "hit/manifest.csv") if each.label != "normal"):
        right, wrong = (
            diagnose_blocks([block], MonitorSettings(rpm=share * block.info.rpm), stand_in=simulator_model)
            for share in (1, 5 / 6)
        )
        assert wrong.measurement.rpm == pytest.approx(right.measurement.rpm, rel=0.01)
        tones_hz = [[fault.frequency_hz for fault in each.verdict.faults[:1]] for each in (wrong, right)]
        assert tones_hz[0] == pytest.approx(tones_hz[1], rel=0.01)


@pytest.mark.parametrize("stated_rpm", [1500, 1650, 2100])
@pytest.mark.parametrize(("record", "order"), [("130", 3.585), ("105", 5.415)])
def test_a_wrong_nameplate_does_not_turn_a_defects_tone_into_a_shaft_harmonic(
    data, simulator_model, record, order, stated_rpm
):
    entry = next(each for each in read_manifest(data / "cwru/manifest.csv") if each.path.stem == record)
    result = diagnose_blocks([burst(entry)], MonitorSettings(rpm=stated_rpm), stand_in=simulator_model)
    assert result.verdict.faults[0].order == pytest.approx(order, rel=0.005)
    assert result.measurement.rpm == pytest.approx(1796, rel=0.005)
    assert (result.measurement.rpm_origin, result.measurement.stated_rpm) == ("found", stated_rpm)
