"""The last layers of BlazePose's mask, and the layout of a network's input.

Two residual blocks, bilinear enlargement to twice the size, two more blocks, and a 3x3 convolution. A block
is x -> relu6(x + pointwise(relu6(depthwise(x)))), with zeros beyond the edge. Each layer follows one row
behind the layer before it and keeps only four rows, so that all of them stay in the cache.
"""

import numpy as np
from numpy.typing import NDArray

from .arrays import readable, require, scratch
from .functions import clamp
from .jit import formula, kernel, step
from .simd import LANES, Vector, interleave, load, splat, store

Floats = NDArray[np.float32]
_CHANNELS, _BLOCKS = 8, 4
_KEPT_ROWS = 4
_MARGIN = 16  # zeros on either side of a row


def interleave_channels(channels: NDArray[np.uint8], black: float, mirrored: bool, out: Floats) -> None:
    """Write a (3, H, W) picture into (H, W, 3), scaled to lie between `black` and 1."""
    require("channels", channels, (3, None, None), np.uint8)
    require("out", out, (*channels.shape[1:], 3), np.float32)
    levels = np.arange(256, dtype=np.float32) * np.float32((1 - black) / 255) + np.float32(black)
    _interleave(readable(channels), levels, mirrored, out)


@kernel
def _interleave(pixels: NDArray[np.uint8], levels: Floats, mirrored: bool, out: Floats) -> None:
    height, width, _ = out.shape
    for y in range(height):
        for x in range(width):
            at = y * width + (width - 1 - x if mirrored else x)
            for channel in range(3):
                out[y, x, channel] = levels[pixels[np.uint64(channel * height * width + at)]]


class MaskHead:
    """Holds the weights, each filter with its bias last, and the working space.

    Args:
        depthwise: (4, 8, 10), a 3x3 filter for each channel of each block.
        pointwise: (4, 8, 9), for each channel that a block gives.
        last: (73,), a (3, 3, 8) filter.
        shape: the features' height, and their width, which is a multiple of 16.
    """

    def __init__(self, depthwise: Floats, pointwise: Floats, last: Floats, shape: tuple[int, int]) -> None:
        require("depthwise", depthwise, (_BLOCKS, _CHANNELS, 10), np.float32)
        require("pointwise", pointwise, (_BLOCKS, _CHANNELS, _CHANNELS + 1), np.float32)
        require("last", last, (9 * _CHANNELS + 1,), np.float32)
        by_channel = np.zeros((_CHANNELS, 10), np.float32)
        by_channel[:, :9], by_channel[0, 9] = last[:-1].reshape(9, _CHANNELS).T, last[-1]
        self._weights = depthwise.copy(), pointwise.copy(), by_channel
        self._shape = shape[0], shape[1] // _MARGIN * _MARGIN
        pitch = 2 * (shape[1] + _MARGIN)
        self._rows = scratch(_BLOCKS + 2, _KEPT_ROWS, _CHANNELS, pitch)
        self._spare = scratch(_CHANNELS, pitch)

    def __call__(self, features: Floats) -> Floats:
        """The logits (2H, 2W) for features (H, W, 8)."""
        require("features", features, (*self._shape, _CHANNELS), np.float32)
        logits = np.empty((2 * self._shape[0], 2 * self._shape[1]), np.float32)
        self._rows.fill(0)
        _mask_head(np.ascontiguousarray(features), *self._weights, self._rows, self._spare, logits)
        return logits


@formula
def _three(weights: Floats, first: int) -> Vector:
    return splat(weights[first]), splat(weights[first + 1]), splat(weights[first + 2])


@formula
def _along(row: Floats, x: int, taps: Vector) -> Vector:
    return load(row, x - 1) * taps[0] + load(row, x) * taps[1] + load(row, x + 1) * taps[2]


@step
def _convolve(
    rows: Floats, y: int, width: int, filters: Floats, low: float, high: float, out: Floats
) -> None:
    """Row `y` of each channel through its own 3x3 filter, kept between `low` and `high`."""
    for channel in range(_CHANNELS):
        weights = filters[channel]
        upper, middle, lower = (
            _three(weights, np.int64(0)),
            _three(weights, np.int64(3)),
            _three(weights, np.int64(6)),
        )
        above, own = rows[(y - 1) % _KEPT_ROWS, channel], rows[y % _KEPT_ROWS, channel]
        below, bias, to = rows[(y + 1) % _KEPT_ROWS, channel], splat(weights[9]), out[channel]
        for x in range(_MARGIN, _MARGIN + width, LANES):
            value = _along(above, x, upper) + _along(own, x, middle) + (_along(below, x, lower) + bias)
            store(to, x, clamp(value, low, high))


