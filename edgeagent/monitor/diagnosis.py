"""The verdict on a finished recording, from the same monitor that watches a live sensor."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from edgeagent.config.monitoring import BaselineConfig, LimitsConfig, MonitorSettings
from edgeagent.config.speed import checked_range
from edgeagent.dsp.order_spectra import seen_speed
from edgeagent.dsp.resample import Resampler
from edgeagent.errors import InputError
from edgeagent.learn.model import Model, load_model
from edgeagent.machine.bearings import checked_orders
from edgeagent.machine.drivetrain import Drivetrain
from edgeagent.monitor.baseline import Baseline, BaselineState
from edgeagent.monitor.point import PointMonitor
from edgeagent.monitor.reading import Diagnosis, Measurement, Reading, TrendPoint
from edgeagent.monitor.recent_samples import RecentSamples
from edgeagent.monitor.run_state import Status
from edgeagent.monitor.thresholds import SAME_SPEED, SPOILT_SHARE
from edgeagent.signals import Block, SignalInfo
from edgeagent.states import BAD_CONDITIONS, RUNNING
from edgeagent.units import RATE_RANGE_HZ, RPM_RANGE

MAX_AXES = 16
BLOCK_SAMPLES = 2**16
ALL_UNCHECKED = BaselineConfig(learn_hours=1e9, first_minutes=1e9)


class Healthy:
    """A recording of the healthy machine. It is learned once for a run of recordings that are taken alike."""

    def __init__(self, blocks: Callable[[], Iterable[Block]]) -> None:
        self._blocks = blocks
        self._learned = lru_cache(maxsize=1)(self._learn)

    def learned(
        self, like: SignalInfo, settings: MonitorSettings, model: Model | None, stand_in: Model | None
    ) -> tuple[Baseline, Measurement | None]:
        """With the baseline, a frame of it."""
        baseline, frame = self._learned(like, settings, model, stand_in)
        return deepcopy(baseline), frame

    def _learn(
        self, like: SignalInfo, settings: MonitorSettings, model: Model | None, stand_in: Model | None
    ) -> tuple[Baseline, Measurement | None]:
        baseline = Baseline(ALL_UNCHECKED, BaselineState(), given=True)
        learner = PointMonitor(settings, model, stand_in=stand_in, baseline=baseline)
        frame = None
        for block, readings, _ in _run(learner, _made_like(like, self._blocks())):
            if block.ends_burst:
                learner.conclude(unrelated=False)
            frame = next(
                (each.measurement for each in reversed(readings) if each.verdict.state in RUNNING), frame
            )
        if not baseline.speeds:
            raise InputError(f"the baseline shows no running machine: {learner.verdict.reason}")
        baseline.finish()
        return baseline, frame


def diagnose(
    x: ArrayLike,
    rate_hz: float,
    *,
    rpm: float | tuple[float, float] | None = None,
    bearing: str | Sequence[str] | None = None,
    orders: Sequence[float] | None = None,
    baseline: ArrayLike | None = None,
    model: Model | Path | str | None = None,
    calibrated: bool = False,
    limits: LimitsConfig | None = None,
) -> Diagnosis:
    """Diagnose one recording: a flat array, or one with a column for each axis.

    A fault is named given `rpm`, or a range (low, high) for a drive. `bearing` (such as "6205") or `orders`
    (BPFO, BPFI, BSF, FTF) make the name surer.
    `baseline` is the same point when healthy, at the same rate and speed. `calibrated` says that the samples
    are in g, which brings velocity and `limits` into play. `model` is one that you trained, or its file.
    """
    speeds: tuple[Any, ...] = (
        tuple(rpm) if isinstance(rpm, tuple | list) and len(rpm) == 2 else () if rpm is None else (rpm,)
    )
    numbers = [("rate_hz", rate_hz, RATE_RANGE_HZ), *(("rpm", each, RPM_RANGE) for each in speeds)]
    for name, value, (least, most) in numbers:
        if not isinstance(value, int | float | np.integer | np.floating) or not least <= value <= most:
            raise InputError(f"{name} must be a number from {least} to {most}, not {value!r}")
    if bearing is not None and orders is not None:
        raise InputError("give bearing or orders, not both")
    known_orders = None if orders is None else checked_orders(orders)
    settings = MonitorSettings(
        rpm=float(speeds[0]) if len(speeds) == 1 else None,
        rpm_range=checked_range(*speeds) if len(speeds) == 2 else None,
        orders=known_orders,
        drivetrain=Drivetrain() if bearing is None else Drivetrain.of_designations(bearing),
        limits=limits or LimitsConfig(),
    )
    return diagnose_blocks(
        _as_blocks("x", x, rate_hz, calibrated),
        settings,
        load_model(model) if isinstance(model, Path | str) else model,
        None if baseline is None else Healthy(lambda: _as_blocks("baseline", baseline, rate_hz, calibrated)),
    )


def _as_blocks(name: str, x: ArrayLike, rate_hz: float, calibrated: bool) -> Iterator[Block]:
    try:
        samples = np.asarray(x)
    except ValueError as error:
        raise InputError(f"{name} has rows of unequal length") from error
    if samples.dtype.kind not in "iuf" or samples.ndim not in (1, 2) or not samples.size:
        raise InputError(
            f"{name} must hold real numbers in one or two dimensions, not {samples.dtype} {samples.shape}"
        )
    samples = samples.reshape(len(samples), -1)
    if len(samples) < samples.shape[1]:
        samples = samples.T
    if samples.shape[1] > MAX_AXES:
        raise InputError(f"{name} has {samples.shape[1]} axes, and one point has at most {MAX_AXES}")
    info = SignalInfo(float(rate_hz), tuple(map(str, range(samples.shape[1]))), calibrated)
    for start in range(0, len(samples), BLOCK_SAMPLES):
        stop = start + BLOCK_SAMPLES
        yield Block(samples[start:stop].astype(float), info, ends_burst=stop >= len(samples))


def diagnose_blocks(
    blocks: Iterable[Block],
    settings: MonitorSettings,
    model: Model | None = None,
    healthy: Healthy | None = None,
    *,
    stand_in: Model | None = None,
) -> Diagnosis:
    """The last block of each burst has `ends_burst`. `model` and `stand_in` are as for PointMonitor."""
    blocks = iter(blocks)
    if (first := next(blocks, None)) is None:
        raise InputError("there is no signal to diagnose")
    baseline, healthy_frame = (
        healthy.learned(first.info, settings, model, stand_in) if healthy else (None, None)
    )
    monitor = PointMonitor(settings, model, stand_in=stand_in, baseline=baseline)

    trend: list[TrendPoint] = []
    shown: Reading | None = None
    burst = _Burst()
    duration_s = 0.0
    for block, readings, is_last in _run(monitor, itertools.chain([first], blocks)):
        duration_s += block.duration_s
        for reading in readings:
            burst.add(reading)
        if block.ends_burst:
            if is_last:
                monitor.conclude(unrelated=False)
            outcome, burst = burst.outcome(monitor), _Burst()
            levels = outcome.measurement.levels if outcome.measurement else None
            trend.append(TrendPoint(outcome.time_s, outcome.verdict, levels))
            # A machine that seized is not diagnosed by the silence that follows.
            if not (shown and shown.verdict.state in BAD_CONDITIONS and outcome.verdict.state not in RUNNING):
                shown = outcome
    if shown is None:
        raise InputError("the signal ends before its first burst does")
    frame, series = shown.measurement, tuple(trend) if trend[1:] else ()
    seen = seen_speed(frame.waveform, frame.rate_hz) if frame and frame.rpm_origin == "stated" else None
    return Diagnosis(
        shown.verdict,
        frame,
        first.info.rate_hz,
        duration_s,
        series,
        healthy_frame,
        seen.rpm if seen else None,
    )


def _run(monitor: PointMonitor, blocks: Iterable[Block]) -> Iterator[tuple[Block, list[Reading], bool]]:
    """Each block, its readings, and whether it is the last."""
    time_s, recent = 0.0, RecentSamples()
    for block, following in itertools.pairwise(itertools.chain(blocks, [None])):
        assert block
        time_s = time_s if block.time_s is None else block.time_s
        readings = monitor.feed(block, time_s)
        yield block, recent.attach(block, readings, monitor.held_samples), following is None
        time_s += block.duration_s


def _made_like(wanted: SignalInfo, blocks: Iterable[Block]) -> Iterator[Block]:
    """A baseline's blocks, at the rate and with the channel names of the recording that it is for."""
    resampler = None
    for block in blocks:
        info = block.info
        if len(info.channels) != len(wanted.channels):
            raise InputError(
                f"the baseline has {len(info.channels)} channels and the recording {len(wanted.channels)}"
            )
        if info.calibrated != wanted.calibrated:
            raise InputError("only one of the baseline and the recording states its unit; give it for both")
        if info.rate_hz < (1 - SAME_SPEED) * wanted.rate_hz:
            raise InputError(
                f"a baseline at {info.rate_hz:g} Hz is too slow for a recording at {wanted.rate_hz:g} Hz"
            )
        if resampler is None or block.after_gap:
            resampler = Resampler(info.rate_hz, wanted.rate_hz)
        samples = resampler.feed(block.samples, block.ends_burst)
        resampler = None if block.ends_burst else resampler
        like = replace(wanted, full_scale=info.full_scale, rpm=wanted.rpm and (info.rpm or wanted.rpm))
        yield replace(block, samples=samples, info=like)


