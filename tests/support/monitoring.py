"""A monitor on a simulated machine, with a clock that the test moves."""

from dataclasses import replace
from itertools import groupby

import numpy as np

from edgeagent.config.monitoring import BaselineConfig, MonitorSettings
from edgeagent.monitor.point import PointMonitor
from edgeagent.monitor.recent_samples import RecentSamples
from edgeagent.signals import Block, SignalInfo
from edgeagent.sources.simulated import Machine
from edgeagent.storage.baseline_format import decode, encode

RATE_HZ = 12000
QUICK_BASELINE = BaselineConfig(learn_hours=20 / 3600, min_frames=5)


def states_of(readings):
    """The states in the order that they came, without repeats."""
    return [state for state, _ in groupby(reading.verdict.state for reading in readings)]


def sine(hz, amplitude=1.0, seconds=1.0, rate_hz=RATE_HZ):
    return amplitude * np.sin(2 * np.pi * hz * np.arange(round(seconds * rate_hz)) / rate_hz + 0.3)


def velocity_tone(hz, rms_mm_s, seconds=1.0, rate_hz=RATE_HZ):
    """The acceleration, in g, of a sine with this velocity."""
    return sine(hz, rms_mm_s / 1000 * np.sqrt(2) * 2 * np.pi * hz / 9.80665, seconds, rate_hz)


class Bench:
    def __init__(self, *, model=None, seed=0, info=None, **settings):
        self.machine = Machine(seed=seed)
        self.info = replace(
            SignalInfo(RATE_HZ, ("x",), True, None, 1797.0, self.machine.orders), **(info or {})
        )
        self.model = model
        self.settings = MonitorSettings(**{"baseline": QUICK_BASELINE} | settings)
        self.monitor = PointMonitor(self.settings, model)
        self.recent = RecentSamples()
        self.time_s = 0.0
        self.random = np.random.default_rng(seed)

    @property
    def verdict(self):
        return self.monitor.verdict

    @property
    def outcome(self):
        return self.verdict.state, self.verdict.condition, self.verdict.fault

    def feed(self, samples, **marks):
        block = Block(samples.reshape(len(samples), -1), self.info, **marks)
        readings = self.monitor.feed(block, self.time_s)
        self.time_s += block.duration_s
        return self.recent.attach(block, readings, self.monitor.held_samples)

    def run(self, seconds, fault="normal", severity=0.0, gain=1.0, **ramp):
        return self.feed(gain * self.machine.run(seconds, fault, severity, **ramp))

    def noise(self, seconds, rms=0.0005):
        return self.random.normal(0, rms, round(seconds * self.info.rate_hz))

    def rest(self, seconds):
        return self.feed(self.noise(seconds))

    def play(self, samples):
        """One whole recording with no date, as `replay` plays it."""
        readings = self.feed(samples, ends_burst=True)
        return [*readings[:-1], replace(readings[-1], verdict=self.monitor.conclude(unrelated=True))]

    def burst(self, samples):
        """One of a series, ten minutes apart."""
        start_s = self.time_s
        readings = self.feed(samples, ends_burst=True, time_s=start_s)
        self.time_s = start_s + 600
        return readings

    def learn(self):
        self.run(24)
        assert self.verdict.state == "ok"
        return self

    def restart(self):
        self.monitor = PointMonitor(self.settings, self.model, decode(encode(self.monitor.snapshot())))
        self.time_s = -5000.0
