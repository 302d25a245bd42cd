"""A MEMS sensor also measures gravity, whose direction shows whether it still sits where it did."""

import math

from edgeagent.monitor.thresholds import FEWEST_FRAMES, GRAVITY_RANGE_G, TURNED_G

Offsets = dict[str, float]
"""By channel, the mean of a step in g. Empty for an uncalibrated input."""


class Mounting:
    def __init__(self, gravity_g: Offsets) -> None:
        self.gravity_g = gravity_g
        """As it was while the machine ran. Empty where the offsets are not gravity's."""
        self._steps_elsewhere = 0

    def has_turned(self, offsets_g: Offsets) -> bool:
        return self._shift_g(offsets_g) > TURNED_G

    def note_running(self, offsets_g: Offsets) -> None:
        """A new direction must last, since the knock of a fall may pass for a running machine."""
        is_known = offsets_g.keys() <= self.gravity_g.keys() and self._shift_g(offsets_g) < TURNED_G / 4
        self._steps_elsewhere = 0 if is_known else self._steps_elsewhere + 1
        if self._steps_elsewhere > FEWEST_FRAMES:
            least_g, most_g = GRAVITY_RANGE_G
            self.gravity_g = offsets_g if least_g < math.hypot(*offsets_g.values()) < most_g else {}
            self._steps_elsewhere = 0

    def forget(self) -> None:
        self.gravity_g, self._steps_elsewhere = {}, 0

    def _shift_g(self, offsets_g: Offsets) -> float:
        shared = offsets_g.keys() & self.gravity_g.keys()
        return math.hypot(*(offsets_g[name] - self.gravity_g[name] for name in shared))
