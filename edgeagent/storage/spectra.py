"""Each point's spectra over time, thinned with age, and its baseline's at each speed."""

import math
import sqlite3
import threading
from collections.abc import Callable
from itertools import groupby
from pathlib import Path
from typing import NamedTuple, TypeVar

from edgeagent.problems import Problems
from edgeagent.storage.database import Database, use_fast_delete, used_bytes
from edgeagent.storage.trend_rows import STATES
from edgeagent.units import DAY_S, HOUR_S

Result = TypeVar("Result")

FILE_NAME = "spectra.sqlite"
THINNING = ((400 * DAY_S, 7 * DAY_S), (14 * DAY_S, DAY_S), (2 * DAY_S, 6 * HOUR_S))
"""From each age on, one spectrum stays for each such stretch: the first in the worst state."""
MOST_THINNED = 8
"""At each save, so that a clock that is wrong for a while cannot thin a whole year."""

# The index holds all that a list needs, so that listing reads no spectrum.
MIGRATIONS = (
    """
    CREATE TABLE spectra (
        id INTEGER PRIMARY KEY AUTOINCREMENT, point TEXT NOT NULL, time_s REAL NOT NULL,
        state INTEGER NOT NULL, rpm REAL, setup TEXT NOT NULL, is_baseline INTEGER NOT NULL,
        content BLOB NOT NULL
    );
    CREATE INDEX spectra_of_point ON spectra (point, time_s, state, rpm, setup, is_baseline)
    """,
)


class Entry(NamedTuple):
    time_s: float
    state: str
    rpm: float | None
    setup: str
    """Spectra can be compared only where this is the same."""
    is_baseline: bool = False
    id: int = 0


class _MemoryDatabase(Database):
    def _open(self) -> sqlite3.Connection:
        self._connection = sqlite3.connect(":memory:", check_same_thread=False)
        self._migrate(self._connection)
        return self._connection


class SpectraStore:
    """With no `state_dir`, it is kept in memory."""

    def __init__(self, state_dir: Path | None, cap_mb: float) -> None:
        self.problems = Problems()
        self._cap_bytes = cap_mb * 1e6
        self._lock = threading.Lock()
        kind = Database if state_dir else _MemoryDatabase
        self._database = kind((state_dir or Path()) / FILE_NAME, MIGRATIONS, self.problems, use_fast_delete)

    def add(self, point: str, entry: Entry, content: bytes, replacing: Entry | None = None) -> bool:
        def write(connection: sqlite3.Connection) -> bool:
            cells = entry.time_s, STATES.index(entry.state), entry.rpm, entry.setup, entry.is_baseline
            connection.execute(
                "INSERT INTO spectra VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", (point, *cells, content)
            )
            spare = _spare(_entries(connection, point), entry.time_s)[:MOST_THINNED]
            spare += [replacing] if replacing else []
            connection.executemany("DELETE FROM spectra WHERE id = ?", [(each.id,) for each in spare])
            self._make_room(connection)
            return True

        # A power cut may cost the newest few, which spares the card a sync for each.
        return bool(self._run(write, sync=entry.is_baseline))

    def entries(self, point: str) -> list[Entry]:
        """Oldest first."""
        return self._run(lambda connection: _entries(connection, point)) or []

    def read(self, entry: Entry, decode: Callable[[bytes], Result]) -> Result | None:
        """None if it has just been thinned away. Content that msgspec cannot decode shows damage."""
        query = "SELECT CAST(content AS BLOB) FROM spectra WHERE id = ?"
        return self._run(
            lambda disk: next((decode(row[0]) for row in disk.execute(query, (entry.id,))), None)
        )

    def drop_baselines(self, point: str) -> bool:
        return self._change(("DELETE FROM spectra WHERE point = ? AND is_baseline", point))

    def rename(self, old: str, new: str) -> bool:
        """As with the baseline itself, the old name's takes the place of the new one's."""
        has_one = "EXISTS (SELECT 1 FROM spectra WHERE point = ? AND is_baseline)"
        return self._change(
            (f"DELETE FROM spectra WHERE point = ? AND is_baseline AND {has_one}", new, old),
            ("UPDATE spectra SET point = ? WHERE point = ?", new, old),
        )

    def forget(self, point: str) -> bool:
        return self._change(("DELETE FROM spectra WHERE point = ?", point))

    def retry(self) -> None:
        if self._database.failing:
            with self._lock:
                self._database.retry()

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def _change(self, *statements: tuple[str, ...]) -> bool:
        return bool(self._run(lambda disk: [disk.execute(sql, values) for sql, *values in statements]))

    def _run(self, work: Callable[[sqlite3.Connection], Result], sync: bool = True) -> Result | None:
        with self._lock:
            return self._database.run(work, sync)

    def _make_room(self, connection: sqlite3.Connection) -> None:
        """The point that holds the most loses its oldest. Baselines stay."""
        query = (
            "SELECT min(id) FROM spectra WHERE NOT is_baseline GROUP BY point ORDER BY count(*) DESC LIMIT 1"
        )
        while used_bytes(connection) > self._cap_bytes and (row := connection.execute(query).fetchone()):
            connection.execute("DELETE FROM spectra WHERE id = ?", row)


def nearest_baseline(entries: list[Entry], setup: str, rpm: float | None) -> Entry | None:
    baselines = [each for each in entries if each.is_baseline and each.setup == setup]
    return min(baselines, key=lambda each: speed_gap(each.rpm, rpm), default=None)


def nearest_in_time(entries: list[Entry], setup: str, time_s: float) -> Entry | None:
    taken = [each for each in entries if not each.is_baseline and each.setup == setup]
    return min(taken, key=lambda each: abs(each.time_s - time_s), default=None)


def speed_gap(rpm: float | None, other_rpm: float | None) -> float:
    """As a share. An unknown speed is near only to another unknown one."""
    if rpm and other_rpm:
        return abs(math.log(rpm / other_rpm))
    return math.inf if rpm or other_rpm else 0.0


def _entries(connection: sqlite3.Connection, point: str) -> list[Entry]:
    query = "SELECT time_s, state, rpm, setup, is_baseline, id FROM spectra WHERE point = ? ORDER BY time_s"
    rows = connection.execute(query, (point,))
    return [
        Entry(at_s, STATES[state], rpm, setup, bool(base), n) for at_s, state, rpm, setup, base, n in rows
    ]


def _spare(entries: list[Entry], now_s: float) -> list[Entry]:
    def stretch(entry: Entry) -> tuple[float, float]:
        step_s = next((step_s for age_s, step_s in THINNING if now_s - entry.time_s >= age_s), 0)
        return step_s, entry.time_s // step_s if step_s else entry.id

    spare = []
    for _, group in groupby((each for each in entries if not each.is_baseline), key=stretch):
        spare += sorted(group, key=lambda each: -STATES.index(each.state))[1:]
    return spare
