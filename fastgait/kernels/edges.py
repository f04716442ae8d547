"""Histograms of edge direction at each pixel, summed over a walk."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from .arrays import readable, require, scratch
from .functions import clamp, turns
from .jit import formula, kernel, step
from .simd import LANES, Vector, any_lane, bits_of, load, lowest_bit, minimum, ramp, sqrt, store, unzip, where

Floats = NDArray[np.float32]
_FULL = 255 * 4 * 16
_CHANNELS = 8
_FULL_MOTION = 1.5  # an edge whose level changes by the inverse of this over two frames counts as all moving


def edge_histograms(
    frames: NDArray[np.uint8], weights: NDArray[np.floating], directions: int, stops: Iterable[int]
) -> Iterator[Floats]:
    """Weighted edge strength by direction at half size, (H/2, W/2, directions), summed up to each stop.

    W is a multiple of 32, and `stops` rise. Direction 0 is an edge that brightens to the right; the next
    ones turn toward brightening downward.
    """
    height, width = frames.shape[1] // 2, frames.shape[2] // (2 * LANES) * LANES
    require("frames", frames, (len(weights), 2 * height, 2 * width), np.uint8)
    bins = np.zeros((height, width, directions + 1), np.float32)
    space = *scratch(2, height + 6, width + LANES), scratch(2 * LANES)
    for start, stop in pairwise([0, *stops]):
        _add_frames(
            readable(frames[start:stop]), readable(weights[start:stop].astype(np.float32)), bins, *space
        )
        sums = bins[..., :directions].copy()
        sums[..., 0] += bins[..., directions]
        yield sums


def edge_channels(
    frames: NDArray[np.uint8], weights: NDArray[np.floating], paces: NDArray[np.floating], directions: int
) -> Floats:
    """The same for five sets of `weights` (T, 5) at once, then split by motion: (H/2, W/2, directions, 8).

    The last three channels share out each edge's mean strength: as it advances, retreats or rests.
    `paces` scale the difference between each frame's neighbours to what it would be at 25 frames a second.
    """
    height, width = frames.shape[1] // 2, frames.shape[2] // (2 * LANES) * LANES
    require("frames", frames, (len(paces), 2 * height, 2 * width), np.uint8)
    require("weights", weights, (len(frames), _CHANNELS - 3))
    shares = np.zeros((len(frames), 2, _CHANNELS), np.float32)
    even = 1 / max(len(frames), 1)
    shares[..., :-3], shares[..., -1] = weights[:, None], even
    # What full motion moves from the resting channel to the advancing one, and to the retreating one.
    moves = np.zeros((2, 2, _CHANNELS), np.float32)
    moves[0, :, -3], moves[1, :, -2], moves[..., -1] = even, even, -even
    bins = scratch(height, width, directions + 1, _CHANNELS)
    space = scratch(4, height + 6, width + LANES), scratch(3 * LANES)
    _add_channels(
        readable(frames), readable(shares), readable(moves), readable(paces.astype(np.float32)), bins, *space
    )
    bins[:, :, 0] += bins[:, :, directions]
    return bins[:, :, :directions]


@formula
def _blur_row(plane: Floats, at: int) -> Vector:
    return load(plane, at - 1) + load(plane, at + 1) + 2 * load(plane, at)


@step
def _halve(
    frames: NDArray[np.uint8], frame: int, height: int, width: int, small: Floats, smooth: Floats
) -> None:
    """One frame at half size, smoothed, `_FULL` times too bright, with three blank rows above."""
    pitch = small.shape[1]
    for y in range(height):
        for x in range(0, width, LANES):
            at = (frame * height + y) * 4 * width + 2 * x
            low = load(frames, at) + load(frames, at + 2 * width)
            even, odd = unzip(low, load(frames, at + LANES) + load(frames, at + LANES + 2 * width))
            store(small, (y + 3) * pitch + x, even + odd)
    for at in range(2 * pitch, (height + 4) * pitch, LANES):
        store(
            smooth,
            at,
            _blur_row(small, at - pitch) + _blur_row(small, at + pitch) + 2 * _blur_row(small, at),
        )


@kernel
def _add_frames(
    frames: NDArray[np.uint8], weights: Floats, bins: Floats, small: Floats, smooth: Floats, lanes: Floats
) -> None:
    height, width, directions = bins.shape[0], bins.shape[1], bins.shape[2] - 1
    pitch = small.shape[1]
    for frame in range(weights.size):
        _halve(frames, frame, height, width, small, smooth)
        gain = weights[frame] / _FULL
        for y in range(height):
            for x in range(0, width, LANES):
                at = (y + 3) * pitch + x
                across = load(smooth, at + 1) - load(smooth, at - 1)
                down = load(smooth, at + pitch) - load(smooth, at - pitch)
                strength = sqrt(across * across + down * down)
                if not any_lane(strength > 0):
                    continue
                store(lanes, 0, strength * gain)
                store(lanes, LANES, minimum(turns(across, down) * directions, directions - 1e-3))
                for lane in range(LANES):
                    first = np.uint32(lanes[LANES + lane])
                    share = lanes[lane] * (lanes[LANES + lane] - np.float32(first))
                    bins[y, x + lane, first] += lanes[lane] - share
                    bins[y, x + lane, first + np.uint32(1)] += share


@kernel
def _add_channels(
    frames: NDArray[np.uint8],
    shares: Floats,
    moves: Floats,
    paces: Floats,
    bins: Floats,
    planes: Floats,
    lanes: Floats,
) -> None:
    """A pixel adds to 16 items in a row: eight channels in the two directions that its edge lies between."""
    count, height, width, directions = paces.size, bins.shape[0], bins.shape[1], bins.shape[2] - 1
    pitch = planes.shape[2]
    for frame in range(-1, count):
        if frame + 1 < count:
            _halve(frames, frame + 1, height, width, planes[3], planes[(frame + 1) % 3])
        if frame < 0:
            continue
        before, now, after = (
            planes[max(frame - 1, 0) % 3],
            planes[frame % 3],
            planes[min(frame + 1, count - 1) % 3],
        )
        pace = paces[frame] * np.float32(_FULL_MOTION / _FULL)
        for y in range(height):
            for x in range(0, width, LANES):
                at = (y + 3) * pitch + x
                across, down = (
                    load(now, at + 1) - load(now, at - 1),
                    load(now, at + pitch) - load(now, at - pitch),
                )
                strength = sqrt(across * across + down * down)
                edged = bits_of(strength > 0)
                if not edged:
                    continue
                store(lanes, 0, strength * (1 / _FULL))
                store(lanes, LANES, minimum(turns(across, down) * directions, directions - 1e-3))
                store(lanes, 2 * LANES, clamp((load(after, at) - load(before, at)) * pace, -1, 1))
                while edged:
                    lane = np.uint64(lowest_bit(edged))
                    edged &= edged - 1
                    angle, motion = lanes[np.uint64(LANES) + lane], lanes[np.uint64(2 * LANES) + lane]
                    first = np.uint32(angle)
                    share = lanes[lane] * (angle - np.float32(first))
                    advance, retreat = max(motion, np.float32(0)), max(-motion, np.float32(0))
                    place = ((y * width + x + np.int64(lane)) * (directions + 1) + first) * _CHANNELS
                    for item in range(0, 2 * _CHANNELS, LANES):
                        channels = (
                            load(shares, 2 * _CHANNELS * frame + item)
                            + load(moves, item) * advance
                            + load(moves, 2 * _CHANNELS + item) * retreat
                        )
                        part = where(ramp() + item >= _CHANNELS, share, lanes[lane] - share)
                        store(bins, place + item, load(bins, place + item) + channels * part)
