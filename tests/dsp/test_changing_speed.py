import itertools
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeagent.config.sources import SimulatedConfig
from edgeagent.dsp.demodulation import slowed
from edgeagent.dsp.envelope import analyse_envelope, frame_samples
from edgeagent.dsp.frame_lines import frame_lines
from edgeagent.dsp.order_spectra import seen_speed
from edgeagent.dsp.shaft_search import on_other_supply
from edgeagent.dsp.shaft_speed import Hints
from edgeagent.dsp.speed_path import STEP_COST, best_path
from edgeagent.dsp.speed_track import ANY_SPEED, SpeedRange, order_amplitudes
from edgeagent.dsp.tachometer import tachometer_track
from edgeagent.learn.naming import default_model, name_fault
from edgeagent.machine.catalogue import CATALOGUE
from edgeagent.sources.simulated import SHAFT_HARMONICS_G, Machine, SimulatedSource, drive, ramp, swing
from tests.support.belt_driven_fan import BeltDrivenFan

ORDERS = CATALOGUE["6205"]
RATE_HZ = 12000
TIMES_S = np.arange(3 * RATE_HZ) / RATE_HZ


def named(analysis):
    return name_fault(analysis, default_model()).fault


def noise(seed=0, count=3 * RATE_HZ):
    return np.random.default_rng(seed).standard_normal(count)


