"""The ring, the windows and the frames."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeagent.config.monitoring import AnalysisConfig
from edgeagent.learn.features import WindowSpec, window_features
from edgeagent.monitor import windows
from edgeagent.monitor.ring import Ring
from edgeagent.sources.simulated import Machine
from tests.support.monitoring import RATE_HZ, Bench, states_of


@given(st.integers(1, 40), st.lists(st.integers(0, 40), max_size=20))
def test_the_ring_holds_the_newest_samples(capacity, sizes):
    ring, everything = Ring(capacity, 2), np.arange(2000.0).reshape(-1, 2)
    for size in sizes:
        ring.write(everything[ring.written :][: min(size, capacity)])
        held = min(ring.written, capacity)
        assert np.array_equal(ring.newest(held), everything[ring.written - held : ring.written])
        with pytest.raises(IndexError):
            ring.newest(held + 1)


@pytest.fixture
def measured(monkeypatch):
    """Every window that is measured."""
    seen = []

    def spy(window, *options):
        seen.append(window)
        return window_features(window, *options)

    monkeypatch.setattr(windows, "window_features", spy)
    return seen


@pytest.mark.parametrize("hop", [4096, 1000, 20000])
def test_windows_slide_by_the_hop(measured, hop):
    bench = Bench(analysis=AnalysisConfig(hop_samples=hop))
    x = bench.machine.run(4)
    bench.feed(x)
    length = WindowSpec().window_samples
    starts = range(0, len(x) - length + 1, hop)
    assert np.array_equal(measured, [x[start : start + length] for start in starts])


def test_by_default_windows_lie_end_to_end_at_first_and_then_come_each_second(measured):
    bench = Bench()
    readings = bench.feed(x := bench.machine.run(12))
    starts = [*range(0, 11 * 4096, 4096), *range(11 * 4096, len(x) - 4095, 12000)]
    assert np.array_equal(measured, [x[start : start + 4096] for start in starts])
    assert len({reading.measurement.entropies.mde[0] for reading in readings}) == 12
    last_six = [window_features(window, WindowSpec()).rcmae for window in measured[-6:]]
    assert bench.monitor.assessor.last.values["rcmae"] == pytest.approx(np.mean(last_six, axis=0))


def test_no_window_or_frame_spans_a_gap(measured):
    bench = Bench()
    readings = []
    for piece in range(5):
        readings += bench.feed(bench.machine.run(1.4 + 0.5 * piece) + 10 * piece, after_gap=piece > 0)
    frames = [reading.measurement.waveform for reading in readings if reading.measurement]
    assert bench.monitor.gaps == 4
    assert len(measured) > 20
    assert len(frames) > 8
    assert max(np.ptp(samples) for samples in measured + frames) < 1


def test_a_lagging_monitor_thins_its_windows_and_still_finds_the_fault(measured):
    bench = Bench(analysis=AnalysisConfig(hop_samples=4096))
    bench.monitor.lagging = True
    bench.run(10, "outer_race", 0.3)
    assert len(measured) == 10
    assert bench.monitor.thinned_windows == 10 * RATE_HZ // 4096 - 10
    assert bench.verdict.fault == "outer_race"


def test_a_measurement_comes_each_second_in_the_call_that_completes_it():
    bench = Bench()
    for second in range(1, 6):
        samples = bench.machine.run(1)
        assert bench.feed(samples[:-1]) == []
        (reading,) = bench.feed(samples[-1:])
        assert reading.time_s == pytest.approx(second)
        assert reading.measurement.levels.rms == pytest.approx(samples.std())
        assert np.array_equal(reading.measurement.waveform[-RATE_HZ:, 0], samples)
    assert reading.measurement.entropies.mde.shape == (20,)
    assert reading.measurement.entropies.rcmae.shape == (25,)
    assert reading.measurement.rpm == pytest.approx(1797, abs=5)


@settings(max_examples=10)
@given(st.lists(st.integers(1, 4 * RATE_HZ), min_size=1, max_size=5).filter(lambda sizes: sum(sizes) > 2000))
def test_a_waveform_is_the_frame_that_ends_with_its_reading_however_the_blocks_are_cut(sizes):
    bench = Bench()
    samples = bench.machine.run(8)
    cuts = itertools.takewhile(lambda cut: cut < len(samples), itertools.accumulate(itertools.cycle(sizes)))
    readings = [reading for block in np.split(samples, list(cuts)) for reading in bench.feed(block)]
    assert len(readings) == 8
    for second, reading in enumerate(readings, 1):
        frame = samples[max(second - 2, 0) * RATE_HZ : second * RATE_HZ]
        assert np.array_equal(reading.measurement.waveform[:, 0], frame)


def eventful_story(sizes):
    machine = Machine(rate_hz=8000)
    x = np.concatenate([machine.run(2.5), np.zeros(24000), machine.run(9.7, "inner_race", 0.4)])
    bench, start, readings = Bench(info={"rate_hz": 8000}), 0, []
    for size in sizes * len(x):
        readings += bench.feed(x[start : start + size], ends_burst=start + size >= len(x))
        if (start := start + size) >= len(x):
            break
    return [
        (round(each.time_s, 6), each.verdict, each.measurement and each.measurement.levels)
        for each in readings
    ], states_of(readings)


@settings(max_examples=6)
@given(st.lists(st.integers(100, 30000), min_size=1, max_size=4))
def test_block_sizes_change_nothing(sizes):
    story, states = eventful_story(sizes)
    assert story == eventful_story([10**6])[0]
    assert states[:3] == ["learning", "sensor_fault", "learning"]
    assert story[-1][1].fault == "inner_race"


def test_a_measured_rate_corrects_the_frequencies():
    bench = Bench()
    fast = Machine(rate_hz=1.04 * RATE_HZ)
    readings = bench.feed(fast.run(0.5))
    readings += bench.feed(fast.run(9, "outer_race", 0.3), measured_rate_hz=1.04 * RATE_HZ)
    assert readings[-1].measurement.rpm == pytest.approx(1797, abs=5)
    assert "outer-race tone at 107." in bench.verdict.reason
