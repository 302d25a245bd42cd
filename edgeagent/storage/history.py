"""Each point's events, its trend, and the last state that it had."""

import math
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from edgeagent.config.delivery import StorageConfig
from edgeagent.errors import InputError
from edgeagent.problems import DROP_NOTICE_S, Problems
from edgeagent.storage import trend_rows
from edgeagent.storage.database import Database, file_bytes, use_fast_delete, used_bytes
from edgeagent.storage.periodic import RETRY_S, Periodic
from edgeagent.storage.trend_rows import POINT_ID, STEPS_S, TrendRow
from edgeagent.units import DAY_S, MINUTE_S

Event = TypeVar("Event")

FILE_NAME = "history.sqlite"
SAVE_INTERVAL_S = 900.0
SAVE_ROWS = 1000
MAX_UNSAVED_ROWS = 10_000
MAX_TREND_ROWS = 1500
MOST_OVER_CAP = 1.1

_FORMAT_2_LEVELS = (
    "velocity_rms_mm_s, acceleration_rms_g, acceleration_peak_g, envelope_rms_g, acceleration_rms_raw, "
    "acceleration_peak_raw, envelope_rms_raw, crest_factor, kurtosis, impact_peak_g, impact_peak_raw"
)


def _format_2_rows(step_s: int, table: str, watched_s: str) -> str:
    worst = ", ".join(f"max({name})" for name in _FORMAT_2_LEVELS.split(", "))
    return f"""
    INSERT INTO trends (step_s, time_s, point, state, watched_s, health_score, {_FORMAT_2_LEVELS})
    SELECT {step_s}, time_s / {step_s} * {step_s} AS start_s, point, max(state), {watched_s},
        min(health_score), {worst} FROM {table} GROUP BY start_s, point
    """


MIGRATIONS = (
    """
    CREATE TABLE points (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
    CREATE TABLE trend (
        id INTEGER PRIMARY KEY, point INTEGER NOT NULL, time_s INTEGER NOT NULL, state INTEGER NOT NULL,
        health_score INTEGER, velocity_rms_mm_s REAL, acceleration_rms_g REAL, acceleration_peak_g REAL,
        envelope_rms_g REAL, acceleration_rms_raw REAL, acceleration_peak_raw REAL, envelope_rms_raw REAL,
        crest_factor REAL, kurtosis REAL
    );
    CREATE TABLE events (id INTEGER PRIMARY KEY, point INTEGER NOT NULL, message BLOB NOT NULL)
    """,
    "ALTER TABLE trend ADD impact_peak_g REAL; ALTER TABLE trend ADD impact_peak_raw REAL",
    # Time comes before the point in the key, so that all points share the few pages that a save touches.
    f"""
    PRAGMA secure_delete = FAST;
    CREATE TABLE trends (
        step_s INTEGER NOT NULL, time_s INTEGER NOT NULL, point INTEGER NOT NULL, state INTEGER NOT NULL,
        watched_s INTEGER NOT NULL, health_score INTEGER, rpm REAL,
        {_FORMAT_2_LEVELS.replace(",", " REAL,")} REAL,
        more BLOB, PRIMARY KEY (step_s, time_s, point)
    ) WITHOUT ROWID;
    {_format_2_rows(60, "trend", "60 * max(state != 3)")};
    DROP TABLE trend;
    {_format_2_rows(3600, "trends WHERE step_s = 60", "sum(watched_s)")};
    {_format_2_rows(86_400, "trends WHERE step_s = 3600", "sum(watched_s)")};
    ALTER TABLE points ADD last_state BLOB;
    ALTER TABLE events ADD time_s INTEGER NOT NULL DEFAULT 0;
    UPDATE events SET time_s = ifnull(strftime('%s', json_extract(CAST(message AS TEXT), '$.time')), 0)
        WHERE json_valid(CAST(message AS TEXT));
    CREATE INDEX events_of_point ON events (point)
    """,
)
_ADD_POINT = "INSERT OR IGNORE INTO points (name) VALUES (?)"
_EVENTS = 0
"""Stands for the table of events among the steps of the trend."""
_COUNT_ROWS = f"SELECT step_s, count(*) FROM trends GROUP BY 1 UNION SELECT {_EVENTS}, count(*) FROM events"


