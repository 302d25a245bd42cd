"""The page's server, over real connections to loopback."""

import contextlib
import json
import socket
import threading
import time
from urllib.parse import quote, urlsplit

import pytest
from bottle import BaseRequest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from edgeagent.config.viewing import WebConfig
from edgeagent.errors import InputError
from edgeagent.outputs.web import server
from edgeagent.outputs.web.access import Access
from edgeagent.outputs.web.output import WebOutput
from tests.support.processes import wait_for
from tests.support.views import AWKWARD, UNCALIBRATED, RecordingControls, fetch, measurement, state

TOKEN = "correct-horse-battery-staple"
ACKNOWLEDGE = json.dumps({"command": "acknowledge", "point": "pump"})
JSON = "application/json"


@contextlib.contextmanager
def serving(**settings):
    controls = RecordingControls()
    web = WebOutput(WebConfig(port=0, **settings), "plant", ["pump", AWKWARD], controls, None)
    web.commands, web.address = controls.commands, ("127.0.0.1", urlsplit(web.url).port)
    with contextlib.closing(web):
        yield web


@pytest.fixture
def web():
    with serving() as web:
        yield web


@pytest.fixture
def token_file(tmp_path):
    path = tmp_path / "token"
    path.write_bytes(f"\ufeff{TOKEN}\r\n".encode())
    return path


def points(web):
    return {point["name"]: point for point in json.loads(fetch(f"{web.url}api/points").body)["points"]}


def metrics(web, point):
    families = text_string_to_metric_families(fetch(f"{web.url}metrics").body.decode())
    samples = [sample for family in families for sample in family.samples]
    assert all(sample.name.startswith("edgeagent_") for sample in samples)
    return {
        ":".join(
            [sample.name, *(v for k, v in sample.labels.items() if k not in ("device", "point"))]
        ): sample.value
        for sample in samples
        if sample.labels.get("point") == point
    }


def test_points_come_worst_first_and_a_stop_hides_no_alarm(web):
    web.publish(state("pump", state="warning", condition="warning"))
    web.publish(state(AWKWARD, state="stopped", condition="alarm", fault="ball"))
    assert [(name, point["fault"]) for name, point in points(web).items()] == [
        (AWKWARD, "ball"),
        ("pump", "normal"),
    ]


@pytest.mark.parametrize(
    ("last", "shown"), [({"valid_for_s": -1}, "stale"), ({"state": "sensor_fault"}, "sensor_fault")]
)
def test_a_point_that_is_not_heard_shows_no_healthy_value(web, last, shown):
    web.publish(measurement())
    web.publish(state(**last))
    point = points(web)["pump"]
    assert (point["state"], point["fault"], point["health_score"], point["levels"]) == (shown, None, None, {})
    values = metrics(web, "pump")
    assert (values["edgeagent_state:ok"], values[f"edgeagent_state:{shown}"]) == (0, 1)
    assert not {"edgeagent_health_score", "edgeagent_acceleration_rms_g"} & set(values)


def test_metrics_keep_names_as_text_and_units_to_calibrated_points(web):
    for message in (state(), measurement(), state(AWKWARD), measurement(AWKWARD, UNCALIBRATED)):
        web.publish(message)
    assert metrics(web, "pump")["edgeagent_velocity_rms_meters_per_second"] == 0.0015
    levels = [name for name in metrics(web, AWKWARD) if "rms" in name]
    assert levels == ["edgeagent_acceleration_rms_raw"]


def test_a_trend_has_its_limits_and_breaks_at_a_sensor_fault(web):
    for message in (measurement(AWKWARD), state(AWKWARD, state="sensor_fault"), measurement(AWKWARD)):
        web.publish(message)
    charts = json.loads(fetch(f"{web.url}api/trend?span=recent&point={quote(AWKWARD)}").body)
    (chart,) = (chart for chart in charts if chart["key"] == "acceleration_rms_g")
    assert (chart["lines"][0]["y"], chart["limits"]) == ([0.2, None, 0.2], [0.6, 1.2])


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "pi.example", "localhost.example"])
def test_an_address_beyond_loopback_needs_a_token(host):
    with pytest.raises(InputError, match="token_file"):
        WebConfig(host=host)


@pytest.mark.parametrize(
    "content", [b"", b"\n", b"short", b"\xff" * 40, b"x" * 5000, b"one line of words\nand more"]
)
def test_an_unusable_token_file_is_refused(token_file, content):
    token_file.write_bytes(content)
    with pytest.raises(InputError, match="token_file"):
        Access(WebConfig(token_file=token_file))