@step
def _clear(row: Floats) -> None:
    for at in range(0, row.size, LANES):
        store(row, at, splat(0))


@step
def _block(
    rows: Floats,
    y: int,
    height: int,
    width: int,
    depthwise: Floats,
    pointwise: Floats,
    spare: Floats,
    out: Floats,
) -> None:
    """Row `y` of a residual block's result, which is zero outside the picture."""
    if not 0 <= y < height:
        _clear(out[y % _KEPT_ROWS])
        return
    _convolve(rows, y, width, depthwise, 0.0, 6.0, spare)
    pitch = spare.shape[1]
    for channel in range(_CHANNELS):
        weights, own, to = pointwise[channel], rows[y % _KEPT_ROWS, channel], out[y % _KEPT_ROWS, channel]
        a, b, c = _three(weights, np.int64(0))
        d, e, f = _three(weights, np.int64(3))
        g, h, bias = _three(weights, np.int64(6))
        for x in range(_MARGIN, _MARGIN + width, LANES):
            even = load(own, x) + a * load(spare, x) + c * load(spare, x + 2 * pitch)
            even = even + e * load(spare, x + 4 * pitch) + g * load(spare, x + 6 * pitch)
            odd = bias + b * load(spare, x + pitch) + d * load(spare, x + 3 * pitch)
            odd = odd + f * load(spare, x + 5 * pitch) + h * load(spare, x + 7 * pitch)
            store(to, x, clamp(even + odd, 0.0, 6.0))


@step
def _enlarge(rows: Floats, y: int, height: int, width: int, spare: Floats, out: Floats) -> None:
    """Row `y` at twice the size. Each pixel lies a quarter of the way from one source to the next."""
    if not 0 <= y < 2 * height:
        _clear(out[y % _KEPT_ROWS])
        return
    nearer = y // 2
    farther = min(nearer + 1, height - 1) if y % 2 else max(nearer - 1, 0)
    for channel in range(_CHANNELS):
        near, far = rows[nearer % _KEPT_ROWS, channel], rows[farther % _KEPT_ROWS, channel]
        line, to = spare[channel], out[y % _KEPT_ROWS, channel]
        for x in range(_MARGIN, _MARGIN + width, LANES):
            store(line, x, 0.75 * load(near, x) + 0.25 * load(far, x))
        line[_MARGIN - 1], line[_MARGIN + width] = line[_MARGIN], line[_MARGIN + width - 1]
        for x in range(_MARGIN, _MARGIN + width, LANES):
            own = 0.75 * load(line, x)
            first, second = interleave(own + 0.25 * load(line, x - 1), own + 0.25 * load(line, x + 1))
            store(to, 2 * x - _MARGIN, first)
            store(to, 2 * x - _MARGIN + LANES, second)


@kernel
def _mask_head(
    features: Floats,
    depthwise: Floats,
    pointwise: Floats,
    last: Floats,
    rows: Floats,
    spare: Floats,
    logits: Floats,
) -> None:
    height, width, _ = features.shape
    for y in range(height + 5):
        newest = rows[0, y % _KEPT_ROWS]
        if y < height:
            for x in range(width):
                for channel in range(_CHANNELS):
                    newest[channel, np.uint64(_MARGIN + x)] = features[y, x, channel]
        else:
            _clear(newest)
        for block in range(2):
            weights = depthwise[block], pointwise[block]
            _block(rows[block], y - 1 - block, height, width, weights[0], weights[1], spare, rows[block + 1])
        # These two rows are the last that the small rows so far can give.
        for large in range(2 * y - 5, 2 * y - 3):
            _enlarge(rows[2], large, height, width, spare, rows[3])
            for block in range(2, _BLOCKS):
                weights, row = (depthwise[block], pointwise[block]), large + 1 - block
                _block(
                    rows[block + 1],
                    row,
                    2 * height,
                    2 * width,
                    weights[0],
                    weights[1],
                    spare,
                    rows[block + 2],
                )
            if 0 <= large - 3 < 2 * height:
                _convolve(rows[_BLOCKS + 1], large - 3, 2 * width, last, -np.inf, np.inf, spare)
                for x in range(0, 2 * width, LANES):
                    total = splat(0)
                    for channel in range(_CHANNELS):
                        total += load(spare[channel], _MARGIN + x)
                    store(logits[large - 3], x, total)
