"""Stauffer and Grimson's background model: a mixture of three Gaussians at each pixel (CVPR 1999).

The Gaussian that a pixel x fits learns at the rate a: w <- (1 - a) w + a, m <- m + r (x - m) and
v <- v + r (|x - m|² - v). Here r = a / w, so that a new Gaussian settles quickly.
"""

import numpy as np
from numpy.typing import NDArray

from .arrays import require, scratch
from .functions import clamp
from .jit import formula, kernel
from .simd import LANES, Vector, any_lane, load, maximum, splat, store, where

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float32]

_MATCH = 2.5**2  # squared standard deviations, as in the paper
_BACKGROUND_SHARE = 0.7  # of the weight. More lets leaves be scenery, and a walker who pauses too.
# In squared levels. Smaller variances find fainter figures, and more noise.
_LEAST_VARIANCE, _NEW_VARIANCE, _MOST_VARIANCE = 3.5**2, 8.0**2, 10.0**2
_LEAST_WEIGHT = 1e-9
_SLOWER_UNDER_WALKERS = 0.1  # of the rate. Less keeps a slow walker whole, and a parked car for longer.
_QUARTILE = 0.67  # standard deviations from the median
# Each Gaussian has a plane of weights, one of variances, and one of means for each channel. The first is
# always the heaviest. Most pixels fit it, and then the others are not touched: their weights keep only
# their ratio.
_WEIGHT, _VARIANCE, _MEAN = range(3)


