"""A broker that says no: logins, certificates, ACLs and size limits."""

import json
import logging
import subprocess
import traceback
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeagent.config.delivery import MqttConfig
from edgeagent.errors import InputError
from edgeagent.outputs.mqtt import output as mqtt
from edgeagent.outputs.mqtt import pace, presence, reconnect
from tests.support.broker import Broker
from tests.support.delivery import Messages, make_certificate, mqtt_output, probe
from tests.support.processes import wait_for

SECRET = "s3cr/t #?@:é"
both_versions = pytest.mark.parametrize("version", ["5", "3.1.1"])


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(mqtt, "SUBSCRIBERS_RETURN_S", 0.0)
    monkeypatch.setattr(reconnect, "FIRST_RETRY_S", 0.02)
    monkeypatch.setattr(pace, "QUOTA_PERIOD_S", 0.0)


@pytest.fixture
def guarded(tmp_path):
    with Broker(tmp_path, users={"pi": SECRET}) as broker:
        yield broker


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    for name, signed_by in ("ca", None), ("other", None), ("server", "ca"), ("client", "ca"):
        make_certificate(folder, name, signed_by)
    return folder


def tls_broker(folder, keys, *settings):
    files = f"cafile {keys}/ca.crt", f"certfile {keys}/server.crt", f"keyfile {keys}/server.key"
    broker = Broker(folder, *files, *settings)
    broker.url = broker.url.replace("mqtt:", "mqtts:")
    return broker


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("broker.local", "mqtt://broker.local:1883"),
        (" MQTTS://broker/ ", "mqtts://broker:8883"),
        ("tcp://user:word@10.0.0.2:99", "mqtt://10.0.0.2:99"),
        ("mqtt://[::1]:1884", "mqtt://[::1]:1884"),
        ("ws://broker", "ws://broker:80"),
        ("wss://broker/mqtt?token=secret", "wss://broker:443"),
    ],
)
def test_broker_urls(url, shown):
    assert str(MqttConfig(broker=url).address) == shown


@given(
    st.sampled_from(
        ["mqtt://u:{}@h", "mqtt://u:{}@h:0", "http://u:{}@h", "mqtt://u:{}", "mqtt://h?password={}"]
    ),
    st.text("/#?:[]% a", max_size=4),
)
def test_a_password_in_the_url_is_never_shown(template, noise):
    try:
        config = MqttConfig(broker=template.format(f"hunter{noise}hunter"))
        shown = f"{config} {config.address} {config.address!r}"
    except InputError as error:
        shown = "".join(traceback.format_exception_only(error))
    assert "hunter" not in shown


def test_certificates_without_tls_are_refused(keys):
    with pytest.raises(InputError, match="mqtts://"):
        MqttConfig(broker="mqtt://broker", ca_file=keys / "ca.crt")


@pytest.mark.parametrize("saved", [SECRET, f"{SECRET}\n", f"\ufeff{SECRET}\r\n", f"\n{SECRET}\n  \n"])
def test_password_from_a_file(guarded, tmp_path, saved):
    (tmp_path / "word").write_bytes(saved.encode())
    assert probe(MqttConfig(broker=guarded.url, username="pi", password_file=tmp_path / "word")) is None


def test_password_from_the_url_or_systemd(guarded, tmp_path, monkeypatch):
    assert probe(MqttConfig(broker=guarded.url.replace("//", f"//pi:{SECRET}@"))) is None
    (tmp_path / "mqtt-password").write_text(SECRET)
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    for unreadable in None, tmp_path / "for-root-only" / "mqtt-password":
        assert probe(MqttConfig(broker=guarded.url, username="pi", password_file=unreadable)) is None


def test_a_password_typed_as_the_file_name_is_not_shown(guarded, tmp_path):
    with (
        pytest.raises(InputError, match="cannot read password_file") as raised,
        mqtt_output(guarded.url, username="pi", password_file=tmp_path / "hunter"),
    ):
        pass
    assert "hunter" not in str(raised.value)


@both_versions
def test_a_wrong_password_is_named_once_and_a_corrected_one_is_used(guarded, tmp_path, caplog, version):
    caplog.set_level(logging.DEBUG)
    (word := tmp_path / "word").write_text("hunter")
    with mqtt_output(guarded.url, username="pi", password_file=word, version=version) as output:
        output.publish(Messages().event())
        wait_for(lambda: guarded.log.read_text().count("not authorised") >= 3)
        (tmp_path / "new").write_text(SECRET)
        (tmp_path / "new").replace(word)
        assert output.flush(30)
    assert caplog.text.count("check the username and password") == 1
    assert "hunter" not in caplog.text
    assert SECRET not in caplog.text


def test_tls_verifies_the_broker(tmp_path, keys):
    with tls_broker(tmp_path, keys) as broker:
        with mqtt_output(broker.url, ca_file=keys / "ca.crt") as output:
            for make in [Messages()] * 100:
                output.publish(make.measurement())
            assert output.flush(30)
        for url, ca_file, cause in [
            (broker.url, keys / "other.crt", "ca_file"),
            (broker.url, None, "not trusted"),
            (broker.url.replace("127.0.0.1", "localhost"), keys / "ca.crt", "mismatch"),
            (broker.url.replace("mqtts", "mqtt"), None, "mqtts://"),
        ]:
            assert cause in probe(MqttConfig(broker=url, ca_file=ca_file))


