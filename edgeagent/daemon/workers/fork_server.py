"""The process that workers are forked from.

A worker that is forked after the kernels have loaded shares their memory, but a process with threads cannot
safely fork. So this copy of the agent is made before its first thread, and does nothing but fork.
multiprocessing's own fork server is a new interpreter, which would load everything a second time.
"""

import os
import signal
import socket
import struct
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress

from edgeagent.daemon.workers.worker import serve

TIMEOUT_S = 10.0
_PID = struct.Struct("i")


class ForkServer:
    """Any thread may call it. Its methods raise OSError if it has ended, or cannot fork."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._link, theirs = socket.socketpair()
        with theirs:
            self._pid = _fork(theirs, _fork_on_request)
        self._link.settimeout(TIMEOUT_S)

    def start_worker(self, control: socket.socket) -> int:
        with self._lock:
            socket.send_fds(self._link, [_PID.pack(0)], [control.fileno()])
            try:
                answer = self._link.recv(_PID.size)
            except TimeoutError:
                self._link.close()  # A late answer would be taken for the next worker's.
                raise
            if not any(answer):
                raise ChildProcessError("no process could be started")
        return int(_PID.unpack(answer)[0])

    def kill(self, pid: int) -> None:
        """The server waits for a worker only now, so its number cannot have passed to another process."""
        with self._lock:
            self._link.sendall(_PID.pack(pid))

    def close(self) -> None:
        """Every worker ends with it."""
        self._link.close()
        os.kill(self._pid, signal.SIGCONT)
        os.waitpid(self._pid, 0)


def _fork(link: socket.socket, work: Callable[[socket.socket], None]) -> int:
    """The child keeps only `link` and the standard error."""
    if pid := os.fork():
        return pid
    try:
        # These may go to the whole group, and the agent still needs its workers while it stops.
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)
        nowhere = os.open(os.devnull, os.O_RDWR)
        for standard in {0, 1} - {link.fileno()}:
            os.dup2(nowhere, standard)
        for descriptor in map(int, os.listdir("/proc/self/fd")):  # noqa: PTH208
            if descriptor > 2 and descriptor != link.fileno():
                with suppress(OSError):  # It was the listing's own.
                    os.close(descriptor)
        work(link)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


def _fork_on_request(link: socket.socket) -> None:
    workers: set[int] = set()
    with suppress(ConnectionError):
        while (request := socket.recv_fds(link, _PID.size, 1))[0]:
            if descriptors := request[1]:
                pid = 0
                with socket.socket(fileno=descriptors[0]) as control, suppress(OSError):
                    workers.add(pid := _fork(control, serve))
                link.sendall(_PID.pack(pid))
            elif (pid := _PID.unpack(request[0])[0]) in workers:
                workers.remove(pid)
                _end(pid)
    for pid in workers:
        _end(pid)


def _end(pid: int) -> None:
    os.kill(pid, signal.SIGKILL)
    os.waitpid(pid, 0)
