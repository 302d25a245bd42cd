"""Open a recording of any format. Its content tells the format; its extension is never asked."""

import logging
import pkgutil
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import cast

import numpy as np

from edgeagent.errors import InputError
from edgeagent.recordings.channels import choose, metadata_in_columns
from edgeagent.recordings.columns import Role
from edgeagent.recordings.contents import CHUNK_ROWS, Break, Chunks, Contents
from edgeagent.recordings.datasets.known import completed
from edgeagent.recordings.dates import time_in_name
from edgeagent.recordings.differentiator import differentiated
from edgeagent.recordings.recording import ReadOptions, Recording
from edgeagent.recordings.spelling import one_line, plain
from edgeagent.recordings.timing import find_timing, split_at_holes
from edgeagent.signals import Block, Floats, SignalInfo
from edgeagent.units import g_per_unit, g_s_per_unit, is_calibrated

log = logging.getLogger(__name__)

MAX_FILE_BYTES = 100 * 10**9
MAX_SAMPLES = 2 * 10**10

# How each format begins, its name, and its reader.
_FORMATS = (
    (rb"(RIFF|RIFX|RF64).{4}WAVE|fLaC|riff\x2e\x91|FORM.{4}AIF|caff\0", "sound", "formats.wav:read_sound"),
    (rb"OggS\0|ID3[\2-\4]|\xff[\xe2\xe3\xf2\xf3\xfa\xfb]", "sound", "formats.wav:read_sound"),
    (rb"(.{512})?\x89HDF\r\n", "MAT v7.3 or HDF5", "formats.hdf5:read_hdf5"),
    (rb".{124}(\x00\x01IM|\x01\x00MI)", "MAT", "formats.mat:read_mat"),
    (rb"[\0\1\x0a\x14\x1e\x28\x32\x33]\0{3}.{8}[\0\1]\0{3}.\0{3}[A-Za-z]", "MAT", "formats.mat:read_mat"),
    (rb"\x93NUMPY", "NPY", "formats.npy:read_npy"),
    (rb"PK\x03\x04.{26}[^\0]{0,255}?\.npy", "NPZ", "formats.npy:read_npz"),
    (rb"PK\x03\x04|\xd0\xcf\x11\xe0", "spreadsheet", "formats.spreadsheet:read_workbook"),
    (rb"TDSm", "TDMS", "formats.tdms:read_tdms"),
    (rb"\s* {4}-1 *\r?\n {2,5}\d\d+(b [^\n]*| *\r?)\n", "UFF", "formats.uff:read_uff"),
    (
        rb'(\xef\xbb\xbf)?((//|#|```)[^\n]*\n)*\s*(\{\s*"|\[\s*([\[{]|-?\d[-+.\deE]*\s*,))',
        "JSON",
        "formats.json_records:read_json",
    ),
    # A board that boots prints some bytes at another baud rate.
    (rb"(.{1024}(?=.{3072}))?[^\x00-\x08\x0e-\x19]*\Z", "text", "tables.text:read_text"),
)
_EXTRA_LIBRARIES = ("h5py", "nptdms", "pyuff")


def open_recording(path: Path, options: ReadOptions | None = None, time_s: float | None = None) -> Recording:
    """`time_s` is when the recording began, for a caller who knows better than the file."""
    options = options or ReadOptions()
    with _errors_naming(path, "recording"):
        kind, read = _format_of(path)
    with _errors_naming(path, kind), np.errstate(all="ignore"):
        contents = completed(read(path), path)
        try:
            chosen = choose(contents, options.channel, options.tacho)
        except InputError as error:
            raise InputError(f"{error}{_and_no_rate(contents, options)}") from error
        columns = [contents.columns[at] for at in chosen]
        if (columns[0].rows or 0) > MAX_SAMPLES or columns[0].rows == 0:
            raise InputError(f"holds over {MAX_SAMPLES:,} samples" if columns[0].rows else "holds no samples")
        stated = columns[0].metadata.over(metadata_in_columns(contents))
        timing = find_timing(contents, chosen[0], stated.rates_hz, options.rate_hz)

    rate_hz = float(timing.rate_hz)
    if len(stated.rates_hz) == 1 and abs(rate_hz / stated.rates_hz[0] - 1) > 0.06:
        log.warning(
            "%s states %g Hz, and is read at %g Hz as told", one_line(str(path)), *stated.rates_hz, rate_hz
        )
    axes = len(columns) - bool(options.tacho)
    units = [(plain(options.unit or "") or each.unit) if at < axes else "" for at, each in enumerate(columns)]
    scales = [g_per_unit(unit) or g_s_per_unit(unit) or 1.0 for unit in units]
    velocities = [at for at, unit in enumerate(units) if g_s_per_unit(unit)]
    limits = [each.full_scale * scale for each, scale in zip(columns, scales, strict=True) if each.full_scale]
    info = SignalInfo(
        rate_hz,
        tuple(map(contents.name, chosen)),
        calibrated=all(map(is_calibrated, units[:axes])),
        full_scale=tuple(limits) if limits and not velocities else None,
        rpm=options.rpm or stated.rpm,
        orders=options.orders or (None if options.drivetrain else stated.orders),
        drivetrain=options.drivetrain or (None if options.orders else stated.drivetrain),
    )
    known_times_s = (time_s, timing.time_s, stated.time_s, time_in_name(path.name))
    start_s = next((each for each in known_times_s if each is not None), None)

    def chunks() -> Chunks:
        with _errors_naming(path, kind):
            for kind_of_chunk, run in groupby(split_at_holes(contents, chosen, timing), type):
                if velocities and kind_of_chunk is not Break:
                    yield from differentiated(cast(Iterator[Floats], run), velocities, rate_hz)
                else:
                    yield from run

    return Recording(path, info, start_s, lambda: _blocks(chunks(), scales, info, start_s, path))


