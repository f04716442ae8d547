"""Turn a frame's difference from the background into clean figures, without their shadows.

Along a row, a person begins and ends with a sharp step, while a shadow fades in and out. So the log
ratio of frame to background is rebuilt from its sharp horizontal steps alone.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import BYTES, readable, require, scratch
from .functions import clamp, log2
from .jit import kernel, step
from .simd import LANES, load, maximum, minimum, splat, sqrt, store, where

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float32]

_BLACK = 24.0  # added to grey levels, so that noise in the dark is not a large ratio
# In natural-log units of the ratio:
_FAINTEST = 0.07  # a smoothed change that may be a figure. Less outlines more noise.
_SHARP = 0.055  # the slope per pixel of a person's edge
_TOO_DARK_FOR_SHADOW = 0.9  # less keeps soft-edged dark clothes, and deep shadows too
_DARKNESS_RAMP = 5  # the inverse of the range over which that takes effect
_CUT_FIGURE, _CUT_SHARE = (
    0.15,
    0.7,
)  # a figure at the image's edge is so dark, and its steps explain this share
_CONTRAST = 0.095  # the least change that is a figure
_SCENE_EDGE = 0.2  # a step in the background this large may shift by two rows as the camera creeps
# What a level of U or V counts for, above so many of noise. More finds pale clothes, and coloured light.
_PER_CHROMA_LEVEL, _CHROMA_NOISE = 0.025, 3.0
_EDGE_SHARE = 0.24  # next to a strong change, the outline lies at this share of it
_MARGIN = 8
_RATIO, _CHROMA, _SCENE, _REGION, _A, _B, _SPARE = range(7)


class Outliner:
    """Holds the working space for frames of one size."""

    def __init__(self, height: int, width: int) -> None:
        self._shape = height, width
        self._planes = scratch(7, ((height + 2 * _MARGIN) * (width + _MARGIN) // LANES + 2 | 1) * LANES)

    def outline(
        self, frame: Bytes, scene: Floats, changed: NDArray[np.bool_], gain: float, columns: range
    ) -> Any:
        """The anti-aliased figures within `columns`, and the region that they and their shadows disturb."""
        require("frame", frame, (len(scene), *self._shape), np.uint8)
        require("changed", changed, self._shape, *BYTES)
        found = np.zeros((2, *changed.shape), np.uint8)
        pixels = readable(frame).reshape(len(frame), -1)
        _outline(
            pixels,
            scene,
            readable(changed),
            np.float32(1 / gain),
            columns.start,
            len(columns),
            self._planes,
            found,
        )
        return found[0], found[1]


@step
def _spread(
    source: Floats,
    to: Floats,
    span: tuple[int, int, int],
    rows: int,
    columns: int,
    sign: float,
    spare: Floats,
) -> None:
    """The maximum (sign 1) or minimum (sign -1) within `rows` and `columns` of each pixel."""
    start, end, pitch = span
    for at in range(start - LANES, end + LANES, LANES):
        best = load(source, at) * sign
        for offset in range(1, rows + 1):
            best = maximum(
                best,
                maximum(load(source, at - offset * pitch) * sign, load(source, at + offset * pitch) * sign),
            )
        store(spare, at, best)
    for at in range(start, end, LANES):
        best = load(spare, at)
        for offset in range(1, columns + 1):
            best = maximum(best, maximum(load(spare, at - offset), load(spare, at + offset)))
        store(to, at, best * sign)


@step
def _blur(source: Floats, to: Floats, span: tuple[int, int, int], spare: Floats) -> None:
    start, end, pitch = span
    for at in range(start - LANES, end + LANES, LANES):
        store(spare, at, load(source, at - pitch) + load(source, at + pitch) + 2 * load(source, at))
    for at in range(start, end, LANES):
        store(to, at, (load(spare, at - 1) + load(spare, at + 1) + 2 * load(spare, at)) * (1 / 16))


@step
def _from_sharp_steps(
    ratio: Floats, sharp: Floats, region: Floats, start: int, end: int, out: Floats
) -> None:
    """Sum the sharp steps across each run of `region` in one row, and share what fails to cancel among them.

    If the image's edge cuts a figure, one of its steps is missing and the sum is rightly not zero.
    """
    at = start
    while at < end:
        if not region[at]:
            out[at] = 0
            at += 1
            continue
        first, level, weights = at, 0.0, 1e-6
        out[at] = 0
        at += 1
        while at < end and region[at]:
            weight = max(sharp[at - 1], sharp[at])
            level += weight * (ratio[at] - ratio[at - 1])
            weights += weight
            out[at] = level
            at += 1
        cut_right = (
            at == end
            and level < min(_CUT_SHARE * ratio[at - 1], -_CUT_FIGURE)
            and ratio[at - 1] < -_CUT_FIGURE
        )
        cut_left = (
            first == start
            and -level < min(_CUT_SHARE * ratio[first], -_CUT_FIGURE)
            and ratio[first] < -_CUT_FIGURE
        )
        drift, weights = 0.0 if cut_left or cut_right else level / weights, 0.0
        for index in range(first, at):
            if index > first:
                weights += max(sharp[index - 1], sharp[index])
            out[index] -= drift * weights + (level if cut_left else 0.0)


@kernel
def _outline(
    frame: Bytes,
    scene: Floats,
    changed: Bytes,
    exposure: float,
    left: int,
    width: int,
    planes: Floats,
    found: Bytes,
) -> None:
    _, height, whole = found.shape
    pitch = width + _MARGIN
    start, end = (_MARGIN - 1) * pitch, (_MARGIN - 1 + height) * pitch
    span = start, end, pitch
    for plane in range(len(planes)):
        for at in range(0, (height + 2 * _MARGIN) * pitch, LANES):
            store(planes[plane], at, splat(1 if plane == _RATIO else 0))
    ratio, chroma, level, region = planes[_RATIO], planes[_CHROMA], planes[_SCENE], planes[_REGION]
    a, b, spare = planes[_A], planes[_B], planes[_SPARE]
    one, two, none = np.int64(1), np.int64(2), np.int64(0)
    for y in range(height):
        source, to = np.uint64(y * whole + left), np.uint64(start + y * pitch)
        for x in range(np.uint64(width)):
            level[to + x] = scene[0, source + x] + np.float32(_BLACK)
            ratio[to + x] = (frame[0, source + x] * exposure + np.float32(_BLACK)) / level[to + x]
            region[to + x] = changed[source + x]
        for channel in range(1, len(frame)):
            for x in range(np.uint64(width)):
                # A shadow fades the scene's colour along with its brightness.
                light = (frame[0, source + x] + np.float32(8)) / (scene[0, source + x] + np.float32(8))
                expected = (scene[channel, source + x] - np.float32(128)) * min(
                    light, np.float32(1) / exposure
                )
                chroma[to + x] += (frame[channel, source + x] - np.float32(128) - expected) ** 2

    for at in range(start, end, LANES):
        own = low = high = load(level, at)
        for row in range(-2, 3):
            near = load(level, at + row * pitch)
            low, high = minimum(low, where(near > 0, near, own)), maximum(high, near)
        low = where(low < own * math.exp(-_SCENE_EDGE), low / own, 1)
        high = where((high > own * math.exp(_SCENE_EDGE)) & (own > 0), high / own, 1)
        store(ratio, at, log2(load(ratio, at) / clamp(load(ratio, at), low, high)) * math.log(2))
    for at in range(start):
        ratio[at] = ratio[end + at] = 0

    _blur(ratio, a, span, spare)
    _blur(a, a, span, spare)
    _blur(a, a, span, spare)
    for at in range(start, end, LANES):
        store(region, at, where(abs(load(a, at)) > _FAINTEST, 1, load(region, at)))
    _spread(region, region, span, two, one, -1.0, spare)
    _spread(region, region, span, np.int64(6), np.int64(5), 1.0, spare)

    for row in range(start, end, pitch):
        ratio[row - 1], ratio[row + width] = ratio[row], ratio[row + width - 1]
    for at in range(start, end, LANES):
        slope = 2 * (load(ratio, at + 1) - load(ratio, at - 1))
        slope += load(ratio, at + pitch + 1) - load(ratio, at + pitch - 1)
        slope += load(ratio, at - pitch + 1) - load(ratio, at - pitch - 1)
        store(a, at, clamp(abs(slope) * (0.25 / _SHARP) - 1, 0, 1))
        store(region, at, where(load(level, at) > 0, load(region, at), 0))
    _spread(a, a, span, none, one, 1.0, spare)
    for at in range(start, end, LANES):
        store(a, at, clamp((abs(load(ratio, at)) - _TOO_DARK_FOR_SHADOW) * _DARKNESS_RAMP, load(a, at), 1))
    for row in range(start, end, pitch):
        _from_sharp_steps(ratio, a, region, row, row + width, b)

    for at in range(start, end, LANES):
        change = load(ratio, at)
        change = where(change > 0, change, clamp(0 - load(b, at), 0, 0 - change))
        tint = maximum(sqrt(load(chroma, at)) - _CHROMA_NOISE, 0) * _PER_CHROMA_LEVEL
        store(b, at, sqrt(change * change + tint * tint) * load(region, at))
    _spread(b, a, span, one, one, 1.0, spare)
    for at in range(start, end, LANES):
        store(a, at, clamp(load(b, at) / maximum(_EDGE_SHARE * load(a, at), _CONTRAST) - 0.5, 0, 1))
    _blur(a, a, span, spare)
    # Close pinholes, then open away one- and two-row streaks. The margin rows let both reach the border.
    span = start - pitch, end + pitch, pitch
    _spread(a, a, span, one, one, 1.0, spare)
    _spread(a, a, span, two, one, -1.0, spare)
    _spread(a, a, span, one, none, 1.0, spare)
    for y in range(height):
        for x in range(width):
            pixel = np.uint64(start + y * pitch + x)
            found[0, y, np.uint64(left + x)] = a[pixel] * 255 + 0.499
            found[1, y, np.uint64(left + x)] = region[pixel] > 0
