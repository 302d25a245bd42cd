"""The Sparkplug output. It has a connection of its own to the [mqtt] broker, since each has only one will."""

import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from edgeagent.config.agent import SiteConfig
from edgeagent.outputs.contract import Context, Output, Status
from edgeagent.outputs.messages import Message
from edgeagent.outputs.mqtt.client import make_client
from edgeagent.outputs.mqtt.connection import BrokerError, Connection, Limits
from edgeagent.outputs.mqtt.output import CLOSE_S, SUBSCRIBERS_RETURN_S
from edgeagent.outputs.mqtt.pace import Pace
from edgeagent.outputs.mqtt.presence import client_id
from edgeagent.outputs.mqtt.queue import LIVE_BACKLOG
from edgeagent.outputs.mqtt.reconnect import keep_connected
from edgeagent.outputs.mqtt.session import SHORTEST_PAUSE_S
from edgeagent.outputs.mqtt.subscriptions import Subscriber, Subscription
from edgeagent.outputs.sparkplug.host import Host
from edgeagent.outputs.sparkplug.payload import now_ms
from edgeagent.outputs.sparkplug.samples import Samples
from edgeagent.outputs.sparkplug.session import NAMESPACE, Node, Session
from edgeagent.outputs.state_file import StateFile
from edgeagent.problems import Problems
from edgeagent.storage.outbox import Outbox

OUTBOX_FILE = "sparkplug-outbox.sqlite"
POLL_S = 0.1
SILENCE_CHECK_S = 1.0
HOST_NOTICE_S = 5.0
"""A retained STATE takes a moment to arrive."""


class _Counter(Struct):
    next_bd_seq: int = 0


class SparkplugOutput(Output):
    name = "Sparkplug"
    timing = "after_saving"

    def __init__(self, config: SiteConfig, machines: Mapping[str, str], state_dir: Path | None) -> None:
        assert config.mqtt and config.sparkplug
        # Every Sparkplug broker speaks this version, and it alone lets a clean exit send just one NDEATH.
        self._mqtt = replace(config.mqtt, version="3.1.1")
        self._node = Node(config.sparkplug.group, config.sparkplug.node or config.device)
        self._primary_host = config.sparkplug.primary_host
        own_id = client_id(self._mqtt, f"{config.device}/sparkplug", state_dir)
        self._client_id = f"{own_id}-sparkplug" if self._mqtt.client_id else own_id
        make_client(self._mqtt, self._client_id)  # It refuses a bad password file or certificate.
        self._counter_file = StateFile(state_dir, "sparkplug.json", _Counter, version=1)
        self._counter = self._counter_file.load_or_start_anew()
        self._outbox = Outbox(state_dir, config.storage.outbox_mb * 1e6, OUTBOX_FILE)
        self._samples = Samples(machines, self._outbox)
        self._pace = Pace(self._mqtt.max_messages_per_s)
        self._problems = Problems()
        self._session: Session | None = None
        self._leaving = threading.Event()
        self._thread = threading.Thread(target=self._keep_connected, name="sparkplug", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def publish(self, message: Message) -> None:
        self._samples.put(message)

    def status(self) -> Status:
        session, live, stored = self._session, self._samples.live_count, len(self._outbox)
        waiting = live + stored - self._outbox.deferred
        # Until the first attempt has failed, a short replay should wait for it.
        reachable = session.born or "host" not in self._problems if session else "link" not in self._problems
        own = self._problems() + self._counter_file.problems() + self._outbox.problems()
        return Status(
            problems=[f"Sparkplug: {problem}" for problem in own],
            backlog=live + stored,
            dropped=self._outbox.dropped,
            stranded=0 if self._outbox.is_on_disk else live + stored,
            sending=reachable and (waiting > 0 or (session is not None and session.busy)),
            full=live >= LIVE_BACKLOG,
        )

    def close(self) -> None:
        self._leaving.set()
        if self._thread.is_alive():
            # A thread that is stuck in a look-up or a handshake is left behind: it has announced nothing.
            self._thread.join(3 * CLOSE_S if self._session else POLL_S)
        self._outbox.close()

    def _keep_connected(self) -> None:
        keep_connected(lambda _: self._connect_and_serve(), self._leaving, self._problems)

    def _connect_and_serve(self) -> None:
        bd_seq = self._counter.next_bd_seq % 256
        connection = Connection(self._mqtt, self._client_id, self._node.death(bd_seq), Limits(retain=False))
        try:
            connection.open()
        finally:
            self._counter.next_bd_seq = (bd_seq + connection.login_sent) % 256
        if self._leaving.is_set():
            connection.close(withdraw_will=True)
            return
        self._counter_file.save(self._counter)
        host = Host(self._primary_host is not None)
        wanted = [Subscription(self._node.topic("NCMD"), host.on_command)]
        if self._primary_host:
            wanted.append(Subscription(f"{NAMESPACE}/STATE/{self._primary_host}", host.on_state))
        subscriber = Subscriber(connection, wanted, self._problems)
        session = self._session = Session(connection, self._node, bd_seq, self._samples, self._pace)
        self._problems.clear("link")
        left_cleanly = False
        try:
            self._serve(connection, subscriber, session, host)
            left_cleanly = session.die(CLOSE_S)
        except BrokerError as error:
            if session.busy:
                self._pace.ease(time.monotonic())  # Hanging up is this version's only way to ask for less.
            raise BrokerError(f"lost the broker at {self._mqtt.address}: {error}") from None
        finally:
            session.end(host.has_left)
            subscriber.end()
            connection.close(withdraw_will=left_cleanly)
            self._session = None

    def _serve(self, connection: Connection, subscriber: Subscriber, session: Session, host: Host) -> None:
        connected_s = checked_s = time.monotonic()
        # With no primary host to say that it listens, the history gives hosts time to reconnect too.
        history_from_s = connected_s + (0 if self._primary_host else SUBSCRIBERS_RETURN_S)
        while not (self._leaving.is_set() or host.has_left):
            subscriber.request_what_is_due()
            now_s = time.monotonic()
            if not host.online:
                if now_s - connected_s >= HOST_NOTICE_S:
                    why = "sends a STATE that is not Sparkplug 3.0's" if host.unreadable else "is not online"
                    self._problems.report("host", f"the primary host {self._primary_host!r} {why}")
            elif not session.born or host.wants_rebirth:
                host.wants_rebirth = False
                self._problems.clear("host")
                session.give_birth()
            elif now_s - checked_s >= SILENCE_CHECK_S:
                checked_s = now_s
                self._samples.note_silences(now_ms())
            self._send_and_wait(connection, session, with_history=now_s >= history_from_s)
        deadline_s = time.monotonic() + CLOSE_S
        while (
            (session.busy or self._samples.live_count) and not host.has_left and time.monotonic() < deadline_s
        ):
            self._send_and_wait(connection, session, with_history=False)

    def _send_and_wait(self, connection: Connection, session: Session, with_history: bool) -> None:
        if session.born:
            session.send_what_may_go(with_history)
        paced = session.busy and not session.awaits_answer
        pause_s = self._pace.next_slot_s - time.monotonic() if paced else POLL_S
        connection.poll(min(max(pause_s, SHORTEST_PAUSE_S), POLL_S))


def open_outputs(context: Context) -> Iterator[Output]:
    yield SparkplugOutput(context.config, context.machines, context.state_dir)
