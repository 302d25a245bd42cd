"""Read by mbpoll, a master that shares no code with the server."""

import csv
import math
import socket
from contextlib import closing, contextmanager

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeagent import states
from edgeagent.cli import main
from edgeagent.config.plant import ModbusConfig
from edgeagent.errors import InputError
from edgeagent.monitor import advice
from edgeagent.outputs.last_heard import Summary
from edgeagent.outputs.modbus import registers
from edgeagent.outputs.modbus.addresses import FILE_NAME, assign
from edgeagent.outputs.modbus.output import ModbusOutput
from edgeagent.outputs.wording import LEVELS
from tests.support.plant import mbpoll, run_mbpoll
from tests.support.processes import free_port, wait_for
from tests.support.views import AWKWARD, UNCALIBRATED, measurement, simulated_point, state

ALARM = {"state": "alarm", "condition": "alarm", "fault": "outer_race", "health_score": 12}
NONE = 65535


@contextmanager
def serving(*points, folder=None, port=None, **addresses):
    config = ModbusConfig(port=port or free_port(), addresses=addresses)
    with closing(ModbusOutput(config, dict.fromkeys(points), folder)) as output:
        output.start()
        output.port = config.port
        yield output


def test_each_point_has_its_verdict_speed_levels_and_heartbeat():
    with serving("pump", "fan", "unheard") as output:
        output.publish(state(urgency="none"))
        output.publish(measurement(rpm=1480.4))
        output.publish(state("fan", urgency="act_now", acknowledged=True, **ALARM))
        output.publish(measurement("fan", UNCALIBRATED, **ALARM))
        across_two = mbpoll(output.port, 0, 125)
        assert across_two[:11] == [2, 2, 98, 1, 1, 2, 0, NONE, 0, 1480, 150]
        assert across_two[100:111] == [4, 4, 12, 4, 4, 2, 1, NONE, 0, NONE, NONE]
        assert mbpoll(output.port, 200, 6) == [0, 0, NONE, 0, 0, 0]
        assert mbpoll(output.port, 20, 3, "3:float") == pytest.approx([1480.4, 1.5, 0.2])
        assert math.isnan(*mbpoll(output.port, 124, table="3:float"))
        assert mbpoll(output.port, 160, table="3:float") == pytest.approx([0.2])
        output.publish(state(fault="my own label", condition="alarm", urgency=None))
        assert mbpoll(output.port, 3, 3, table="4", unit=255) == [99, 0, 3]
        output.publish(state(fault="good_1hp"))
        assert mbpoll(output.port, 3) == [1]


@pytest.mark.parametrize(
    ("last", "expected"),
    [
        ({"valid_for_s": -1, "urgency": "none"}, [0, 0, NONE, 0, 0, 0]),
        ({"valid_for_s": -1, "urgency": "act_now", **ALARM}, [0, 4, NONE, 4, 4, 0]),
        ({"state": "sensor_fault", "urgency": "plan"}, [6, 0, NONE, 0, 3, 3]),
    ],
)
def test_a_point_that_is_not_heard_keeps_no_good_value(last, expected):
    with serving("pump") as output:
        for message in (state(), measurement(rpm=1480.0), state(**last)):
            output.publish(message)
        assert mbpoll(output.port, 0, 6) == expected
        assert [math.isnan(value) for value in mbpoll(output.port, 20, 8, "3:float")] == [True] * 8


def test_it_is_read_only_on_loopback_and_outlasts_rubbish_and_reopening():
    port = free_port()
    for _ in range(2):
        with serving("pump", port=port) as output, socket.create_connection(("127.0.0.1", port)) as idle:
            output.publish(state())
            idle.sendall(bytes(range(256)) * 8)
            for table, values in ("4", ["7"]), ("4", ["7", "8"]), ("0", ["1"]):
                assert "Illegal function" in run_mbpoll(port, 0, "-t", table, write=values).stderr
            assert "Illegal data address" in run_mbpoll(port, 99, "-t", "3", "-c", "2").stderr
            assert mbpoll(port, 0) == [2]
            with pytest.raises(InputError, match=r"127\.0\.0\.1.*already in use"), serving("a", port=port):
                pass
    assert mbpoll(port, 0) == []


def test_a_client_that_never_reads_is_dropped():
    read_100_registers = bytes.fromhex("0001 0000 0006 01 04 0000 0064")

    def is_dropped():
        try:
            client.sendall(read_100_registers * 80)
        except ConnectionError:
            return True

    with serving("pump") as output, socket.socket() as client:
        # Small buffers, or the kernel would take megabytes first.
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        output._server._server.transport.sockets[0].setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1024)
        client.connect(("127.0.0.1", output.port))
        wait_for(is_dropped)
        assert mbpoll(output.port, 0) == [0]


