"""CSV and other text tables, read a piece at a time."""

import re
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice, takewhile
from pathlib import Path

import numpy as np

from edgeagent.errors import InputError
from edgeagent.recordings.columns import Column
from edgeagent.recordings.contents import MAX_COLUMNS, Contents
from edgeagent.recordings.formats.arrays import contents_of
from edgeagent.recordings.interleaving import SAMPLED_ROWS, check_one_source
from edgeagent.recordings.metadata import Metadata, metadata_in
from edgeagent.recordings.spelling import plain
from edgeagent.recordings.tables.cells import SPACES, separator_of, split, starts_with_number
from edgeagent.recordings.tables.headings import described_columns, statement_in
from edgeagent.recordings.tables.layout import find_layout
from edgeagent.recordings.tables.rows import RowReader
from edgeagent.recordings.tables.sketch_log import sketch_contents
from edgeagent.recordings.time_steps import keeps_rising
from edgeagent.units import is_unit

CHUNK_CHARACTERS = 2**21
MAX_LINE_CHARACTERS = 2**25
_SUFFIX = re.compile(r"(?<=\d) ?([^\W\d_eE][^\s,;|\"]{0,8})(?![^\s,;|\"])")


def texts_of(path: Path) -> Generator[str, None, None]:
    """Pieces that end with a line."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        while text := file.read(CHUNK_CHARACTERS):
            rest = file.readline(MAX_LINE_CHARACTERS)
            if len(rest) == MAX_LINE_CHARACTERS:
                raise InputError(f"has a line of over {MAX_LINE_CHARACTERS >> 20} million characters")
            yield text + rest


def read_text(path: Path) -> Contents:
    lines = next(texts_of(path), "").split("\n")
    return (
        _signals_in_rows(path, lines)
        or sketch_contents(lines, lambda: texts_of(path))
        or table_contents(lines, lambda: texts_of(path), _trailer_rates(path))
    )


def _trailer_rates(path: Path) -> tuple[float, ...]:
    """Some loggers state the rate that they measured once they have stopped."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 1000))
        lines = file.read().decode(errors="replace").splitlines()[1:]
    return metadata_in(takewhile(lambda line: not starts_with_number(line), reversed(lines))).rates_hz


def table_contents(
    lines: Sequence[str], texts: Callable[[], Iterable[str]], rates_hz: tuple[float, ...] = ()
) -> Contents:
    """`lines` are those of the first of the `texts`."""
    middle = lines[len(lines) // 2]
    suffixes = {unit for unit in _SUFFIX.findall(middle) if is_unit(plain(unit))}
    bare = partial(_without, suffixes if starts_with_number(middle) else set())
    first = bare("\n".join(lines))
    layout = find_layout(first.split("\n") if suffixes else lines)
    layout = replace(layout, titles=lines[: len(layout.titles)])
    (head,) = RowReader(layout, layout.valued, strict=False).chunks([first])
    heads = dict(zip(layout.valued, head.T, strict=True))
    clocks = [at for at in heads if at in layout.stamps or keeps_rising(heads[at])]
    marked = split(bare(middle, "\0"), layout.separator) + [""] * layout.width
    rows = [split(line, layout.separator) for line in lines[len(layout.titles) :][:SAMPLED_ROWS]]
    columns = []
    for at, (name, stated) in enumerate(described_columns(layout, clocks)):
        check_one_source(name or str(at + 1), [row[at] for row in rows if at < len(row)], at not in heads)
        metadata = Metadata(unit=plain(marked[at].partition("\0")[2])).over(stated).over(Metadata(rates_hz))
        columns.append(Column(name, metadata, head=heads.get(at, np.empty(0))))
    return Contents(columns, lambda indices: RowReader(layout, indices).chunks(map(bare, texts())))


def _without(units: set[str], text: str, mark: str = "") -> str:
    """Takes these units out of cells such as `0.25 g`, or only puts a mark before each."""
    if not units:
        return text
    return _SUFFIX.sub(lambda unit: (mark and mark + unit[1]) if unit[1] in units else unit[0], text)


def _signals_in_rows(path: Path, lines: Sequence[str]) -> Contents | None:
    """A row vector, as MATLAB's csvwrite saves one: one long line for each channel."""
    first = next((at for at, line in enumerate(lines[:100]) if len(line) > 2 * MAX_COLUMNS), None)
    if first is None or not starts_with_number(lines[first]):
        return None
    if lines[first].count(separator := separator_of([lines[first]])) <= MAX_COLUMNS:
        return None
    if path.stat().st_size > MAX_LINE_CHARACTERS:
        raise InputError("is too large to have its samples along the rows; save one sample a row")
    every = islice("".join(texts_of(path)).split("\n"), first, None)
    rows = [row.strip().rstrip(separator).replace(",", "," if separator == "," else ".") for row in every]
    values = np.loadtxt(rows, delimiter=None if separator == SPACES else separator, ndmin=2)
    return contents_of([("", values)], metadata_in(statement_in(title, separator) for title in lines[:first]))
