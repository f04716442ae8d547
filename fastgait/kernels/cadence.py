"""The length of the gait cycle, from the legs' profiles.

The legs' strongest rhythm is that of the step from the side, and that of the stride (two steps) toward the
camera. Which of them it is, is told from its shape and never from its rate, so any pace reads the same.
The numbers were chosen on CASIA-B subjects 001-062; `python -m bench.cadence` measures the result.
"""

import math

import numpy as np
from numpy.typing import NDArray

from .arrays import require
from .harmonics import (
    MOST_HARMONICS,
    MOST_TICKS,
    Series,
    Space,
    Table,
    best_rate_near,
    clear,
    least_squares,
    strongest_rate,
    variance,
    wave,
    working_space,
)
from .jit import kernel, step
from .legs import BANDS, PLACES, leg_profiles

_COLUMNS = BANDS * PLACES
_LEAST_FRAMES = 8

# The rhythms that are looked for.
_SLOWEST, _QUICKEST = 28, 260  # steps a minute
_LEAST_FRAMES_A_PERIOD = 2.4  # nearer to 2, a flickering mask would pass for a rhythm
_FEWEST_PERIODS_SEEN = 0.7  # too few to measure, but if they were not seen, their harmonic would be taken

# The swing is the amplitude of the strongest rhythm, in a profile's units. From the side it is about 1900.
_WIDE_SWING, _NARROW_SWING = 1100, 550
# The less the legs swing across the picture, the more steps it takes to be sure of them.
_LEAST_STEPS_WIDE, _LEAST_STEPS, _LEAST_STEPS_NARROW = 1.8, 3.2, 6.0
_STEPS_TO_TELL_LEGS_APART = 2.6  # with fewer, the stride's own harmonics would fit any rate
_LEAST_EXPLAINED, _LEAST_EXPLAINED_BY_STEPS = 0.15, 0.75  # of the variance that chance leaves
_MOST_DRIFT = 0.5  # of the variance. With more, the true rhythm is too slow for so short a walk.

# What tells the stride's rhythm from the step's.
_PERIODS_TO_HALVE = 3.6  # fewer cannot show a rhythm of half the rate
_CLEAR_HALF = 0.4  # that rhythm's power, over the strongest's
_SWAPS_SIDES = 0.35  # the lopsided share of a head-on stride is about 0.7, and of its step 0.06

# What tells walking from other rhythms.
_LEAST_ONE_WAY = 0.06  # real walks have 0.08 to 0.4, and star jumps under 0.03
_LEAST_LOPSIDED = 0.05  # likewise 0.15 and more, and under 0.03
_MOMENTS_TRIED = 64

# A recorder that loses frames, and does not say so, makes the legs leap.
_LEAP, _LONGEST_LEAP = 1.55, 4.0  # times the change just before and after
_FRAMES_A_LEAP = 1.2  # lost for each 1 by which that ratio exceeds 1. It is over 1 because changes level off.
_STALL = 0.1  # times the mean change. A leap beside a repeated frame only catches up.
_FRAMES_TO_SEE_A_LEAP = 8  # in a step. With fewer, every swing of a leg is one.
_LEAST_LOST = 2  # frames. One hardly moves the result.
_CLEARLY_BETTER = 0.95  # the unexplained variance with the lost frames, over that without
# A video whose rate was lowered, as from 30 to 25, leaps to a beat, and its clock is right.
_LONGEST_BEAT = 6  # frames
_LEAPS_ON_THE_BEAT, _BEATS_THAT_LEAP = 0.7, 0.3  # shares. Lower ones take more real losses for a beat.


def gait_cycle(silhouettes: NDArray[np.uint8], times: Series, interval: float) -> tuple[float | None, Series]:
    """The seconds for two steps, if they show, and the rising `times` with lost frames allowed for.

    The cost grows with the square of the number of frames.
    """
    require("times", times, (len(silhouettes),), np.float64)
    if len(times) < _LEAST_FRAMES:
        return None, times
    legs, changes = leg_profiles(silhouettes)
    clock = np.array(times)
    rate = _gait_cycle(clock, legs, changes, float(interval), clock.copy(), working_space(*legs.shape))
    return 1 / rate if rate else None, clock


