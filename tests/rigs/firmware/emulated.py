"""The firmware's UF2 file in the emulator. Started by ./run, which builds it."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import soxr

from edgeagent.recordings.formats.wav import write_wav
from edgeagent.signals import SignalInfo
from edgeagent.sources import wire
from edgeagent.sources.contract import SourceError
from edgeagent.sources.frames import FrameDecoder
from edgeagent.sources.serial_player import linked_pty
from tests.support.sensors import agent_on, final_verdict, real_record

NOMINAL_HZ = {"IIS3DWB": 26667, "ADXL345": 3200}
STEP_G = {"IIS3DWB": 0.000488, "ADXL345": 2 / np.array([265, 265, 256])}
NOISE_G = np.random.default_rng(0).uniform(-15, 15, (150_000, 3))

each_sensor = pytest.mark.parametrize("sensor", NOMINAL_HZ)


def command(folder, sensor, signal_g, rate_hz, seconds, events=()):
    signal_g.astype(np.float32).tofile(folder / "signal")
    script = Path(__file__).with_name("emulate.mjs")
    words = [script, os.environ["FIRMWARE_UF2"], sensor, folder / "signal", rate_hz, seconds, *events]
    return ["setpriv", "--pdeathsig", "KILL", "node", *map(str, words)]


def sent(folder, sensor, seconds, *events, signal_g=NOISE_G, clock_error=0.0):
    rate_hz = NOMINAL_HZ[sensor] * (1 + clock_error)
    return subprocess.check_output(command(folder, sensor, signal_g, rate_hz, seconds, events))


def assert_played_exactly(blocks, sensor):
    """Each block is one unbroken piece of the noise, to within the sensor's step."""
    for block in blocks:
        start = abs(NOISE_G - block.samples[0]).max(axis=1).argmin()
        errors_g = abs(block.samples - NOISE_G[start : start + len(block.samples)])
        assert (errors_g < 0.51 * STEP_G[sensor]).all()


@each_sensor
@pytest.mark.parametrize("clock_error", [0, -0.04, 0.04])
def test_every_sample_arrives_in_g_and_the_true_rate_is_measured(tmp_path, sensor, clock_error):
    (block,) = FrameDecoder().decode(sent(tmp_path, sensor, 2, clock_error=clock_error))
    assert_played_exactly([block], sensor)
    assert block.duration_s > 1.8 and block.info.calibrated and block.info.channels == ("x", "y", "z")
    assert block.info.rate_hz == NOMINAL_HZ[sensor]
    assert block.true_rate_hz == pytest.approx(
        NOMINAL_HZ[sensor] * (1 + clock_error), rel=abs(clock_error) / 40
    )


@each_sensor
def test_the_hellos_full_scale_is_where_the_sensor_clips(tmp_path, sensor):
    (block,) = FrameDecoder().decode(sent(tmp_path, sensor, 0.3, signal_g=2 * NOISE_G))
    assert block.samples.max(axis=0) == pytest.approx(block.info.full_scale, rel=5e-4)


@each_sensor
@pytest.mark.parametrize(
    "events",
    [["0.5:stall-processor"], ["0.5:brownout"], ["0.5:close-port", "0.8:open-port"]],
    ids=["fifo overflow", "brownout", "port closed"],
)
def test_a_loss_is_one_marked_gap(tmp_path, sensor, events):
    blocks = FrameDecoder().decode(sent(tmp_path, sensor, 1.5, *events))
    assert [block.after_gap for block in blocks] == [False, True] and blocks[1].measured_rate_hz is None
    assert blocks[1].duration_s > 0.6
    assert_played_exactly(blocks, sensor)


@pytest.mark.parametrize(("pause", "loses"), [("pause-host", False), ("stall-host", True)])
def test_the_queue_rides_out_half_a_second_and_beyond_it_drops_whole_frames(tmp_path, pause, loses):
    blocks = FrameDecoder().decode(sent(tmp_path, "IIS3DWB", 3.5, f"0.5:{pause}"))
    assert any(block.after_gap for block in blocks) == loses
    assert sum(block.duration_s for block in blocks) > (2.5 if loses else 3.3)
    assert_played_exactly(blocks, "IIS3DWB")


@pytest.mark.parametrize("event", ["echo", "baud-1200"])
def test_what_the_host_sends_is_taken_and_changes_nothing(tmp_path, event):
    (block,) = FrameDecoder().decode(sent(tmp_path, "IIS3DWB", 0.8, f"0.4:{event}"))
    assert block.duration_s > 0.6
    assert_played_exactly([block], "IIS3DWB")


@pytest.mark.parametrize("event", ["close-port", "unplug"])
def test_an_echo_is_taken_at_once_while_no_samples_are_sent(tmp_path, event):
    data = sent(tmp_path, "ADXL345", 0.52, f"0.3:{event}", "0.5:echo")  # The emulator fails if any is left.
    assert next(wire.FrameSplitter().split(data))[0] == wire.Kind.HELLO


@each_sensor
@pytest.mark.parametrize("unplug", ["unplug", "unplug-high"])
def test_a_loose_sensor_is_reported_and_found_again(tmp_path, sensor, unplug):
    data = sent(tmp_path, sensor, 2, f"0.5:{unplug}", "1:plug")
    with pytest.raises(SourceError, match="check the wiring"):
        FrameDecoder().decode(data)
    frames = [frame for frame in wire.FrameSplitter().split(data) if frame[0] != wire.Kind.PROBLEM]
    blocks = FrameDecoder().decode(b"".join(wire.encode_frame(*frame) for frame in frames))
    assert [block.after_gap for block in blocks] == [False, True]
    assert_played_exactly(blocks, sensor)


@contextmanager
def pico_on(link, words):
    with linked_pty(link) as device:
        os.set_blocking(device, True)
        with subprocess.Popen(words, stdout=device) as emulator:
            try:
                yield emulator
            finally:
                emulator.kill()


@pytest.mark.parametrize(
    ("sensor", "record", "fault"),
    [
        ("IIS3DWB", "130", "outer_race"),
        ("IIS3DWB", "209", "inner_race"),
        ("IIS3DWB", "97", "normal"),
        ("ADXL345", "209", "inner_race"),
    ],
)
def test_a_real_recording_comes_out_over_mqtt_with_the_verdict_of_its_replay(
    data, tmp_path, sensor, record, fault
):
    signal, rate_hz, machine = real_record(data / "cwru" / f"{record}.mat")
    true_hz = 1.04 * NOMINAL_HZ[sensor]
    signal_g = soxr.resample(signal, rate_hz, true_hz) * [0.3, 0.5, 1] + [0, 0, 1]
    # Of what the sensor hears, since the unit and the bandwidth bear on how bad a fault is.
    info = SignalInfo(round(true_hz), ("x", "y", "z"), calibrated=True, **machine)
    write_wav(tmp_path / "heard.wav", signal_g, info)
    expected = {"pump": final_verdict(tmp_path / "heard.wav")}
    assert expected["pump"][1] == fault
    table = {"type": "serial", "path": str(tmp_path / "port")}
    with (
        pico_on(tmp_path / "port", command(tmp_path, sensor, signal_g, true_hz, 600)),
        agent_on(tmp_path, {"pump": (table, machine)}) as agent,
    ):
        assert agent.settled_verdicts(expected) == expected
