"""The MQTT output. One thread owns the connection; all others only queue and wake it."""

import logging
import socket
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from edgeagent.config.delivery import MqttConfig, StorageConfig
from edgeagent.outputs.contract import Output, Status
from edgeagent.outputs.messages import Message, device_topic, encode, kind_of, topic_of
from edgeagent.outputs.mqtt.client import make_client, speaks_version_5
from edgeagent.outputs.mqtt.connection import BrokerError, connect
from edgeagent.outputs.mqtt.pace import Pace
from edgeagent.outputs.mqtt.presence import Presence, client_id, status_topic
from edgeagent.outputs.mqtt.queue import LIVE_BACKLOG, SendQueue
from edgeagent.outputs.mqtt.reconnect import keep_connected
from edgeagent.outputs.mqtt.refusals import Refusals
from edgeagent.outputs.mqtt.session import OverdueError, Session
from edgeagent.outputs.mqtt.subscriptions import Listener, Subscriber, Subscription, guarded
from edgeagent.problems import Problems
from edgeagent.storage.outbox import Entry, Outbox
from edgeagent.storage.point_record import PointRecord

log = logging.getLogger(__name__)

SUBSCRIBERS_RETURN_S = 3.0
"""How long the backlog waits after an outage, since subscribers that lost the broker are reconnecting too."""
CLOSE_S = 2.0
ACK_TIMEOUT_S = 5.0
LONGEST_ACK_TIMEOUT_S = 60.0
PROMPT_RETURN_S = 3.0
"""A broker that takes a new login this soon after an overdue answer was there all along."""
NO_ACKNOWLEDGEMENTS = "the broker allows only QoS 0, so messages can be lost unnoticed when the link fails"


