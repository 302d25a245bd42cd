"""A sketch's output, as a serial monitor or a terminal saves it."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

import numpy as np

from edgeagent.errors import InputError
from edgeagent.recordings import time_steps
from edgeagent.recordings.channels import vibration_columns
from edgeagent.recordings.contents import Break, Chunks, Contents
from edgeagent.recordings.dates import stamp_s
from edgeagent.recordings.interleaving import check_one_source
from edgeagent.recordings.metadata import Metadata, metadata_in
from edgeagent.recordings.tables import sketch

MAX_STRAY_LINES = 1000
_LABEL = re.compile(r"(?i)[a-z].*[:=]\W*$|(?<![a-z])[xyz]$")


def sketch_contents(lines: Sequence[str], texts: Callable[[], Iterable[str]]) -> Contents | None:
    """None unless the lines have labels, brackets or a terminal's stamps: bare numbers are a table."""
    middle = lines[max(0, len(lines) // 2 - 200) :][:400]
    if not (form := sketch.find_form(sketch.printed_lines(middle))):
        return None
    labelled = [bool(_LABEL.search(text)) for wording in form for text in wording[:-1]]
    stamps = [stamp for stamp in map(sketch.HOST_STAMP.match, middle) if stamp and stamp[2][-1] in "]>"]
    marked = labelled[0] or form[0][0] in ("(", "<", "{") or 2 * sum(labelled) > len(labelled)
    if not marked and len(stamps) < sketch.SAMPLES_TO_RECOGNISE:
        return None
    if len(form[0]) > 4 and set(form[0][1:-1:2]) == {","} != set(form[0][2:-1:2]) and all(labelled[::2]):
        raise InputError("has decimal commas in its labelled values; save it with decimal points")

    def chunks(indices: Sequence[int]) -> Chunks:
        parser = sketch.LineParser(form)
        for text in texts():
            stray = len(printed := sketch.printed_lines(text.split("\n")))
            for chunk in parser.parse(printed):
                stray -= 0 if isinstance(chunk, Break) else len(chunk) * len(form)
                yield chunk if isinstance(chunk, Break) else chunk[:, indices]
            if stray > max(MAX_STRAY_LINES, len(printed) / 5):
                raise InputError(f"has {stray} lines that are not like its samples; save each run by itself")

    parser, printed = sketch.LineParser(form), sketch.printed_lines(lines)
    head = np.concatenate([chunk for chunk in parser.parse(printed) if not isinstance(chunk, Break)])
    titles = [line for line in printed[:100] if sketch.wording_of(line) not in form]
    stated = metadata_in(titles)
    if not any(time_steps.is_buffered(np.diff(values)) for values in head.T):
        stated = Metadata(_arrival_rate(lines, form[0])).over(stated)
    columns = parser.columns(head, stated, () if any(labelled) or form[1:] else _heading(titles, form[0]))
    for column, values in zip(columns, head.T, strict=True):
        check_one_source(column.name, values)
    axes = vibration_columns(columns)
    unnamed = len(axes) <= 3 and not any(columns[at].name for at in axes)
    return Contents(columns, chunks, axes if unnamed else ())


def _heading(titles: Sequence[str], wording: sketch.Wording) -> Sequence[str]:
    """The last line of words that is parted as the numbers are."""
    rows = [title.split(wording[1] or "\t") for title in titles if len(sketch.wording_of(title)) == 1]
    return next((cells for cells in reversed(rows) if len(cells) == len(wording) - 1 > 1), ())


def _arrival_rate(lines: Sequence[str], first: sketch.Wording) -> tuple[float, ...]:
    """A terminal's stamps give the mean rate. They are too ragged to show gaps."""
    times_s, pattern = [], sketch.pattern_of(first)
    for stamp in filter(None, map(sketch.HOST_STAMP.match, lines)):
        if pattern.fullmatch(stamp.string[stamp.end() :].strip()):
            with suppress(ValueError):
                times_s.append(stamp_s(stamp[1]))
    step = time_steps.mean_step(time_steps.steps_of(np.array(times_s)))
    return (time_steps.roundest(1 / step.size, step.error),) if step else ()
