import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from edgeagent.config.monitoring import MonitorSettings
from edgeagent.dsp.envelope import frame_samples
from edgeagent.learn import default_model as building
from edgeagent.learn.naming import default_model, name_fault
from edgeagent.learn.order_features import analyse_recording
from edgeagent.machine.catalogue import CATALOGUE
from edgeagent.monitor.diagnosis import diagnose_blocks
from edgeagent.recordings.manifest import read_manifest
from edgeagent.recordings.reader import open_recording
from edgeagent.sources.simulated import Machine
from edgeagent.sources.simulated_plant import PlantMachine
from edgeagent.states import BEARING_FAULTS

ORDERS = CATALOGUE["6205"]


def named(x, rate_hz=12000, rpm=1797, orders=ORDERS, model=None):
    *_, last = analyse_recording(x.reshape(len(x), -1), rate_hz, rpm, orders)
    return name_fault(last, model or default_model())


def diagnosed_on_rig(manifest, model):
    for entry in read_manifest(manifest):
        blocks = open_recording(entry.path, entry.options).blocks()
        yield entry.label, diagnose_blocks(blocks, MonitorSettings(), stand_in=model).verdict


@pytest.mark.parametrize("fault", ["normal", *BEARING_FAULTS])
@pytest.mark.parametrize(
    ("rate_hz", "rpm", "bearing", "error"),
    [
        (12000, 1797, "6205", 0),
        (3200, 1470, "6203", 0.04),
        (25600, 320, "UER204", -0.04),
        (100_000, 5900, "ZA2115", 0.03),
    ],
)
def test_each_fault_is_named_on_unlike_machines(fault, rate_hz, rpm, bearing, error):
    stated = rpm * (1 + error)
    machine = Machine(rate_hz, rpm, CATALOGUE[bearing])
    x = machine.run(3 * frame_samples(rate_hz, stated) / rate_hz, fault, 0.8)
    naming = named(x, rate_hz, stated, machine.orders)
    assert (naming.fault, naming.clear) == (fault, fault != "normal")


def test_the_reason_gives_the_tone():
    naming = named(Machine(slip=0, jitter=0.002).run(4.1, "outer_race", 0.5))
    assert re.fullmatch(
        r"outer-race tone at 107\.4 Hz \(3\.5[89] x shaft speed\) with [4-6] harmonics", naming.reason
    )


@pytest.mark.parametrize(("gain", "offset"), [(100, 0), (1e-6, 0.9), (-1, 32768)])
def test_gain_and_offset_change_nothing(gain, offset):
    x = Machine().run(2.1, "inner_race", 0.1)
    assert named(gain * x + offset).scores == pytest.approx(named(x).scores, abs=1e-3)


def test_three_axes_give_one_verdict_from_whichever_shows_the_fault():
    sound = Machine(seed=1).run(2.1)
    x = np.column_stack([5 * sound + 1, np.zeros(len(sound)), Machine().run(2.1, "inner_race", 0.3)])
    assert named(x).fault == "inner_race"


def test_without_a_speed_nothing_is_named():
    naming = named(Machine().run(2.1, "outer_race", 1), rpm=None)
    assert (naming.fault, naming.clear) == ("unknown", False)


def test_impacts_at_another_bearings_rate_are_not_laid_on_the_described_one():
    x = Machine(orders=CATALOGUE["NU206"], jitter=0.003).run(4.1, "outer_race", 0.5)
    (defect,) = named(x, orders=CATALOGUE["608"]).defects
    assert (defect.component, defect.estimate) == ("another bearing", True)
    assert defect.fault in ("outer_race", "bearing")
    assert "5.22 x shaft speed" in defect.evidence


def test_two_faults_at_once_still_warn():
    x = Machine().run(4.1, "outer_race", 0.4) + Machine(seed=1).run(4.1, "inner_race", 0.5)
    naming = named(x)
    assert naming.clear
    assert naming.fault in ("bearing", "inner_race", "outer_race")


def test_gross_damage_warns_even_where_the_model_is_lost():
    lost = replace(default_model(), reach=default_model().reach * 1e-6)
    naming = named(Machine().run(2.1, "outer_race", 1), model=lost)
    assert (naming.fault, naming.clear) == ("bearing", True)


def test_a_faint_tone_is_only_a_suspect():
    naming = named(Machine(jitter=0.002).run(16.1, "outer_race", 0.016))
    assert (naming.fault, naming.clear) == ("normal", False)
    assert [(defect.fault, defect.clear) for defect in naming.defects] == [("outer_race", False)]


@pytest.mark.parametrize(
    "nuisance", ["vanes", "gears", "mains", "inverter", "knocks", "looseness", "surging"]
)
def test_a_sound_bearing_is_not_accused_of_its_machines_noises(nuisance):
    for seed in range(building.SIMULATED_MACHINES, building.SIMULATED_MACHINES + 15):
        machine = PlantMachine(seed, (nuisance,))
        rate_hz, rpm, orders, _ = machine.traits
        naming = named(machine.record(frame_samples(rate_hz, rpm) / rate_hz), rate_hz, rpm, orders)
        assert not naming.clear, (seed, naming)


def test_the_shipped_model_was_built_from_the_features_that_are_measured_today():
    vectors = np.array([vector for vector, _ in building._simulated_examples(100)])
    _, strangeness = default_model().score(vectors)
    assert np.quantile(strangeness, 0.9) < 0.01


def test_faults_are_named_on_rigs_that_the_model_never_saw(data, simulator_model):
    counts = Counter()
    for rig in ("cwru", "hit", "adi"):
        for label, verdict in diagnosed_on_rig(data / rig / "manifest.csv", simulator_model):
            if label == "normal":
                counts["accused"] += verdict.state != "ok" or verdict.fault in BEARING_FAULTS
            elif verdict.fault in BEARING_FAULTS:
                counts[rig if verdict.fault == label else "wrong"] += 1
    assert counts["cwru"] >= 46
    assert counts["hit"] + counts["adi"] >= 40
    assert counts["wrong"] <= 3
    assert counts["accused"] <= 1


def test_single_ims_bursts_are_named_by_560_and_not_before_500(data, simulator_model):
    namings = [
        named(
            open_recording(entry.path, entry.options).read(),
            20480,
            2000,
            entry.options.orders,
            simulator_model,
        )
        for entry in read_manifest(data / "ims/manifest.csv")[:561]
    ]
    assert not any(naming.clear for naming in namings[:500])
    assert {naming.fault for naming in namings[532:] if naming.clear} == {"outer_race"}


def test_a_small_rebuild_names_a_fault_on_a_rig_that_it_never_saw(data, monkeypatch):
    monkeypatch.setattr(building, "SIMULATED_MACHINES", 150)
    monkeypatch.setattr(building, "RIGS", ("hit", "absent"))
    model = building.build(data, without_rig="absent")
    recording = open_recording(data / "cwru/105.mat", read_manifest(data / "cwru/manifest.csv")[1].options)
    assert named(recording.read(), model=model).fault == "inner_race"
