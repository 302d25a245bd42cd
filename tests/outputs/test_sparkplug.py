"""Through Mosquitto, decoded by Eclipse's sparkplug-payload, and held to the rules of Sparkplug 3.0."""

import json
import signal
import time
from contextlib import closing, contextmanager
from typing import NamedTuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeagent.config.agent import SiteConfig
from edgeagent.config.delivery import MqttConfig
from edgeagent.config.plant import SparkplugConfig
from edgeagent.daemon.bus import iso_time
from edgeagent.outputs.mqtt import reconnect
from edgeagent.outputs.sparkplug import output as module
from edgeagent.outputs.sparkplug.host import Host
from edgeagent.outputs.sparkplug.output import SparkplugOutput
from tests.support.broker import Broker
from tests.support.plant import eclipse_codec
from tests.support.processes import wait_for
from tests.support.views import AWKWARD, measurement, state

ALARM = {"state": "alarm", "condition": "alarm", "fault": "ball", "urgency": "act_now", "advice": "Now."}
PAST_S = 1_700_000_000


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    for name, seconds in {"SUBSCRIBERS_RETURN_S": 0, "HOST_NOTICE_S": 0, "SILENCE_CHECK_S": 0}.items():
        monkeypatch.setattr(module, name, seconds)
    monkeypatch.setattr(reconnect, "FIRST_RETRY_S", 0.01)
    monkeypatch.setattr(reconnect, "MAX_RETRY_S", 0.1)
    monkeypatch.setattr(module, "CLOSE_S", 60)


@contextmanager
def node(url, folder=None, points=("pump",), before=(), **table):
    mqtt = MqttConfig(broker=url, max_messages_per_s=5000)
    config = SiteConfig(device="pi", mqtt=mqtt, sparkplug=SparkplugConfig(group="plant", **table))
    with closing(SparkplugOutput(config, dict.fromkeys(points, "mill"), folder)) as output:
        for message in before:
            output.publish(message)
        output.start()
        yield output


class Heard(NamedTuple):
    verb: str
    device: str
    metrics: dict

    @property
    def values(self):
        return {name: metric["value"] for name, metric in self.metrics.items()}

    @property
    def historical(self):
        return any(metric.get("isHistorical") for metric in self.metrics.values())


def verbs(subscriber):
    found = (each.topic.split("/") for each in subscriber.received[:])
    return [levels[2] for levels in found if levels[1] == "plant" and levels[2] != "NCMD"]


def wait_for_verb(subscriber, verb, count=1):
    wait_for(lambda: verbs(subscriber).count(verb) >= count)


def checked(subscriber):
    """All that the node has sent, once it is seen to keep the standard's rules for an edge node."""
    subscriber.catch_up()
    sent = [each for each in subscriber.received if "/plant/" in each.topic and "/NCMD/" not in each.topic]
    heard, seq, bd_seq, types, newest_ms = [], None, None, {}, {}
    for each, payload in zip(sent, eclipse_codec(*(each.payload for each in sent)), strict=True):
        _, _, verb, node_id, device = [*each.topic.split("/"), ""][:5]
        heard.append(now := Heard(verb, device, {m["name"]: m for m in payload.get("metrics", ())}))
        assert (node_id, each.qos) == ("pi", int(verb == "NDEATH"))
        if verb == "NDEATH":
            assert "seq" not in payload
            assert list(now.metrics) == ["bdSeq"]
            assert bd_seq in (None, now.values["bdSeq"])
            seq, bd_seq, types = None, None, {}
            continue
        if verb == "NBIRTH":
            assert bd_seq in (None, now.values["bdSeq"])
            assert (now.metrics["bdSeq"]["type"], now.values["Node Control/Rebirth"]) == ("Int64", False)
            seq, bd_seq, types = -1, now.values["bdSeq"], {}
        assert payload["seq"] == (seq := (seq + 1) % 256)
        assert abs(payload["timestamp"] / 1000 - time.time()) < 600
        own_types = {name: metric["type"] for name, metric in now.metrics.items()}
        times_ms = [metric["timestamp"] for metric in now.metrics.values()]
        if verb.endswith("BIRTH"):
            types[device] = own_types
        elif verb == "DDEATH":
            del types[device]
        else:
            assert own_types and own_types.items() <= types[device].items()
            assert now.historical or not device or min(times_ms) > newest_ms[device]
        if times_ms and not now.historical:
            newest_ms[device] = max(times_ms)
    return heard


def test_births_carry_units_data_goes_by_exception_and_a_clean_exit_dies_once(broker):
    first = state(AWKWARD, urgency="none"), measurement(AWKWARD, rpm=1480.5)
    with broker.subscriber() as subscriber:
        with node(broker.url, points=(AWKWARD, "unheard"), before=first) as output:
            wait_for_verb(subscriber, "DBIRTH", 2)
            for message in (*first, state(AWKWARD, **ALARM), state(AWKWARD, state="sensor_fault")):
                output.publish(message)
            wait_for(lambda: not output.status().sending)
        heard = [each for each in checked(subscriber) if not each.historical]
    assert [each.verb for each in heard] == ["NBIRTH", "DBIRTH", "DBIRTH", "DDATA", "DDATA", "NDEATH"]
    _, birth, unheard, alarm, dead_sensor, _ = heard
    expected = {"machine": "mill", "state": "ok", "health_score": 98, "rpm": 1480.5, "acknowledged": False}
    assert (birth.device, birth.values | expected) == (AWKWARD, birth.values)
    velocity = birth.metrics["levels/velocity_rms_mm_s"]
    assert (velocity["value"], velocity["properties"]) == (
        1.5,
        {"engUnit": {"type": "String", "value": "mm/s"}},
    )
    assert (unheard.values["state"], unheard.values["health_score"]) == ("stale", None)
    assert alarm.values == ALARM
    assert dead_sensor.values["condition"] == "unknown"
    assert {dead_sensor.values[key] for key in ("fault", "health_score", "levels/kurtosis", "rpm")} == {None}
    assert broker.retained() == {}