class History:
    """Adding only collects in memory, so it waits for neither a slow card nor a long query.

    Rows go only to make room, never for their age, so a clock step deletes none.
    """

    def __init__(self, state_dir: Path, storage: StorageConfig) -> None:
        self.problems = Problems()
        self._cap_bytes = storage.history_mb * 1e6
        self._memory_lock, self._disk_lock = threading.Lock(), threading.Lock()
        self._open: dict[str, TrendRow] = {}
        self._minutes: deque[tuple[str, TrendRow]] = deque(maxlen=MAX_UNSAVED_ROWS)
        self._events: deque[tuple[str, bytes, int]] = deque(maxlen=MAX_UNSAVED_ROWS)
        self._last_states: dict[str, bytes] = {}
        self._row_counts: dict[int, int] = {}
        self._counted_s = -math.inf
        self._database = Database(state_dir / FILE_NAME, MIGRATIONS, self.problems, use_fast_delete)
        self._saved_s = time.monotonic()
        self._saver = Periodic("history", RETRY_S, self._save_if_due)

    def add(self, point: str, time_s: float, state: str, values: Mapping[str, float]) -> None:
        watched_s = MINUTE_S * (state != "sensor_fault")
        row = TrendRow(time_s, state, dict(values), watched_s=watched_s).widened(MINUTE_S)
        with self._memory_lock:
            minute = self._open.get(point)
            if minute and minute.time_s == row.time_s:
                minute.absorb(row)
                return
            self._open[point] = row
            if minute:
                self._keep(self._minutes, (point, minute))
                if len(self._minutes) == SAVE_ROWS:
                    self._saver.wake()

    def add_event(self, point: str, message: bytes, time_s: float = 0) -> None:
        with self._memory_lock:
            self._keep(self._events, (point, message, int(time_s)))
        self._saver.wake()

    def set_last_state(self, point: str, message: bytes) -> None:
        with self._memory_lock:
            self._last_states[point] = message

    def last_state(self, point: str) -> bytes | None:
        query = "SELECT last_state FROM points WHERE name = ?"
        with self._disk_lock:
            rows = self._read(lambda disk: disk.execute(query, (point,)).fetchall())
        return self._last_states.get(point) or (rows[0][0] if rows else None)

    def point_names(self) -> list[str]:
        with self._disk_lock:
            rows = self._database.run(lambda disk: disk.execute("SELECT name FROM points").fetchall())
            with self._memory_lock:
                return list(dict.fromkeys([*(str(name) for (name,) in rows or ()), *self._open]))

    def rename(self, old: str, new: str) -> bool:
        """The old name's rows join any that the new one has. Returns whether that is on disk."""

        def move(connection: sqlite3.Connection) -> None:
            connection.execute(_ADD_POINT, (new,))
            connection.execute(f"UPDATE events SET point = {POINT_ID} WHERE point = {POINT_ID}", (new, old))
            trend_rows.move(connection, old, new)

        return self._remove_name(old, move)

    def forget(self, point: str) -> bool:
        return self._remove_name(point, lambda _: None)

    def trend(self, point: str, from_s: float, to_s: float, step_s: int | None = None) -> list[TrendRow]:
        """Oldest first: by the minute, hour or day, whichever is the finest that MAX_TREND_ROWS allows."""
        step_s = step_s or next((each for each in STEPS_S if to_s - from_s <= each * MAX_TREND_ROWS), DAY_S)
        with self._disk_lock:
            stored = self._read(lambda disk: trend_rows.read_finest(disk, point, step_s, from_s, to_s))
            return self._with_unsaved(stored, point, step_s, from_s // step_s * step_s, to_s)

    def page_of_rows(self, point: str, from_s: float, to_s: float, limit: int) -> list[TrendRow]:
        """The first `limit` rows that start in the span, each as fine as it is kept."""
        with self._disk_lock:
            rows = self._read(lambda disk: trend_rows.read_finest(disk, point, MINUTE_S, from_s, to_s, limit))
            return self._with_unsaved(rows, point, MINUTE_S, from_s, to_s)[:limit]

    def events(
        self, point: str, decode: Callable[[bytes], Event], limit: int, before_s: float = math.inf
    ) -> list[Event]:
        """Newest first, by their order of arrival. A row that msgspec cannot decode shows damage."""

        def read(connection: sqlite3.Connection) -> list[Event]:
            where = f"point = {POINT_ID} AND time_s < ?"
            query = f"SELECT CAST(message AS BLOB) FROM events WHERE {where} ORDER BY id DESC LIMIT ?"
            return [decode(message) for (message,) in connection.execute(query, (point, before_s, limit))]

        with self._disk_lock:
            with self._memory_lock:
                recent = [
                    text for name, text, at_s in reversed(self._events) if name == point and at_s < before_s
                ]
            return [*map(decode, recent), *(self._database.run(read) or [])][:limit]

    def close(self) -> None:
        self._saver.close()
        with self._memory_lock:
            self._minutes.extend(self._open.items())
            self._open.clear()
        self.save()
        with self._disk_lock:
            self._database.close()

    def _read(self, work: Callable[[sqlite3.Connection], list[Any]]) -> list[Any]:
        """A history that cannot be read must not pass for an empty one."""
        if (rows := self._database.run(work)) is None:
            raise InputError(f"the history cannot be read: {'; '.join(self.problems())}")
        return rows

    def _with_unsaved(
        self, stored: list[TrendRow], point: str, step_s: int, from_s: float, to_s: float
    ) -> list[TrendRow]:
        with self._memory_lock:
            unsaved = [
                row.widened(step_s) for name, row in (*self._minutes, *self._open.items()) if name == point
            ]
        by_time = {row.time_s: row for row in stored}
        for row in unsaved:
            if from_s <= row.time_s < to_s and by_time.setdefault(row.time_s, row) is not row:
                by_time[row.time_s].absorb(row)
        return [by_time[time_s] for time_s in sorted(by_time)]

    def _keep(self, rows: deque[Any], row: object) -> None:
        if len(rows) == MAX_UNSAVED_ROWS:
            self.problems.report("full", "history that could not be saved is being dropped", DROP_NOTICE_S)
        rows.append(row)

    def _remove_name(self, point: str, rescue_rows: Callable[[sqlite3.Connection], None]) -> bool:
        def remove(connection: sqlite3.Connection) -> bool:
            rescue_rows(connection)
            for table in ("trends", "events"):
                connection.execute(f"DELETE FROM {table} WHERE point = {POINT_ID}", (point,))
            connection.execute("DELETE FROM points WHERE name = ?", (point,))
            return True

        with self._memory_lock:
            self._last_states.pop(point, None)
            if minute := self._open.pop(point, None):
                self._keep(self._minutes, (point, minute))
        self.save()
        with self._disk_lock:
            return bool(self._database.run(remove))

    def _save_if_due(self) -> None:
        due = time.monotonic() - self._saved_s >= SAVE_INTERVAL_S or len(self._minutes) >= SAVE_ROWS
        if due or self._events or self._database.failing:
            self.save()

    def save(self) -> None:
        with self._disk_lock:
            with self._memory_lock:
                minutes, events, states = list(self._minutes), list(self._events), dict(self._last_states)
                self._minutes.clear()
                self._events.clear()
            self._saved_s = time.monotonic()

            def write(disk: sqlite3.Connection) -> bool:
                disk.executemany(_ADD_POINT, zip({row[0] for row in (*minutes, *events)}))
                trend_rows.add_minutes(disk, minutes)
                disk.executemany(
                    f"INSERT INTO events (point, message, time_s) VALUES ({POINT_ID}, ?, ?)", events
                )
                disk.executemany(
                    "UPDATE points SET last_state = ? WHERE name = ?",
                    zip(states.values(), states, strict=True),
                )
                self._make_room(disk, {MINUTE_S: len(minutes), _EVENTS: len(events)})
                return True

            if not (minutes or events):
                self._database.retry()
            elif not self._database.run(write):
                with self._memory_lock:
                    self._minutes = deque([*minutes, *self._minutes], MAX_UNSAVED_ROWS)
                    self._events = deque([*events, *self._events], MAX_UNSAVED_ROWS)
            else:
                self._database.run(self._give_back_space)

    def _make_room(self, connection: sqlite3.Connection, added: dict[int, int]) -> None:
        """Of minutes, hours, days and events, the most numerous give way."""
        counts = self._row_counts
        for kind in counts.keys() & added:
            counts[kind] += added[kind]
        while used_bytes(connection) > self._cap_bytes:
            # Counting reads the whole file, and hours and days come too slowly to matter within a day.
            if time.monotonic() - self._counted_s > DAY_S or not any(count > 0 for count in counts.values()):
                counts = self._row_counts = dict(connection.execute(_COUNT_ROWS))
                self._counted_s = time.monotonic()
                if not any(counts.values()):
                    return
            if (kind := max(counts, key=counts.__getitem__)) == _EVENTS:
                gone = connection.execute(
                    "DELETE FROM events WHERE id < (SELECT min(id) FROM events) + 32"
                ).rowcount
            else:
                gone = trend_rows.drop_oldest(connection, kind)
            counts[kind] = counts[kind] - gone if gone else 0

    def _give_back_space(self, connection: sqlite3.Connection) -> None:
        """An upgrade or a lowered cap leaves free pages that would never be used again."""
        if file_bytes(connection) > MOST_OVER_CAP * self._cap_bytes:
            connection.executescript("PRAGMA incremental_vacuum")