def _rms(reading: Reading) -> float:
    return reading.measurement.levels.rms if reading.measurement else 0.0


class _Burst:
    """Keeps, of a burst's readings, those that its outcome may be taken from."""

    def __init__(self) -> None:
        self._count = self._running_count = self._spoilt_count = 0
        self._last: Reading
        self._running: Reading | None = None
        self._loudest: Reading | None = None
        self._spoilt: Reading | None = None

    def add(self, reading: Reading) -> None:
        self._count += 1
        self._last = reading
        if reading.verdict.state in RUNNING:
            self._running_count += 1
            # The first seconds come before the first frame is whole, and have no envelope to show.
            if not self._running or (reading.measurement and reading.measurement.envelope_hz is not None):
                self._running = reading
                self._loudest = max(self._loudest or reading, reading, key=_rms)
        elif reading.verdict.state == "sensor_fault":
            self._spoilt_count += 1
            self._spoilt = reading

    def outcome(self, monitor: PointMonitor) -> Reading:
        """The monitor's verdict, for the state of the machine that the burst as a whole shows."""
        last, running = self._last, self._running
        shown, status = last, monitor.status
        if running and monitor.verdict.condition in BAD_CONDITIONS:
            # A fault that came and went is shown by its own frame.
            loudest = self._loudest if self._loudest and _rms(self._loudest) > 2 * _rms(running) else running
            shown, status = loudest, status if status.kind == "impaired" else Status("running")
        elif self._spoilt and (last is self._spoilt or self._spoilt_count >= SPOILT_SHARE * self._count):
            shown = self._spoilt
            status = status if shown is last else Status("sensor_fault", shown.verdict.reason)
        elif running and 2 * self._running_count > self._count:
            ending = "" if last.verdict.state in RUNNING else "it ends with a stop, or the sensor coming off"
            shown, status = running, Status("running", ending)
        progress = last.verdict.learning_progress
        return replace(shown, verdict=monitor.verdict_for(status, progress if progress == 1 else None))