def test_a_point_that_falls_silent_dies_and_is_born_again(broker):
    with broker.subscriber() as subscriber:
        with node(broker.url) as output:
            wait_for_verb(subscriber, "DBIRTH")
            output.publish(state(valid_for_s=0.3))
            wait_for_verb(subscriber, "DDEATH")
            output.publish(state(**ALARM))
        *_, death, birth, _ = checked(subscriber)
    assert (death.verb, birth.verb, birth.values["state"]) == ("DDEATH", "DBIRTH", "alarm")


def test_only_a_true_rebirth_request_repeats_the_births_and_seq_wraps(broker):
    def request(value):
        return {
            "timestamp": 1,
            "metrics": [{"name": "Node Control/Rebirth", "type": "Boolean", "value": value}],
        }

    yes, no = eclipse_codec(request(True), request(False))
    topic = "spBv1.0/plant/NCMD/pi"
    broker.publish(topic, yes, retain=True)
    with broker.subscriber() as subscriber:
        with node(broker.url) as output:
            wait_for_verb(subscriber, "DBIRTH")
            for payload in (no, b"\xff\xff", b""):
                subscriber.publish(topic, payload)
            for number in range(300):
                output.publish(state(reason=str(number)))
            wait_for_verb(subscriber, "DDATA", 300)
            subscriber.publish(topic, yes)
            wait_for_verb(subscriber, "DBIRTH", 2)
        heard = checked(subscriber)
    assert [each.values["bdSeq"] for each in heard if each.verb == "NBIRTH"] == [0, 0]
    assert heard[-2].values["reason"] == "299"


def test_it_waits_for_the_primary_host_and_then_sends_what_it_missed_as_history(broker, tmp_path):
    def host(online, timestamp):
        broker.publish("spBv1.0/STATE/scada", json.dumps({"online": online, "timestamp": timestamp}), True)

    with broker.subscriber() as subscriber:
        with node(broker.url, tmp_path, primary_host="scada") as output:
            assert "'scada' is not online" in wait_for(lambda: output.status().problems)[0]
            assert verbs(subscriber) == []
            host(True, 10)
            wait_for_verb(subscriber, "DBIRTH")
            host(False, 9)  # The will of its earlier session.
            output.publish(state())
            wait_for_verb(subscriber, "DDATA")
            wait_for(lambda: not output.status().sending)
            host(False, 10)
            wait_for_verb(subscriber, "NDEATH")
            wait_for(lambda: output.status().problems)
            output.publish(state(time=iso_time(PAST_S), **ALARM))
            output.publish(state(time=iso_time(PAST_S + 1), reason="mended"))
            host(True, 11)
            wait_for_verb(subscriber, "DDATA", 3)
        heard = checked(subscriber)
    session = ["NBIRTH", "DBIRTH", "DDATA"]
    assert [each.verb for each in heard] == [*session, "NDEATH", *session, "DDATA", "NDEATH"]
    assert (heard[4].values["bdSeq"], heard[5].values["reason"]) == (1, "mended")
    history = [each.metrics["state"] for each in heard if each.historical]
    assert [(m["value"], m["timestamp"] / 1000) for m in history] == [("alarm", PAST_S), ("ok", PAST_S + 1)]


def test_what_a_dying_broker_never_read_outlasts_a_restart_and_so_does_bd_seq(broker, tmp_path):
    with node(broker.url, tmp_path, ("pump", "removed")) as output:
        wait_for(lambda: output._session and output._session.born and not output.status().sending)
        broker.freeze()
        for number in range(30):
            output.publish(state(reason=str(number), time=iso_time(PAST_S + number)))
        output.publish(state("removed"))
        wait_for(lambda: output._session.awaits_answer)
        broker.stop(signal.SIGKILL)
        wait_for(lambda: "refused" in str(output.status().problems))
    with Broker(tmp_path) as other, other.subscriber() as subscriber:
        with node(other.url, tmp_path) as output:
            wait_for(lambda: output.status().backlog == 0)
            assert output.status().dropped == 1
        heard = checked(subscriber)
    assert heard[0].values["bdSeq"] >= 1
    assert [each.values["reason"] for each in heard if each.historical] == list(map(str, range(30)))


def test_a_lost_connection_leaves_the_will_with_its_births_bd_seq(broker):
    with broker.subscriber() as subscriber:
        with node(broker.url) as output:
            wait_for_verb(subscriber, "DBIRTH")
            output._session._connection.client.socket().shutdown(2)
            wait_for_verb(subscriber, "DBIRTH", 2)
        heard = [(each.verb, each.values["bdSeq"]) for each in checked(subscriber) if not each.device]
    assert heard == [("NBIRTH", 0), ("NDEATH", 0), ("NBIRTH", 1), ("NDEATH", 1)]


@settings(max_examples=50)
@given(st.binary() | st.sampled_from([b"ONLINE", b'{"online": true}', b'{"online": 1, "timestamp": 1}']))
def test_no_other_bytes_pass_for_a_hosts_word(payload):
    host = Host(has_primary=True)
    host.on_state("", payload, False)
    host.on_command("", payload, False)
    assert not (host.online or host.wants_rebirth)
