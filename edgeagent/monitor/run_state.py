"""Whether the machine runs and its sensor works, judged so that one odd second changes nothing."""

import math
from collections import deque
from typing import Literal, NamedTuple

from edgeagent.dsp.shaft_speed import FEWEST_TURNS
from edgeagent.monitor import thresholds
from edgeagent.monitor.checks import FLAT, NOT_FINITE, describe
from edgeagent.monitor.mounting import Mounting, Offsets
from edgeagent.monitor.step import SHAFT_BANDS, Step, highest, middle, total_db
from edgeagent.monitor.thresholds import REST_DROP_DB, UNCHANGED_DB
from edgeagent.monitor.tones import has_tones
from edgeagent.signals import Floats, SignalInfo

Kind = Literal["waiting", "running", "impaired", "stopped", "sensor_fault"]
"""`impaired` is running, with some axes unusable."""

COASTING_STEPS = round(thresholds.COASTING_S)
COME_OFF = (
    "the sensor has turned since the machine last ran as usual, and hears little; has it come off? "
    "If it was mounted anew, acknowledge this"
)


class Status(NamedTuple):
    kind: Kind
    reason: str = ""


class Running(NamedTuple):
    """What the baseline knows of the running machine, at the speed nearest to the present one."""

    bands_db: Floats
    profile: Floats
    slower_db: float
    """How much of a drop a lower speed could explain."""

    def drop_db(self, bands_db: Floats) -> float:
        """How far these lie below it. If only one end of the spectrum has fallen, a fault has gone."""
        # Over the octaves that both have.
        now_db, usual_db = bands_db + 0 * self.bands_db, self.bands_db + 0 * bands_db
        if highest((now_db - usual_db)[:, ~SHAFT_BANDS]) >= -UNCHANGED_DB:
            return 0.0
        shaft_drop_db = total_db(usual_db[:, SHAFT_BANDS]) - total_db(now_db[:, SHAFT_BANDS])
        return min(total_db(usual_db) - total_db(now_db), 2 * shaft_drop_db)


class RunState:
    def __init__(self, stopped_below_rms: float | None, mounting: Mounting) -> None:
        self.mounting = mounting
        self.status = Status("waiting")
        self.newest = self.status
        """What the last step showed by itself."""
        self._stopped_below_rms = stopped_below_rms
        self._recent: deque[Kind] = deque(maxlen=COASTING_STEPS)
        self._silent_steps = self._denied_steps = 0

    @property
    def overrules_drive(self) -> bool:
        """The drive says that the machine stands, and the vibration that it runs."""
        return self._denied_steps >= COASTING_STEPS

    def update(
        self,
        troubles: list[str | None],
        info: SignalInfo,
        step: Step | None,
        rpm: float | None,
        drive_runs: bool | None,
        running: Running | None,
    ) -> None:
        """One step: what is wrong with each axis, what the others show, and what else is known."""
        # At rest, an axis of a coarse sensor may well be flat. No other trouble comes of rest.
        usable = None if set(troubles) - {None, FLAT} else step
        rest = self._rest(usable, rpm, drive_runs, None if any(troubles) else running) if usable else ""
        if usable and drive_runs is False and not rest:
            # It may be a neighbour that shakes it.
            surely_runs = running.drop_db(usable.bands_db) < REST_DROP_DB / 2 if running else _is_loud(usable)
            self._denied_steps = self._denied_steps + 1 if surely_runs else 0
            rest = "" if self.overrules_drive else "its drive reports a stop"
        else:
            self._denied_steps = 0
        self._silent_steps = self._silent_steps + 1 if rest and drive_runs else 0
        if usable and self._has_come_off(usable, info, bool(rest), running):
            self.newest = Status("sensor_fault", COME_OFF)
        elif self._silent_steps >= COASTING_STEPS:
            said = f"{rpm:.0f} rpm" if rpm else "that it runs"
            self.newest = Status(
                "sensor_fault", f"the drive reports {said}, but {rest}; has the sensor come off?"
            )
        elif rest:
            self.newest = Status("stopped", f"the machine is at rest: {rest}")
        elif any(troubles):
            self.newest = Status("impaired" if step else "sensor_fault", describe(troubles, info))
        else:
            self.newest = Status("running")
        if NOT_FINITE in troubles:
            self.force(self.newest)
        self._recent.append(self.newest.kind)
        if self._is_believed(self.newest.kind):
            self.status = self.newest

    def force(self, status: Status) -> None:
        self._recent.clear()
        self.status = status

    def _has_come_off(self, step: Step, info: SignalInfo, at_rest: bool, running: Running | None) -> bool:
        offsets_g = _offsets_g(step, info)
        if self.mounting.has_turned(offsets_g) and (
            at_rest or (running and running.drop_db(step.bands_db) >= REST_DROP_DB / 2 + running.slower_db)
        ):
            return True
        if not at_rest:
            self.mounting.note_running(offsets_g)
        return False

    def _is_believed(self, kind: Kind) -> bool:
        needed, among = 2, 2
        if self.status.kind in ("waiting", kind):
            needed = 1
        elif kind in ("sensor_fault", "impaired"):
            among = 3  # A sensor that fails every other second has failed.
        elif (self.status.kind, kind) == ("sensor_fault", "stopped"):
            needed = among = COASTING_STEPS  # A coarse sensor at rest is flat on and off.
        return list(self._recent)[-among:].count(kind) >= needed

    def _rest(self, step: Step, rpm: float | None, drive_runs: bool | None, running: Running | None) -> str:
        """Why the signal shows a machine that stands still, if it does."""
        if limit := self._stopped_below_rms:
            return f"vibration is below {limit:g} RMS" if step.levels.rms < limit else ""
        # Noise that buries the machine's tones is no rest. A short burst may not show them in any case.
        least_db = UNCHANGED_DB if step.duration_s >= thresholds.SHORT_BURST_S else -UNCHANGED_DB
        buried = running and middle((step.bands_db - running.bands_db)[:, ~SHAFT_BANDS]) > least_db
        if not buried and _is_only_noise(step, rpm, self.status.kind == "running"):
            return "the signal holds only noise, with no sign of a turning shaft"
        if running and (shortfall := _shortfall(step, running)):
            return f"{shortfall} (if it runs, check the sensor's mounting and cable, or reset the baseline)"
        if not drive_runs and _is_still(step, rpm):
            return "the vibration is too faint to be its own (if it runs, set stopped_below_rms)"
        return ""