def test_client_certificates(tmp_path, keys):
    encrypt = ["openssl", "pkey", "-in", keys / "client.key", "-aes128", "-passout", "pass:word"]
    subprocess.run([*encrypt, "-out", tmp_path / "locked.key"], check=True)
    with tls_broker(tmp_path, keys, "require_certificate true") as broker:

        def log_in(cert_file=None, key_file=None):
            files = {"ca_file": keys / "ca.crt", "cert_file": cert_file, "key_file": key_file}
            return probe(MqttConfig(broker=broker.url, **files))

        assert log_in(keys / "client.crt", keys / "client.key") is None
        assert "cert_file" in log_in()
        assert "cert_file" in log_in(keys / "other.crt", keys / "other.key")
        assert "PEM pair" in log_in(keys / "client.crt", keys / "other.key")
        assert "passphrase" in log_in(keys / "client.crt", tmp_path / "locked.key")


def test_a_forbidden_topic_is_named_and_blocks_nothing(tmp_path):
    make = Messages()
    acl = "topic readwrite #\ntopic deny edgeagent/pi/pump/measurement\n"
    with Broker(tmp_path, acl=acl) as broker, broker.subscriber() as subscriber:
        with mqtt_output(broker.url) as output:
            output.publish(make.measurement())
            output.publish(make.event())
            assert output.flush(30)
        assert wait_for(lambda: subscriber.messages("event"))
    assert output.dropped == 1
    [problem] = output.problems()
    assert "edgeagent/pi/pump/measurement" in problem
    assert "ACL" in problem


def test_an_acl_that_forbids_everything_does_not_eat_the_outbox(tmp_path):
    with Broker(tmp_path, acl="topic readwrite other/#\n") as broker:
        with mqtt_output(broker.url, tmp_path) as output:
            output.publish(Messages().event())
            wait_for(lambda: output.status().stranded == 1 and not output.status().sending)
            assert "ACL" in output.problems()[0]
        broker.stop()
        (broker.folder / "acl").write_text("topic readwrite #\n")
        broker.start()
        with broker.subscriber() as subscriber, mqtt_output(broker.url, tmp_path) as output:
            output.publish(Messages().state())
            assert wait_for(lambda: subscriber.messages("event"))


@both_versions
def test_a_refused_subscription_is_named(tmp_path, version):
    plugin = next(Path("/usr/lib").glob("*/mosquitto_dynamic_security.so"))
    (rules := tmp_path / "rules").write_text(json.dumps({"defaultACLAccess": {"publishClientSend": True}}))
    with (
        Broker(tmp_path, f"plugin {plugin}", f"plugin_opt_config_file {rules}") as broker,
        mqtt_output(broker.url, version=version) as output,
    ):
        output.subscribe("plant/rpm", print)
        wait_for(lambda: "read plant/rpm; check its ACL" in str(output.problems()))
        output.publish(Messages().event())
        assert output.flush(30)


def test_an_acl_is_suspected_under_3_1_1_where_nothing_comes_back(tmp_path, monkeypatch):
    monkeypatch.setattr(presence, "ECHO_TIMEOUT_S", 0.1)
    with (
        Broker(tmp_path, acl="topic readwrite other/#\n") as broker,
        mqtt_output(broker.url, version="3.1.1") as output,
    ):
        assert "ACL" in wait_for(output.problems)[0]


@pytest.mark.parametrize(
    ("version", "limit"),
    [("5", "max_packet_size"), ("3.1.1", "max_packet_size"), ("5", "message_size_limit")],
)
def test_oversized_messages_block_nothing(tmp_path, version, limit):
    make = Messages()
    small = [make.event() for _ in range(4)]
    large = [make.event("x" * 500), make.state("x" * 500), *(make.measurement() for _ in range(40))]
    with Broker(tmp_path, f"{limit} 400") as broker, broker.subscriber() as subscriber:
        with mqtt_output(broker.url, version=version) as output:
            for message in *small[:2], *large, *small[2:]:
                output.publish(message)
            assert output.flush(60)
        subscriber.catch_up()
    assert {message["seq"] for message in subscriber.messages("event")} == {0, 1, 2, 3}
    assert output.dropped >= len(large) - 1
    assert output.backlog == 1  # The event is kept.
    assert len([problem for problem in output.problems() if "too large" in problem]) == 3


def test_the_brokers_receive_maximum_is_kept(tmp_path):
    with Broker(tmp_path, "max_inflight_messages 2") as broker, mqtt_output(broker.url) as output:
        make = Messages()
        output.publish(make.state())
        assert output.flush(30)
        broker.freeze()
        for _ in range(10):
            output.publish(make.measurement())
        assert not output.flush(0.3)
        assert len(output._session._in_flight) == 2
        broker.thaw()
        assert output.flush(30)