@kernel
def _gait_cycle(
    times: Series, legs: Table, changes: Series, interval: float, mended: Series, space: Space
) -> float:
    rate, explained = _strides_a_second(times, legs, interval, space)
    if (
        2 * rate * interval < 1 / _FRAMES_TO_SEE_A_LEAP
        and _add_lost_frames(mended, changes, interval) >= _LEAST_LOST
        and not _leaps_to_a_beat(times, mended, interval)
    ):
        # A flaw in the mask also leaps, but then the steps are more even without the lost frames.
        other_rate, other_explained = _strides_a_second(mended, legs, interval, space)
        if explained > 0 and 1 - other_explained < _CLEARLY_BETTER * (1 - explained):
            for frame in range(len(times)):
                times[frame] = mended[frame]
            return other_rate
    return rate


@step
def _add_lost_frames(times: Series, changes: Series, interval: float) -> int:
    """Put off the frames after each leap of the legs, and give the number of frames that makes room for."""
    stall, lost = 0.0, 0
    for frame in range(len(changes)):
        stall += _STALL * changes[frame] / len(changes)
    previous = times[1]
    for frame in range(2, len(times)):
        has_gap, previous = times[frame] - previous > 1.5 * interval, times[frame]
        if frame < len(changes) and not has_gap and min(changes[frame - 2], changes[frame]) > stall:
            leap = 2 * changes[frame - 1] / (changes[frame - 2] + changes[frame])
            if leap > _LEAP:
                lost += int(_FRAMES_A_LEAP * (min(leap, _LONGEST_LEAP) - 1) + 0.5)
        times[frame] += lost * interval
    return lost


@step
def _leaps_to_a_beat(times: Series, mended: Series, interval: float) -> bool:
    for beat in range(2, _LONGEST_BEAT + 1):
        for phase in range(beat):
            leaps = on_the_beat = 0
            for frame in range(1, len(times)):
                if mended[frame] - mended[frame - 1] > times[frame] - times[frame - 1] + interval / 2:
                    leaps += 1
                    if frame % beat == phase:
                        on_the_beat += 1
            if on_the_beat > max(_LEAPS_ON_THE_BEAT * leaps, _BEATS_THAT_LEAP * len(times) / beat):
                return True
    return False


@step
def _strides_a_second(times: Series, legs: Table, interval: float, space: Space) -> tuple[float, float]:
    """The rate, or 0 unless it is clearly that of walking, and the share of the variance that it explains."""
    span = times[-1] - times[0]
    tick = max(interval, span / MOST_TICKS)
    lowest = max(_FEWEST_PERIODS_SEEN / span, _SLOWEST / 120)
    highest = min(_QUICKEST / 60, 1 / (_LEAST_FRAMES_A_PERIOD * tick))
    rate = strongest_rate(times, legs, tick, lowest, highest, space) if lowest < highest else 0.0
    if rate <= 0:
        return 0.0, 0.0

    harmonics = _shown(rate, tick, 2)
    least_squares(times, legs, rate, harmonics, space)
    swing = math.sqrt(_power(space, 1) / (2 * _COLUMNS))
    is_step = not _looks_like_stride(space, harmonics, swing) or _has_half_rate(times, legs, rate, space)

    periods_a_stride, harmonics, least_explained = 1, MOST_HARMONICS, _LEAST_EXPLAINED
    if is_step and rate * span < _STEPS_TO_TELL_LEGS_APART:
        periods_a_stride, harmonics, least_explained = 2, MOST_HARMONICS // 2, _LEAST_EXPLAINED_BY_STEPS
    elif is_step:
        rate /= 2
    harmonics = _shown(rate, tick, harmonics)
    rate = best_rate_near(times, legs, rate, harmonics, space)
    drift, waves = least_squares(times, legs, rate, harmonics, space)
    strides, total = rate / periods_a_stride, variance(legs) + 1
    explained, by_chance = waves / max(total - drift, 1.0), 2 * harmonics / len(times)

    is_clear = (
        explained > by_chance + least_explained * (1 - by_chance)
        and drift < _MOST_DRIFT * total
        and 2 * strides * span > _least_steps(swing)
        and _SLOWEST < 120 * strides < _QUICKEST
    )
    # Jumps, squats and swaying look the same when played backward, and star jumps do in a mirror too.
    is_walking = _one_way(space, harmonics) > _LEAST_ONE_WAY and _lopsided(space, harmonics) > _LEAST_LOPSIDED
    return strides if is_clear and is_walking else 0.0, explained


