"""`report`: one printable page on a period."""

import argparse
import time

from edgeagent.cli.options import check_writable
from edgeagent.cli.period_options import add_period_options, chosen_period_s, history_of, parsed_time_s
from edgeagent.errors import InputError, printable, suggest
from edgeagent.units import DAY_S

DEFAULT_DAYS = 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_period_options(parser, "FILE.html", str(DEFAULT_DAYS))
    add = parser.add_argument
    add(
        "--against",
        metavar="TIME",
        help="compare with the spectra nearest this time (default: the baseline's)",
    )
    add("--channel", metavar="NAME", help="the axis to show (default: the one that shows the most)")
    add("--in-orders", action="store_true", help="draw spectra over orders of shaft speed, not Hz")


def run(args: argparse.Namespace) -> int:
    from edgeagent.outputs.period import Comparison
    from edgeagent.outputs.queries import LastHeardAt, Period
    from edgeagent.reports.period import write_report

    check_writable(args.out, (".html", ".htm"))
    against_s = parsed_time_s("--against", args.against, DAY_S / 2) if args.against else None
    comparison = Comparison(against_s, args.in_orders, args.channel)
    with history_of(args) as (ask, points):
        # A replay that is faster than its signal runs ahead of the clock.
        now_s = max(time.time(), *(ask(LastHeardAt(point)) or 0 for point in points)) + 1
        from_s, to_s = chosen_period_s(args, now_s, DEFAULT_DAYS)
        period_s = from_s, now_s if from_s < now_s < to_s else to_s
        periods = [ask(Period(point, *period_s, comparison)) for point in points]
    channels = list(dict.fromkeys(name for each in periods for name in each.channels))
    if args.channel and channels and args.channel not in channels:
        raise InputError(f"no point has a channel {args.channel!r}; {suggest(args.channel, channels)}")
    write_report(args.out, periods, *period_s)
    print(printable(f"wrote {args.out}"))
    return 0
