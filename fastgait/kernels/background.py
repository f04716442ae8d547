"""Stauffer and Grimson's background model: a mixture of three Gaussians at each pixel (CVPR 1999)."""

import numpy as np
from numpy.typing import NDArray

from .functions import clamp
from .jit import formula, kernel, scratch
from .simd import LANES, Vector, load, maximum, splat, store, where

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float32]

_MATCH = 2.5**2  # squared standard deviations
_BACKGROUND_SHARE = 0.7
_LEAST_VARIANCE, _NEW_VARIANCE, _MOST_VARIANCE = 3.5**2, 8.0**2, 10.0**2
_SLOWER_UNDER_WALKERS = 0.1
# A block of the model is 16 pixels: three weights, three variances, then three means for each channel.
_VARIANCE, _MEAN = 3 * LANES, 6 * LANES


class Mixture:
    """The model of one fixed camera's scene. Frames are uint8 (channels, H, W), brightness first."""

    def __init__(self, samples: Bytes) -> None:
        """Start from the median of `samples`, in which a passing walker leaves no trace."""
        ordered = _sorted(samples)
        count, (channels, height, width) = len(ordered), ordered[0].shape
        median = ordered[count // 2]
        # A walker is all darker or all brighter, so the narrower side of the median is noise alone.
        spread = np.minimum(ordered[count * 3 // 4][0] - median[0], median[0] - ordered[count // 4][0]) / 0.67
        blocks = -(-height * width // LANES)
        self._pixels = scratch(channels + 1, blocks * LANES, dtype=np.uint8)
        self.planes = scratch(channels, blocks * LANES)  # each pixel's heaviest mean; `background` shapes it
        self._changed = scratch(blocks * LANES, dtype=np.uint8)
        self._model = scratch(blocks, 2 + channels, 3, LANES)
        self.background = self.planes[:, : height * width].reshape(median.shape)
        self.background[:] = median
        variance = np.resize(np.clip(spread**2, _LEAST_VARIANCE, _MOST_VARIANCE), (blocks, 1, LANES))
        self._model[:, 0, 0], self._model[:, 1] = 1, variance
        self._model[:, 2:] = self.planes.reshape(channels, blocks, 1, LANES).swapaxes(0, 1)

    def update(
        self, frame: Bytes, rate: float, gain: float = 1.0, walkers: Bytes | None = None
    ) -> NDArray[np.bool_]:
        """Learn from `frame` at `rate` and return the pixels that are not background.

        Brightness and chroma are divided by `gain` first. The model learns slowly where `walkers` is set.
        """
        size = frame[0].size
        self._pixels[:-1, :size] = frame.reshape(-1, size)
        self._pixels[-1, :size] = 0 if walkers is None else walkers.reshape(-1)
        _update(self._pixels, np.float32(rate), np.float32(1 / gain), self._model, self.planes, self._changed)
        return self._changed[:size].view(bool).reshape(frame.shape[1:])


def _sorted(samples: Bytes) -> list[Bytes]:
    """Odd-even transposition sort: on a short first axis it is many times faster than `np.sort`."""
    rows = list(samples)
    for sweep in range(len(rows)):
        for at in range(sweep % 2, len(rows) - 1, 2):
            rows[at], rows[at + 1] = np.minimum(rows[at], rows[at + 1]), np.maximum(rows[at], rows[at + 1])
    return rows


@formula
def _three(model: Floats, at: int) -> Vector:
    return load(model, at), load(model, at + LANES), load(model, at + 2 * LANES)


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


@kernel
def _update(
    pixels: Bytes, rate: float, exposure: float, model: Floats, background: Floats, changed: Bytes
) -> None:
    channels, size = background.shape
    for index in range(0, size, LANES):
        at = index * 3 * (2 + channels)
        weight, variance = _three(model, at), _three(model, at + _VARIANCE)
        a = b = c = splat(0)
        for channel in range(channels):
            value = _corrected(pixels, channel, index, exposure)
            mean = _three(model, at + _MEAN + channel * 3 * LANES)
            a += (value - mean[0]) * (value - mean[0])
            b += (value - mean[1]) * (value - mean[1])
            c += (value - mean[2]) * (value - mean[2])
        # The heaviest Gaussian that fits learns from the pixel; if none fits, the lightest is replaced.
        fits = a < _MATCH * variance[0], b < _MATCH * variance[1], c < _MATCH * variance[2]
        matched = fits[0] | fits[1] | fits[2]
        chosen = _first_lowest(
            where(fits[0], -1 - weight[0], weight[0]),
            where(fits[1], -1 - weight[1], weight[1]),
            where(fits[2], -1 - weight[2], weight[2]),
        )
        own = where(matched, _select(chosen, weight), 0)
        heavier = splat(0)
        for other in weight:
            heavier += where(other > own, other, 0)
        store(changed, index, where(matched & (heavier < _BACKGROUND_SHARE), 0, 1))

        alpha = where(load(pixels, channels * size + index) > 0, rate * _SLOWER_UNDER_WALKERS, rate)
        own = own * (1 - alpha) + alpha
        rho = where(matched, alpha / own, 1)
        spread = _select(chosen, variance)
        spread = clamp(spread + rho * (_select(chosen, (a, b, c)) - spread), _LEAST_VARIANCE, _MOST_VARIANCE)
        spread = where(matched, spread, _NEW_VARIANCE)
        scale = (1 - own) / (weight[0] + weight[1] + weight[2] - _select(chosen, weight) + 1e-9)
        for k in range(3):
            store(model, at + k * LANES, where(chosen[k], own, maximum(weight[k] * scale, 1e-9)))
            store(model, at + _VARIANCE + k * LANES, where(chosen[k], spread, variance[k]))
        heaviest = _first_lowest(0 - weight[0], 0 - weight[1], 0 - weight[2])
        for channel in range(channels):
            value = _corrected(pixels, channel, index, exposure)
            place = at + _MEAN + channel * 3 * LANES
            mean = _three(model, place)
            store(background, channel * size + index, _select(heaviest, mean))
            for k in range(3):
                store(model, place + k * LANES, where(chosen[k], mean[k] + rho * (value - mean[k]), mean[k]))
