"""How `export` and `report` reach the history of a running agent, which keeps its stores locked.

Each connection to a socket in the state folder carries one question and its answer. Nothing can be changed
through it.
"""

import logging
import socket
from pathlib import Path
from typing import Any, get_type_hints

import msgspec

from edgeagent.errors import InputError
from edgeagent.outputs.local_socket import LocalServer, socket_address
from edgeagent.outputs.queries import Answer, AnyQuery, Query, Stores

log = logging.getLogger(__name__)

SOCKET_NAME = "history.sock"
MAX_QUESTION_BYTES = 100_000
QUESTION_TIMEOUT_S = 5.0
ANSWER_TIMEOUT_S = 60.0


# MessagePack, since JSON has no NaN for the holes in a chart.
class _Reply(msgspec.Struct):
    answer: bytes = b""
    error: str | None = None


class QueryServer:
    """It answers one question at a time, which bounds what readers can cost the agent."""

    def __init__(self, state_dir: Path, stores: Stores) -> None:
        self._path, self._stores = state_dir / SOCKET_NAME, stores
        self._server = LocalServer(self._path, self._serve)

    def start(self) -> None:
        try:
            self._server.start()
        except OSError as error:
            log.warning("export and report need the agent stopped: cannot make %s: %s", self._path, error)

    def close(self) -> None:
        self._server.close(QUESTION_TIMEOUT_S)  # The stores are closed next.

    def _serve(self, link: socket.socket) -> None:
        with link, link.makefile("rb") as stream:
            link.settimeout(QUESTION_TIMEOUT_S)
            link.sendall(msgspec.msgpack.encode(self._reply(stream.read(MAX_QUESTION_BYTES))))

    def _reply(self, question: bytes) -> _Reply:
        try:
            query = msgspec.msgpack.decode(question, type=AnyQuery)
            return _Reply(msgspec.msgpack.encode(query.answer(self._stores)))
        except InputError as error:
            return _Reply(error=str(error))
        except (msgspec.DecodeError, UnicodeError):
            return _Reply(error="the agent does not know this question; restart it if it has been upgraded")
        except Exception as error:
            log.exception("cannot answer a question on the history")
            return _Reply(error=f"the agent could not answer ({error!r}); see its log")


def ask_agent(state_dir: Path, query: Query[Answer]) -> Answer:
    try:
        with socket.socket(socket.AF_UNIX) as link, link.makefile("rb") as stream:
            link.settimeout(ANSWER_TIMEOUT_S)
            with socket_address(state_dir / SOCKET_NAME) as address:
                link.connect(address)
            link.sendall(msgspec.msgpack.encode(query))
            link.shutdown(socket.SHUT_WR)
            reply = msgspec.msgpack.decode(stream.read(), type=_Reply)
    except PermissionError:
        raise InputError(f"not allowed to read the history in {state_dir}; try again with sudo") from None
    except (OSError, msgspec.DecodeError):
        raise InputError(f"the agent in {state_dir} does not answer; try again, or stop it first") from None
    if reply.error is not None:
        raise InputError(reply.error)
    kind: Any = get_type_hints(query.answer)["return"]
    return msgspec.msgpack.decode(reply.answer, type=kind)