def test_a_point_keeps_its_registers_and_a_removed_ones_stay_empty(tmp_path):
    with serving("old", "pump", folder=tmp_path):
        pass
    with serving("new", "pump", folder=tmp_path) as output:
        output.publish(state("new", **ALARM))
        output.publish(state())
        assert [mbpoll(output.port, address) for address in (0, 100, 200)] == [[0], [2], [4]]
    with (
        pytest.raises(InputError, match="which 'pump' has"),
        serving("new", "pump", folder=tmp_path, new=100),
    ):
        pass
    with serving("new", "pump", folder=tmp_path, new=0) as output:
        output.publish(state("new", **ALARM))
        assert mbpoll(output.port, 0) == [4]


@pytest.mark.parametrize("content", [b"", b'{"format":1,"content":{"pump":{"address":7}}}'])
def test_a_damaged_map_serves_nothing_and_is_left_as_it_is(tmp_path, content):
    (tmp_path / FILE_NAME).write_bytes(content)
    output = ModbusOutput(ModbusConfig(port=free_port()), {"pump": None}, tmp_path)
    with pytest.raises(InputError, match="damaged; restore it"):
        output.start()
    assert (tmp_path / FILE_NAME).read_bytes() == content


def test_a_renamed_point_keeps_its_registers():
    blocks = assign({}, {"a": "ttyACM0", "b": "ttyACM1"}, {})
    blocks = assign(blocks, {"new": "ttyACM2", "drive end": "ttyACM1"}, {})
    assert {name: each.address for name, each in blocks.items()} == {"a": 0, "drive end": 100, "new": 200}


def test_a_block_that_a_pinned_point_has_left_goes_to_no_other_unasked():
    blocks = assign({}, {"a": "ttyACM0"}, {})
    for _ in range(2):
        blocks = assign(blocks, {"a": "ttyACM0", "b": "ttyACM1"}, {"a": 200})
        assert (blocks["a"].address, blocks["b"].address) == (200, 100)
    blocks = assign(blocks, {"a": "ttyACM0", "b": "ttyACM1", "c": "ttyACM2"}, {"a": 100, "b": 0})
    assert [blocks[name].address for name in "abc"] == [100, 0, 300]


@settings(max_examples=30)
@given(st.lists(st.lists(st.sampled_from("abcdefg"), unique=True)))
def test_no_series_of_configs_moves_a_point_or_shares_a_block(configs):
    blocks, first_seen = {}, {}
    for names in configs:
        blocks = assign(blocks, {name: f"source {name}" for name in names}, {})
        assert all(
            first_seen.setdefault(name, blocks[name].address) == blocks[name].address for name in names
        )
    assert len(set(first_seen.values())) == len(first_seen)


@settings(max_examples=30)
@given(st.floats(), st.integers(1, 10**7))
def test_every_value_fits_its_register(value, count):
    summary = Summary(state="ok", rpm=value, levels=dict.fromkeys(LEVELS, value))
    words = registers.block(registers.PointValues(summary, count))
    assert len(words) == 100
    assert all(type(word) is int and 0 <= word <= NONE for word in words)
    assert words[5] != 0


def test_every_word_and_level_has_a_number_and_no_registers_overlap():
    assert set(registers.STATES) == set(states.State.__args__)
    assert set(registers.URGENCIES) == set(states.Urgency.__args__)
    named = {word for name, word in vars(states).items() if name.isupper() and name.lower() == word}
    assert set(registers.FAULTS) == named | set(states.BEARING_FAULTS) | set(advice._BY_FAULT)
    assert set(registers.LEVEL_OFFSETS) == set(LEVELS)
    used = [each.offset + n for each in registers.REGISTERS for n in range(1 + each.is_float)]
    assert len(used) == len(set(used))


def test_the_map_is_the_running_servers_and_its_names_stay_text(tmp_path, capsys):
    (tmp_path / "state").mkdir()
    points = [simulated_point(name, "=1+1", seed=seed) for seed, name in enumerate(("new", AWKWARD))]
    (tmp_path / "c.toml").write_text("\n".join(["state_dir = 'state'", "[modbus]", *points]))
    with serving("gone", AWKWARD, folder=tmp_path / "state") as output:
        output.publish(state(AWKWARD, **ALARM))
        assert main(["modbus-map", "--config", str(tmp_path / "c.toml")]) == 0
        rows = {
            (row["point"], row["name"]): row for row in csv.DictReader(capsys.readouterr().out.split("\n"))
        }
        score = rows[AWKWARD, "health_score"]
        assert mbpoll(output.port, score["address"]) == [12]
    assert (score["reference"], score["machine"], rows["new", "state"]["address"]) == (
        "300103",
        "'=1+1",
        "200",
    )
