"""Every hand-set threshold of the monitor, with its reason. One set serves all machines."""

from typing import NamedTuple

from edgeagent.units import DAY_S


class Margins(NamedTuple):
    """Where a warning and an alarm begin."""

    warning: float
    alarm: float


# Running or at rest

TONE_DB = 12.0
"""A tone stands this far over its neighbours. One bin of noise in 60,000 gets there."""
RUNNING_TONE_DB = 18.0
"""One tone this plain shows that a shaft has started; noise never gives it. Any tone keeps it running."""
RESONANCE_DB = 6.0
"""A sensor's noise is level or falls with frequency, so a hump this high is the machine's."""
IMPULSIVE_KURTOSIS = 8.0
"""Above this the signal holds impacts. Electrical ticks on an idle input stay below it."""
NOISIEST_SENSOR_G = 0.05
"""RMS. More than this is vibration, however featureless."""
STILL_G = 0.01
STILL_MM_S = 0.25
"""RMS. Under both, a machine of 600 rpm or more only hears its neighbours: zone A alone is 1.4 mm/s wide."""
FAINT_MM_S = 2 * STILL_MM_S
"""A machine that has never been louder may have been hearing its twin."""
REST_DROP_DB = 14.0
"""A stop lowers the vibration by more than this, a fifth, and a lighter load by less."""
GRAVITY_RANGE_G = (0.7, 1.3)
"""An offset of this size is gravity. A cheap sensor's own zero may be off by a quarter of that."""
TURNED_G = 0.35
"""Gravity has turned by 20 degrees. Warming shifts a sensor's zero by less than a third of this."""
COASTING_S = 10.0
"""How long the drive and the vibration may disagree on whether the shaft turns, as at a start or a stop."""
SPOILT_SHARE = 0.1
"""A recording is not called sound if its sensor failed for this much of it."""
SLOWEST_RATE_HZ = 1000.0
"""Below this rate nothing of a bearing's ringing is left."""
SHORT_BURST_S = 0.25
"""A shorter signal cannot part a shaft's tones or hold a defect's rhythm."""

# Speed

SAME_SPEED = 0.05
"""Speeds or rates this close share a baseline. A nameplate is often 4% off."""
NEAR_SPEED = 0.12
"""Within this, a machine excites the same resonances: a fault can be checked again, and it is no ramp."""
LONGEST_RAMP_S = 120.0
"""No start or coast-down lasts longer. A speed that never settles is judged as any other."""
FRESH_SPEED_S = 60.0
"""An older speed value may come from a publisher that has died, so the vibration must confirm it."""
SPEED_RANGE = 10.0
"""No drive runs this many times slower or faster than usual, so such a value is in another unit."""
SLOW_RPM = 600.0
"""ISO 10816-3: below this, velocity counts from 2 Hz and not from 10."""
FAINT_TONES = 6.0
"""The norm of a tone profile that holds little more than one chance peak of noise."""
NO_TONES, PLAIN_TONES = FAINT_TONES / 3, FAINT_TONES * 3
"""Only a fall from the second to the first shows that a machine's tones have gone."""
ALIKE = 0.5
"""Tone profiles of one machine at one speed agree this well, whatever the load."""
CLEARLY_ALIKE = 0.75
"""Chance does not make profiles agree this well, so the shift between them is the ratio of their speeds."""

# The baseline

FIRST_MINUTES = 10.0
"""Learned with nothing to compare them with. A machine that is sound when fitted still is by then."""
FEWEST_FRAMES = 3
"""The fewest that can outvote one odd frame: in a baseline, and in naming a fault."""
USUAL_SHARE = 0.95
"""The top of the usual range. What is rarer than this is a knock or a passing disturbance."""
UNLEARNED_DB = 4.0
"""Added to the margins until a speed is fully learned. It is also the most that a lasting rise, such as
warming up, is forgiven. With the band's margin it stays under a fivefold rise."""

# Rises over the top of the usual range, in dB. Practice warns at 2 to 3 times, and alarms at 4 to 6.

BAND_DB = Margins(8.0, 16.0)
SHAFT_BAND_DB = Margins(14.0, 22.0)
"""The lowest octaves hold few tones each, and swing widely with load and speed."""
RMS_DB = Margins(5.0, 10.0)
"""After what load may explain. It counts from the top of the range, so this is twice the usual level."""
VELOCITY_DB = Margins(8.5, 15.0)
"""Load alone can more than double it."""
MOST_SHARE = 0.5
"""Lines explain a level, or rival another line, once they have this share of its power."""
KURTOSIS_DB = Margins(4.0, 12.0)
"""Load and gain do not move kurtosis, so less is needed."""
TONE_RISE_DB = Margins(6.0, 18.0)
"""Of a defect's tone or the shaft's, over the rise of everything else: a louder machine lifts every line."""
HUMP_DB = 5.0
"""One upper octave over the others warns from here, if the entropy has changed as well."""
MDE_SHIFT = 0.04
RCMAE_SHIFT = 0.1
"""How far, on average over its scales, a curve must lie outside its range. Sound days stay within half."""
UNCHANGED_DB = 3.0
"""Load and sensor gain move a level by this much, so a smaller rise shows nothing."""
SIGNIFICANT_SHARE = 0.25
"""ISO 10816-3: a change of velocity counts from this share of the boundary between zones B and C."""

# Impacts: the peak above 1 kHz, in g

IMPACT_LIMIT_G = Margins(10.0, 20.0)
"""Whatever their cause. Emerson's CSI 9420 manual calls these a developing and a serious problem."""
DEFECT_IMPACT_G = Margins(1.0, 4.0)
"""At 3,600 rpm, for impacts that keep a defect's rhythm. Sound bearings have tones below the first."""
IMPACTS_RATE_HZ = 6000.0
"""Impacts ring from about 3 kHz up. A slower sensor misses that, so it cannot show them to be small."""
IMPACT_SPEED_POWER = 0.75
"""Impacts grow a little less than the speed does."""
RATTLE_G = 3.0
"""Impacts this hard warn even if their rhythm is faint or unknown: a third of the limit for any cause."""
DEEP_MODULATION = 0.8
"""With no unit, a defect is an alarm once it modulates the whole signal this deeply."""

# Waiting

WAIT_S = 20.0
"""The unit of waiting, which knocks and valve movements do not outlast. Ending takes twice as long."""
FASTEST = 4.0
"""A finding half a level too high is believed this many times sooner. No excess counts for more."""
BURST_S = 3.0
"""Bursts lie far apart, so in showing that something lasts a short one is worth this much."""
LONGEST_PAUSE_S = 7200.0
"""A burst that shows the machine running stands for the time since the last one, up to this long."""
CYCLE_S = DAY_S
"""A day holds a machine's whole cycle. So long a time at other speeds ends an acknowledged warning, a burst
so long after the last needs no second, and growth is averaged over it."""
HYSTERESIS = 0.25
"""Of a level. A finding this near a warning is worth watching, and keeps one that stands from ending."""
RECOVERY = 0.1
"""Of a level: the most that a score improves in one frame, which is five points of health."""
