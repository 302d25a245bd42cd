"""Brokers that limit their rate, lack a feature, or are reached by another transport."""

import bisect
import re
import ssl
import subprocess
import threading
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeagent.cli import main
from edgeagent.config.delivery import MqttConfig
from edgeagent.errors import InputError
from edgeagent.outputs.mqtt import connection, queue, reconnect, session
from edgeagent.outputs.mqtt import output as mqtt
from edgeagent.outputs.mqtt.pace import Pace
from edgeagent.outputs.mqtt.setup import attach_commands
from tests.support.broker import Broker
from tests.support.delivery import Messages, RecordingControls, make_certificate, mqtt_output, probe
from tests.support.processes import free_port, wait_for
from tests.support.scripted_broker import SILENCE, Disconnect, ScriptedBroker, allowing
from tests.support.service import query, simulated, write_config


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(mqtt, "SUBSCRIBERS_RETURN_S", 0.0)
    monkeypatch.setattr(reconnect, "FIRST_RETRY_S", 0.02)
    monkeypatch.setattr(mqtt, "ACK_TIMEOUT_S", 0.5)
    monkeypatch.setattr(queue, "RETRY_DEFERRED_S", 0.05)
    monkeypatch.setattr(session, "IDLE_S", 0.05)


@pytest.fixture
def patient_goodbye(monkeypatch):
    """A loaded machine may keep the broker waiting for longer than a stop waits for it."""
    monkeypatch.setattr(mqtt, "CLOSE_S", 60.0)
    monkeypatch.setattr(connection, "HANG_UP_S", 60.0)


def publish_mixed(output, count):
    make = Messages()
    for number in range(count):
        output.publish(make.measurement() if number % 10 else make.event())
    output.publish(make.state(state="alarm"))


@pytest.mark.parametrize(
    ("excess", "version"),
    [(0x97, "5"), (SILENCE, "5"), (Disconnect(0x96), "5"), (Disconnect(None), "3.1.1")],
    ids=["quota exceeded", "no answer", "rate too high", "hang-up"],
)
def test_a_throttling_broker_receives_every_event_and_measurement(tmp_path, excess, version):
    with (
        ScriptedBroker(allowing(20, excess)) as broker,
        mqtt_output(broker.url, tmp_path, version=version) as output,
    ):
        publish_mixed(output, 50)
        assert output.flush(120)
        assert output.dropped == 0
    assert set(broker.numbers("event") + broker.numbers("measurement")) == set(range(50))
    assert broker.numbers("state")[-1] == 50
    assert query(tmp_path / "outbox.sqlite", "SELECT * FROM messages") == []


def test_hang_ups_that_come_from_the_pace_bar_no_message():
    def hang_up_on_haste(publish):
        hasty = "measurement" in publish.topic and publish.monotonic_s - broker.offered[-2].monotonic_s < 0.5
        return Disconnect(None) if hasty else 0

    with ScriptedBroker(hang_up_on_haste) as broker, mqtt_output(broker.url, version="3.1.1") as output:
        output.publish(Messages().measurement())
        assert output.flush(30)
    assert (broker.numbers("measurement"), output.dropped) == ([0], 0)


@pytest.mark.parametrize("code", [0x80, 0x83, 0x91])
def test_an_unclear_refusal_loses_nothing_and_blocks_nothing(code):
    with (
        ScriptedBroker(lambda publish: code if b'"seq":1,' in publish.payload else 0x10) as broker,
        mqtt_output(broker.url) as output,
    ):
        publish_mixed(output, 4)
        wait_for(
            lambda: broker.numbers("measurement") == [2, 3] and "kept for later" in str(output.problems())
        )
        broker.answer = lambda _: 0
        assert output.flush(30)
        assert (broker.numbers("measurement"), output.dropped, output.problems()) == ([2, 3, 1], 0, [])


@pytest.mark.parametrize("code", [0x87, 0x90, 0x99])
def test_a_refused_event_waits_for_the_operator_even_over_a_restart(tmp_path, code):
    with ScriptedBroker(lambda publish: code * publish.topic.endswith("event")) as broker:
        with mqtt_output(broker.url, tmp_path) as output:
            publish_mixed(output, 21)
            wait_for(lambda: len(broker.numbers("measurement")) == 18 and output.status().stranded == 3)
        with mqtt_output(broker.url, tmp_path) as output:
            output.publish(Messages().state())
            wait_for(lambda: "pump/event are kept for later" in str(output.problems()))
            broker.answer = lambda _: 0
            wait_for(lambda: output.backlog == 0 and not output.problems())
            assert (sorted(broker.numbers("event")), output.dropped) == ([0, 10, 20], 0)


