"""What is usual for one point, as a function of its speed."""

import math
from collections.abc import Iterable, Iterator
from functools import reduce
from typing import NamedTuple

import msgspec
import numpy as np

from edgeagent.config.monitoring import BaselineConfig
from edgeagent.monitor.indicators import INDICATORS
from edgeagent.monitor.setup import Setup, Values, apart
from edgeagent.monitor.thresholds import FEWEST_FRAMES, FIRST_MINUTES, SAME_SPEED, UNLEARNED_DB
from edgeagent.monitor.usual_range import LearnedSpeed, Range
from edgeagent.signals import Floats

MAX_SETUPS = 8


class Curve(msgspec.Struct, eq=False):
    """What has been learned with one set-up."""

    setup: Setup
    speeds: list[LearnedSpeed] = []
    """At least SAME_SPEED apart, which bounds their number."""
    frames: int = 0
    elapsed_s: float = 0.0
    """Of running, whether or not its frames passed."""
    learned: bool = False


class BaselineState(msgspec.Struct):
    curves: list[Curve] = []
    """A frame is held to all that it can be compared with, so a new set-up forgives nothing."""
    rpm: float | None = None
    """Where on the curves the machine last ran."""
    true_speeds: bool = False
    """A speed has been stated. Until then, only the ratios between the curves' speeds mean anything."""
    has_run: bool = False
    """A drive or a first start has shown that what was learned is the running machine."""
    restarted: bool = False
    settled: list[str] = []
    """The notices that the user has acknowledged."""


class Reference(NamedTuple):
    """The most that a sound machine would show now."""

    centre: Values
    top: Values
    bottom: Values
    """Only where this very speed is fully learned."""


