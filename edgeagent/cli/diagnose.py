import argparse
import json
import logging
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from edgeagent.cli.options import add_json_option, add_model_option, check_writable, chosen_model
from edgeagent.cli.reading_options import add_monitoring_options, monitoring_options
from edgeagent.errors import InputError, printable

if TYPE_CHECKING:
    from edgeagent.monitor.reading import Diagnosis
    from edgeagent.recordings.manifest import Entry
    from edgeagent.recordings.recording import ReadOptions
    from edgeagent.signals import Block

log = logging.getLogger(__name__)

MAX_REPORTED = 200


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", metavar="FILE", help="recordings, folders of bursts or manifests")
    add(
        "--baseline", type=Path, metavar="HEALTHY_FILE", help="the same point when healthy, at the same speed"
    )
    add("--report", type=Path, metavar="OUT.html", help="write a page with the evidence")
    add("--in-orders", action="store_true", help="draw its spectra over orders of shaft speed, not Hz")
    add_model_option(parser)
    add_json_option(parser, "each verdict")
    add_monitoring_options(parser)


def run(args: argparse.Namespace) -> int:
    options, settings = monitoring_options(args)
    subjects: Iterable[tuple[str, list[Entry] | InputError]] = _subjects(args.paths, options)
    if args.report:
        check_writable(args.report, (".html", ".htm"))
        if len(subjects := list(subjects)) > MAX_REPORTED:
            raise InputError(f"a report holds at most {MAX_REPORTED} recordings, not {len(subjects)}")
        from edgeagent.reports.diagnosis import Subject, write_report

    from edgeagent.monitor.diagnosis import Healthy, diagnose_blocks
    from edgeagent.recordings.series import expand

    model = chosen_model(args)
    healthy = Healthy(partial(_blocks, expand(args.baseline, options), None)) if args.baseline else None
    reported: list[Subject] = []
    errors: list[InputError] = []
    for name, entries in subjects:
        diagnosis, earlier_errors = None, len(errors)
        try:
            if isinstance(entries, InputError):
                raise entries
            blocks = _blocks(entries, errors if len(entries) > 1 else None)
            channels: list[str] = []
            diagnosis = diagnose_blocks(_noting(blocks, channels), settings, model, healthy)
        except InputError as error:
            log.error("%s", error if Path(name).name in str(error) else f"{name}: {error}")
            errors.append(error)
            if args.json:
                _print_json(file=name, rate_hz=None, state=None, fault=None, error=str(error))
        else:
            (_print_as_json if args.json else _print_as_text)(name, diagnosis, channels)
        if args.report:
            first_burst = last_block = None
            if diagnosis and isinstance(entries, list):
                with suppress(InputError):  # It is among the errors already.
                    if not diagnosis.measurement:
                        last_block = next(iter(deque(_blocks(entries[-1:], None), maxlen=1)), None)
                    elif diagnosis.trend and not healthy:
                        first_burst = diagnose_blocks(_blocks(entries[:1], None), settings, model).measurement
            unread = [*map(str, errors[earlier_errors:])]
            reported.append(Subject(name, diagnosis, unread, first_burst, last_block))
    if reported:
        write_report(args.report, reported, str(args.baseline or ""), str(args.model or ""), args.in_orders)
    return int(bool(errors))


def _subjects(
    paths: Sequence[str], options: "ReadOptions"
) -> Iterator[tuple[str, "list[Entry] | InputError"]]:
    """What gets a verdict: dated bursts together, as one machine's history; other recordings each alone."""
    from edgeagent.recordings.series import expand

    for path in paths:
        try:
            entries = expand(Path(path), options)
        except InputError as error:
            yield path, error
            continue
        if all(entry.time_s is not None or entry.path == Path(path) for entry in entries):
            yield path, entries
        else:
            yield from ((str(entry.path), [entry]) for entry in entries)


def _blocks(entries: "list[Entry]", skipped: list[InputError] | None) -> "Iterator[Block]":
    """A bad file raises its error, unless there is a list to note it in."""
    from edgeagent.sources.contract import EndOfStream
    from edgeagent.sources.replay import ReplaySource

    source = ReplaySource(entries)
    source.open()
    try:
        while True:
            try:
                yield source.read()
            except EndOfStream:
                return
            except InputError as error:
                if skipped is None:
                    raise
                log.error("%s", error)
                skipped.append(error)
    finally:
        source.close()


def _noting(blocks: "Iterator[Block]", channels: list[str]) -> "Iterator[Block]":
    """Adds the name of each channel that is read to `channels`."""
    for block in blocks:
        channels += [name for name in block.info.channels if name not in channels]
        yield block


def _print_json(**fields: Any) -> None:
    print(json.dumps(fields, default=msgspec.to_builtins), flush=True)


def _print_as_json(name: str, diagnosis: "Diagnosis", channels: Sequence[str]) -> None:
    from edgeagent.daemon.announcer import explanation_fields, measurement_fields

    verdict, frame = diagnosis.verdict, diagnosis.measurement
    fields = {
        "file": name,
        "state": verdict.state,
        "fault": verdict.fault,
        "condition": verdict.condition,
        "health_score": verdict.health_score,
        **explanation_fields(verdict),
        "seen_rpm": diagnosis.seen_rpm and round(diagnosis.seen_rpm, 1),
        "duration_s": round(diagnosis.duration_s, 3),
        **(measurement_fields(frame) if frame else {}),
        "rate_hz": diagnosis.rate_hz,
        "channels": channels,
    }
    _print_json(**{key: value for key, value in fields.items() if value is not None})


def _print_as_text(name: str, diagnosis: "Diagnosis", channels: Sequence[str]) -> None:
    from edgeagent.daemon.announcer import measurement_fields
    from edgeagent.outputs.terminal import describe_levels

    verdict, frame = diagnosis.verdict, diagnosis.measurement
    score = "" if verdict.health_score is None else f", health {verdict.health_score} of 100"
    signal = f"{diagnosis.duration_s:,.1f} s at {diagnosis.rate_hz:,.0f} Hz"
    lines = [f"{name}: {verdict.state}, {verdict.fault}{score}", f"  {verdict.reason}"]
    if verdict.urgency != "none":
        lines.append(f"  {verdict.advice}")
    if diagnosis.trend:
        signal += f" in {len(diagnosis.trend)} bursts; the machine's condition is {verdict.condition}"
    signal += f", channel {', '.join(channels)}{_speed_text(diagnosis)}"
    if frame:
        lines.append(f"  {describe_levels(measurement_fields(frame)['levels'])}")
    print(*map(printable, [*lines, f"  {signal}"]), sep="\n", flush=True)


def _speed_text(diagnosis: "Diagnosis") -> str:
    frame = diagnosis.measurement
    if not (frame and frame.rpm):
        return ""
    stated = f" ({frame.stated_rpm:.0f} stated)" if frame.stated_rpm else ""
    if frame.rpm_origin == "tachometer":
        return f", {frame.rpm:.0f} rpm by the tachometer{stated}"
    if frame.rpm_origin != "stated":
        verb = "found" if frame.rpm_origin == "found" else "seen"
        return f", {frame.rpm:.0f} rpm {verb} in the signal{stated}"
    seen = f"shows {diagnosis.seen_rpm:.0f}" if diagnosis.seen_rpm else "does not show the shaft"
    return f", {frame.rpm:.0f} rpm stated; the signal {seen}"