def test_a_token_guards_all_data_and_commands(token_file):
    with serving(token_file=token_file) as web:
        for path in (
            "",
            "metrics",
            "api/points",
            "api/frame?point=pump",
            "api/waveform?name=a",
            "api/export?point=pump&span=day",
            "static/../metrics",
        ):
            for headers in (
                {},
                {"Authorization": "Bearer wrong"},
                {"Authorization": "Bearer"},
                {"Cookie": "é;="},
            ):
                assert fetch(web.url + path, **headers).status in (401, 404)
        assert fetch(f"{web.url}api/command", ACKNOWLEDGE, Content_Type=JSON).status == 401
        assert fetch(f"{web.url}login", "token=wrong").status == 401
        assert web.commands == []

        assert fetch(f"{web.url}metrics", Authorization=f"Bearer {TOKEN}").status == 200
        cookie = fetch(f"{web.url}login", f"token={TOKEN}").headers["Set-Cookie"]
        assert "HttpOnly" in cookie
        assert TOKEN not in cookie
        assert fetch(f"{web.url}api/points", Cookie=f"other={{; {cookie.split(';')[0]}").status == 200


def test_only_the_agents_own_host_names_are_served():
    with serving(allowed_hosts=("Pump.example",)) as web:
        for host in ("localhost:9", "[::1]:9", "127.0.0.1", "pump.example:443"):
            assert fetch(web.url, Host=host).status == 200
        for host in ("other.example", "localhost.other.example", "127.0.0.1.example", "192.0.2.1"):
            assert fetch(f"{web.url}api/points", Host=host).status == 421
        for malformed in ("", "a@localhost"):
            assert not Access(WebConfig()).knows_host(BaseRequest({"HTTP_HOST": malformed}))
            # Newer versions of waitress refuse it first.
            assert fetch(f"{web.url}api/points", Host=malformed).status in (400, 421)


def test_on_a_network_the_host_may_be_an_address_or_the_machines_name(token_file):
    access = Access(WebConfig(host="0.0.0.0", token_file=token_file))
    hosts = ("192.0.2.1:8080", f"{socket.gethostname()}.local:8080", "other.example")
    assert [access.knows_host(BaseRequest({"HTTP_HOST": host})) for host in hosts] == [True, True, False]


def test_commands_come_only_from_the_page_itself(web):
    url = f"{web.url}api/command"
    foreign = [{"Origin": "http://other.example"}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:1"}]
    for headers in [*foreign, {"Sec_Fetch_Site": "same-site"}]:
        assert fetch(url, ACKNOWLEDGE, Content_Type=JSON, **headers).status == 403
    assert fetch(url, ACKNOWLEDGE, Content_Type="text/plain").status == 415
    assert fetch(url).status == 405
    assert web.commands == []
    assert fetch(url, ACKNOWLEDGE, Content_Type=JSON, Origin=web.url.rstrip("/")).status == 204
    assert web.commands == [("acknowledge", "pump")]
    assert "frame-ancestors 'none'" in fetch(web.url).headers["Content-Security-Policy"]


def test_bad_requests_get_a_plain_refusal(web):
    @given(
        st.binary(max_size=40) | st.just(b'{"a":' + b"[" * 3000),
        st.sampled_from(["frame", "trend", "events", "waveform", "spectra", "waterfall", "export"]),
    )
    def refused(junk, name):
        for answer in (
            fetch(f"{web.url}api/command", junk, Content_Type=JSON),
            fetch(f"{web.url}api/{name}?span=day&point=x{quote(junk)}&name={quote(junk)}"),
        ):
            assert (answer.status, answer.headers.get_content_type()) == (400, "text/plain")

    refused()
    assert fetch(f"{web.url}api/command", "", Content_Length="1000000000").status == 413


def test_clients_that_never_finish_do_not_shut_others_out(web):
    with contextlib.ExitStack() as stack:
        stalled = [stack.enter_context(socket.create_connection(web.address, 60)) for _ in range(150)]
        stalled[-1].sendall(b"GET / HTTP/1.1\r\nHost: loc")
        assert fetch(web.url).status == 200
        assert stalled[0].recv(1) == b""


def test_clients_that_never_read_are_dropped(web, monkeypatch):
    monkeypatch.setattr(server, "IDLE_TIMEOUT_S", 0.2)
    with socket.create_connection(web.address, 60) as client, pytest.raises(ConnectionError):
        while True:
            client.sendall(b"GET /api/frame?point=pump HTTP/1.1\r\nHost: localhost\r\n\r\n" * 100)
    wait_for(lambda: fetch(web.url).status == 200)


def test_busy_clients_get_only_the_servers_share_of_the_processor():
    def hammer():
        while time.monotonic() < started_s + 3:
            fetch(f"{web.url}api/frame?point=pump")

    others = set(threading.enumerate())
    with serving() as web:
        clocks = [time.pthread_getcpuclockid(thread.ident) for thread in set(threading.enumerate()) - others]
        started_s = time.monotonic()
        clients = [threading.Thread(target=hammer) for _ in range(4)]
        for client in clients:
            client.start()
        for client in clients:
            client.join()
        allowed_s = server.CPU_BURST_S + server.CPU_SHARE * (time.monotonic() - started_s)
        assert 0 < sum(map(time.clock_gettime, clocks)) < 1.3 * allowed_s


def test_a_port_in_use_is_named_and_a_closed_one_is_free_again():
    with serving() as web:
        config = WebConfig(port=web.address[1])
        fetch(web.url)
        with pytest.raises(InputError, match=f"port {config.port}: Address already in use$"):
            WebOutput(config, "plant", [], None, None)
    WebOutput(config, "plant", [], None, None).close()
