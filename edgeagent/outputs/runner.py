"""One output behind a thread, a bounded queue and an error guard, so that it can hold up nothing else."""

import logging
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from edgeagent.errors import InputError
from edgeagent.outputs.commit import Commit, Stage
from edgeagent.outputs.contract import Output, Status
from edgeagent.outputs.messages import EventMessage, MeasurementMessage, Message, StateMessage
from edgeagent.problems import DROP_NOTICE_S, Problems

log = logging.getLogger(__name__)

MAX_QUEUED = 5000
REPLAY_QUEUED = 100
"""A source that can wait does so from here on."""
IN_ORDER_S = 0.5
"""How long a message that waits for the disk keeps its place, before others pass it."""
BUSY_POLL_S = 0.02
IDLE_POLL_S = 0.25
RESTART_S = 5.0
SLOW_S = 1.0
HUNG_S = 10.0
"""Longer than a few syncs of a slow card."""
FAILURE_NOTICE_S = 60.0


@dataclass(eq=False, slots=True)
class _Item:
    message: Message
    commit: Commit | None
    stage: Stage
    """What the commit must have reached before the output gets the message."""
    confirms: bool
    queued_s: float = field(default_factory=time.monotonic)

    @property
    def point(self) -> str | None:
        return self.message.point if isinstance(self.message, EventMessage | StateMessage) else None

    def stays_behind(self, earlier: "_Item") -> bool:
        """One point's events and states keep their order, unless the save awaits the event.

        Two changes can share a save, and the state of the first would then wait for the event of the second.
        """
        return self.point == earlier.point and not (
            self.confirms and isinstance(earlier.message, StateMessage)
        )

    def wait(self, timeout_s: float) -> bool:
        return self.commit is None or self.commit.wait_for(self.stage, timeout_s)

    def finish(self) -> None:
        if self.commit and self.confirms:
            self.commit.confirm_event()


