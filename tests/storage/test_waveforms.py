import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeagent.config.delivery import StorageConfig
from edgeagent.errors import InputError
from edgeagent.file_names import file_stem
from edgeagent.machine.designations import orders_by_designation
from edgeagent.monitor.reading import Levels, Measurement
from edgeagent.recordings.reader import open_recording
from edgeagent.recordings.recording import ReadOptions
from edgeagent.signals import SignalInfo
from edgeagent.storage.waveforms import WaveformStore

NOW = "2030-01-02T03:04:05.678Z"
FRAME = Measurement(
    pieces=(np.random.default_rng(0).normal(0, 5, (12000, 2)),),
    info=SignalInfo(12000, ("x", "z"), calibrated=True),
    rate_hz=12034.5,
    levels=Levels(1, 1, 1, 1, 1, 1),
    rpm=1480.5,
    orders=orders_by_designation("6205"),
)


def save(store, point, time_iso, why):
    name = store.new_name(point, time_iso, why)
    return name if store.save(name, FRAME) else None


def test_a_waveform_reads_back_with_all_that_a_diagnosis_needs(tmp_path):
    evidence = WaveformStore(tmp_path, StorageConfig())
    name = save(evidence, "../drive end", NOW, "alarm")
    assert name == f"000001_{file_stem('../drive end')}_20300102T030405Z_alarm.wav"
    recording = open_recording(evidence.path(name), ReadOptions())
    info = recording.info
    assert (info.rate_hz, info.rpm, info.orders, info.calibrated) == (12034.5, 1480.5, FRAME.orders, True)
    samples = np.concatenate([block.samples for block in recording.blocks()])
    np.testing.assert_allclose(samples, FRAME.waveform, rtol=1e-6)


def test_the_cap_takes_the_oldest_of_the_busiest_point_whatever_the_clock_said(tmp_path):
    evidence = WaveformStore(tmp_path, StorageConfig(evidence_mb=0.4))
    quiet = save(evidence, "quiet", NOW, "alarm")
    (notes := tmp_path / "evidence" / "notes.wav").write_bytes(b"the user's own")
    busy = [save(evidence, "busy", f"{2030 - year}{NOW[4:]}", "warning") for year in range(10)]
    assert {path.name for path in notes.parent.iterdir()} == {quiet, notes.name, *busy[-3:]}


def test_saved_waveforms_never_evict_the_one_that_raised_an_alarm(tmp_path):
    evidence = WaveformStore(tmp_path, StorageConfig(evidence_mb=0.4))
    raised = [save(evidence, "pump", NOW, why) for why in ("warning", "alarm")]
    captures = [save(evidence, "pump", NOW, "capture") for _ in range(6)]
    assert [name for name in raised + captures if evidence.holds(name)] == [*raised, *captures[-2:]]
    for _ in range(6):
        save(evidence, "pump", NOW, "warning")
    assert evidence.holds(raised[1])


@pytest.mark.parametrize(
    "name", ["../outbox.sqlite", "/etc/passwd", "", "000009_gone_20300102T030405Z_alarm.wav"]
)
def test_only_its_own_files_have_a_path(tmp_path, name):
    (tmp_path / "outbox.sqlite").touch()
    with pytest.raises(InputError):
        WaveformStore(tmp_path, StorageConfig()).path(name)


def test_a_failed_save_is_reported_until_one_succeeds(tmp_path):
    evidence = WaveformStore(tmp_path, StorageConfig())
    (tmp_path / "evidence").touch()
    assert save(evidence, "pump", NOW, "alarm") is None
    assert "cannot save a waveform" in evidence.problems()[0]
    (tmp_path / "evidence").unlink()
    assert save(evidence, "pump", NOW, "alarm")
    assert evidence.problems() == []


@given(st.text(min_size=1, max_size=100))
def test_any_point_name_gives_a_safe_and_distinct_file_name(name):
    stem = file_stem(name)
    assert stem.isascii() and stem.replace("-", "").isalnum() and stem[0] != "-" and len(stem) < 60
    assert stem.lower() != file_stem(f"{name} ").lower()