class MqttOutput(Output):
    """With no `state_dir`, unacknowledged messages wait in memory only."""

    name = "MQTT"
    timing = "stores_events"

    def __init__(
        self,
        config: MqttConfig,
        device: str,
        state_dir: Path | None,
        storage: StorageConfig,
        record: PointRecord | None = None,
    ) -> None:
        self.retained_topics = [lambda point: [device_topic(device, point, "state")]]
        """Each gives topics that are to be cleared when a point's name has gone."""
        self._config = config
        self._record = record
        self._clearing: set[str] = set()
        self._client_id = client_id(config, device, state_dir)
        make_client(config, self._client_id)  # A bad password file or certificate is refused at the start.
        self._status_topic = status_topic(device)
        self._outbox = Outbox(state_dir, storage.outbox_mb * 1e6)
        self._queue = SendQueue(self._outbox)
        self._problems = Problems()
        self._refusals = Refusals()
        self._pace = Pace(config.max_messages_per_s)
        self._ack_timeout_s = ACK_TIMEOUT_S
        self._broker_retains = True
        self._overdue: tuple[float, float] | None = None
        """When the message that ended the last connection was sent, and when it was given up."""
        self._presence = Presence(device, self._problems, self._announce_online)
        self._session: Session | None = None
        self._subscriptions: list[Subscription] = []
        self._connect_listeners: list[Callable[[], None]] = []
        self._progress = threading.Condition()
        self._leaving = threading.Event()
        self._waker, self._woken = socket.socketpair()
        self._waker.setblocking(False)
        self._woken.setblocking(False)
        self._thread = threading.Thread(target=self._keep_connected, name="mqtt", daemon=True)
        self.subscribe(self._status_topic, self._presence.on_status)
        self.subscribe(device_topic(device, "health"), self._presence.on_health)

    def start(self) -> None:
        self._thread.start()

    def publish(self, message: Message) -> None:
        kind = kind_of(message)
        self._presence.boot_id = message.boot_id
        self._queue.put(
            Entry(topic_of(message), encode(message), kind == "event", kind in ("state", "health"))
        )
        if kind == "state":
            self._queue.stop_awaiting_state()
        elif kind == "health" and not self._broker_retains:
            self._announce_online()  # Or a later subscriber would never hear it.
        self._clear_retired_names()
        self._wake()

    def send(self, topic: str, payload: bytes, retain: bool) -> None:
        """For what is resent on every connection: dropped while there is none, or by a newer payload."""
        if self.connected:
            self._queue.put_passing(Entry(topic, payload, retain=retain))
            self._wake()

    def subscribe(
        self,
        topic: str,
        listener: Listener,
        retain_as_published: bool = False,
        exact_topics: Sequence[str] = (),
    ) -> None:
        self._subscriptions.append(Subscription(topic, listener, retain_as_published, exact_topics))
        self._wake()

    def on_connect(self, listener: Callable[[], None]) -> None:
        self._connect_listeners.append(listener)
        if self.connected:
            guarded(listener)

    @property
    def connected(self) -> bool:
        return self._session is not None

    def status(self) -> Status:
        session, waiting, backlog = self._session, len(self._queue), len(self._outbox)
        locked_out = session is not None and session.locked_out
        # In an outage a replay goes on, if there is an outbox on disk.
        bridged = self._outbox.has_disk_room and (session is None or backlog > 2 * LIVE_BACKLOG)
        return Status(
            problems=self._problems() + self._queue.problems() + self._outbox.problems(),
            backlog=backlog,
            dropped=self._outbox.dropped,
            stranded=backlog if locked_out or not self._outbox.is_on_disk else self._queue.forbidden,
            sending=waiting > 0 and not locked_out,
            full=waiting >= LIVE_BACKLOG and not (bridged or locked_out),
        )

    def close(self) -> None:
        if self._thread.is_alive():
            self._wait_for(lambda: not (self.connected and self.status().sending))
            self._leaving.set()
            self._wake()
            # A thread that is stuck in a look-up or a handshake is left behind: it has announced nothing.
            self._wait_for(lambda: not self.connected)
        else:
            self._woken.close()
        self._outbox.close()
        self._waker.close()

    def _clear_retired_names(self) -> None:
        if record := self._record:
            retired = record.retired
            for name in retired - self._clearing:
                topics = [topic for topics_of in self.retained_topics for topic in topics_of(name)]
                self._queue.clear_retained(topics, partial(record.cleared, name))
            self._clearing = set(retired)

    def _wait_for(self, condition: Callable[[], bool]) -> None:
        with self._progress:
            self._progress.wait_for(condition, CLOSE_S)

    def _note_progress(self) -> None:
        with self._progress:
            self._progress.notify_all()

    def _wake(self) -> None:
        with suppress(OSError):
            self._waker.send(b"!")

    def _announce_online(self) -> None:
        if not self._leaving.is_set():
            self.send(self._status_topic, b"online", retain=True)

    def _keep_connected(self) -> None:
        def is_urgent() -> bool:
            return self._refusals.narrowing_down or self._overdue is not None

        keep_connected(self._connect_and_serve, self._leaving, self._problems, is_urgent)
        self._woken.close()

    def _connect_and_serve(self, after_outage: bool) -> None:
        overdue, self._overdue = self._overdue, None
        connection = connect(self._config, self._client_id, self._status_topic)
        ignored = overdue is not None and time.monotonic() - overdue[1] < PROMPT_RETURN_S
        if after_outage or len(self._outbox) > LIVE_BACKLOG:
            self._queue.start_over()
        broker_was_away = after_outage and not (ignored or self._refusals.narrowing_down)
        hold_s = SUBSCRIBERS_RETURN_S if broker_was_away else 0.0
        session = Session(connection, self._queue, self._refusals, self._problems, self._pace, hold_s)
        subscriber = Subscriber(connection, self._subscriptions, self._problems)
        if overdue and ignored:
            session.throttled(overdue[0])
        if connection.limits.qos:
            self._problems.clear("qos")
        else:
            self._problems.report("qos", NO_ACKNOWLEDGEMENTS)
        self._broker_retains, left_cleanly = connection.limits.retain, False
        try:
            self._problems.clear("link")
            self._session = session
            without = "" if connection.limits.retain else ", without retained messages"
            log.info("connected to the broker at %s%s", self._config.address, without)
            self._serve(session, subscriber)
            left_cleanly = session.leave(Entry(self._status_topic, b"offline", retain=True), CLOSE_S)
        except BrokerError as error:
            if isinstance(error, OverdueError):
                self._note_overdue(error.sent_s, session.accepted)
            raise BrokerError(f"lost the broker at {self._config.address}: {error}") from None
        finally:
            session.end()
            subscriber.end()
            connection.close(withdraw_will=left_cleanly)
            self._queue.start_over()
            self._session = None
            self._note_progress()

    def _note_overdue(self, sent_s: float, answered_others: bool) -> None:
        if answered_others:
            self._overdue = sent_s, time.monotonic()
        else:  # The link may simply be slower than the timeout.
            self._ack_timeout_s = min(2 * self._ack_timeout_s, LONGEST_ACK_TIMEOUT_S)

    def _serve(self, session: Session, subscriber: Subscriber) -> None:
        self._announce_online()
        if not speaks_version_5(self._config):
            self._presence.expect_echo()
        for listener in self._connect_listeners:
            guarded(listener)
        while not self._leaving.is_set():
            subscriber.request_what_is_due()
            session.send_what_may_go()
            self._note_progress()
            session.wait(self._woken, self._ack_timeout_s)
            self._presence.check_echo()
