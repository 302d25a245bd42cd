"""The velocity at each shaft's own orders, and at those of its vanes and gears."""

import math
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from edgeagent.dsp.demodulation import Rows, slowed
from edgeagent.dsp.levels import mm_s_per_g
from edgeagent.dsp.order_spectra import FrameEnvelope
from edgeagent.dsp.shaft_speed import SEARCH
from edgeagent.dsp.speed_track import SpeedTrack, order_amplitudes
from edgeagent.machine.drivetrain import Drivetrain, Shaft
from edgeagent.signals import Floats

Kind = Literal["1x", "2x", "harmonics", "vane_pass", "gear_mesh"]

HARMONICS = (0.5, 1.5, 2.5, 3, 4, 5, 6, 7, 8)
"""Half orders too, since looseness and rubbing repeat every second turn."""
SIDEBANDS = (-2, -1, 1, 2)
SAMPLES_PER_CYCLE = 2.8
"""Of the highest line. It leaves room for slip, and for the edge of the filter."""


class Line(NamedTuple):
    kind: Kind
    component: str
    shaft: int
    """Its place in the drivetrain."""
    order: float
    """Of the shaft whose speed is stated."""


@lru_cache(maxsize=256)
def lines_of(drivetrain: Drivetrain) -> tuple[Line, ...]:
    lines = []
    for index, shaft in enumerate(drivetrain.shafts):
        multiples: list[tuple[Kind, str, float]] = [("1x", "shaft", 1), ("2x", "shaft", 2)]
        multiples += [("harmonics", "shaft", n) for n in HARMONICS if not shaft.vanes or n % shaft.vanes]
        multiples += [("vane_pass", "vanes", shaft.vanes)] if shaft.vanes else []
        lines += [Line(kind, shaft.component(part), index, n * shaft.ratio) for kind, part, n in multiples]
        if (mesh := shaft.drive) and mesh.kind == "gear_mesh":
            # A damaged tooth modulates the mesh once in each turn of its own gear.
            offsets = {0.0} | {n * ratio for n in SIDEBANDS for ratio in (mesh.shaft_ratio, shaft.ratio)}
            lines += [Line("gear_mesh", mesh.component, index, abs(mesh.low + n)) for n in sorted(offsets)]
    return tuple(line for line in lines if line.order)


def line_velocities_mm_s(
    samples: Floats, rate_hz: float, envelope: FrameEnvelope, track: SpeedTrack, drivetrain: Drivetrain
) -> Floats:
    """RMS, for an input in g: one row an axis, and one column for each of `lines_of`."""
    lines = lines_of(drivetrain)
    slow_hz = SAMPLES_PER_CYCLE * max(line.order for line in lines) * track.rpms.max() / 60
    if envelope.measured:
        axes, scale = envelope.measured.slowed(slow_hz), envelope.scale
    else:
        axes, scale = slowed(samples, rate_hz, slow_hz), 1.0
    slips = [_slip(axes, track, shaft) for shaft in drivetrain.shafts]
    orders = np.array([line.order * slips[line.shaft] for line in lines])
    per_g = mm_s_per_g(orders * track.rpm / 60) / np.sqrt(2)
    return order_amplitudes(axes, track, orders.tolist()) * (scale * per_g)


def shaft_levels(
    velocities_mm_s: Floats, drivetrain: Drivetrain, channels: tuple[str, ...]
) -> dict[str, dict[str, float]]:
    """By channel and kind of line, with a further shaft's name before the kind, as in `fan_1x`."""
    levels: dict[str, dict[str, float]] = {}
    for channel, velocities in zip(channels, velocities_mm_s.tolist(), strict=True):
        for line, velocity in zip(lines_of(drivetrain), velocities, strict=True):
            if not math.isnan(velocity):
                name, known = (
                    f"{drivetrain.shafts[line.shaft].name}_{line.kind}".lstrip("_"),
                    levels.setdefault(channel, {}),
                )
                known[name] = math.hypot(known.get(name, 0), velocity)
    return levels


def _slip(axes: Rows, track: SpeedTrack, shaft: Shaft) -> float:
    """The shaft's true speed over its expected one, which a belt's creep or a nameplate leaves open."""
    if not (error := shaft.ratio_error + (SEARCH if track.error is None else 0)):
        return 1.0
    slips = np.linspace(1 - error, 1 + error, 3 + 2 * round(4 * error * shaft.ratio * track.turns[-1]))
    orders = np.outer((1, 2), shaft.ratio * slips).ravel().tolist()
    power = (order_amplitudes(axes, track, orders) ** 2).sum(axis=0)
    return float(slips[power.reshape(2, -1).sum(axis=0).argmax()])
