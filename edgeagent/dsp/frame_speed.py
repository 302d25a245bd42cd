"""A frame's speed track, from what the user knows, what the last frame showed, and the signal."""

from dataclasses import replace

from edgeagent.dsp.frame_lines import FrameLines
from edgeagent.dsp.order_tracking import track_speed
from edgeagent.dsp.shaft_search import DOMINANT_RATIO, SERIES, is_miscounted, on_other_supply, search_shaft
from edgeagent.dsp.shaft_speed import SEARCH, Hints, Shaft, ShaftFinder, may_be_mains, peaks_near
from edgeagent.dsp.speed_track import SpeedRange, SpeedTrack, steady_track, typical_rpm

DRIVE_SEARCH = 1.35
"""At first, and while the speed moves, the shaft is sought this many times to each side of the stated.
That is wide enough for a 50 Hz nameplate on 60 Hz, and too narrow for a harmonic."""
STEADY_CHANGE = 0.002
"""Two speeds this close are the same, for all the harm that the difference does to a line."""
JOIN_ERROR = 0.008
"""What joining two tracks adds to the error of a speed. Each is least sure at its ends."""
RECHECK_FRAMES = 64
"""A speed that stays the same from frame to frame, but is not plainly steady, is tracked once in so many."""


def follow_speed(
    lines: FrameLines, known: float | SpeedRange | SpeedTrack, earlier: SpeedTrack | None, hints: Hints
) -> tuple[SpeedTrack | None, FrameLines]:
    """The track, or None if a range hides it; and the lines, against the shaft's angle if the speed moved."""
    if isinstance(known, SpeedTrack):
        lines = lines.in_angle(known) if known.change > STEADY_CHANGE else lines
        belied = is_miscounted(lines.shaft_finder(hints), known.rpm / 60)
        return replace(known, error=None) if belied else known, lines

    sure_before = earlier if earlier and earlier.error is not None else None
    rough_rpm = typical_rpm(sure_before or known) or 0
    finder = lines.shaft_finder(hints)
    steady = _placed(steady_track(rough_rpm, lines.seconds), finder, known, sure_before)
    confirmed = steady if steady and steady.error is not None else None
    if steady and earlier and not earlier.change and abs(steady.rpm / earlier.rpm - 1) < STEADY_CHANGE:
        steady = replace(steady, steady_frames=earlier.steady_frames + 1)
    if (steady and steady.steady_frames % RECHECK_FRAMES) or (
        confirmed and finder.is_sharp(confirmed.rpm / 60)
    ):
        return steady, lines

    motion = track_speed(lines.tracked_rows(), lines.seconds, rough_rpm)
    if motion is None:
        return steady, lines
    in_angle = lines.in_angle(motion.track)
    moving = _placed(motion.track, in_angle.shaft_finder(hints), known, sure_before)
    if confirmed:
        # A track that loses or blurs the shaft has followed something else, such as a ball that wanders.
        is_lost = not motion.plain and (moving is None or moving.error is None)
        if is_lost or (moving and _blurs_shaft(lines, confirmed, in_angle, moving)):
            return steady, lines
    return moving, in_angle


def _blurs_shaft(lines: FrameLines, steady: SpeedTrack, in_angle: FrameLines, moving: SpeedTrack) -> bool:
    """Whether the shaft's tall lines in the signal stand lower against the angle than against time."""
    if abs(moving.turns[-1] - steady.turns[-1]) > 0.5:
        return False  # Half a bin apart, the two are not the same line.
    harmonics = SERIES[~may_be_mains(SERIES * steady.rpm / 60, 1 / lines.seconds)]
    before, after = (
        peaks_near(each.signal, harmonics * track.rpm / 60)[1].sum()
        for each, track in ((lines, steady), (in_angle, moving))
    )
    return bool(before > max(after, DOMINANT_RATIO))


def _placed(
    shape: SpeedTrack, finder: ShaftFinder, known: float | SpeedRange, earlier: SpeedTrack | None
) -> SpeedTrack | None:
    """`shape` about the mean speed that the lines show. `earlier` is a sure track that leads into it."""
    if isinstance(known, SpeedRange):
        shaft = _followed(finder, known.low_rpm / 60, known.high_rpm / 60, shape, earlier)
        return shape.at_mean(60 * shaft.hz, "found", shaft.error) if shaft else None
    nominal_hz = known / 60
    if shape.change or (earlier and (earlier.change or is_far(earlier.rpm, known))):
        shaft = _moving_shaft(finder, known, shape, earlier)
    else:
        shaft = _steady_shaft(finder, nominal_hz, is_first=earlier is None)
    if shaft is None or shaft.error is None:
        return shape.at_mean(known, "stated", None)
    return shape.at_mean(60 * shaft.hz, "found" if is_far(shaft.hz, nominal_hz) else "confirmed", shaft.error)


def _steady_shaft(finder: ShaftFinder, nominal_hz: float, is_first: bool) -> Shaft:
    """At a wrong stated speed, a defect's tone and its sidebands can pass for the shaft's harmonics."""
    if is_first and not finder.has_other_shafts:
        far = search_shaft(finder, nominal_hz / DRIVE_SEARCH, nominal_hz * DRIVE_SEARCH, [nominal_hz])
        if far and is_far(far.hz, nominal_hz):
            return far
        if other := on_other_supply(finder, nominal_hz):
            return other
    return finder.near(nominal_hz)


def _moving_shaft(
    finder: ShaftFinder, stated_rpm: float, shape: SpeedTrack, earlier: SpeedTrack | None
) -> Shaft | None:
    # The stated speed may have been true at either end of a ramp.
    stated_hz = [stated_rpm / 60 * shape.rpm / rpm for rpm in (shape.rpms[0], shape.rpm, shape.rpms[-1])]
    all_hz = _joining_hz(shape, earlier) + stated_hz
    low_hz, high_hz = min(all_hz) / DRIVE_SEARCH, max(all_hz) * DRIVE_SEARCH
    # A stated speed that the last frame has belied is tried only if the shaft has gone from there.
    is_led = earlier and (shape.change or is_far(earlier.rpm, stated_rpm))
    shaft = _followed(finder, low_hz, high_hz, shape, earlier) if is_led else None
    return shaft or search_shaft(finder, low_hz, high_hz, all_hz)


def _joining_hz(shape: SpeedTrack, earlier: SpeedTrack | None) -> list[float]:
    """The mean speed at which `shape` starts where `earlier` ends, if there is one."""
    return [earlier.rpms[-1] * shape.rpm / shape.rpms[0] / 60] if earlier else []


def _followed(
    finder: ShaftFinder, low_hz: float, high_hz: float, shape: SpeedTrack, earlier: SpeedTrack | None
) -> Shaft | None:
    """Within a range, and likeliest where the last track leads."""
    likely_hz = _joining_hz(shape, earlier)
    shaft = search_shaft(finder, low_hz, high_hz, likely_hz)
    return _continued(finder, likely_hz[0], earlier) if earlier and shape.change and not shaft else shaft


def is_far(speed: float, stated: float) -> bool:
    """Farther than a nameplate may be off."""
    return abs(speed / stated - 1) >= 1.1 * SEARCH


def _continued(finder: ShaftFinder, hz: float, earlier: SpeedTrack) -> Shaft | None:
    """A shaft cannot jump, so it is where the last track leads, even if it hides for a frame or two."""
    error = (earlier.error or 0) + JOIN_ERROR
    return search_shaft(finder, hz, hz, [hz]) or (Shaft(hz, error) if error < SEARCH / 2 else None)