def angle_error_turns(track, true_turns):
    """Away from the frame's ends, which count for little."""
    errors = track.turns_at(np.arange(len(true_turns)) / RATE_HZ) - true_turns
    return errors[len(errors) // 8 : -len(errors) // 8].std()


@pytest.mark.parametrize("profile", [swing(), swing(0.03, 1), ramp(0.9, 1.1, 2), ramp(1, 0.8, 2)])
@pytest.mark.parametrize("fault", ["normal", "outer_race", "inner_race"])
def test_a_changing_speed_is_followed_and_the_fault_named(profile, fault):
    machine = Machine(profile=profile, jitter=0.002)
    analysis = analyse_envelope(machine.run(2, fault, 0.5), RATE_HZ, 1797, ORDERS)
    assert named(analysis) == fault
    assert analysis.rpm == pytest.approx(30 * np.ptp(machine.shaft_turns), rel=0.005)
    assert analysis.speed.change > 0.04
    assert angle_error_turns(analysis.speed, machine.shaft_turns) < 0.02


def test_mains_hum_and_ripple_do_not_hold_the_track_still():
    machine = Machine(profile=swing())
    x = machine.run(3, "outer_race", 0.4) + 0.1 * (1 + np.cos(2 * np.pi * 100 * TIMES_S)) * noise()
    x += sum(0.3 * np.sin(2 * np.pi * 50.02 * harmonic * TIMES_S) for harmonic in range(1, 8))
    analysis = analyse_envelope(x, RATE_HZ, 1797, ORDERS)
    assert named(analysis) == "outer_race"
    assert angle_error_turns(analysis.speed, machine.shaft_turns) < 0.03


def test_loud_tones_that_move_with_the_shaft_do_not_hide_a_fault():
    def depth(tones_g):
        machine = Machine(profile=ramp(0.9, 1.1, 2), jitter=0.002)
        x = machine.run(2, "outer_race", 0.08)
        x += tones_g * sum(np.sin(2 * np.pi * order * machine.shaft_turns) for order in range(47, 190, 13))
        return analyse_envelope(x, RATE_HZ, 1797, ORDERS).tones["outer_race"].family.wide_depth

    assert depth(0.05) > 0.7 * depth(0)


def test_the_shaft_is_found_between_a_balls_violent_impacts():
    machine = Machine(profile=swing(), jitter=0.05, resonance_hz=1500)
    analysis = analyse_envelope(machine.run(2, "ball", 15), RATE_HZ, 1797, ORDERS)
    assert analysis.shaft_seen
    assert analysis.rpm == pytest.approx(30 * np.ptp(machine.shaft_turns), rel=0.01)


@pytest.mark.parametrize("seed", range(20))
def test_a_steady_machine_and_plain_noise_get_no_track(seed):
    for x in (noise(seed), Machine(seed=seed).run(2, "ball", 0.5)):
        speed = analyse_envelope(x, RATE_HZ, 1797, ORDERS).speed
        assert (speed.change, speed.doubtful) == (0, False)


@pytest.mark.parametrize("ratio", [5 / 6, 6 / 5])
@pytest.mark.parametrize("seed", range(8))
def test_a_driven_shaft_is_not_taken_for_the_motor_on_another_supply(seed, ratio):
    fan = BeltDrivenFan(seed, ratio=ratio)
    lines = frame_lines(fan.record(2, knock_g=2), RATE_HZ, 1000, fan.rpm / 60)
    finder = lines.shaft_finder(Hints(ball_orders=[(0.398, 4.71)]))
    assert on_other_supply(finder, fan.rpm / 60) is None


def test_a_shaft_on_another_supply_is_found_and_hum_is_not():
    hum = sum(np.sin(2 * np.pi * 60 * n * np.arange(2 * RATE_HZ) / RATE_HZ) for n in range(1, 9))
    noise = np.random.default_rng(0).normal(size=len(hum))

    def found(x, stated_hz, ball_orders=((0.398, 4.71),)):
        lines = frame_lines(x, RATE_HZ, 1000, stated_hz)
        return on_other_supply(lines.shaft_finder(Hints(ball_orders=ball_orders)), stated_hz)

    assert found(Machine(RATE_HZ, 1750).run(2), 1460 / 60).hz == pytest.approx(1750 / 60, rel=0.002)
    slower = Machine(RATE_HZ, 1460).run(2)
    assert found(slower, 1750 / 60).hz == pytest.approx(1460 / 60, rel=0.002)
    assert found(slower, 1750 / 60, ball_orders=()) is None
    assert found(hum + noise, 2950 / 60) is None


def test_a_drive_is_followed_far_from_its_nameplate_and_its_frames_are_averaged():
    machine, analysis = Machine(profile=drive), None
    machine.run(10)
    for _ in range(13):
        analysis = analyse_envelope(machine.run(2, "inner_race", 0.5), RATE_HZ, 1797, ORDERS, analysis)
        assert analysis.rpm == pytest.approx(30 * np.ptp(machine.shaft_turns), rel=0.005)
    assert (analysis.speed.origin, named(analysis)) == ("found", "inner_race")
    assert analysis.spectra.frames > 7


def test_no_fault_is_named_when_the_speed_moves_and_the_shaft_is_hidden():
    turns = np.cumsum(swing()(TIMES_S)) * 30 / RATE_HZ
    impacts = np.exp(2 * np.cos(2 * np.pi * ORDERS.bpfi * turns)) * noise()
    analysis = analyse_envelope(impacts, RATE_HZ, 1800, ORDERS)
    assert analysis.speed.doubtful
    assert named(analysis) == "unknown"


def test_a_hidden_shaft_is_carried_on_from_a_sure_track_but_not_for_long():
    machine = Machine(profile=swing(), jitter=0.002)
    analysis, doubts = analyse_envelope(machine.run(2), RATE_HZ, 1797, ORDERS), []
    for seed in range(5):
        machine.run(2)
        impacts = np.exp(2 * np.cos(2 * np.pi * ORDERS.bpfi * machine.shaft_turns)) * noise(seed, 2 * RATE_HZ)
        analysis = analyse_envelope(impacts, RATE_HZ, 1797, ORDERS, analysis)
        doubts.append(analysis.speed.doubtful)
    assert not doubts[0] and doubts[-1]


@pytest.mark.parametrize("rpm", [930, 1210, 1470])
def test_a_range_is_enough(rpm):
    x = Machine(rpm=rpm, profile=swing(0.02)).run(3, "outer_race", 0.5)
    analysis = analyse_envelope(x, RATE_HZ, SpeedRange(900, 1500), ORDERS)
    assert analysis.rpm == pytest.approx(rpm, rel=0.02)
    assert (analysis.speed.origin, named(analysis)) == ("found", "outer_race")


def test_a_shaft_outside_the_range_is_not_replaced_by_its_harmonic():
    analysis = analyse_envelope(Machine(rpm=620).run(3), RATE_HZ, SpeedRange(900, 1500), ORDERS)
    assert analysis.rpm is None
    assert "the speed" in analysis.obstacle


@pytest.mark.parametrize("rpm", [710, 1480, 2950])
def test_a_plain_shaft_is_found_with_nothing_known(rpm):
    assert seen_speed(Machine(rpm=rpm).run(3), RATE_HZ).rpm == pytest.approx(rpm, rel=0.002)


@pytest.mark.parametrize("kind", ["noise", "mains", "vanes", "impacts"])
def test_what_is_not_a_shaft_is_not_found(kind):
    def series(hz):
        return sum(np.sin(2 * np.pi * harmonic * hz * TIMES_S) / harmonic for harmonic in range(1, 6))

    x = {
        "noise": 0,
        "mains": series(50),
        "vanes": series(5 * 16.3) + 0.1 * np.sin(2 * np.pi * 16.3 * TIMES_S),
        "impacts": 3 * np.exp(series(87)) * noise(1) + series(87),
    }[kind]
    assert seen_speed(x + noise(), RATE_HZ) is None


def test_orders_are_measured_through_a_ramp_on_each_axis():
    x = Machine(profile=ramp(0.9, 1.1, 3)).run(3)
    frame = np.column_stack([x + 1, 2 * x])
    track = analyse_envelope(frame, RATE_HZ, 1797, None).speed
    amplitudes = order_amplitudes(slowed(frame, RATE_HZ, 1000), track, (1, 2, 300))
    assert amplitudes[:, :2] == pytest.approx(np.outer((1, 2), SHAFT_HARMONICS_G[:2]), rel=0.1)
    assert not amplitudes[:, 2].any()


@settings(max_examples=60)
@given(
    gain=st.sampled_from([-1e4, -1, 1e-3, 5]),
    duty=st.floats(0.02, 0.9),
    pulses=st.sampled_from([1, 2, 6]),
    start=st.sampled_from([0.7, 1, 1.2]),
    flaw=st.sampled_from(["none", "noise", "coupling", "missing", "doubled", "spike"]),
)
def test_any_tachometer_gives_the_angle(gain, duty, pulses, start, flaw):
    turns = np.cumsum(ramp(start, 1, 3)(TIMES_S)) * 20 / RATE_HZ
    number, phase = np.divmod(turns * pulses, 1)
    level = 1.0 * (phase < duty)
    if flaw == "noise":
        level += 0.12 * noise()
    elif flaw == "coupling":
        level = np.convolve(np.diff(level, prepend=0), 0.97 ** np.arange(300))[: len(level)]
    elif flaw == "missing":
        level *= number % 11 != 5
    elif flaw == "doubled":
        level = np.abs(level - (number % 7 == 3) * (np.abs(phase - (duty + 1) / 2) < 0.015))
    elif flaw == "spike":
        level[5000] = 40
    track = tachometer_track(gain * (level + 3), RATE_HZ, pulses)
    assert track.rpm == pytest.approx(20 * np.ptp(turns), rel=0.003)
    assert angle_error_turns(track, turns) < 0.01


@pytest.mark.parametrize("kind", ["flat", "noise", "hum", "stops", "random", "empty", "nan"])
def test_no_usable_pulses_give_no_track(kind):
    samples = {
        "flat": np.ones(1000),
        "noise": noise(),
        "hum": np.sin(2 * np.pi * 50 * TIMES_S) + 0.05 * noise(),
        "stops": (TIMES_S * 20 % 1 < 0.1) * (TIMES_S < 2.0) * 1.0,
        "random": 1.0 * (noise() > 2.8),
        "empty": np.zeros(0),
        "nan": np.full(1000, np.nan),
    }[kind]
    assert tachometer_track(samples, RATE_HZ) is None


@pytest.mark.parametrize("fault", ["normal", "inner_race"])
def test_a_run_up_is_named_with_the_simulated_tachometer(fault):
    source = SimulatedSource(SimulatedConfig(fault=fault, profile="run_up", pulses_per_turn=2))
    assert source.read().info.channels == ("x", "tacho")
    pulses = np.concatenate([source.read().samples[:, 1] for _ in range(99)])
    machine = Machine(profile=ramp())
    machine.run(0.1)
    analysis = analyse_envelope(
        machine.run(9.9, fault, 0.5), RATE_HZ, tachometer_track(pulses, RATE_HZ, 2), ORDERS
    )
    assert (named(analysis), analysis.speed.origin) == (fault, "tachometer")


def test_a_wrong_count_of_pulses_is_noticed():
    machine = Machine(rpm=1100)
    x = machine.run(3, "outer_race", 0.5)
    analysis = analyse_envelope(x, RATE_HZ, tachometer_track(machine.tachometer(2), RATE_HZ, 1), ORDERS)
    assert "pulses per turn" in analysis.obstacle


@pytest.mark.parametrize(("rpm", "seconds"), [(40, 30), (40, 16), (20, 60)])
@pytest.mark.parametrize("fault", ["normal", "outer_race"])
def test_a_slow_shaft_is_named(rpm, seconds, fault):
    assert frame_samples(RATE_HZ, rpm) >= seconds * RATE_HZ
    analysis = analyse_envelope(Machine(rpm=rpm).run(seconds, fault, 0.6), RATE_HZ, rpm, ORDERS)
    assert named(analysis) == fault


def test_a_long_frame_measures_a_known_modulation_in_little_memory():
    times_s = np.arange(frame_samples(51200, 5)) / 51200
    orders = CATALOGUE["NU205"]
    frame = (1 + 0.5 * np.cos(2 * np.pi * orders.bpfo * times_s / 3)) * noise(count=len(times_s))
    tracemalloc.start()
    tone = analyse_envelope(frame, 51200, 20, orders).tones["outer_race"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(times_s) == 60 * 51200
    assert peak < frame.nbytes / 3
    assert tone.family.depths[0] == pytest.approx(0.5, rel=0.15)
    assert tone.amplitude == pytest.approx(0.5 * np.sqrt(np.pi / 2), rel=0.15)


@settings(max_examples=30)
@given(
    samples=st.integers(1, 30_000),
    rate_hz=st.floats(1, 5.5).map(lambda power: 10**power),
    speed=st.sampled_from([ANY_SPEED, SpeedRange(900, 1500), SpeedRange(20, 30), SpeedRange(1000, 1000)]),
    shape=st.sampled_from(["noise", "constant", "chirp"]),
)
@pytest.mark.filterwarnings("error")
def test_any_frame_and_range_give_a_finite_answer(samples, rate_hz, speed, shape):
    steps = np.arange(samples)
    frame = {"noise": noise(count=samples), "constant": 0.0 * steps, "chirp": np.sin(steps**1.1 / 80) ** 9}[
        shape
    ]
    analysis = analyse_envelope(
        frame, rate_hz, speed, ORDERS, analyse_envelope(frame, rate_hz, speed, ORDERS)
    )
    assert np.isfinite(analysis.db).all()
    assert bool(analysis.tones) != bool(analysis.obstacle)


@pytest.mark.parametrize("seed", range(5))
def test_the_best_path_is_the_best_of_all_paths(seed):
    matches = np.random.default_rng(seed).normal(size=(4, 7)).astype(np.float32)

    def total(path):
        steps = np.diff(path) / 2
        return matches[range(4), path].sum() - STEP_COST * steps @ steps if abs(steps).max() <= 1 else -np.inf

    assert tuple(best_path(matches, 2)) == max(itertools.product(range(7), repeat=4), key=total)
