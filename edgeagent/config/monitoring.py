"""How one point is analysed and judged."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta

from edgeagent.config.table import Positive, Table
from edgeagent.errors import InputError
from edgeagent.machine.bearings import DefectOrders
from edgeagent.machine.drivetrain import Drivetrain

if TYPE_CHECKING:
    from edgeagent.signals import SignalInfo

Direction = Literal["horizontal", "vertical", "radial", "axial"]
MachineGroup = Literal["group1-rigid", "group1-flexible", "group2-rigid", "group2-flexible"]


class AnalysisConfig(Table, frozen=True, kw_only=True):
    """The [point.analysis] table."""

    hop_samples: Annotated[int, Meta(ge=64, le=100_000_000)] | None = None
    """Between entropy windows, at the model's rate. By default a second, or a window for a user's model."""
    healthy_labels: tuple[str, ...] = ()
    """The labels of the user's own model that mean no fault, besides such as `normal` and `healthy`."""


class BaselineConfig(Table, frozen=True, kw_only=True):
    """The [point.baseline] table. The machine is learned for this long, and from this many frames."""

    learn_hours: Positive = 24.0
    min_frames: Annotated[int, Meta(ge=1, le=1_000_000)] = 30
    first_minutes: Positive | None = None
    """Taken to be sound, whatever they show."""


class Limit(Table, frozen=True, kw_only=True):
    warning: Positive
    alarm: Positive

    def __post_init__(self) -> None:
        if self.alarm < self.warning:
            raise InputError(f"alarm ({self.alarm:g}) is below warning ({self.warning:g})")


class LimitsConfig(Table, frozen=True, kw_only=True):
    """The [point.limits] table. All but `stopped_below_rms` need a calibrated input."""

    machine_group: MachineGroup | None = None
    """ISO 10816-3: zone C is a warning and zone D an alarm, unless `velocity_rms_mm_s` says otherwise."""
    velocity_rms_mm_s: Limit | None = None
    acceleration_rms_g: Limit | None = None
    acceleration_peak_g: Limit | None = None
    envelope_rms_g: Limit | None = None
    impact_peak_g: Limit | None = None
    stopped_below_rms: Positive | None = None
    """In the input's own unit. Replaces the automatic test for a machine at rest."""

    @property
    def need_calibration(self) -> bool:
        return self != LimitsConfig(stopped_below_rms=self.stopped_below_rms)


@dataclass(frozen=True)
class MonitorSettings:
    """`rpm`, `orders` and the bearings of `drivetrain` win over what the signal's source says."""

    rpm: float | None = None
    orders: DefectOrders | None = None
    analysis: AnalysisConfig = field(default_factory=AnalysisConfig)
    baseline: BaselineConfig = field(default_factory=BaselineConfig)
    limits: LimitsConfig = field(default_factory=LimitsConfig)
    drivetrain: Drivetrain = field(default_factory=Drivetrain)
    rpm_range: tuple[float, float] | None = None
    pulses_per_turn: int | None = None
    """Of a tachometer, which is then the signal's last channel."""
    directions: tuple[tuple[str, Direction], ...] = ()
    """By channel."""

    def is_axial(self, channel: str) -> bool:
        """A channel that is called `axial` needs no setting."""
        given = {name.casefold(): direction for name, direction in self.directions}
        return given.get(channel.casefold(), channel.casefold()) == "axial"

    def drivetrain_for(self, info: "SignalInfo") -> Drivetrain:
        """All that is known of the machine, from the settings and then from the signal's source."""
        described = self.drivetrain.or_bearings_of(Drivetrain.of_orders(self.orders))
        return described.or_bearings_of(info.drivetrain or Drivetrain.of_orders(info.orders))