class Baseline:
    def __init__(self, config: BaselineConfig, state: BaselineState, given: bool = False) -> None:
        """Of a `given` one, the user has said that it is sound, and of this machine at the stated speed."""
        self.state, self._given = state, given
        self._min_frames = config.min_frames
        self._learn_s = 3600 * config.learn_hours
        minutes = config.first_minutes
        self._first_s = min(60 * FIRST_MINUTES, self._learn_s / 4) if minutes is None else 60 * minutes

    @property
    def speeds(self) -> list[LearnedSpeed]:
        return [speed for curve in self.state.curves for speed in curve.speeds]

    @property
    def in_first_minutes(self) -> bool:
        return all(curve.elapsed_s < self._first_s and not curve.learned for curve in self.state.curves)

    def progress(self, setup: Setup | None = None) -> float:
        """Of all that this set-up can be compared with; by default, the newest."""
        setup = setup or (self.state.curves[-1].setup if self.state.curves else None)
        curves = list(self._comparable(setup)) if setup else []
        if any(curve.learned for curve in curves):
            return 1.0
        by_time = sum(curve.elapsed_s for curve in curves) / self._learn_s
        return min(round(by_time, 6), sum(curve.frames for curve in curves) / self._min_frames, 1.0)

    def knows_speed(self, rpm: float) -> bool:
        return any(
            apart(each.rpm, rpm) <= SAME_SPEED for curve in self.state.curves for each in _established(curve)
        )

    def notices(self, setup: Setup) -> list[str]:
        """Where the baseline no longer protects the machine in full. Each stands until it is acknowledged."""
        notices = []
        if self.state.restarted:
            notices.append(
                "the first baseline seems to have been of the machine at rest, so it was learned again"
            )
        if any(curve.setup.calibrated != setup.calibrated for curve in self.state.curves):
            unit = "calibrated" if setup.calibrated else "uncalibrated"
            notices.append(f"the input is now {unit}, so it cannot be compared with the first baseline")
        if any(curve.setup.rate_hz > math.sqrt(2) * setup.rate_hz for curve in self.state.curves):
            notices.append(
                "the sample rate has fallen, so the highest frequencies that were learned are not watched"
            )
        return [notice for notice in notices if notice not in self.state.settled]

    def settle(self, setup: Setup) -> None:
        self.state.settled += self.notices(setup)

    def has_learned(self, setup: Setup, rpm: float) -> bool:
        """This very set-up, at this speed."""
        own = (curve for curve in self.state.curves if curve.setup.is_same(setup))
        return any(apart(each.rpm, rpm) <= SAME_SPEED for curve in own for each in _established(curve))

    def reference(self, setup: Setup, rpm: float) -> Reference | None:
        """None while there is nothing to compare with."""
        bounds = [
            Reference(*(curve.setup.translated(values, setup) for values in bound))
            for curve in self._comparable(setup)
            if self._can_judge(curve)
            for bound in _bounds(curve, rpm)
        ]
        if not bounds:
            return None
        centres, tops, bottoms = zip(*bounds, strict=True)
        return Reference(_merged(np.fmin, centres), _merged(np.fmin, tops), _merged(np.fmax, bottoms))

    def nearest(self, setup: Setup, rpm: float) -> tuple[LearnedSpeed, Floats] | None:
        """What a signal is held against, to tell a stop, a start or another speed."""
        return None if self._given else self.usual_at(setup, rpm)

    def usual_at(self, setup: Setup, rpm: float) -> tuple[LearnedSpeed, Floats] | None:
        """The speed nearest to `rpm` that has been seen at all, and its usual octaves."""
        known = [(speed, curve) for curve in self._comparable(setup) for speed in curve.speeds]
        if not known:
            return None
        speed, curve = min(known, key=lambda each: (each[0].frames < FEWEST_FRAMES, apart(each[0].rpm, rpm)))
        return speed, curve.setup.translated({"bands_db": speed.centre("bands_db")}, setup)["bands_db"]

    def learn(
        self, setup: Setup, rpm: float, values: Values, profile: Floats, elapsed_s: float, passed: bool
    ) -> None:
        """Only the very first minutes are learned without having `passed`."""
        unchecked = not any(self._can_judge(curve) for curve in self.state.curves)
        curve = next((curve for curve in self.state.curves if curve.setup.is_same(setup)), None)
        if curve is None:
            if not (passed or unchecked):
                return
            curve = Curve(setup)
            self.state.curves.append(curve)
            if len(self.state.curves) > MAX_SETUPS:
                self.state.curves.remove(min(self.state.curves[1:-1], key=lambda each: each.elapsed_s))
        if passed or unchecked:
            self._learn_speed(curve, rpm, values, profile, elapsed_s)
        if not curve.learned:
            curve.frames, curve.elapsed_s = curve.frames + 1, curve.elapsed_s + elapsed_s
            curve.learned = self._is_enough(curve.frames, curve.elapsed_s)

    def note_running(self, rpm: float, by_drive: bool) -> None:
        self.state.rpm, self.state.has_run = rpm, self.state.has_run or by_drive

    def finish(self) -> None:
        """Take what has been seen so far as the whole baseline."""
        for curve in self.state.curves:
            curve.learned = True
        for speed in self.speeds:
            speed.finish()

    def restart(self) -> None:
        self.state = BaselineState(has_run=True, restarted=True)

    def forget_frames(self) -> None:
        for curve in self.state.curves:
            curve.speeds = []
        self.state.rpm = None

    def rescale(self, factor: float) -> None:
        """A speed has been stated, and shows that those learned so far were filed wrongly by this factor."""
        wrong = [name for name, each in INDICATORS.items() if each.by_order and apart(factor, 1) > SAME_SPEED]
        for curve in self.state.curves:
            if wrong:  # The set-up then differs from the next frame's, which learns them anew beside it.
                kept = tuple(name for name in curve.setup.indicators if name not in wrong)
                curve.setup = msgspec.structs.replace(curve.setup, indicators=kept)
            for speed in curve.speeds:
                speed.rpm *= factor
                speed.forget(wrong)
        self.state.rpm, self.state.true_speeds = self.state.rpm and self.state.rpm * factor, True

    def _learn_speed(
        self, curve: Curve, rpm: float, values: Values, profile: Floats, elapsed_s: float
    ) -> None:
        speed = min(curve.speeds, key=lambda each: apart(each.rpm, rpm), default=None)
        if speed is None or apart(speed.rpm, rpm) > SAME_SPEED:
            speed = LearnedSpeed(rpm, profile, initial=not self._can_judge(curve))
            curve.speeds.append(speed)
        if not speed.complete:
            is_first = speed.elapsed_s < self._first_s or speed.frames < FEWEST_FRAMES
            speed.learn(values, profile, elapsed_s, is_first)
            if self._is_enough(speed.frames, speed.elapsed_s):
                speed.finish()

    def _is_enough(self, frames: int, elapsed_s: float) -> bool:
        return frames >= self._min_frames and round(elapsed_s / self._learn_s, 6) >= 1

    def _can_judge(self, curve: Curve) -> bool:
        return (curve.learned or curve.elapsed_s >= self._first_s) and any(_established(curve))

    def _comparable(self, setup: Setup) -> Iterator[Curve]:
        return (curve for curve in self.state.curves if curve.setup.calibrated == setup.calibrated)