def test_a_refused_state_never_comes_back_after_a_newer_one():
    make, refusals = Messages(), iter([0x97])
    with (
        ScriptedBroker(lambda publish: next(refusals, 0) if "state" in publish.topic else 0) as broker,
        mqtt_output(broker.url) as output,
    ):
        output.publish(make.state())
        output.publish(make.state(state="alarm"))
        assert output.flush(30)
    assert broker.numbers("state")[-1] == 1


def test_the_configured_rate_holds_from_the_first_message():
    started_s = time.monotonic()
    with ScriptedBroker() as broker, mqtt_output(broker.url, max_messages_per_s=50) as output:
        publish_mixed(output, 25)
        assert output.flush(30)
    assert broker.offered[26].monotonic_s - started_s > 25 / 50


@settings(max_examples=25)
@given(st.integers(1, 300), st.lists(st.sampled_from([0, 0, 0, 0.004, 0.03, 2]), min_size=1, max_size=20))
def test_no_second_holds_more_than_the_rate_however_late_the_sender_wakes(per_s, delays_s):
    pace, times_s = Pace(per_s), [0.0]
    for number in range(3 * per_s):
        times_s.append(max(times_s[-1] + delays_s[number % len(delays_s)], pace.next_slot_s))
        pace.sent(times_s[-1])
    del times_s[0]
    assert all(bisect.bisect_left(times_s, at_s + 1 - 1e-9) - n <= per_s for n, at_s in enumerate(times_s))


@pytest.mark.parametrize("limit_per_s", [2, 20, 100])
def test_the_pace_settles_near_a_brokers_limit_and_recovers_when_it_is_lifted(limit_per_s):
    pace, now_s, taken, refused = Pace(500), 0.0, [0] * 601, 0
    while (now_s := max(now_s, pace.next_slot_s)) < 600:
        pace.sent(now_s)
        if taken[int(now_s)] < limit_per_s:
            taken[int(now_s)] += 1
            pace.accepted(now_s)
        else:
            refused += 1
            pace.throttled(now_s, now_s)
    assert sum(taken) > 0.7 * 600 * limit_per_s
    assert refused < 25
    assert pace.per_s(now_s + 600) == 500


@pytest.mark.parametrize(
    ("code", "advice"),
    [(0x85, "client_id"), (0x89, "pass"), (0x9D, "new address"), (0x9F, "pass"), (0x80, "log")],
)
def test_a_refused_login_is_explained_and_costs_no_message(code, advice):
    with ScriptedBroker(connack=code, ReasonString="not now") as broker, mqtt_output(broker.url) as output:
        publish_mixed(output, 2)
        [problem] = wait_for(output.problems)
        assert advice in problem and "'not now'" in problem
        broker.connack = 0
        assert output.flush(30)
    assert broker.numbers("event") + broker.numbers("measurement") == [0, 1]


@pytest.mark.parametrize(
    ("setting", "options"),
    [
        ("retain_available false", {}),
        ("retain_available false", {"version": "3.1.1", "retain": False}),
        ("max_qos 0", {}),
    ],
)
def test_mosquitto_without_a_feature_gets_everything(tmp_path, setting, options, patient_goodbye):
    with Broker(tmp_path, setting) as broker, broker.subscriber(qos=0) as subscriber:
        assert probe(MqttConfig(broker=broker.url, **options)) is None
        with mqtt_output(broker.url, **options) as output:
            publish_mixed(output, 3)
            assert output.flush(30)
            assert ("QoS 0" in str(output.problems())) == ("qos" in setting)
        wait_for(lambda: subscriber.payloads("status") == [b"online", b"offline"])
    assert [len(subscriber.messages(kind)) for kind in ("event", "measurement", "state")] == [1, 2, 1]


def test_a_slow_broker_without_acknowledgements_reads_all_and_publishes_no_will(tmp_path, patient_goodbye):
    with Broker(tmp_path, "max_qos 0") as broker, broker.subscriber(qos=0) as subscriber:
        with mqtt_output(broker.url) as output:
            wait_for(lambda: subscriber.payloads("status"))
            broker.freeze()
            output.publish(Messages().health())
            publish_mixed(output, 3)
            assert output.flush(30)
            (thawing := threading.Timer(0.3, broker.thaw)).start()
        thawing.join()
        wait_for(lambda: re.search(r"edgeagent-\w+ (disconnected|closed)", broker.log.read_text()))
        subprocess.run(["mosquitto_pub", "-L", f"{broker.url}/a/last", "-m", "x"], check=True)
        wait_for(lambda: subscriber.payloads("last"))
    assert subscriber.payloads("status") == [b"online", b"offline"]
    assert [len(subscriber.messages(kind)) for kind in ("event", "measurement", "state")] == [1, 2, 1]