def _offsets_g(step: Step, info: SignalInfo) -> Offsets:
    pairs = zip(info.channels, step.offsets.tolist(), strict=True)
    return {name: offset for name, offset in pairs if info.calibrated and not math.isnan(offset)}


def _is_loud(step: Step) -> bool:
    velocity_mm_s, rms_g = step.levels.velocity_rms_mm_s, step.levels.rms
    return velocity_mm_s is not None and (
        velocity_mm_s > 2 * thresholds.FAINT_MM_S or rms_g > 2 * thresholds.NOISIEST_SENSOR_G
    )


def _is_impulsive(step: Step) -> bool:
    return highest(step.kurtosis_db) > 10 * math.log10(thresholds.IMPULSIVE_KURTOSIS)


def _is_only_noise(step: Step, rpm: float | None, was_running: bool) -> bool:
    calibrated = step.levels.velocity_rms_mm_s is not None
    if calibrated and step.levels.rms > thresholds.NOISIEST_SENSOR_G:
        return False
    if rpm and rpm < thresholds.SLOW_RPM and round(step.duration_s * rpm / 60) < FEWEST_TURNS:
        return False  # Too soon for a slow shaft's tones to show.
    toneless = step.tone_db < (thresholds.TONE_DB + 1 if was_running else thresholds.RUNNING_TONE_DB)
    return toneless and step.hump_db <= thresholds.RESONANCE_DB and not _is_impulsive(step)


def _is_still(step: Step, rpm: float | None) -> bool:
    if (velocity_mm_s := step.levels.velocity_rms_mm_s) is None:
        return False
    scale = min((rpm or math.inf) / thresholds.SLOW_RPM, 1) ** 2
    return step.levels.rms < scale * thresholds.STILL_G and velocity_mm_s < scale * thresholds.STILL_MM_S


def _shortfall(step: Step, running: Running) -> str:
    """In words, how the signal falls short of the running machine's, if it is too far for one."""
    if (drop_db := running.drop_db(step.bands_db)) >= REST_DROP_DB + running.slower_db:
        return f"vibration is {drop_db:.0f} dB below the running level"
    upper_rise_db = highest((step.bands_db - running.bands_db)[:, ~SHAFT_BANDS])
    knocked = step.levels.kurtosis > thresholds.IMPULSIVE_KURTOSIS
    lost = has_tones(running.profile, thresholds.PLAIN_TONES) and not has_tones(
        step.profile, thresholds.NO_TONES
    )
    if lost and not (knocked or running.slower_db) and upper_rise_db < UNCHANGED_DB:
        return "the tones that it makes when running are gone"
    return ""