class Runner:
    """No method but `close` waits for the output."""

    def __init__(self, output: Output) -> None:
        self.output = output
        self.failure: Exception | None = None
        """What a required output raised."""
        self._queue: deque[_Item] = deque()
        self._waiting_for_disk: list[_Item] = []
        self._unfinished = self._dropped = 0
        self._changed = threading.Condition()
        self._problems = Problems()
        self._status = Status()
        self._called_s: float | None = None
        self._started = self._draining = self._closing = False
        self._thread = threading.Thread(target=self._run, name=f"output {output.name}", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def put(self, message: Message, commit: Commit | None = None) -> None:
        timing, is_event = self.output.timing, isinstance(message, EventMessage)
        stores = is_event and timing == "stores_events"
        stage = Stage.WAVEFORM_SAVED if stores else Stage.EVENT_STORED if is_event else Stage.BASELINE_SAVED
        confirms = stores and self._call_s() < HUNG_S
        if commit and confirms:
            commit.expect_event()
        with self._changed:
            self._queue.append(_Item(message, None if timing == "at_once" else commit, stage, confirms))
            self._unfinished += 1
            if len(self._queue) > MAX_QUEUED and not self.output.required:
                self._drop_one()
            self._changed.notify_all()

    def status(self) -> Status:
        with self._changed:
            status, unfinished = self._status, self._unfinished
        if self._call_s() >= HUNG_S:
            self._problems.report("hung", f"the {self.output.name} output does not respond")
        else:
            self._problems.clear("hung")
        worth_waiting = self._worth_waiting()
        return replace(
            status,
            problems=[*status.problems, *self._problems()],
            dropped=status.dropped + self._dropped,
            sending=worth_waiting and (status.sending or unfinished > 0),
            full=worth_waiting and (status.full or unfinished >= REPLAY_QUEUED),
        )

    def drain(self) -> None:
        """Wait until the output has had every message, or hangs. From here on, its status is kept fresh."""
        with self._changed:
            self._draining = True
            self._changed.notify_all()
            while self._unfinished and self._thread.is_alive() and not self._stuck():
                self._changed.wait(BUSY_POLL_S)

    def close(self) -> None:
        """An output that hangs is left behind."""
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        if self._thread.ident is None:
            self.start()
        self.drain()
        if not self._unfinished:
            self._thread.join(HUNG_S)
        if (lost := self._dropped + self._unfinished) and not self.failure:
            log.warning("%d messages did not reach the %s output", lost, self.output.name)

    def _call_s(self) -> float:
        called_s = self._called_s
        return 0.0 if called_s is None else time.monotonic() - called_s

    def _stuck(self) -> bool:
        limit_s = HUNG_S if self.output.timing == "stores_events" else SLOW_S
        return self._call_s() >= limit_s or ("start" in self._problems and not self._started)

    def _worth_waiting(self) -> bool:
        return self.failure is None and (self.output.required or not self._stuck())

    def _drop_one(self) -> None:
        """The oldest measurement goes first, and an event last."""
        spare = (item for item in self._queue if isinstance(item.message, MeasurementMessage))
        repeated = (item for item in self._queue if not isinstance(item.message, EventMessage))
        item = next(spare, None) or next(repeated, self._queue[0])
        self._queue.remove(item)
        self._finish(item, dropped=True)
        text = f"the {self.output.name} output cannot keep up, and loses messages"
        self._problems.report("full", text, DROP_NOTICE_S)

    def _finish(self, item: _Item, dropped: bool) -> None:
        item.finish()
        with self._changed:
            self._unfinished -= 1
            self._dropped += dropped
            self._changed.notify_all()

    def _run(self) -> None:
        while not self._start_output():
            with self._changed:
                if self._changed.wait_for(lambda: self._closing, RESTART_S):
                    break
        while self._started and (self._unfinished or not self._closing):
            item = self._next()
            published = item is not None and self._call("publish", self.output.publish, item.message)
            self._call("status", self._read_status)
            if item:
                self._finish(item, dropped=not published)
        self._call("close", self.output.close)

    def _start_output(self) -> bool:
        self._started = not (self._closing and not self._unfinished) and self._call(
            "start", self.output.start
        )
        if self._started:
            self._problems.clear("start")
        return self._started

    def _read_status(self) -> None:
        self._status = self.output.status()

    def _next(self) -> _Item | None:
        blocked: dict[object, _Item] = {}  # One of each kind for each point stands for the others.
        for item in self._waiting_for_disk:
            if not any(map(item.stays_behind, blocked.values())) and item.wait(0):
                self._waiting_for_disk.remove(item)
                return item
            blocked[item.point, type(item.message)] = item
        with self._changed:
            busy = blocked or self._status.full or self._draining
            if not self._queue:
                self._changed.wait(BUSY_POLL_S if busy else IDLE_POLL_S)
            if not self._queue:
                return None
            item = self._queue.popleft()
        while self.output.required and not item.wait(IDLE_POLL_S):
            pass
        behind = any(map(item.stays_behind, blocked.values()))
        if not behind and item.wait(item.queued_s + IN_ORDER_S - time.monotonic()):
            return item
        self._waiting_for_disk.append(item)
        return None

    def _call(self, what: str, method: Callable[..., None], *arguments: Message) -> bool:
        self._called_s = time.monotonic()
        try:
            method(*arguments)
        except Exception as error:
            if self.output.required:
                self.failure = self.failure or error
                return False
            # Only these are worded for users. Another's text may quote a secret, such as a URL.
            cause = error if isinstance(error, InputError) else getattr(error, "strerror", None)
            if what not in self._problems and not cause:
                log.error("%s", "".join(traceback.format_tb(error.__traceback__)))
            text = f"the {self.output.name} output failed: {cause or type(error).__name__}"
            self._problems.report(what, text, FAILURE_NOTICE_S)
            return False
        finally:
            self._called_s = None
        return True
