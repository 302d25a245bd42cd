"""All of a point's monitor that must outlast a restart."""

import msgspec

from edgeagent.monitor.alarms import AlarmState
from edgeagent.monitor.baseline import BaselineState
from edgeagent.monitor.mounting import Offsets
from edgeagent.monitor.verdict import Coverage


class Snapshot(msgspec.Struct):
    baseline: BaselineState = msgspec.field(default_factory=BaselineState)
    alarms: AlarmState = msgspec.field(default_factory=AlarmState)
    coverage: Coverage = msgspec.field(default_factory=Coverage)
    gravity_g: Offsets = {}
