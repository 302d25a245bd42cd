"""An unbroken run of samples, cut into steps of a second, frames of one or more steps, and windows."""

from dataclasses import dataclass, field, replace

import numpy as np

from edgeagent.learn.features import WindowFeatures
from edgeagent.monitor.ring import Ring
from edgeagent.monitor.step import Step
from edgeagent.monitor.windows import Windows
from edgeagent.signals import Floats, SignalInfo

FEWEST_STEP_SAMPLES = 128
FEWEST_BURST_SAMPLES = 64
PARTS_PER_STEP = 4
"""Windows are measured part by part as the samples come, which leaves little to do when a step ends."""
RESAMPLER_DRIFT = 0.005
LONGEST_WAVEFORM_STEPS = 24
"""Eight turns at 20 rpm. A slow shaft's whole frame would make each waveform's file too large."""


@dataclass
class OpenFrame:
    """What has been gathered of the frame in hand."""

    start: int
    stop: int
    """Positions in the ring."""
    wanted_steps: int
    live_axes: list[int]
    steps: list[Step] = field(default_factory=list)
    windows: list[list[WindowFeatures]] = field(default_factory=list)


class Framer:
    """The cuts are counted from the first sample, so that they do not depend on the sizes of the blocks."""

    def __init__(self, info: SignalInfo, windows: Windows, has_tachometer: bool) -> None:
        """A tachometer is the last channel."""
        self.source_info = self.info = info
        if has_tachometer:
            self.info = replace(
                info,
                channels=info.channels[:-1],
                full_scale=info.full_scale and info.full_scale[: len(info.channels) - 1],
            )
        self.rate_hz = info.rate_hz
        """The true rate, as last measured."""
        self.end_s = 0.0
        self.step_samples = max(round(info.rate_hz), FEWEST_STEP_SAMPLES)
        self.loose_samples = 0
        """Those that are in no step yet."""
        self.frame: OpenFrame | None = None
        self._ring = Ring(2 * self.step_samples, len(info.channels))
        self._part_samples = -(-self.step_samples // PARTS_PER_STEP)
        self._windows = windows
        windows.restart(info.rate_hz, [])
        self._windowed_samples = 0
        """How many of the step in hand the windows have had."""

    @property
    def wanted_samples(self) -> int:
        """To the end of the part in hand."""
        part_end = min((self.loose_samples // self._part_samples + 1) * self._part_samples, self.step_samples)
        return part_end - self.loose_samples

    def fill(self, samples: Floats) -> int:
        """Take samples up to the end of the part in hand, and say how many."""
        part_end = self.loose_samples + self.wanted_samples
        taken = samples[: part_end - self.loose_samples]
        self._ring.write(taken)
        self.loose_samples += len(taken)
        if self.loose_samples == part_end < self.step_samples and self._windows.axes:
            self._windows.feed(self._ring.newest(self.loose_samples - self._windowed_samples))
            self._windowed_samples = self.loose_samples
        return len(taken)

    def step(self) -> Floats:
        """The step in hand, which must then be kept or dropped."""
        return self._ring.newest(self.loose_samples)[:, : len(self.info.channels)]

    def drop_step(self) -> None:
        self._windows.restart(self.rate_hz, [])
        self.loose_samples = self._windowed_samples = 0

    def keep_step(
        self, step: Step, live_axes: list[int], window_axes: list[int], frame_samples: int
    ) -> OpenFrame:
        frame = self.frame = self.frame or self._open_frame(frame_samples, live_axes)
        windows = self._windows
        if windows.axes != window_axes or abs(windows.rate_hz / self.rate_hz - 1) > RESAMPLER_DRIFT:
            windows.restart(self.rate_hz, window_axes)
            self._windowed_samples = 0
        windows.feed(self._ring.newest(self.loose_samples - self._windowed_samples))
        frame.windows += windows.take()
        frame.steps.append(step)
        frame.stop = self._ring.written
        self.loose_samples = self._windowed_samples = 0
        return frame

    def finish(self) -> None:
        """No more samples will come, so measure the windows that the resampler still holds back."""
        if self.frame and not self.loose_samples:
            self._windows.feed(np.zeros((0, len(self.source_info.channels))), last=True)
            self.frame.windows += self._windows.take()

    def close_frame(self, frame: OpenFrame) -> tuple[Floats, Floats | None]:
        """The samples of the frame's live axes, and of any tachometer."""
        self.frame, axes = None, len(self.info.channels)
        samples = self._ring.read(frame.start, frame.stop)
        live = samples[:, :axes] if len(frame.live_axes) == axes else samples[:, frame.live_axes]
        return live, np.nan_to_num(samples[:, axes]) if samples.shape[1] > axes else None

    @property
    def waveform_samples(self) -> int:
        """A frame's length, as far as there are samples."""
        longest = min(self._ring.capacity - self.step_samples, LONGEST_WAVEFORM_STEPS * self.step_samples)
        return min(self._ring.written, longest)

    def _open_frame(self, wanted_samples: int, live_axes: list[int]) -> OpenFrame:
        steps = max(round(wanted_samples / self.step_samples), 1)
        # A step more, since a frame that is cut short by a bad step is read after that step has come in.
        if (needed := (steps + 1) * self.step_samples) > self._ring.capacity:
            first_step = self._ring.newest(self.loose_samples)
            self._ring = Ring(needed, len(self.source_info.channels))
            self._ring.write(first_step)
        return OpenFrame(self._ring.written - self.loose_samples, self._ring.written, steps, live_axes)