def test_without_retained_messages_a_late_subscriber_hears_online_at_the_next_heartbeat(tmp_path):
    with Broker(tmp_path, "retain_available false") as broker, mqtt_output(broker.url) as output:
        output.publish(Messages().state())
        assert output.flush(30)
        with broker.subscriber() as late:
            output.publish(Messages().health())
            assert wait_for(lambda: late.payloads("status")) == [b"online"]


def test_check_fails_where_run_would(tmp_path, capsys):
    with Broker(tmp_path, "retain_available false") as broker:
        for version, status, words in ("5", 0, "no retained messages"), ("3.1.1", 1, "retain = false"):
            write_config(tmp_path, broker.url, {"pump": simulated("max")}, f'version = "{version}"')
            assert main(["check", "--seconds", "1", "--config", str(tmp_path / "agent.toml")]) == status
            assert words in capsys.readouterr().out


def test_check_sends_the_very_login_that_run_does(tmp_path):
    with ScriptedBroker() as broker:
        write_config(tmp_path, broker.url, {"pump": simulated("max")}, state_dir=".")
        assert main(["check", "--seconds", "1", "--config", str(tmp_path / "agent.toml")]) == 0
        assert broker.offered == []
        with mqtt_output(broker.url, tmp_path) as output:
            wait_for(lambda: output.connected)
    assert broker.logins[0] == broker.logins[1]


def test_commands_use_exact_topics_where_there_are_no_wildcards():
    with ScriptedBroker(WildcardSubscriptionAvailable=0) as broker, mqtt_output(broker.url) as output:
        attach_commands(output, "pi", RecordingControls("pump"))
        wait_for(lambda: "edgeagent/pi/pump/command" in broker.filters)
    assert "+" not in "".join(broker.filters)


@pytest.mark.parametrize("scheme", ["ws", "wss"])
def test_websockets(tmp_path, scheme):
    make_certificate(tmp_path, "ca")
    make_certificate(tmp_path, "server", "ca")
    port, tls = free_port(), {"ca_file": tmp_path / "ca.crt"} if scheme == "wss" else {}
    lines = [f"listener {port} 127.0.0.1", "protocol websockets", "socket_domain ipv4"]
    lines += [f"certfile {tmp_path}/server.crt", f"keyfile {tmp_path}/server.key"] * bool(tls)
    with Broker(tmp_path, *lines) as broker, broker.subscriber() as subscriber:
        broker.publish("plant/rpm", "1" * 40_000, retain=True)
        with mqtt_output(f"{scheme}://127.0.0.1:{port}/mqtt", **tls) as output:
            heard = []
            output.subscribe("plant/rpm", lambda _topic, payload, _retained: heard.append(payload))
            publish_mixed(output, 30)
            assert output.flush(30)
            assert wait_for(lambda: heard)[0] == b"1" * 40_000
        subscriber.catch_up()
        assert "WebSocket" in probe(MqttConfig(broker=broker.url.replace("mqtt:", "ws:")))
    assert len({message["seq"] for message in subscriber.messages("measurement")}) == 27


def test_alpn_is_offered(tmp_path):
    make_certificate(tmp_path, "ca")
    make_certificate(tmp_path, "server", "ca")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "server.crt", tmp_path / "server.key")
    context.set_alpn_protocols(["x-amzn-mqtt-ca"])
    with ScriptedBroker(tls=context) as broker:
        for alpn in None, "x-amzn-mqtt-ca":
            assert probe(MqttConfig(broker=broker.url, ca_file=tmp_path / "ca.crt", alpn=alpn)) is None
    assert broker.protocols == [None, "x-amzn-mqtt-ca"]


@pytest.mark.parametrize(
    "settings",
    [
        {"broker": "mqtt://h", "alpn": "mqtt"},
        {"broker": "mqtts://h", "alpn": ""},
        {"broker": "mqtt://h/path"},
        {"broker": "ws://h/a\r\nHeader: x"},
    ],
)
def test_bad_transport_settings_are_refused(settings):
    with pytest.raises(InputError, match=r"alpn|broker must"):
        MqttConfig(**settings)
