"""Cadence, step times, stride and speed, from a walk's frames and their times."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..errors import FastgaitError
from ..settings import HEIGHT
from .cycles import step_minima
from .rhythm import Rhythm
from .view import SIDE_VIEW, leg_spread, stance

Series = NDArray[np.float64]
_MOST_GROWTH = 0.06  # of the figure's height, for each height travelled
_FULL_HEIGHT = 85  # a percentile of the frames: a walker is at full height only as the legs pass each other
_WIDEST_STANCE, _NARROWEST_STANCE = 90, 5  # percentiles too
# A stride over the shins' swing is 4.4 to 5.3 for real walkers. Far from that, the travel is not the legs'
# own: the camera or the floor has moved.
_STRIDES_A_SWING = 3.6, 6.0
_LONGEST_SHUFFLE = 0.5  # body heights. Whoever covers more without parting their legs hops or rides.
# Of a walk's 128 rows, these hold the jaw and neck. If none is this narrow, they are the chest.
_NECK, _WIDEST_NECK = slice(10, 22), 18
_STEP_SHARES = 0.3, 0.7  # of the cycle. Outside them a stance was missed, or seen twice.


@dataclass
class Measures:
    """What a view cannot show is None. These are not clinical measurements.

    Attributes:
        cadence: steps a minute.
        cycle_time: seconds for two steps.
        step_times: seconds from each widest stance to the next. Needs a side view.
        stride: body heights in two steps. Needs frames that show the walker crossing the view.
        speed: body heights a second, likewise.
        stride_metres, speed_metres: the same, if the person's height was given.
    """

    cadence: float | None = None
    cycle_time: float | None = None
    step_times: list[float] | None = None
    stride: float | None = None
    speed: float | None = None
    stride_metres: float | None = None
    speed_metres: float | None = None


def _speed(times: Series, boxes: Series, places: Series) -> float | None:
    """In body heights a second, unless the figure grows or shrinks, as it does on a slanting path."""
    heights = boxes[:, 3] - boxes[:, 1]
    (slope, growth), _ = np.polyfit(times - times[0], np.column_stack([places, np.log(heights)]), 1)
    speed = abs(slope) / np.percentile(heights, _FULL_HEIGHT)
    return float(speed) if abs(growth) < _MOST_GROWTH * speed else None


def _legs_agree(stride: float, apart: Series) -> bool:
    """Whether the shins part as far as a stride of so many body heights needs."""
    widest, narrowest = np.percentile(apart, [_WIDEST_STANCE, _NARROWEST_STANCE])
    swing = np.sqrt(widest**2 - narrowest**2) / HEIGHT  # less the shins' own thickness
    return bool(_STRIDES_A_SWING[0] * swing < stride < _STRIDES_A_SWING[1] * swing)


def _has_head(silhouettes: NDArray[np.uint8]) -> bool:
    """A segmenter may lose a blurred or pixelated head, and then the figure's height is not the body's."""
    widths = np.median(silhouettes[:, _NECK].sum(axis=2), axis=0) / 255
    return bool(widths.min() < _WIDEST_NECK)


def check_height(height: float | None) -> None:
    if height is not None and not 0.4 < height < 2.8:
        raise FastgaitError(f"The height must be in metres, as in 1.72, not {height:g}.")


def measure(
    silhouettes: NDArray[np.uint8],
    rhythm: Rhythm,
    boxes: Series | None,
    places: Series | None,
    height: float | None,
) -> Measures:
    """The arrays are those of a `Walk`."""
    check_height(height)
    cycle, times = rhythm
    if not cycle:
        return Measures()
    found = Measures(120 / cycle, cycle)
    speed = None if boxes is None or places is None else _speed(times, boxes, places)
    if leg_spread(silhouettes) <= SIDE_VIEW:
        return Measures() if speed and speed * cycle > _LONGEST_SHUFFLE else found
    apart = stance(silhouettes)
    steps = np.diff(step_minima(times, -apart, cycle))
    shortest, longest = (share * cycle for share in _STEP_SHARES)
    found.step_times = steps[(steps > shortest) & (steps < longest)].tolist() or None
    if speed and _legs_agree(speed * cycle, apart) and _has_head(silhouettes):
        found.speed, found.stride = speed, speed * cycle
        if height:
            found.speed_metres, found.stride_metres = speed * height, speed * cycle * height
    return found
