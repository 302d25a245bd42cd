"""Whether the page, Modbus, Sparkplug and notifications would start. Nothing is published or sent."""

import errno
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec.structs import replace

from edgeagent.config.agent import AgentConfig
from edgeagent.config.viewing import is_loopback
from edgeagent.daemon.checkup.grades import Finding, Grade
from edgeagent.daemon.control import agent_runs_in
from edgeagent.errors import InputError
from edgeagent.outputs.catalogue import load
from edgeagent.outputs.mqtt.connection import BrokerError, connect
from edgeagent.outputs.mqtt.presence import client_id
from edgeagent.outputs.mqtt.subscriptions import Subscriber, Subscription
from edgeagent.outputs.tcp_port import listen
from edgeagent.problems import Problems

FIRST_UNPRIVILEGED_PORT = 1024
HOST_WAIT_S = 2.0
"""A primary host's STATE is retained, so it comes at once or not at all."""

Trial = Callable[[AgentConfig, Path], Iterator[Finding]]


def output_findings(config: AgentConfig, state_dir: Path) -> dict[str, list[Finding]]:
    """By a title for each output that the config asks for."""
    trials: dict[str, tuple[str, Trial]] = {
        "web": ("Page", _page),
        "modbus": ("Modbus", _modbus),
        "sparkplug": ("Sparkplug", _sparkplug),
        "notify": ("Notifications", _notifications),
    }
    sections: dict[str, list[Finding]] = {}
    for setting, (title, trial) in trials.items():
        if getattr(config, setting):
            findings = sections[title] = []
            try:
                load(setting)  # It names a library that is missing, so each trial imports its own only then.
                findings.extend(trial(config, state_dir))
            except (InputError, BrokerError) as error:
                findings.append((Grade.PROBLEM, str(error)))
    return sections


def _port(host: str, port: int, state_dir: Path) -> Finding:
    place = f"{host}, port {port}"
    try:
        listen(host, port).close()
    except InputError as error:
        if getattr(error.__context__, "errno", None) == errno.EADDRINUSE and agent_runs_in(state_dir):
            return Grade.NOTE, f"{place} is in use, as it should be if the running agent serves it"
        return Grade.PROBLEM, str(error)
    if 0 < port < FIRST_UNPRIVILEGED_PORT:  # Under sudo, the trial had a privilege that the service lacks.
        return Grade.NOTE, f"{place} is free, but the service needs CAP_NET_BIND_SERVICE to listen there"
    return Grade.OK, f"{place} is free"


def _page(config: AgentConfig, state_dir: Path) -> Iterator[Finding]:
    from edgeagent.outputs.web.access import Access

    assert config.web
    yield _port(config.web.host, config.web.port, state_dir)
    Access(config.web)  # It refuses a bad token_file.


def _modbus(config: AgentConfig, state_dir: Path) -> Iterator[Finding]:
    from edgeagent.outputs.modbus.addresses import address_file, assign, load_blocks

    assert config.modbus
    yield _port(config.modbus.host, config.modbus.port, state_dir)
    sources = {point.name: point.source_identity() for point in config.points}
    blocks = assign(load_blocks(address_file(state_dir)), sources, config.modbus.addresses)
    yield Grade.OK, "first registers: " + ", ".join(f"{name} at {blocks[name].address}" for name in sources)
    if is_loopback(config.modbus.host):
        yield Grade.SUGGEST, "set host under [modbus] if a PLC is to read it; now only this computer can"


def _sparkplug(config: AgentConfig, state_dir: Path) -> Iterator[Finding]:
    """With no will, and never under a running node's client id, so that no host takes it for dead."""
    from edgeagent.outputs.sparkplug.host import Host
    from edgeagent.outputs.sparkplug.session import NAMESPACE

    assert config.mqtt and config.sparkplug
    own_id = config.mqtt.client_id
    if own_id and agent_runs_in(state_dir):
        yield Grade.NOTE, "not tried, since the running agent has the same client_id"
        return
    mqtt, name = replace(config.mqtt, version="3.1.1"), config.sparkplug.primary_host
    connection = connect(mqtt, f"{own_id}-sparkplug" if own_id else client_id(mqtt, "", None), None)
    try:
        yield Grade.OK, f"{mqtt.address} accepts a login with MQTT 3.1.1"
        if not name:
            return
        host, topic, problems = Host(has_primary=True), f"{NAMESPACE}/STATE/{name}", Problems()
        Subscriber(connection, [Subscription(topic, host.on_state)], problems).request_what_is_due()
        deadline_s = time.monotonic() + HOST_WAIT_S
        while not (host.online or host.unreadable or problems()) and time.monotonic() < deadline_s:
            connection.poll(HOST_WAIT_S / 10)
    finally:
        connection.close(withdraw_will=True)
    if host.online:
        yield Grade.OK, f"the primary host {name!r} is online"
    elif host.unreadable or problems():
        yield Grade.PROBLEM, next(iter(problems()), f"what comes on {topic} is not Sparkplug 3.0's STATE")
    else:
        yield Grade.NOTE, f"the primary host {name!r} is not online, so the node would wait for it"


def _notifications(config: AgentConfig, _state_dir: Path) -> Iterator[Finding]:
    from edgeagent.outputs.notify.destination import Destination

    for number, table in enumerate(config.notify, 1):
        try:
            yield Grade.OK, f"{Destination(table, number).label}: the URL is well formed"
        except InputError as error:
            yield Grade.PROBLEM, str(error)
    yield Grade.NOTE, "nothing was sent; `edgeagent notify-test` sends a test message"