def _blocks(
    chunks: Chunks, scales: Sequence[float], info: SignalInfo, start_s: float | None, path: Path
) -> Iterator[Block]:
    """Each block waits for the next chunk, which shows whether it ends a burst."""
    held, after_gap, elapsed_s = None, False, 0.0
    try:
        for chunk in chunks:
            if isinstance(chunk, Break):
                held = held and replace(held, ends_burst=held.ends_burst or chunk.ends_burst)
                after_gap, elapsed_s = bool(held and not held.ends_burst), elapsed_s + chunk.duration_s
                continue
            for start in range(0, len(chunk), CHUNK_ROWS):
                if held:
                    yield held
                time_s = None if start_s is None else start_s + elapsed_s
                held = Block(chunk[start : start + CHUNK_ROWS] * scales, info, after_gap, time_s=time_s)
                after_gap, elapsed_s = False, elapsed_s + held.duration_s
    except InputError:
        if held:  # What was read before the damage is still a burst, and must end as one.
            yield replace(held, ends_burst=True)
        raise
    if held is None:
        raise InputError(one_line(f"{path}: holds no samples"))
    yield replace(held, ends_burst=True)


def _and_no_rate(contents: Contents, options: ReadOptions) -> str:
    """Spares the user a second try, where the rate is missing as well as the channel."""
    roles = [column.role for column in contents.columns]
    stated = [metadata_in_columns(contents), *(column.metadata for column in contents.columns)]
    known = options.rate_hz or any(each.rates_hz for each in stated) or Role.TIME in roles
    advice = "; it does not give its sample rate either, so also pass --rate, in Hz"
    return "" if known or Role.SIGNAL not in roles else advice


@contextmanager
def _errors_naming(path: Path, kind: str) -> Iterator[None]:
    """The format libraries raise every kind of exception for a damaged file. One in Rust may panic."""
    try:
        yield
    except (KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:
        if isinstance(error, InputError):
            cause = str(error)
        elif isinstance(error, OSError) and error.strerror:
            cause = error.strerror.lower()
        else:
            cause = f"is not a readable {kind} file ({str(error)[:200] or type(error).__name__})"
        raise InputError(one_line(f"{path}: {cause}")) from error


def _format_of(path: Path) -> tuple[str, Callable[[Path], Contents]]:
    size_bytes = path.stat().st_size
    if not path.is_file():
        raise InputError("is a folder" if path.is_dir() else "is a pipe or a device; save it as a file first")
    if not 0 < size_bytes <= MAX_FILE_BYTES:
        raise InputError(f"is larger than {MAX_FILE_BYTES // 10**9} GB" if size_bytes else "is empty")
    with path.open("rb") as file:
        start = file.read(4096)
    for signature, kind, reader in _FORMATS:
        if re.match(signature, start, re.DOTALL):
            try:
                return kind, pkgutil.resolve_name(f"edgeagent.recordings.{reader}")
            except ModuleNotFoundError as error:
                if error.name not in _EXTRA_LIBRARIES:
                    raise
                raise InputError(f"{kind} files need an extra: pip install 'edgeagent[formats]'") from error
    if start[4:8] == b"ftyp":
        raise InputError("is M4A or MP4, which cannot be read; convert it to WAV")
    raise InputError(
        "is none of WAV, FLAC, MP3, Ogg, MAT, NPY, NPZ, TDMS, UFF, a spreadsheet, "
        "or JSON or a text table in UTF-8 (UTF-16 will not do)"
    )
