"""A waitress server in a thread, held to a share of the processor and a number of connections."""

import logging
import socket
import threading
import time
from collections.abc import Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from waitress import wasyncore
from waitress.channel import HTTPChannel
from waitress.server import BaseWSGIServer, create_server

MAX_CONNECTIONS = 64
THREADS = 4
"""An export and a command to a hung point each hold one for seconds."""
MAX_HEADER_BYTES = 32_768
MAX_BODY_BYTES = 4096
IDLE_TIMEOUT_S = 20.0
CPU_SHARE = 0.1
CPU_BURST_S = 0.3
LONGEST_REST_S = 2.0
"""Or one query of a year's history, which runs outside the GIL, would make every open page go stale."""


class CpuAllowance:
    """The server shares the GIL with acquisition, so its threads sleep off what they overspend."""

    def __init__(self) -> None:
        self._paid_at_s = 0.0
        self._charged = threading.local()
        self._lock = threading.Lock()

    def rest(self) -> None:
        cpu_s, now_s = time.thread_time(), time.monotonic()
        spent_s, self._charged.cpu_s = cpu_s - getattr(self._charged, "cpu_s", 0.0), cpu_s
        with self._lock:
            owed_s = max(self._paid_at_s - now_s, -CPU_BURST_S / CPU_SHARE) + spent_s / CPU_SHARE
            owed_s = min(owed_s, LONGEST_REST_S)
            self._paid_at_s = now_s + owed_s
        if owed_s > 0:
            time.sleep(owed_s)


class Server:
    def __init__(self, application: WSGIApplication, listener: socket.socket) -> None:
        # It warns of every queued request, which would let any client fill the journal.
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        self._application = application
        self._allowance = CpuAllowance()
        self._sockets: dict[int, Any] = {}
        server = create_server(
            self._respond,
            map=self._sockets,
            sockets=[listener],
            threads=THREADS,
            connection_limit=2 * MAX_CONNECTIONS,
            max_request_header_size=MAX_HEADER_BYTES,
            max_request_body_size=MAX_BODY_BYTES,
            outbuf_high_watermark=1 << 18,
            log_socket_errors=False,
            ident="edgeagent",
        )
        assert isinstance(server, BaseWSGIServer)  # It is, for a single socket.
        self._server = server
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="web", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._server.pull_trigger()
        self._thread.join()
        self._drop_connections(keep=0)
        self._server.task_dispatcher.shutdown()
        self._server.close()

    def _respond(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        self._allowance.rest()
        return self._application(environ, start_response)

    def _run(self) -> None:
        while not self._closing.is_set():
            wasyncore.loop(timeout=1, use_poll=True, map=self._sockets, count=1)
            self._drop_connections(keep=MAX_CONNECTIONS)
            self._allowance.rest()

    def _drop_connections(self, keep: int) -> None:
        """Drop the idle and the oldest.

        Waitress by itself keeps a client that drips or never reads, and enough of those shut out the rest.
        """
        newest_first = [each for each in reversed(self._sockets.values()) if isinstance(each, HTTPChannel)]
        idle_since_s = time.time() - IDLE_TIMEOUT_S
        for place, channel in enumerate(newest_first):
            if place >= keep or channel.last_activity < idle_since_s:
                channel.handle_close()
