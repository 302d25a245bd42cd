import json
from contextlib import nullcontext
from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest

from edgeagent.daemon.announcer import Announcer
from edgeagent.daemon.bus import Bus
from edgeagent.monitor.reading import Levels, Measurement, Reading, Verdict
from edgeagent.outputs.messages import encode
from edgeagent.outputs.mqtt.speed_topic import speed_listener
from edgeagent.signals import SignalInfo

OK = Verdict("ok", "ok", "normal", "as learned", 100)
ALARM = Verdict("alarm", "alarm", "ball", "ball tone", 10)
FRAME = Measurement((np.zeros((8, 1)),), SignalInfo(12000, ("x",)), 12000, Levels(0.1, 0.3, 3, 3, 0.05, 0.2))


class Collected(list):
    def __init__(self):
        self.commits = []

    def put(self, message, commit):
        self.append(json.loads(encode(message)))
        self.commits.append(commit)


def saving(_time, occasion):
    return nullcontext((f"commit of {occasion}", occasion and f"{occasion}.wav"))


@pytest.fixture
def sent():
    return Collected()


@pytest.fixture
def announcer(sent):
    return Announcer("pump", Bus("site", [sent]), OK, 1.0, saving)


@pytest.mark.parametrize(
    ("frame_s", "expected"), [(0.341, 100), (0.7, 100), (0.98, 100), (1.0, 100), (2.5, 40)]
)
def test_one_measurement_a_second_whatever_the_frame(announcer, sent, frame_s, expected):
    for time_s in np.arange(0, 100, frame_s):
        announcer.reading(Reading(time_s, OK, FRAME), 0)
    assert len(sent) == pytest.approx(expected, abs=1)
    assert [message["seq"] for message in sent] == list(range(len(sent)))


def test_a_change_is_an_event_with_its_waveform_and_then_a_state(announcer, sent):
    for verdict in (replace(OK, reason="reworded"), ALARM, ALARM, replace(ALARM, acknowledged=True)):
        announcer.reading(Reading(0, verdict, None), 86400)
    assert [message["kind"] for message in sent] == ["event", "state", "state"]
    assert sent.commits == ["commit of alarm", "commit of alarm", "commit of None"]
    assert (sent[0]["previous_state"], sent[0]["waveform"]) == ("ok", "alarm.wav")
    assert sent[0]["time"] == "1970-01-02T00:00:00.000Z"
    assert [message["acknowledged"] for message in sent[1:]] == [False, True]
    assert datetime.fromisoformat(sent[1]["valid_until"]).year > 2000


@pytest.mark.parametrize(("first", "kinds"), [(OK, ["state"]), (ALARM, ["event", "state"])])
def test_a_restart_does_not_look_like_a_stop(sent, first, kinds):
    waiting = replace(OK, state="stopped", undecided=True)
    announcer = Announcer("pump", Bus("site", [sent]), waiting, 1.0, saving)
    announcer.heartbeat(0)
    announcer.reading(Reading(1, waiting, FRAME), 0)
    announcer.reading(Reading(2, first, None), 0)
    assert [(message["kind"], message["state"]) for message in sent] == [
        (kind, first.state) for kind in kinds
    ]
    assert sent[0].get("previous_state", "ok") == "ok"


def test_an_uncalibrated_input_gets_no_physical_unit(announcer, sent):
    announcer.reading(Reading(0, OK, FRAME), 0)
    announcer.reading(Reading(1, OK, replace(FRAME, info=replace(FRAME.info, calibrated=True))), 0)
    assert not [key for key in sent[0]["levels"] if key.endswith(("_g", "_mm_s"))]
    assert sent[0]["levels"]["acceleration_rms_raw"] == sent[1]["levels"]["acceleration_rms_g"] == 0.1


@pytest.mark.parametrize(
    ("payload", "rpm"),
    [
        *((text, 1480) for text in (b"1480", b" 1480.0\n", b'"1480"', b"-1480", b'{"rpm": 1480, "hz": 50}')),
        (b"0", 0),
        *((text, None) for text in (b"", b"unavailable", b"1e99", b'"nan"', b"\xff", b"{}", b"[" * 9999)),
    ],
)
def test_speed_payloads(payload, rpm):
    heard = []
    speed_listener(heard.append)("plant/rpm", payload, False)
    assert heard == [rpm]
