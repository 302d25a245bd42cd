"""Local commands: one line of JSON each way, over a socket in the state folder.

The agent first sends an empty line, and the client waits for it. So no command lies in the socket of a hung
agent, to be carried out after its sender has given up.

The folder's permissions decide who may give them. Where it cannot hold a socket, being read-only or full,
one with no file takes its place. That has no permissions, so each side checks the other's user.
"""

import logging
import os
import socket
import struct
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Protocol

import msgspec

from edgeagent.errors import InputError, suggest
from edgeagent.outputs.commands import checked_command
from edgeagent.outputs.local_socket import LocalServer, socket_address
from edgeagent.states import Command

log = logging.getLogger(__name__)

SOCKET_NAME = "control.sock"
MAX_LINE_BYTES = 1_000_000
REQUEST_TIMEOUT_S = 10.0
GREETING_TIMEOUT_S = 20.0


class Request(msgspec.Struct):
    command: str
    point: str | None = None
    new_name: str = ""
    source: str = ""
    """For `listen`: a [point.source] table, as JSON."""


class _Reply(msgspec.Struct):
    answer: str = ""
    error: str | None = None


class Commandable(Protocol):
    """Each method raises InputError if it cannot do as asked."""

    @property
    def point_names(self) -> list[str]: ...

    def command(self, command: Command, point: str) -> None: ...
    def rename(self, old: str, new: str) -> None: ...
    def forget(self, name: str) -> None: ...
    def save(self) -> None: ...
    def reload(self) -> str: ...
    def listen(self, request: Request) -> Iterator[bytes] | None: ...


def _abstract_address(state_dir: Path) -> str:
    folder = state_dir.stat()
    return f"\0edgeagent-{folder.st_dev}-{folder.st_ino}"


def _is_trusted(link: socket.socket, state_dir: Path) -> bool:
    layout = struct.Struct("iII")
    _, user, _ = layout.unpack(link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, layout.size))
    return user in (0, os.geteuid(), state_dir.stat().st_uid)


class ControlServer:
    def __init__(self, state_dir: Path, agent: Commandable) -> None:
        self._state_dir, self._agent = state_dir, agent
        self._has_file = True
        self._server = LocalServer(state_dir / SOCKET_NAME, self._serve)
        try:
            self._start()
        except OSError as error:
            log.warning("local commands are off: cannot make a socket for %s: %s", state_dir, error.strerror)

    def close(self) -> None:
        self._server.close(REQUEST_TIMEOUT_S)

    def _start(self) -> None:
        try:
            self._server.start()
        except OSError:
            self._has_file = False
            self._server.start(_abstract_address(self._state_dir))

    def _serve(self, link: socket.socket) -> None:
        threading.Thread(target=self._converse, args=(link,), name="command", daemon=True).start()

    def _converse(self, link: socket.socket) -> None:
        with suppress(OSError), link:
            link.settimeout(REQUEST_TIMEOUT_S)
            link.sendall(b"\n")
            with link.makefile("rb") as lines:
                line = lines.readline(MAX_LINE_BYTES)
            try:
                if not (self._has_file or _is_trusted(link, self._state_dir)):
                    raise InputError(_not_allowed(self._state_dir))
                answer, stream = self._answer(msgspec.json.decode(line, type=Request))
                reply = _Reply(answer)
            except (ValueError, RecursionError) as error:
                reply, stream = _Reply(error=str(error)), ()
            link.sendall(msgspec.json.encode(reply) + b"\n")
            for chunk in stream:
                link.sendall(chunk)

    def _answer(self, request: Request) -> tuple[str, Iterable[bytes]]:
        """Only `listen` has a stream to follow its answer."""
        match request.command:
            case "listen":
                stream = self._agent.listen(request)
                return ("listening", stream) if stream else ("", ())
            case "reload":
                return self._agent.reload(), ()
            case "save":
                self._agent.save()
                return "saved", ()
        point = self._only_point() if request.point is None else request.point
        match request.command:
            case "rename" if request.new_name not in (names := self._agent.point_names):
                raise InputError(
                    f"the running agent has no point {request.new_name!r}; change the name in the config and "
                    f"reload first; {suggest(request.new_name, names)}"
                )
            case "rename":
                self._agent.rename(point, request.new_name)
            case "forget":
                self._agent.forget(point)
            case word:
                self._agent.command(checked_command(word), point)
        return point, ()

    def _only_point(self) -> str:
        first, *others = names = self._agent.point_names
        if others:
            raise InputError(f"name the point: one of {', '.join(map(repr, names))}")
        return first


def _not_allowed(state_dir: Path) -> str:
    return f"not allowed to reach the agent in {state_dir}; try again with sudo"


def _connect(link: socket.socket, state_dir: Path) -> bool:
    link.settimeout(GREETING_TIMEOUT_S)
    nobody_there = (FileNotFoundError, NotADirectoryError, ConnectionRefusedError)
    with suppress(*nobody_there), socket_address(state_dir / SOCKET_NAME) as address:
        link.connect(address)
        return True
    with suppress(*nobody_there):
        link.connect(_abstract_address(state_dir))
        if not _is_trusted(link, state_dir):
            raise InputError(f"the agent in {state_dir} runs as another user; give the command as that user")
        return True
    return False


def agent_runs_in(state_dir: Path) -> bool:
    try:
        with socket.socket(socket.AF_UNIX) as link:
            return _connect(link, state_dir)
    except (OSError, InputError):  # There is something, which this user cannot reach.
        return True


@contextmanager
def conversation(state_dir: Path, request: Request) -> Iterator[tuple[str | None, BinaryIO]]:
    """The agent's answer, or None if none runs in `state_dir`, and whatever it sends after that."""
    with socket.socket(socket.AF_UNIX) as link, link.makefile("rb") as stream:
        reply = None
        try:
            if _connect(link, state_dir):
                stream.readline()
                link.settimeout(None)  # From here on, only the agent can tell whether it was done.
                link.sendall(msgspec.json.encode(request) + b"\n")
                reply = msgspec.json.decode(stream.readline(MAX_LINE_BYTES), type=_Reply)
                link.settimeout(GREETING_TIMEOUT_S)
        except PermissionError:
            raise InputError(_not_allowed(state_dir)) from None
        except (TimeoutError, BlockingIOError):
            raise InputError(f"the agent in {state_dir} does not respond, so nothing was done") from None
        except (ConnectionError, msgspec.DecodeError):
            raise InputError(f"the agent in {state_dir} ended before it answered") from None
        if reply and reply.error is not None:
            raise InputError(reply.error)
        yield reply.answer if reply else None, stream


def send_command(state_dir: Path, command: str, point: str | None, new_name: str = "") -> str | None:
    """The answer, which for a point's command is its name, or None if no agent runs in `state_dir`."""
    with conversation(state_dir, Request(command, point, new_name)) as (answer, _):
        return answer
