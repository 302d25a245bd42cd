"""What `export` and `report` share: the period, the points, and the way to a state folder's history."""

import argparse
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from edgeagent.cli.agent_options import add_agent_options, existing_state_dir
from edgeagent.cli.stopped_agent import opened_state_folder
from edgeagent.errors import InputError, suggest
from edgeagent.units import DAY_S

if TYPE_CHECKING:
    from edgeagent.outputs.queries import Ask

ALL_TIME_S = (-1e10, 2e11)
"""From the year 1653 to 8307, all of which Python can write as a date."""


def add_period_options(parser: argparse.ArgumentParser, file_name: str, default_period: str) -> None:
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar=file_name)
    start = parser.add_mutually_exclusive_group()
    start.add_argument("--days", type=float, help=f"the length of the period (default: {default_period})")
    start.add_argument(
        "--from", dest="start", metavar="TIME", help="such as 2027-03-01 or 2027-03-01T06:00, in UTC"
    )
    add("--to", dest="end", metavar="TIME", help="a date counts in full (default: now)")
    add("--point", action="append", metavar="NAME", help="only this point; may be given again")
    add_agent_options(parser)


def chosen_period_s(
    args: argparse.Namespace, now_s: float, default_days: float | None
) -> tuple[float, float]:
    """With no `default_days`, an end that is not given is open."""
    if args.days is not None and not 0 < args.days <= 36_500:
        raise InputError("--days must be more than 0, and at most 36500")
    days = None if args.start else args.days or default_days
    to_s = parsed_time_s("--to", args.end, DAY_S) if args.end else now_s if default_days else ALL_TIME_S[1]
    from_s = parsed_time_s("--from", args.start, 0) if args.start else ALL_TIME_S[0]
    if days:
        from_s = (to_s if args.end else now_s) - days * DAY_S
    if from_s >= to_s:
        raise InputError("the period ends before it starts; check --from and --to")
    return from_s, to_s


def parsed_time_s(option: str, text: str, added_to_date_s: float) -> float:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = None
    if not (moment and 1900 <= moment.year <= 3000):
        raise InputError(f"{option} must look like 2027-03-01 or 2027-03-01T06:00, not {text!r}")
    is_date = bool(re.fullmatch(r"\d{4}-?\d\d-?\d\d", text))
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() + added_to_date_s * is_date


@contextmanager
def history_of(args: argparse.Namespace) -> Iterator[tuple["Ask", list[str]]]:
    """A way to ask, whether or not the agent runs, and the names of the chosen points."""
    from edgeagent.outputs.queries import PointNames

    with _asking(existing_state_dir(args)) as ask:
        known = ask(PointNames())
        for name in args.point or ():
            if name not in known:
                raise InputError(f"there is no history of a point {name!r}; {suggest(name, known)}")
        if not known:
            raise InputError("the state folder holds no history yet")
        yield ask, list(dict.fromkeys(args.point or known))


@contextmanager
def _asking(state_dir: Path) -> Iterator["Ask"]:
    from edgeagent.daemon.control import agent_runs_in
    from edgeagent.outputs.query_socket import ask_agent
    from edgeagent.storage.history import FILE_NAME

    if agent_runs_in(state_dir):
        yield lambda query: ask_agent(state_dir, query)
        return
    if not (state_dir / FILE_NAME).exists():
        raise InputError(f"{state_dir} holds no history; is it an agent's state folder?")
    with opened_state_folder(state_dir) as folder:
        if problems := folder.history.problems() + folder.spectra.problems():
            raise InputError("; ".join(problems))
        yield lambda query: query.answer(folder)
