"""Where steps begin, how frames are weighted, and the papers' own estimators of a cycle, which is two steps.

All times are in seconds, so results do not depend on the frame rate.
"""

import statistics
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from .. import kernels
from ..settings import Frames

Series = NDArray[np.float64]
Estimator = Literal["minima", "burg"]

_SHORTEST_STEP, _LONGEST_STEP = 0.32, 1.0  # that the papers' estimators look for
_USUAL_STEP = 0.53
USUAL_CYCLE, LONGEST_CYCLE = 2 * _USUAL_STEP, 2 * _LONGEST_STEP
_UNRELATED_FRAMES = 0.95  # the change between frames over that between any two
_TICK = 0.04
_BURG_MEMORY = 0.4
_BINOMIAL = np.array([1, 4, 6, 4, 1]) / 16
_FREQUENCIES = np.linspace(1 / _LONGEST_STEP, 1 / _SHORTEST_STEP, 256)


def _on_a_clock(times: Series, signal: Series, tick: float = _TICK) -> tuple[Series, Series]:
    """The signal at even ticks, gaps bridged, with its mean removed."""
    ticks = np.arange(times[0], times[-1] + tick / 2, tick)
    values = np.interp(ticks, times, signal)
    return ticks, values - values.mean()


def step_minima(times: Series, signal: Series, period: float | None = None) -> Series:
    """The deep minima of a signal that dips once a step, to a fraction of a frame.

    Smoothing and spacing follow the cycle's `period`, or else a usual one.
    """
    tick = _TICK * period / USUAL_CYCLE if period else _TICK
    ticks, values = _on_a_clock(times, signal, tick)
    smooth = np.convolve(values.take(np.arange(-2, values.size + 2), mode="clip"), _BINOMIAL, mode="valid")
    before, own, after = smooth[:-2], smooth[1:-1], smooth[2:]
    dips = np.flatnonzero((own < before) & (own <= after) & (own < 0))
    kept: list[int] = []
    for dip in dips[np.argsort(own[dips], kind="stable")].tolist():
        if all(abs(dip - other) * _TICK >= _SHORTEST_STEP for other in kept):
            kept.append(dip)
    kept.sort()
    offsets = (before[kept] - after[kept]) / (2 * (before[kept] - 2 * own[kept] + after[kept]))
    return ticks[1:-1][kept] + offsets * tick


def period_by_minima(times: Series, signal: Series) -> float | None:
    """The PRW paper's estimator: twice the median distance between neighbouring minima."""
    steps = np.diff(step_minima(times, signal))
    steps = steps[steps <= _LONGEST_STEP]
    return 2 * statistics.median(steps.tolist()) if steps.size else None


def period_by_burg(times: Series, signal: Series) -> float | None:
    """The flow paper's estimator: the peak of the maximum-entropy spectrum, by Burg's recursion."""
    values = _on_a_clock(times, signal)[1]
    if values.size * _TICK < 2 * _SHORTEST_STEP or not values.any():
        return None
    peak = kernels.burg_peak(values, min(round(_BURG_MEMORY / _TICK), values.size // 3), _TICK * _FREQUENCIES)
    return 2 / float(_FREQUENCIES[peak]) if 0 < peak < _FREQUENCIES.size - 1 else None


def whole_cycles(times: Series, interval: float, period: float | None) -> int:
    return int((times[-1] - times[0] + 1.5 * interval) / period) if period else 0


def frame_weights(times: Series, interval: float, period: float | None, frames: Frames) -> Series:
    """Each frame's share of a template. A walk with no whole cycle uses all it has, equally."""
    weights = np.ones(times.size)
    cycles = whole_cycles(times, interval, period)
    if period and cycles and frames == "cycles":
        start = (times[0] + times[-1] - cycles * period) / 2
        weights = ((times >= start) & (times < start + cycles * period)).astype(float)
    elif period and cycles and frames == "balanced":
        # The number of frames at each frame's phase, smoothed by three harmonics.
        waves = np.exp(2j * np.pi * np.outer(times / period, [1, 2, 3]))
        crowding = 1 + 2 * (waves @ (waves.mean(axis=0).conj() * [0.95, 0.8, 0.6])).real
        weights = 1 / np.maximum(crowding, 0.4)
    return weights / weights.sum() if weights.any() else np.full(times.size, 1 / times.size)


def frame_stride(silhouettes: NDArray[np.uint8], interval: float) -> int:
    """How many frames were skipped for each one kept, plus one, where their numbers do not say.

    At 25 frames a second the legs move a little between frames. If they are as far from the last frame's
    as from any, frames are missing, and the rhythm tells how many.
    """
    legs = silhouettes[:200, 80::3, ::2] > 127
    lit = legs.mean(axis=0)
    change = (
        np.count_nonzero(legs[1:] ^ legs[:-1]) / max(len(legs) - 1, 1) / max(2 * (lit * (1 - lit)).sum(), 1)
    )
    if interval > 0.06 or len(legs) < 8 or change < _UNRELATED_FRAMES:
        return 1
    widths = (legs.sum(axis=1) * np.abs(np.arange(legs.shape[2]) - legs.shape[2] / 2)).sum(axis=1)
    power = np.abs(np.fft.rfft(widths - widths.mean(), 256)) ** 2
    if power.max() < 4 * power.mean():
        return 1
    return max(round(_USUAL_STEP * int(power.argmax()) / 256 / interval), 1)