def _established(curve: Curve) -> list[LearnedSpeed]:
    return [speed for speed in curve.speeds if speed.complete or speed.frames >= FEWEST_FRAMES]


def _bounds(curve: Curve, rpm: float) -> Iterator[Reference]:
    """From the nearest speeds, and from the first ones, so that a fault cannot climb from speed to speed."""
    established = _established(curve)
    nearest, first = _around(established, rpm), _around([each for each in established if each.initial], rpm)
    for neighbours in [nearest] if first in ([], nearest) else [nearest, first]:
        centres, tops, bottoms = zip(*(_carried(speed, rpm) for speed in neighbours), strict=True)
        yield Reference(_merged(np.fmax, centres), _merged(np.fmax, tops), _merged(np.fmin, bottoms))


def _around(speeds: list[LearnedSpeed], rpm: float) -> list[LearnedSpeed]:
    """The same speed, or else the nearest on each side."""
    ordered = sorted(speeds, key=lambda speed: apart(speed.rpm, rpm))
    if ordered and apart(ordered[0].rpm, rpm) > SAME_SPEED:
        return ordered[:1] + [each for each in ordered if (each.rpm > rpm) != (ordered[0].rpm > rpm)][:1]
    return ordered[:1]


def _carried(speed: LearnedSpeed, rpm: float) -> Reference:
    """What one speed says of another. Nothing need fall as a machine slows: a drive's whine does not."""
    usual: Range = speed.usual
    octaves = math.log2(rpm / speed.rpm) if apart(rpm, speed.rpm) > SAME_SPEED else 0.0
    if speed.complete and not octaves:
        return Reference(usual.centre, usual.top, usual.bottom)

    def carried(values: Values) -> Values:
        result = {}
        for name, value in values.items():
            indicator = INDICATORS[name]
            if indicator.speed_power is not None:
                if indicator.by_octave and octaves:
                    value = np.fmax(value, _shifted(value, octaves))
                result[name] = value + (indicator.rise_db(rpm / speed.rpm) + UNLEARNED_DB)
        return result

    return Reference(carried(usual.centre), carried(usual.top), {})


def _shifted(bands_db: Floats, octaves: float) -> Floats:
    """Tones move with the speed into other bands, while resonances stay."""
    bands = np.arange(bands_db.shape[-1])
    below = np.floor(bands - octaves).astype(int)
    low, high = (bands_db.take(index, axis=-1, mode="clip") for index in (below, below + 1))
    share = bands - octaves - below
    moved = 10 * np.log10((1 - share) * 10 ** (low / 10.0) + share * 10 ** (high / 10.0))
    return np.where(np.isnan(bands_db), np.nan, moved)


def _merged(pick: np.ufunc, many: Iterable[Values]) -> Values:
    first, *others = many
    if not others:
        return first
    names = {name for values in (first, *others) for name in values}
    return {name: reduce(pick, (each[name] for each in (first, *others) if name in each)) for name in names}
