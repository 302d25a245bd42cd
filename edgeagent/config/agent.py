"""The top of the config file, and its [[point]] tables."""

import socket
import unicodedata
from pathlib import Path
from typing import Annotated

from msgspec import Meta, field, json, structs

from edgeagent.config.delivery import MqttConfig, StorageConfig
from edgeagent.config.drivetrain import DrivetrainConfig
from edgeagent.config.monitoring import (
    AnalysisConfig,
    BaselineConfig,
    Direction,
    LimitsConfig,
    MonitorSettings,
)
from edgeagent.config.plant import ModbusConfig, NotifyConfig, SparkplugConfig
from edgeagent.config.sources import ReplayConfig, SourceConfig
from edgeagent.config.speed import PulsesPerTurn, SpeedTopics, Topic, configured_rpm
from edgeagent.config.table import Positive, Rpm, Table
from edgeagent.config.viewing import HomeAssistantConfig, WebConfig
from edgeagent.errors import InputError, suggest

MAX_POINTS = 256
MAX_NAME_LENGTH = 100
# Control characters, surrogates, non-characters and line breaks: a broker drops a client that sends one.
_UNSENDABLE = {"Cc", "Cs", "Cn", "Zl", "Zp"}


def check_topic_text(what: str, text: str, reserved: str) -> None:
    for character in text:
        if character in reserved or unicodedata.category(character) in _UNSENDABLE:
            raise InputError(f"{what} {text!r} cannot hold {character!r}, since it goes into an MQTT topic")


def checked_name(what: str, name: str) -> str:
    """A device's or point's name, which is one level of a topic."""
    if not name.strip() or len(name) > MAX_NAME_LENGTH:
        raise InputError(f"{what} must have 1 to {MAX_NAME_LENGTH} characters")
    check_topic_text(what, name, reserved="/+#")
    return name


class PointConfig(DrivetrainConfig, frozen=True, kw_only=True):
    name: str
    source: SourceConfig
    channels: Annotated[tuple[str, ...], Meta(min_length=1)] | None = None
    machine: str | None = None
    directions: dict[str, Direction] = field(default_factory=dict)
    # A tuple of fixed length beside a bounded number crashes msgspec 0.23.
    rpm: Rpm | tuple[float, ...] | str | None = None
    rpm_topic: Topic | None = None
    rpm_key: Topic = "rpm"
    """Where the number stands in a JSON payload, such as `value` or `drive.speed`."""
    rpm_scale: Positive = 1.0
    """Shaft rpm for each unit of that number."""
    run_topic: Topic | None = None
    run_key: Topic = "running"
    tacho: str | None = None
    pulses_per_turn: PulsesPerTurn = 1
    model: Path | None = None
    analysis: AnalysisConfig = field(default_factory=AnalysisConfig)
    baseline: BaselineConfig = field(default_factory=BaselineConfig)
    limits: LimitsConfig = field(default_factory=LimitsConfig)

    def __post_init__(self) -> None:
        checked_name("name", self.name)
        for key in ("rpm_topic", "run_topic"):
            check_topic_text(key, getattr(self, key) or "", reserved="+#")
        structs.force_setattr(self, "rpm", configured_rpm(self.rpm))
        self.monitor_settings()

    def opened_source(self) -> SourceConfig:
        """A recording is read only for the channels that are asked of it."""
        if isinstance(self.source, ReplayConfig) and self.tacho:
            return structs.replace(self.source, tacho=self.tacho)
        return self.source

    def source_identity(self) -> str:
        """Settings at their default are left out, so that a release with a new one changes no identity."""
        settings = {
            each.name: value
            for each in structs.fields(self.source)
            if (value := getattr(self.source, each.name)) != each.default
        }
        channels = [name.casefold() for name in self.channels or ()]
        identity = self.source.__struct_config__.tag, settings, channels
        return json.encode(identity, enc_hook=str, order="sorted").decode()

    def speed_topics(self) -> SpeedTopics:
        return SpeedTopics(self.rpm_topic, self.rpm_key, self.rpm_scale, self.run_topic, self.run_key)

    def monitor_settings(self) -> MonitorSettings:
        rpm = configured_rpm(self.rpm)
        return MonitorSettings(
            rpm=None if isinstance(rpm, tuple) else rpm,
            rpm_range=rpm if isinstance(rpm, tuple) else None,
            pulses_per_turn=self.pulses_per_turn if self.tacho else None,
            directions=tuple(self.directions.items()),
            orders=self.defect_orders(),
            drivetrain=self.drivetrain(),
            analysis=self.analysis,
            baseline=self.baseline,
            limits=self.limits,
        )


class SiteConfig(Table, frozen=True, kw_only=True):
    """All but the points: who the agent is, and where its messages go."""

    device: str = field(default_factory=socket.gethostname)
    state_dir: Path | None = None
    measurement_interval_s: Annotated[float, Meta(ge=1, le=86400)] = 1.0
    workers: Annotated[int, Meta(ge=0, le=MAX_POINTS)] | None = None
    mqtt: MqttConfig | None = None
    storage: StorageConfig = field(default_factory=StorageConfig)
    web: WebConfig | None = None
    home_assistant: HomeAssistantConfig | None = None
    modbus: ModbusConfig | None = None
    sparkplug: SparkplugConfig | None = None
    notify: Annotated[tuple[NotifyConfig, ...], Meta(max_length=16)] = ()

    def __post_init__(self) -> None:
        checked_name("device", self.device)
        for table in ("home_assistant", "sparkplug"):
            if getattr(self, table) is not None and self.mqtt is None:
                raise InputError(f"[{table}] needs an [mqtt] table with a broker")
        for key in ("group", "node", "primary_host"):
            if (name := getattr(self.sparkplug, key, None)) is not None:
                checked_name(f"sparkplug.{key}", name)


class AgentConfig(SiteConfig, frozen=True, kw_only=True):
    points: Annotated[tuple[PointConfig, ...], Meta(min_length=1, max_length=MAX_POINTS)] = field(
        name="point"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        names: set[str] = set()
        first_on_device: dict[str, PointConfig] = {}
        for point in self.points:
            if point.name in names:
                raise InputError(f"two points are named {point.name!r}")
            names.add(point.name)
            if (point.rpm_topic or point.run_topic) and self.mqtt is None:
                key = "rpm_topic" if point.rpm_topic else "run_topic"
                raise InputError(f"{key} of point {point.name!r} needs an [mqtt] table with a broker")
            if device := getattr(point.source, "device", None):
                first = first_on_device.setdefault(device, point)
                if first.source != point.source:
                    raise InputError(
                        f"points {first.name!r} and {point.name!r} share {device}, so their [point.source] "
                        "tables must be equal; pick each point's inputs with `channels`"
                    )
        for name in self.modbus.addresses if self.modbus else ():
            if name not in names:
                raise InputError(f"modbus.addresses: there is no point {name!r}; {suggest(name, names)}")
