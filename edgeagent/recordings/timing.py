"""Settle a recording's rate and start between what the user typed, the file states and its times show."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from edgeagent.errors import InputError
from edgeagent.recordings import time_steps
from edgeagent.recordings.columns import Role, is_time_name
from edgeagent.recordings.contents import CHUNK_ROWS, Break, Chunks, Contents
from edgeagent.recordings.metadata import SURELY_SECONDS_HZ
from edgeagent.recordings.spelling import listing
from edgeagent.signals import Floats
from edgeagent.units import RATE_RANGE_HZ, SECONDS_PER_UNIT

SURELY_MICROSECONDS = 20
"""Nobody fills a buffer at under 50 Hz, so a longer step in one is not in milliseconds."""
_UNIX_TIMES_S = (6e8, 4e9)
_COARSEST_TICK_S = 1.5
"""A clock shows at least seconds, so a stamp that stays for longer is that of a whole run of samples."""
_IDLE = 1.25
"""Runs that begin further apart than this, as a multiple of their length, do not join up."""


@dataclass(frozen=True)
class Timing:
    rate_hz: float
    column: int | None = None
    """The time or index column that shows where rows are missing."""
    tick_s: float | None = None
    """Its unit, where that is known."""
    time_s: float | None = None
    buffered: bool = False
    """Its long steps are pauses between bursts."""
    step: time_steps.Spacing | None = None
    """What it must keep to, where the rate rests on it."""
    stamped_by_burst: bool = False
    """Every row of a burst has the same stamp."""


def find_timing(
    contents: Contents, signal: int, stated_hz: Sequence[float], typed_hz: float | None
) -> Timing:
    at = _time_column(contents, signal)
    if at is None:
        return Timing(typed_hz or _stated_rate(stated_hz, "does not give its sample rate"))
    column, name = contents.columns[at], contents.name(at)
    times = column.head
    steps = time_steps.steps_of(times)
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    if falls > 10 * rises or (falls > rises / 4 and not typed_hz):
        raise InputError(f"its rows are not in the order of its time column, {name}; sort them by it")
    if not rises or falls > rises / 4:
        return Timing(typed_hz or _stated_rate(stated_hz, f"its time column, {name}, gives no sample rate"))

    counts_rows = column.role is Role.INDEX and np.nanmedian(steps) == 1
    buffered = not counts_rows and time_steps.is_buffered(steps)
    step = time_steps.mean_step(time_steps.within_bursts(steps) if buffered else steps)
    tick_s = _seconds_per_tick(column.unit, times, step) if column.role is Role.TIME else None
    if buffered and step and not tick_s and step.size > SURELY_MICROSECONDS:
        tick_s = 1e-6
    if buffered and typed_hz and tick_s and abs(np.nanmean(steps) * tick_s * typed_hz - 1) < 0.05:
        buffered = False  # Samples that were only stamped in batches.
    time_s = float(times[0]) * tick_s if tick_s and _is_unix_time(times[0] * tick_s) else None
    timing = Timing(typed_hz or 0, at, tick_s, time_s, buffered)
    run_rows = np.median(np.diff(np.flatnonzero(steps > 0), prepend=-1))
    run_s = np.median(steps[steps > 0]) * (tick_s or 0)
    if contents.stamps_runs or (run_rows >= time_steps.LEAST_BURST_ROWS and run_s > _COARSEST_TICK_S):
        rate_hz = typed_hz or _stated_rate(stated_hz, f"its time column, {name}, only stamps runs of samples")
        return replace(timing, rate_hz=rate_hz, stamped_by_burst=run_s > _IDLE * run_rows / rate_hz)
    if typed_hz:
        return timing
    if step is None or tick_s is None:
        return replace(timing, rate_hz=_stated_rate(stated_hz, _no_rate_from(name, step, counts_rows)))
    rate_hz = time_steps.roundest(1 / (step.size * tick_s), step.error)
    apart = {abs(each / rate_hz - 1) - step.error: each for each in stated_hz}
    # A sensor's own clock runs a few percent off its setting; then the time column is the truer.
    if min(apart, default=0) > 0.05:
        raise InputError(
            f"states a rate of {_rates(stated_hz)}, but its time column, {name}, gives {rate_hz:g} Hz; "
            "pass the right one as --rate"
        )
    rate_hz = apart[min(apart)] if min(apart, default=1) < 1e-3 else rate_hz
    return replace(timing, rate_hz=_checked(rate_hz), step=step)


def split_at_holes(contents: Contents, chosen: Sequence[int], timing: Timing) -> Chunks:
    if timing.column is None:
        yield from contents.chunks(chosen)
        return
    earlier, rows_in_run = np.empty(0), 0
    for chunk in contents.chunks([*chosen, timing.column]):
        if isinstance(chunk, Break) or not len(chunk):
            yield chunk if isinstance(chunk, Break) else chunk[:, :-1]
            continue
        # The rows before these help to judge a short last chunk, and show a hole between two chunks.
        seen = np.concatenate([earlier if len(earlier) else chunk[:1, -1], chunk[:, -1]])
        steps = time_steps.steps_of(seen)
        inner = time_steps.within_bursts(steps) if timing.buffered else steps
        usual, steps, inner = time_steps.usual_step(inner), steps[-len(chunk) :], inner[-len(chunk) :]
        if timing.step and (changed := time_steps.change_of_pace(inner, timing.step)) is not None:
            raise InputError(
                f"changes its sample rate near time {chunk[changed, -1]:.10g}; split it there, "
                "or pass --rate if the samples are evenly spaced"
            )
        pauses = steps > 0 if timing.stamped_by_burst else np.isnan(inner) & ~np.isnan(steps)
        holes = time_steps.holes_in(inner, usual) & ((steps > 0) | (timing.tick_s is not None))
        starts = np.flatnonzero(pauses | holes)
        first, *runs = np.split(chunk[:, :-1], starts)
        yield first
        rows_in_run += len(first)
        for start, run in zip(starts, runs, strict=True):
            rows_since_stamp = rows_in_run if timing.stamped_by_burst else 1
            lost_s = float(steps[start]) * (timing.tick_s or 0) - rows_since_stamp / timing.rate_hz
            yield from (Break(bool(pauses[start]), max(0.0, lost_s)), run)
            rows_in_run = len(run)
        earlier = seen[-CHUNK_ROWS // 4 :]


def _seconds_per_tick(unit: str, times: Floats, step: time_steps.Spacing | None) -> float | None:
    """The stated unit, else that of a Unix time, else seconds where nothing else is believable."""
    if unit in SECONDS_PER_UNIT:
        return SECONDS_PER_UNIT[unit]
    for tick_s in (1, 1e-3, 1e-6, 1e-9):
        if _is_unix_time(float(np.nanmin(times)) * tick_s):
            return tick_s
    return 1.0 if step and step.size * SURELY_SECONDS_HZ <= 1 + step.error else None


def _is_unix_time(time_s: float) -> bool:
    return _UNIX_TIMES_S[0] < time_s < _UNIX_TIMES_S[1]


def _checked(rate_hz: float) -> float:
    if not RATE_RANGE_HZ[0] <= rate_hz <= RATE_RANGE_HZ[1]:
        raise InputError(
            f"gives a sample rate of {rate_hz:g} Hz, outside {RATE_RANGE_HZ[0]} to {RATE_RANGE_HZ[1]} Hz; "
            "pass --rate if that is wrong"
        )
    return rate_hz


def _time_column(contents: Contents, signal: int) -> int | None:
    """The finest clock that is as long as the signal; of equals, the one that stands with it."""
    columns, found = contents.columns, {}
    for at, column in enumerate(columns):
        if column.rows != columns[signal].rows or column.role not in (Role.TIME, Role.INDEX):
            continue
        steps = time_steps.steps_of(column.head)
        ticks, is_time = np.count_nonzero(steps > 0), column.role is Role.TIME
        if (is_time and column.name != "T") or ticks > 0.9 * len(steps):  # T may as well be a temperature.
            same_scope = column.name.rpartition(".")[0] == columns[signal].name.rpartition(".")[0]
            found[at] = (
                same_scope,
                is_time,
                is_time_name(column.name),
                len(str(ticks)),
                at < signal,
                -abs(at - signal),
            )
    return max(found, key=found.__getitem__, default=None)


def _rates(rates_hz: Sequence[float]) -> str:
    return listing(f"{rate_hz:g} Hz" for rate_hz in rates_hz)


def _stated_rate(stated_hz: Sequence[float], reason_for_none: str) -> float:
    if not stated_hz:
        raise InputError(f"{reason_for_none}; pass --rate, in Hz")
    if len(stated_hz) > 1:
        raise InputError(f"states several sample rates ({_rates(stated_hz)}); pass the right one as --rate")
    return _checked(stated_hz[0])


def _no_rate_from(name: str, step: time_steps.Spacing | None, counts_rows: bool) -> str:
    if counts_rows:
        return f"does not give its sample rate (column {name} only counts the rows)"
    if step is None:
        return f"its time column, {name}, is too coarse or uneven to give the sample rate"
    s, ms, us = (f"{time_steps.roundest(scale / step.size, step.error):g}" for scale in (1, 1e3, 1e6))
    return f"its time column, {name}, has no unit: the rate is {s} Hz if it is in s, {ms} in ms, {us} in us"
