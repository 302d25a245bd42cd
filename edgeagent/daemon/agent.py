"""The main thread: starts the points, reports on the agent's health, and stops cleanly."""

import gc
import logging
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import NamedTuple, Self

from edgeagent import __version__, dsp
from edgeagent.config.agent import AgentConfig, SiteConfig
from edgeagent.daemon import systemd
from edgeagent.daemon.allocator import tune_allocator
from edgeagent.daemon.compiler_pages import release_compiler_pages
from edgeagent.daemon.control import ControlServer, Request
from edgeagent.daemon.pipeline import Pipeline, cause_of
from edgeagent.daemon.plan import plan_points
from edgeagent.daemon.point import Point
from edgeagent.daemon.point_set import STOP_DEADLINE_S
from edgeagent.daemon.reload import Plan
from edgeagent.daemon.requests import Requests
from edgeagent.daemon.sharing import blocks_for
from edgeagent.daemon.workers.pool import Pool, usable_cores
from edgeagent.errors import InputError
from edgeagent.monitor.reading import Measurement
from edgeagent.outputs.contract import Output
from edgeagent.outputs.messages import HEARTBEAT_S, HealthMessage
from edgeagent.problems import Problems
from edgeagent.signals import Block
from edgeagent.states import Command
from edgeagent.storage.state_folder import StateFolder

log = logging.getLogger(__name__)

TICK_S = 0.2


class Reloading(NamedTuple):
    read_config: Callable[[], AgentConfig]
    hangups: list[int]
    """The handler of SIGHUP appends to it, since it may take no lock."""


