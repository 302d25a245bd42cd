"""The page's addresses."""

import itertools
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec
from bottle import Bottle, HTTPError, HTTPResponse, request, response, static_file
from prometheus_client import generate_latest

from edgeagent.errors import InputError
from edgeagent.file_names import file_stem
from edgeagent.outputs.contract import Controls
from edgeagent.outputs.export import as_csv, event_table, trend_table
from edgeagent.outputs.messages import encode
from edgeagent.outputs.queries import Answer, Query
from edgeagent.outputs.web.access import Access, from_another_site
from edgeagent.outputs.web.board import Board
from edgeagent.outputs.web.metrics import Metrics
from edgeagent.outputs.web.signal_views import Choice, SignalViews
from edgeagent.states import Command
from edgeagent.storage.state_folder import StateFolder
from edgeagent.units import DAY_S

STATIC = Path(__file__).with_name("static")
SESSION_S = 400 * DAY_S
SPANS_S = {"recent": None, "day": DAY_S, "week": 7 * DAY_S, "month": 31 * DAY_S, "year": 366 * DAY_S}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class CommandRequest(msgspec.Struct):
    command: Command
    point: str
    not_after_s: float | None = None
    """On the clock of `clock_s`. A request can outwait its sender in the socket of a hung agent."""


class App(Bottle):
    def __init__(
        self, access: Access, board: Board, views: SignalViews, controls: Controls, folder: StateFolder | None
    ) -> None:
        super().__init__()
        self._access = access
        self._board = board
        self._controls = controls
        self._folder = folder
        self.add_hook("before_request", self._guard)
        self.add_hook("after_request", lambda: response.headers.update(HEADERS))
        self.install(_refusing_bad_input)
        self.get("/")(lambda: static_file("index.html", STATIC))
        self.get(r"/static/<name:re:(?:uplot/)?[a-zA-Z]+(?:\.[a-z]+)*\.(?:js|css|svg)>")(
            lambda name: static_file(name, STATIC)
        )
        self.get("/metrics")(self._metrics)
        self.get("/api/points")(lambda: _json(board.overview()))
        self.get("/api/frame")(lambda: _json(views.frame(_choice())))
        self.get("/api/spectra")(lambda: _json(views.dates(_query("point"))))
        self.get("/api/waterfall")(lambda: _json(views.waterfall(_choice(), _span_s())))
        self.get("/api/events")(lambda: _json(board.events(_query("point"))))
        self.get("/api/trend")(lambda: _json(board.trend(_query("point"), _span_s())))
        self.get("/api/export")(self._export)
        self.get("/api/waveform")(self._waveform)
        self.post("/api/command")(self._command)
        self.get("/login")(lambda: _to_page() if access.admits(request) else _login_page(""))
        self.post("/login")(self._login)

    def default_error_handler(self, error: HTTPError) -> str:
        response.content_type = "text/plain; charset=utf-8"
        return f"{error.body}\n"

    def _guard(self) -> None:
        if not self._access.knows_host(request):
            raise HTTPError(421, "this host name is not the agent's; add it to allowed_hosts under [web]")
        if request.method == "POST" and from_another_site(request):
            raise HTTPError(403, "another site cannot give commands")
        if not (
            request.path.startswith("/static/") or request.path == "/login" or self._access.admits(request)
        ):
            raise (
                _login_page("") if request.path == "/" else _unauthorized("a token is needed\n", "text/plain")
            )

    def _login(self) -> HTTPResponse:
        if not self._access.is_token(request.forms.get("token", "")):
            return _login_page("That token is wrong.")
        answer = _to_page()
        cookie = self._access.cookie_name, self._access.session
        answer.set_cookie(*cookie, httponly=True, samesite="lax", max_age=SESSION_S)
        return answer

    def _metrics(self) -> bytes:
        response.content_type = "text/plain; version=0.0.4; charset=utf-8"
        return generate_latest(Metrics(self._board.device, self._board.summaries(), self._board.health))

    def _export(self) -> Iterator[bytes]:
        point, what = _query("point"), "events" if _query("events") else "trend"
        span = self._board.span(point, _span_s())
        if (folder := self._folder) is None:
            raise InputError("this run keeps no history")

        def ask(query: Query[Answer]) -> Answer:
            return query.answer(folder)

        table = event_table if what == "events" else trend_table
        pieces = as_csv(table(ask, [point], *span), decimal_comma=bool(_query("decimal_comma")))
        heading = next(pieces)  # A history that cannot be read says so before the download starts.
        response.content_type = "text/csv; charset=utf-8"
        response.headers["Content-Disposition"] = f'attachment; filename="{file_stem(point)}-{what}.csv"'
        return itertools.chain([heading], pieces)

    def _waveform(self) -> HTTPResponse:
        if self._folder is None:
            raise InputError("this run keeps no waveforms")
        path = self._folder.waveforms.path(_query("name"))
        return static_file(path.name, path.parent, mimetype="audio/wav")

    def _command(self) -> None:
        # No form can send this type, and a script of another site has to ask first, which is refused.
        if request.content_type.partition(";")[0] != "application/json":
            raise HTTPError(415, "send the command as application/json")
        order = msgspec.json.decode(request.body.read(), type=CommandRequest)
        if order.not_after_s is not None and time.monotonic() > order.not_after_s:
            raise HTTPError(409, "the command reached the agent too late, so nothing was done")
        self._controls.command(order.command, order.point)
        response.status = 204


def _refusing_bad_input(route: Callable[..., Any]) -> Callable[..., Any]:
    def refusing(**arguments: str) -> Any:
        try:
            return route(**arguments)
        except (InputError, msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise HTTPError(400, str(error)) from error

    return refusing


def _query(key: str) -> str:
    return str(request.query.getunicode(key, ""))


def _choice() -> Choice:
    return msgspec.convert({key: _query(key) for key in Choice.__struct_fields__ if _query(key)}, Choice)


def _span_s() -> float | None:
    if (span := _query("span")) not in SPANS_S:
        raise InputError(f"span must be one of {', '.join(SPANS_S)}")
    return SPANS_S[span]


def _to_page() -> HTTPResponse:
    """With no fragment of its own, so that the browser keeps the one that names a point."""
    return HTTPResponse(status=303, Location="./")


def _json(value: object) -> bytes:
    response.content_type = "application/json"
    return encode(value)


def _unauthorized(body: str, content_type: str) -> HTTPResponse:
    return HTTPResponse(
        body, 401, {"WWW-Authenticate": "Bearer", "Content-Type": f"{content_type}; charset=utf-8"}
    )


def _login_page(complaint: str) -> HTTPResponse:
    return _unauthorized((STATIC / "login.html").read_text("utf-8").format(complaint=complaint), "text/html")
