"""The usual range of every indicator at one speed."""

from typing import NamedTuple

import msgspec
import numpy as np

from edgeagent.monitor.indicators import INDICATORS
from edgeagent.monitor.setup import Values
from edgeagent.monitor.thresholds import UNLEARNED_DB, USUAL_SHARE
from edgeagent.signals import Floats

MAX_KEPT_FRAMES = 64


class Range(NamedTuple):
    bottom: dict[str, np.ndarray]
    centre: dict[str, np.ndarray]
    top: dict[str, np.ndarray]


class LearnedSpeed(msgspec.Struct, eq=False, dict=True):
    """Once complete it never changes, so that it cannot follow a slow fault."""

    rpm: float
    profile: np.ndarray
    """The mean of the frames' tone profiles."""
    initial: bool
    """Begun in the first minutes, when the machine is taken to be sound. Other speeds are held to these."""
    frames: int = 0
    elapsed_s: float = 0.0
    stride: int = 1
    kept: dict[str, np.ndarray] = {}
    """Each indicator in every `stride`-th frame."""
    first_top: dict[str, np.ndarray] = {}
    """The top of the range in this speed's own first minutes."""
    complete: Range | None = None

    def learn(self, values: Values, profile: Floats, elapsed_s: float, is_first: bool) -> None:
        if self.frames % self.stride == 0:
            for name, value in values.items():
                earlier = self.kept.get(name, np.zeros((0, *value.shape)))
                self.kept[name] = np.concatenate([earlier, [value]], dtype=np.float16)
            if len(self.kept["bands_db"]) > MAX_KEPT_FRAMES:
                self.kept = {name: kept[::2] for name, kept in self.kept.items()}
                self.stride *= 2
            if is_first:
                self.first_top = _quantiles(self.kept, USUAL_SHARE)
            self.__dict__.pop("_so_far", None)
        self.frames += 1
        self.elapsed_s += elapsed_s
        self.profile = (self.profile + (profile - self.profile) / self.frames).astype(np.float32)

    def forget(self, names: list[str]) -> None:
        for name in names:
            for values in (self.kept, self.first_top, *(self.complete or ())):
                values.pop(name, None)

    def finish(self) -> None:
        """A rise that has lasted is forgiven only as far as it was while learning."""
        bottom, centre, top = self.usual
        whole_top = _quantiles(self.kept, USUAL_SHARE)
        for name, value in whole_top.items():
            lasting = INDICATORS[name].unit == "dB" and name in self.first_top
            top[name] = np.fmin(value, top[name] + UNLEARNED_DB) if lasting else value
        self.complete, self.kept, self.first_top = Range(bottom, centre, top), {}, {}

    @property
    def usual(self) -> Range:
        if self.complete:
            return self.complete
        return Range(*({name: self._range_so_far(name)[part] for name in self.kept} for part in range(3)))

    def centre(self, name: str) -> Floats:
        """Of one indicator, which spares working out the others."""
        return self.complete.centre[name] if self.complete else self._range_so_far(name)[1]

    def _range_so_far(self, name: str) -> tuple[Floats, Floats, Floats]:
        known: dict[str, tuple[Floats, Floats, Floats]] = self.__dict__.setdefault("_so_far", {})
        if name not in known:
            bottom, centre = _quantile(self.kept[name], 1 - USUAL_SHARE, 0.5)
            top = self._passing_top(name)
            known[name] = bottom, np.fmin(centre, top), top
        return known[name]

    def _passing_top(self, name: str) -> Floats:
        """Load comes and goes, but what rose after the first minutes and has not come down may be a fault."""
        kept, first_top = self.kept[name].astype(np.float32), self.first_top.get(name, np.nan)
        came_down = np.logical_or.accumulate(~(kept[::-1] > first_top))[::-1]
        return np.fmax(_quantile(np.where(came_down, kept, np.nan), USUAL_SHARE)[0], first_top)


def _quantiles(kept: dict[str, np.ndarray], fraction: float) -> Values:
    return {name: _quantile(frames, fraction)[0] for name, frames in kept.items()}


def _quantile(frames: np.ndarray, *fractions: float) -> Floats:
    """One row a fraction. Over the first index, leaving out NaN, which sorts last."""
    ordered = np.sort(frames.reshape(len(frames), -1).astype(np.float32), axis=0)
    ranks = np.rint(np.multiply.outer(fractions, (ordered == ordered).sum(axis=0) - 1)).astype(int)
    return ordered[ranks, np.arange(ordered.shape[1])].reshape(-1, *frames.shape[1:])