@step
def _shown(rate: float, tick: float, harmonics: int) -> int:
    """How many of the harmonics the frames are close enough to show."""
    return max(min(harmonics, int(0.5 / (rate * tick))), 1)


@step
def _least_steps(swing: float) -> float:
    if swing > _WIDE_SWING:
        return _LEAST_STEPS_WIDE
    return _LEAST_STEPS if swing > _NARROW_SWING else _LEAST_STEPS_NARROW


@step
def _looks_like_stride(space: Space, harmonics: int, swing: float) -> bool:
    """Whether the last fit's first wave is the stride's, and not the step's.

    In each step the legs pass each other, so its wave travels. The stride's wave is the difference between
    the left step and the right: it stands, and has the step's beside it. Head-on, it swaps left and right.
    """
    if swing < _NARROW_SWING and _lopsided(space, 1) > _SWAPS_SIDES:
        return True
    travelling = _power(space, 1) - abs(_standing(space, 1))
    return harmonics > 1 and _power(space, 2) > travelling


@step
def _has_half_rate(times: Series, legs: Table, rate: float, space: Space) -> bool:
    """Whether a rhythm of half the rate shows that the last fit's first wave was the step's after all."""
    if rate * (times[-1] - times[0]) < _PERIODS_TO_HALVE or _lopsided(space, 1) > _SWAPS_SIDES:
        return False
    least_squares(times, legs, rate / 2, 2, space)
    return _power(space, 1) > _CLEAR_HALF * _power(space, 2)


@step
def _power(space: Space, harmonic: int) -> float:
    total = 0.0
    for column in range(_COLUMNS):
        own = wave(space, harmonic, column)
        total += own.real**2 + own.imag**2
    return total


@step
def _standing(space: Space, harmonic: int) -> complex:
    """Its size is the power of the part that swings in place, and its angle is twice that part's phase."""
    total = 0j
    for column in range(_COLUMNS):
        total += wave(space, harmonic, column) * wave(space, harmonic, column)
    return total


@step
def _one_way(space: Space, harmonics: int) -> float:
    """The share of the power that is not symmetric in time, about whichever moment makes it least."""
    total, symmetric = 1.0, space[3][:_MOMENTS_TRIED]
    clear(symmetric)
    for harmonic in range(1, harmonics + 1):
        total += _power(space, harmonic)
        standing, angle = _standing(space, harmonic), 2 * math.pi * harmonic / _MOMENTS_TRIED
        turn = complex(math.cos(angle), math.sin(angle))
        for moment in range(_MOMENTS_TRIED):
            symmetric[moment] += standing.real
            standing *= turn
    most = 0.0
    for moment in range(_MOMENTS_TRIED):
        most = max(most, symmetric[moment])
    return 0.5 - 0.5 * most / total


@step
def _lopsided(space: Space, harmonics: int) -> float:
    """The share of the power that a mirror turns into its opposite."""
    total, opposite = 1.0, 0.0
    for harmonic in range(1, harmonics + 1):
        total += _power(space, harmonic)
        for start in range(0, _COLUMNS, PLACES):
            for place in range(PLACES):
                # A mirror reverses a profile, and also its sign: the running sum starts from the other side.
                both = wave(space, harmonic, start + place) + wave(
                    space, harmonic, start + PLACES - 1 - place
                )
                opposite += (both.real**2 + both.imag**2) / 4
    return opposite / total
