"""edgeagent record: save a sensor's signal as a WAV file that replays with the same scale."""

import argparse
import logging
import math
import signal
import sys
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import msgspec

from edgeagent.cli.devices import source_table
from edgeagent.cli.progress import progress
from edgeagent.cli.reading_options import add_machine_options, machine_options
from edgeagent.config.agent import PointConfig
from edgeagent.config.load import load_config
from edgeagent.config.sources import LiveConfig
from edgeagent.errors import InputError, suggest
from edgeagent.recordings.recording import ReadOptions

log = logging.getLogger(__name__)

_CHECKED_ROWS = 100_000
_SETTINGS = {
    "rate_hz": ("--rate", "sound, mcc172: samples a second"),
    "inputs": ("--inputs", "sound: from 1; mcc172: from 0; several as 1,2"),
    "sensitivity_mv_per_g": ("--sensitivity", "sound, mcc172: mV per g"),
    "full_scale_v": ("--full-scale-v", "sound: the peak voltage at which the card clips"),
    "baud": ("--baud", "serial"),
    "units_per_g": ("--units-per-g", "serial: what a sketch prints for 1 g"),
}
_LISTS = ("inputs", "sensitivity_mv_per_g")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source", help="serial:PATH, sound:NAME or mcc172:ADDRESS; with --config, a point's name"
    )
    parser.add_argument("--seconds", type=float, required=True)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.wav", help="must not exist yet")
    parser.add_argument("--config", type=Path, help="take the source, channels, speed and bearing from here")
    sensor = parser.add_argument_group("the sensor", "As in a config's [point.source] table.")
    for key, (option, meaning) in _SETTINGS.items():
        sensor.add_argument(option, dest=key, metavar="N", help=meaning)
    add_machine_options(parser.add_argument_group("the machine", "Kept in the file."))
    training = parser.add_argument_group("for training")
    training.add_argument(
        "--manifest", type=Path, metavar="FILE.csv", help="add the recording to this manifest"
    )
    training.add_argument("--label", help="the machine's known condition, such as normal or outer_race")
    training.add_argument("--bearing-id", help="names this physical bearing, for `evaluate --split bearing`")
    training.add_argument("--load", help="names this load, for `evaluate --split load`")


def _chosen_point(args: argparse.Namespace) -> PointConfig:
    typed = {key: text for key in _SETTINGS if (text := getattr(args, key)) is not None}
    if args.config:
        points = {point.name: point for point in load_config(args.config).points}
        if args.source not in points:
            raise InputError(f"{args.config} has no point {args.source!r}; {suggest(args.source, points)}")
        if typed:
            raise InputError(f"with --config, set {', '.join(typed)} in its [point.source] table")
        return points[args.source]
    table = {key: text.split(",") if key in _LISTS else text for key, text in typed.items()}
    table |= source_table(args.source)
    try:
        source = msgspec.convert(
            table, LiveConfig, strict=False, dec_hook=lambda _, path: Path(path).expanduser()
        )
    except msgspec.ValidationError as error:
        problem = str(error).replace("Object contains unknown field", "it has no setting").replace("$.", "")
        raise InputError(f"{args.source}: {problem}") from error
    return PointConfig(name="recording", source=source)


def run(args: argparse.Namespace) -> int:
    if not 0 < args.seconds < math.inf:
        raise InputError("--seconds must be a number above 0")
    if not args.manifest and (args.label or args.bearing_id or args.load):
        raise InputError("--label, --bearing-id and --load go into a manifest; name it with --manifest")
    point = _chosen_point(args)
    configured = ReadOptions(rpm=point.monitor_settings().rpm, orders=point.defect_orders())
    if point.bearing and not configured.orders:  # Several bearings, or one whose orders are not published.
        configured = configured.with_bearings(point.bearing)
    machine = machine_options(args).over(configured)

    from edgeagent.recordings.manifest import Entry, append_to_manifest, check_appendable

    if args.manifest:
        if args.manifest.resolve() == args.out.resolve():
            raise InputError("--out and --manifest name the same file")
        check_appendable(args.manifest)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        args.out.touch(exist_ok=False)
    except FileExistsError:
        raise InputError(f"{args.out} exists already; choose another name, or delete it") from None
    try:
        time_s = _record(point, machine, args.seconds, args.out)
    finally:
        if not args.out.stat().st_size:
            args.out.unlink()
    if args.manifest:
        append_to_manifest(
            args.manifest, Entry(args.out, machine, args.label, args.bearing_id, args.load, time_s)
        )
    return 0


def _record(point: PointConfig, machine: ReadOptions, seconds: float, out: Path) -> float:
    """Returns the first sample's Unix time. If it is cut short, what it has is saved before it raises."""
    from edgeagent.daemon.channels import pick_channels
    from edgeagent.monitor.checks import misreading
    from edgeagent.signals import Block
    from edgeagent.sources.contract import SourceError
    from edgeagent.sources.factory import make_source
    from edgeagent.sources.listening import listen
    from edgeagent.sources.recorder import Recorder

    with tempfile.TemporaryFile(dir=out.parent) as spool:
        recorder = Recorder(spool)
        try:
            source = make_source(point.opened_source())
            with closing(listen(source)) as blocks, progress("Recording") as advance:
                picked = (pick_channels(block, point.channels, point.tacho) for block in blocks)
                recorder.take(picked, seconds, advance)
        except SourceError as error:
            raise InputError(str(error)) from error
        finally:
            if stretch := recorder.longest:
                info = stretch.info
                known = machine.over(ReadOptions(rpm=info.rpm, orders=info.orders))
                stretch.info = replace(info, rpm=known.rpm, orders=known.orders, drivetrain=known.drivetrain)
                recorder.save(stretch, out, has_tacho=bool(point.tacho))
                unit = "in g" if info.calibrated else "uncalibrated"
                whole = f"in bursts of {stretch.burst_rows}" if stretch.burst_rows else "without a gap"
                summary = f"{stretch.duration_s:.2f} s {whole}, at {info.rate_hz:g} Hz, {unit}"
                print(f"Saved {out}: {summary}", file=sys.stderr)
        assert stretch
        start = Block(recorder.samples(stretch)[:_CHECKED_ROWS].astype(float), stretch.info)
        axes = pick_channels(start, start.info.channels[:-1] if point.tacho else None)
        if cause := misreading(axes.samples, axes.info):
            log.warning("%s", cause)
    return stretch.time_s