class Agent:
    """Enter it to open the stores and outputs, then call `run`."""

    def __init__(self, config: SiteConfig, points: Sequence[Point], outputs: Sequence[Output] = ()) -> None:
        self._first_plan = Plan(config, points)
        self._more_outputs = outputs
        self._wake = threading.Event()
        self._requests = Requests("the agent", self._wake.set)
        self._problems = Problems()
        self._reloading: Reloading | None = None
        self._stopping = False
        self._health_due_s = 0.0
        self._folder: StateFolder | None = None
        self._pool: Pool | None = None

    def __enter__(self) -> Self:
        tune_allocator()
        dsp.warm_up()  # Before the signal handlers, so that Ctrl-C ends a long compilation at once.
        release_compiler_pages()
        # Collecting the libraries' objects would delay a message, and give each worker its own copy of them.
        gc.freeze()
        with ExitStack() as resources:
            for number in (signal.SIGTERM, signal.SIGINT):
                resources.callback(signal.signal, number, signal.signal(number, lambda *_: self.stop()))
            self._open(resources)
            self._resources = resources.pop_all()
        return self

    def _open(self, resources: ExitStack) -> None:
        config = self._first_plan.config
        if self._pool_size():
            self._pool = Pool(self._pool_size())
            resources.callback(self._pool.close)
        if config.state_dir:
            self._folder = StateFolder(config.state_dir, config.storage)
            resources.callback(self._folder.close)
        self._pipeline = Pipeline(
            self._first_plan, self, self._folder, self._more_outputs, self._wake, self._pool
        )
        self._points, self._outputs = self._pipeline.points, self._pipeline.outputs
        resources.callback(self._outputs.close_all)
        self._saving = resources.enter_context(ExitStack())
        self._saving.callback(self._points.close)
        self._pipeline.open()
        if config.state_dir:
            self._saving.callback(ControlServer(config.state_dir, self).close)

    def _pool_size(self) -> int:
        config, cores = self._first_plan.config, usable_cores()
        if config.workers is not None:
            return config.workers
        # A reload may add points, when it is too late to fork.
        may_be_several = len(self._first_plan.points) > 1 or isinstance(config, AgentConfig)
        return cores if cores > 1 and may_be_several else 0

    def __exit__(self, *_: object) -> None:
        self._resources.close()
        self._points.runners = {}  # A server's thread may outlive us, and soxr would report leaks.

    @property
    def point_names(self) -> list[str]:
        return list(self._pipeline.plan.infos)

    def command(self, command: Command, point: str) -> None:
        self._points.named(point).command(command)

    def set_rpm(self, point: str, rpm: float | None) -> None:
        if runner := self._points.runners.get(point):
            runner.drive.set_rpm(rpm)

    def set_running(self, point: str, running: bool | None) -> None:
        if runner := self._points.runners.get(point):
            runner.drive.set_running(running)

    def rename(self, old: str, new: str) -> None:
        self._points.named(new).take_over(old)
        self._health_due_s = 0.0
        self._requests.ask(lambda: self._pipeline.hand_over_modbus_block(old, new))

    def forget(self, name: str) -> None:
        assert self._folder
        self._folder.forget(name)
        self._health_due_s = 0.0

    def save(self) -> None:
        self._points.save()
        if self._folder:
            self._folder.history.save()

    def reload(self) -> str:
        return self._requests.ask(self._reload)

    def listen(self, request: Request) -> Iterator[bytes] | None:
        return blocks_for(request, self._points.feeds)

    def url_of(self, output_name: str) -> str | None:
        outputs = (runner.output for runner in self._outputs.runners())
        return next((output.url for output in outputs if output.name == output_name), None)

    def latest(self, point: str) -> Measurement | None:
        runner = self._points.runners.get(point)
        return runner.latest if runner else None

    def rejected(self, point: str) -> Block | None:
        runner = self._points.runners.get(point)
        return runner.rejected if runner else None

    def stop(self) -> None:
        # Only a flag: a signal handler that took a lock could find its own thread holding it.
        self._stopping = True

    def run(self, reloading: Reloading | None = None) -> int:
        """Monitor until the sources end or a signal comes, and return the exit status."""
        self._reloading = reloading
        self._started_s = self._reported_s = time.monotonic()
        self._reported_cpu_s = time.process_time()
        self._pipeline.start()
        systemd.notify("READY=1")
        try:
            self._supervise()
        finally:
            systemd.notify("STOPPING=1")
            self._requests.close()
            self._points.stop()
            if self._pool:  # A point that waits for a hung worker has yet to save.
                self._pool.end_silent(STOP_DEADLINE_S / 2)
                self._points.stop()
        self._raise_any_failure()
        self._saving.close()
        self._drain_outputs()
        self._report_health()
        delivered = self._deliver_the_rest()
        self._raise_any_failure()
        return int(not delivered or any(feed.last_failure or feed.stuck for feed in self._points.feeds))

    def _failure(self) -> BaseException | None:
        failures = [runner.failure for runner in self._points.runners.values()]
        failures += [runner.failure for runner in self._outputs.runners()]
        return next(filter(None, failures), None)

    def _raise_any_failure(self) -> None:
        if failure := self._failure():
            raise failure

    def _supervise(self) -> None:
        watchdog_s = systemd.watchdog_interval_s()
        fed_s, turns_when_fed = 0.0, dict.fromkeys(self._points.runners.values(), 0)
        self._health_due_s = time.monotonic() + 1
        while not self._stopping:
            self._serve_requests()
            running = [runner for runner in self._points.runners.values() if not runner.finished]
            if not running or self._failure():
                return
            if any(feed.stuck for feed in self._points.feeds):
                log.error("a sensor's driver hangs; exiting, since only a restart frees the device")
                return
            now_s = time.monotonic()
            progressed = all(runner.turns > turns_when_fed.get(runner, 0) for runner in running)
            if watchdog_s and now_s - fed_s >= watchdog_s and progressed:
                systemd.notify("WATCHDOG=1")
                fed_s, turns_when_fed = now_s, {runner: runner.turns for runner in running}
            if now_s >= self._health_due_s:
                self._health_due_s = now_s + HEARTBEAT_S
                self._report_health()
            self._wake.wait(TICK_S)
            self._wake.clear()

    def _serve_requests(self) -> None:
        self._requests.serve()
        if self._reloading and self._reloading.hangups:
            self._reloading.hangups.clear()
            with suppress(InputError):  # It has been logged and listed.
                self._reload()

    def _reload(self) -> str:
        if self._reloading is None:
            raise InputError("this run has no config file to reload")
        self._health_due_s = 0.0
        self._problems.clear("reload")
        try:
            systemd.use_fresh_credentials()
            config = self._reloading.read_config()
            text = f"reloaded the config: {self._pipeline.change_to(Plan(config, plan_points(config)))}"
        except Exception as error:  # Whatever is wrong with a new config must not end the watch.
            text = f"the config was not reloaded, and the earlier one runs on: {cause_of(error)}"
            self._problems.report("reload", text)
            raise InputError(text) from None
        log.info("%s", text)
        return text

    def _drain_outputs(self) -> None:
        for output in self._outputs.runners():
            output.drain()

    def _deliver_the_rest(self) -> bool:
        """A replay that has ended waits for its receivers. A service that is told to stop has its outbox."""
        if any(feed.live for feed in self._points.feeds):
            return True
        self._drain_outputs()
        give_up_s = time.monotonic() + STOP_DEADLINE_S
        while sending := [
            status for output in self._outputs.runners() if (status := output.status()).sending
        ]:
            if not self._stopping:
                give_up_s = time.monotonic() + STOP_DEADLINE_S
            elif time.monotonic() > give_up_s or not any(status.stranded for status in sending):
                break
            systemd.notify("WATCHDOG=1")
            time.sleep(TICK_S / 4)
        statuses = [
            output.status() for output in self._outputs.runners() if output.output.timing == "stores_events"
        ]
        if undelivered := sum(status.dropped + status.stranded for status in statuses):
            log.error("%d messages were not delivered", undelivered)
        return not undelivered

    def _report_health(self) -> None:
        now_s, cpu_s = time.monotonic(), time.process_time() + (self._pool.cpu_s if self._pool else 0)
        statuses = [output.status() for output in self._outputs.runners()]
        problems = self._problems() + self._pipeline.problems()
        problems += self._folder.problems() if self._folder else []
        problems += self._pool.problems() if self._pool else []
        problems += [problem for status in statuses for problem in status.problems]
        problems += [problem for runner in self._points.runners.values() for problem in runner.problems()]
        since_s = max(now_s - self._reported_s, 1e-3)
        self._pipeline.bus.publish(
            HealthMessage,
            time.time(),
            version=__version__,
            uptime_s=round(now_s - self._started_s, 1),
            load=round((cpu_s - self._reported_cpu_s) / since_s, 4),
            backlog=sum(status.backlog for status in statuses),
            dropped_messages=sum(status.dropped for status in statuses),
            points={name: runner.health(since_s) for name, runner in self._points.runners.items()},
            problems=problems,
        )
        self._reported_s, self._reported_cpu_s = now_s, cpu_s
