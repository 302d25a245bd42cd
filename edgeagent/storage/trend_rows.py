"""The table of trends: each point's worst values by the minute, the hour and the day."""

import sqlite3
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from edgeagent.monitor.indicators import LEVEL_BY_KEY
from edgeagent.units import DAY_S, HOUR_S, MINUTE_S

STEPS_S = (MINUTE_S, HOUR_S, DAY_S)
HEALTH = "health_score"
LEVELS = tuple(LEVEL_BY_KEY)
"""These have columns, so a new one needs a migration. Any other value is kept by its name."""
# From least to most worth showing. The store holds the index.
STATES = ("stopped", "ok", "learning", "sensor_fault", "warning", "alarm")

POINT_ID = "(SELECT id FROM points WHERE name = ?)"
_NUMBERS = (HEALTH, "rpm", *LEVELS)
_COLUMNS = f"time_s, state, step_s, watched_s, more, {', '.join(_NUMBERS)}"
_decode_more = msgspec.msgpack.Decoder(dict[str, float]).decode


@dataclass(slots=True)
class TrendRow:
    time_s: float
    state: str
    values: dict[str, int | float] = field(default_factory=dict)
    """The lowest health score, which is whole, and the highest of everything else."""
    step_s: int = 0
    """How long a time it covers from `time_s`; 0 for a single measurement."""
    watched_s: int = 0
    """The whole minutes of that in which the agent ran and the sensor worked."""

    def absorb(self, other: "TrendRow") -> None:
        self.state = max(self.state, other.state, key=STATES.index)
        self.watched_s = min(self.watched_s + other.watched_s, self.step_s)
        for name, value in other.values.items():
            self.values[name] = (min if name == HEALTH else max)(value, self.values.get(name, value))

    def widened(self, step_s: int) -> "TrendRow":
        start_s = int(self.time_s // step_s * step_s)
        return replace(self, time_s=start_s, step_s=step_s, values=dict(self.values))


def read(
    connection: sqlite3.Connection, point: str, step_s: int, from_s: float, to_s: float, limit: int = -1
) -> list[TrendRow]:
    """Those that start from `from_s` and before `to_s`, oldest first."""
    where = f"step_s = ? AND time_s >= ? AND time_s < ? AND point = {POINT_ID}"
    query = f"SELECT {_COLUMNS} FROM trends WHERE {where} ORDER BY time_s LIMIT ?"
    return [_row(*values) for values in connection.execute(query, (step_s, from_s, to_s, point, limit))]


def read_finest(
    connection: sqlite3.Connection, point: str, step_s: int, from_s: float, to_s: float, limit: int = -1
) -> list[TrendRow]:
    """As `read`, with coarser rows for the time whose rows of `step_s` have made room."""
    rows: list[TrendRow] = []
    for each_s in STEPS_S[STEPS_S.index(step_s) :]:
        start_s = from_s if limit > 0 else from_s // each_s * each_s
        rows = read(connection, point, each_s, start_s, to_s, limit) + rows
        if each_s < DAY_S and (oldest_s := oldest(connection, each_s)) is not None:
            coarser_s = _coarser(each_s)
            to_s = min(to_s, oldest_s // coarser_s * coarser_s)
    return rows[:limit] if limit > 0 else rows


def oldest(connection: sqlite3.Connection, step_s: int) -> int | None:
    query = "SELECT min(time_s) FROM trends WHERE step_s = ?"
    time_s: int | None = connection.execute(query, (step_s,)).fetchone()[0]
    return time_s


def add_minutes(connection: sqlite3.Connection, minutes: list[tuple[str, TrendRow]]) -> None:
    """Into their hours and days too. A minute may be there already, after a restart or a clock step."""
    merged: dict[tuple[str, int, float], TrendRow] = {}
    for point, minute in minutes:
        newly_watched_s = minute.watched_s
        for step_s in STEPS_S:
            row = replace(minute.widened(step_s), watched_s=newly_watched_s)
            if (key := (point, step_s, row.time_s)) not in merged:
                stored = read(connection, *key, row.time_s + 1)
                merged[key] = stored[0] if stored else TrendRow(row.time_s, row.state, {}, step_s)
            before_s = merged[key].watched_s
            merged[key].absorb(row)
            newly_watched_s = merged[key].watched_s - before_s
    write(connection, [(point, row) for (point, _, _), row in merged.items()])


def write(connection: sqlite3.Connection, rows: list[tuple[str, TrendRow]]) -> None:
    places = f"{POINT_ID}{', ?' * (5 + len(_NUMBERS))}"
    query = f"INSERT OR REPLACE INTO trends (point, {_COLUMNS}) VALUES ({places})"
    connection.executemany(query, ((point, *_cells(row)) for point, row in rows))


def move(connection: sqlite3.Connection, old: str, new: str) -> None:
    """Where both names have a row for one time, the two are joined."""
    connection.execute(f"UPDATE OR IGNORE trends SET point = {POINT_ID} WHERE point = {POINT_ID}", (new, old))
    for values in connection.execute(
        f"SELECT {_COLUMNS} FROM trends WHERE point = {POINT_ID}", (old,)
    ).fetchall():
        row = _row(*values)
        row.absorb(read(connection, new, row.step_s, row.time_s, row.time_s + 1)[0])
        write(connection, [(new, row)])


def drop_oldest(connection: sqlite3.Connection, step_s: int) -> int:
    """All that one coarser row covers, so that `read_finest` meets no row in part. Returns how many."""
    coarser_s = _coarser(step_s)
    before_s = ((oldest(connection, step_s) or 0) // coarser_s + 1) * coarser_s
    return connection.execute(
        "DELETE FROM trends WHERE step_s = ? AND time_s < ?", (step_s, before_s)
    ).rowcount


def _coarser(step_s: int) -> int:
    return next((each_s for each_s in STEPS_S if each_s > step_s), DAY_S)


def _cells(row: TrendRow) -> tuple[Any, ...]:
    more = {name: value for name, value in row.values.items() if name not in _NUMBERS}
    head = row.time_s, STATES.index(row.state), row.step_s, row.watched_s
    return *head, msgspec.msgpack.encode(more) if more else None, *map(row.values.get, _NUMBERS)


def _row(time_s: int, state: int, step_s: int, watched_s: int, more: bytes | None, *numbers: Any) -> TrendRow:
    values = {name: value for name, value in zip(_NUMBERS, numbers, strict=True) if value is not None}
    return TrendRow(time_s, STATES[state], values | _decode_more(more) if more else values, step_s, watched_s)
