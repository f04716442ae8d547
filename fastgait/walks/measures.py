"""Cadence, step times, stride and speed, from a walk's frames and their times."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ..errors import FastgaitError
from .cycles import LONGEST_STEP, SHORTEST_STEP, step_minima

if TYPE_CHECKING:
    from .walk import Walk

Series = NDArray[np.float64]
_WINDOW_SECONDS, _MOST_WINDOW_FRAMES = 6.0, 200
_STRIDES = np.geomspace(0.5 / LONGEST_STEP, 0.5 / SHORTEST_STEP, 48)  # a second
_HARMONICS = np.arange(1, 5)
_PREFERENCE = np.array([0.5, 1, 0.5, 0.5])  # the step is the second harmonic of the stride
_LEAST_STEPS, _LEAST_RHYTHM = 1.8, 0.3
_QUICKER, _CLEAR_SWING = 0.5, 15.0
_MOST_GROWTH = 0.06  # of the figure's height, for each height travelled
_STRIDE_RANGE = 0.3, 1.4  # body heights. Outside it the camera has moved, or the path is not across the view.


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


def cycle_time(walk: "Walk") -> float | None:
    """The period whose harmonics explain most of the legs' changes. A long walk gives the median."""
    count = int((walk.times[-1] - walk.times[0]) / _WINDOW_SECONDS) + 1
    found = []
    for frames in np.array_split(np.arange(len(walk)), min(count, len(walk))):
        frames = frames[:: len(frames) // _MOST_WINDOW_FRAMES + 1]
        shins = walk.silhouettes[frames, 90::2, ::2].astype(np.float32)
        # Running sums along a row follow where the legs are, and care little for their outline.
        legs = np.cumsum(shins - shins.mean(axis=2, keepdims=True), axis=2).reshape(len(frames), -1)
        times = walk.times[frames] - walk.times[frames].mean()
        if period := _rhythm(times, legs, walk.shared(stance)[frames], walk.leg_spread > _CLEAR_SWING):
            found.append(period)
    return float(np.median(found)) if found else None


def _rhythm(times: Series, legs: NDArray[np.float32], apart: Series, sideways: bool) -> float | None:
    if len(times) < 8:
        return None
    trend = np.linalg.qr(np.vander(times, 2))[0]
    legs -= (trend @ (trend.T @ legs)).astype(np.float32)
    products = (legs @ legs.T).astype(float)
    visible = _HARMONICS[:, None] * np.median(np.diff(times))

    def waves(strides: Series) -> Series:
        """Shape (strides, harmonics, cosine and sine, frames). Those too quick for the frame rate are 0."""
        angles = 2 * np.pi * strides[:, None, None] * _HARMONICS[:, None] * times
        found = (
            np.stack([np.cos(angles), np.sin(angles)], axis=2)
            * (strides[:, None, None] * visible < 0.5)[..., None]
        )
        return np.asarray(found - found @ trend @ trend.T)

    def explained(basis: Series) -> Series:
        """The sum of squares that a least-squares fit of each basis takes."""
        turned = basis.swapaxes(-1, -2)
        fit = np.linalg.solve(basis @ turned + 1e-2 * np.eye(basis.shape[-2]), basis @ products @ turned)
        return np.asarray(np.trace(fit, axis1=-2, axis2=-1))

    rough = _STRIDES[np.argmax(explained(waves(_STRIDES)) @ _PREFERENCE)]
    if 2 * rough < _STRIDES[-1]:
        # Toward the camera, a quick stride looks like a slow step. The legs part once in every true step.
        _, slow, _, quick = np.square(waves(np.array([rough]))[0] @ apart).sum(axis=1)
        if quick > _QUICKER * slow:
            rough *= 2
        elif not sideways:
            return None
    near = rough * np.linspace(0.92, 1.08, 17)
    shares = explained(waves(near).reshape(len(near), -1, len(times))) / max(np.trace(products), 1)
    best = int(np.clip(shares.argmax(), 1, len(near) - 2))
    before, peak, after = shares[best - 1 : best + 2]
    strides = near[best] + (near[1] - near[0]) * np.clip(
        (before - after) / min(2 * (before - 2 * peak + after), -1e-12), -1, 1
    )
    by_chance = 2 * len(_HARMONICS) / len(times)
    is_clear = (
        peak > by_chance + _LEAST_RHYTHM * (1 - by_chance) and 2 * strides * np.ptp(times) > _LEAST_STEPS
    )
    return float(1 / strides) if is_clear and _STRIDES[0] < rough < _STRIDES[-1] else None


def stance(walk: "Walk") -> Series:
    """How far apart the shins are in each frame: their columns' standard deviation."""
    shares = walk.silhouettes[:, 96:].sum(axis=1, dtype=np.uint16) + 1e-3
    shares /= shares.sum(axis=1, keepdims=True)
    columns = np.arange(shares.shape[1])
    return np.sqrt(np.maximum(shares @ columns**2 - (shares @ columns) ** 2, 0))


def _speed(walk: "Walk") -> float | None:
    if walk.places is None or walk.boxes is None:
        return None
    heights = walk.boxes[:, 3] - walk.boxes[:, 1]
    (slope, growth), _ = np.polyfit(
        walk.times - walk.times[0], np.column_stack([walk.places, np.log(heights)]), 1
    )
    # A walker is at full height only as the legs pass each other.
    speed = abs(slope) / np.percentile(heights, 85)
    return float(speed) if abs(growth) < _MOST_GROWTH * speed else None


def check_height(height: float | None) -> None:
    if height is not None and not 0.4 < height < 2.8:
        raise FastgaitError(f"The height must be in metres, as in 1.72, not {height:g}.")


def measure(walk: "Walk", height: float | None) -> Measures:
    check_height(height)
    if not (cycle := walk.shared(cycle_time)):
        return Measures()
    found = Measures(120 / cycle, cycle)
    if walk.is_side_view:
        steps = np.diff(step_minima(walk.times, -walk.shared(stance)))
        found.step_times = steps[(steps > 0.3 * cycle) & (steps < 0.7 * cycle)].tolist() or None
        if (speed := _speed(walk)) and _STRIDE_RANGE[0] < speed * cycle < _STRIDE_RANGE[1]:
            found.speed, found.stride = speed, speed * cycle
            if height:
                found.speed_metres, found.stride_metres = speed * height, speed * cycle * height
    return found