class Mixture:
    """The model of one fixed camera's scene. Frames are uint8 (channels, H, W), brightness first."""

    def __init__(self, samples: Bytes) -> None:
        """Start from the median of `samples`, in which a passing walker leaves no trace."""
        ordered = _sorted(samples)
        count, (channels, height, width) = len(ordered), ordered[0].shape
        median = ordered[count // 2]
        # A walker is all darker or all brighter, so the narrower side of the median is noise alone.
        spread = (
            np.minimum(ordered[count * 3 // 4][0] - median[0], median[0] - ordered[count // 4][0]) / _QUARTILE
        )
        size = height * width
        pitch = (-(-size // LANES) | 1) * LANES  # odd, so that the planes fall in different cache sets
        self._pixels = scratch(channels + 1, pitch, dtype=np.uint8)
        self._changed = scratch(pitch, dtype=np.uint8)
        self._model = scratch(3, _MEAN + channels, pitch)
        self._model[:, _WEIGHT] = [[1], [_LEAST_WEIGHT], [_LEAST_WEIGHT]]
        self._model[:, _VARIANCE] = np.resize(np.clip(spread**2, _LEAST_VARIANCE, _MOST_VARIANCE), pitch)
        self._model[:, _MEAN:, :size] = median.reshape(channels, size)
        self.planes = self._model[0, _MEAN:]  # each pixel's heaviest mean; `background` shapes it
        self.background = self.planes[:, :size].reshape(median.shape)

    def shift(self, x: int, y: int, frame: Bytes, gain: float) -> None:
        """Move the model by whole pixels. The strips that come into view start from `frame`."""
        channels, (height, width) = len(frame), frame.shape[1:]
        model = self._model[:, :, : height * width].reshape(3, -1, height, width)
        model[:] = np.roll(model, (y, x), axis=(2, 3))
        rows, columns = np.arange(height)[:, None] - y, np.arange(width) - x
        new = (rows < 0) | (rows >= height) | (columns < 0) | (columns >= width)
        model[:, _WEIGHT, new] = [[1], [_LEAST_WEIGHT], [_LEAST_WEIGHT]]
        model[:, _VARIANCE, new] = _NEW_VARIANCE
        neutral = np.array([0, 128, 128])[:channels, None]
        model[:, _MEAN:, new] = (frame[:, new] - neutral) / gain + neutral

    def update(
        self, frame: Bytes, rate: float, gain: float = 1.0, walkers: Bytes | None = None
    ) -> NDArray[np.bool_]:
        """Learn from `frame` at `rate` and return the pixels that are not background.

        Brightness and chroma are divided by `gain` first. The model learns slowly where `walkers` is set.
        """
        require("frame", frame, self.background.shape, np.uint8)
        size = frame[0].size
        self._pixels[:-1, :size] = frame.reshape(-1, size)
        self._pixels[-1, :size] = 0 if walkers is None else walkers.reshape(-1)
        _update(self._pixels, np.float32(rate), np.float32(1 / gain), self._model, self._changed)
        return self._changed[:size].view(bool).reshape(frame.shape[1:])


def _sorted(samples: Bytes) -> list[Bytes]:
    """Odd-even transposition sort: on a short first axis it is many times faster than `np.sort`."""
    rows = list(samples)
    for sweep in range(len(rows)):
        for at in range(sweep % 2, len(rows) - 1, 2):
            rows[at], rows[at + 1] = np.minimum(rows[at], rows[at + 1]), np.maximum(rows[at], rows[at + 1])
    return rows


@formula
def _three(model: Floats, plane: int, index: int) -> Vector:
    at, apart = plane * model.shape[2] + index, model.shape[1] * model.shape[2]
    return load(model, at), load(model, at + apart), load(model, at + 2 * apart)


@formula
def _put_three(
    model: Floats, plane: int, index: int, old: Vector, new: Vector, chosen: Vector, leads: Vector
) -> None:
    """The chosen Gaussian takes the `new` value, and where it now `leads` it swaps with the first."""
    at, apart = plane * model.shape[2] + index, model.shape[1] * model.shape[2]
    store(model, at, where(chosen[0] | leads, new, old[0]))
    for k in range(1, 3):
        store(model, at + k * apart, where(chosen[k], where(leads, old[0], new), old[k]))


@formula
def _first_lowest(a: Vector, b: Vector, c: Vector) -> Vector:
    first = (a <= b) & (a <= c)
    return first, ~first & (b <= c), ~first & (b > c)


@formula
def _select(flags: Vector, values: Vector) -> Vector:
    return where(flags[0], values[0], where(flags[1], values[1], values[2]))


@formula
def _corrected(pixels: Bytes, channel: int, index: int, exposure: float) -> Vector:
    neutral = 128 if channel else 0
    return (load(pixels, channel * pixels.shape[1] + index) - neutral) * exposure + neutral


@formula
def _learned(weight: Vector, variance: Vector, distance: Vector, alpha: Vector) -> Vector:
    """A fitting Gaussian's new weight and variance, and the share by which its mean moves."""
    weight = weight * (1 - alpha) + alpha
    rho = alpha / weight
    return weight, clamp(variance + rho * (distance - variance), _LEAST_VARIANCE, _MOST_VARIANCE), rho


@formula
def _update_three(pixels: Bytes, index: int, alpha: Vector, exposure: float, model: Floats) -> Vector:
    """The heaviest Gaussian that fits learns; if none does, the lightest is replaced. Flags background."""
    channels = len(pixels) - 1
    weight, variance = _three(model, np.int64(_WEIGHT), index), _three(model, np.int64(_VARIANCE), index)
    rest = (1 - weight[0]) / (weight[1] + weight[2])
    weight = weight[0], maximum(weight[1] * rest, _LEAST_WEIGHT), maximum(weight[2] * rest, _LEAST_WEIGHT)
    a = b = c = splat(0)
    for channel in range(channels):
        value, mean = _corrected(pixels, channel, index, exposure), _three(model, _MEAN + channel, index)
        a += (value - mean[0]) * (value - mean[0])
        b += (value - mean[1]) * (value - mean[1])
        c += (value - mean[2]) * (value - mean[2])
    fits = a < _MATCH * variance[0], b < _MATCH * variance[1], c < _MATCH * variance[2]
    matched = fits[0] | fits[1] | fits[2]
    chosen = _first_lowest(
        where(fits[0], -1 - weight[0], weight[0]),
        where(fits[1], -1 - weight[1], weight[1]),
        where(fits[2], -1 - weight[2], weight[2]),
    )
    before = where(matched, _select(chosen, weight), 0)
    heavier = splat(0)
    for other in weight:
        heavier += where(other > before, other, 0)

    own, spread, rho = _learned(before, _select(chosen, variance), _select(chosen, (a, b, c)), alpha)
    scale = (1 - own) / (weight[0] + weight[1] + weight[2] - _select(chosen, weight) + _LEAST_WEIGHT)
    weight = (
        weight[0] * scale,
        maximum(weight[1] * scale, _LEAST_WEIGHT),
        maximum(weight[2] * scale, _LEAST_WEIGHT),
    )
    leads = own > weight[0]
    _put_three(model, np.int64(_WEIGHT), index, weight, own, chosen, leads)
    _put_three(
        model, np.int64(_VARIANCE), index, variance, where(matched, spread, _NEW_VARIANCE), chosen, leads
    )
    for channel in range(channels):
        value, mean = _corrected(pixels, channel, index, exposure), _three(model, _MEAN + channel, index)
        old = _select(chosen, mean)
        _put_three(model, _MEAN + channel, index, mean, old + rho * (value - old), chosen, leads)
    return matched & (heavier < _BACKGROUND_SHARE)


@kernel
def _update(pixels: Bytes, rate: float, exposure: float, model: Floats, changed: Bytes) -> None:
    channels, pitch = len(pixels) - 1, pixels.shape[1]
    for index in range(0, pitch, LANES):
        alpha = where(load(pixels, channels * pitch + index) > 0, rate * _SLOWER_UNDER_WALKERS, rate)
        distance, variance = splat(0), load(model, _VARIANCE * pitch + index)
        for channel in range(channels):
            gap = _corrected(pixels, channel, index, exposure) - load(
                model, (_MEAN + channel) * pitch + index
            )
            distance += gap * gap
        if any_lane(distance >= _MATCH * variance):
            store(changed, index, where(_update_three(pixels, index, alpha, exposure, model), 0, 1))
            continue
        store(changed, index, splat(0))
        weight, variance, rho = _learned(load(model, _WEIGHT * pitch + index), variance, distance, alpha)
        store(model, _WEIGHT * pitch + index, weight)
        store(model, _VARIANCE * pitch + index, variance)
        for channel in range(channels):
            at = (_MEAN + channel) * pitch + index
            mean = load(model, at)
            store(model, at, mean + rho * (_corrected(pixels, channel, index, exposure) - mean))
