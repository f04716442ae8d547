"""The length of a walk's gait cycle, for templates and measures alike."""

import statistics
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import kernels

_WINDOW_SECONDS = 6.0  # a window is one to two of these: a slow walker needs that long, and a pace drifts
_MOST_FRAMES = 400  # in a window. More are thinned, which bounds the cost.


class Rhythm(NamedTuple):
    """The seconds for two steps, if they show, and the frames' times once lost frames are allowed for."""

    cycle: float | None
    times: NDArray[np.float64]


def find_rhythm(silhouettes: NDArray[np.uint8], times: NDArray[np.float64], interval: float) -> Rhythm:
    """A long walk is cut into windows, and gives their median."""
    span = times[-1] - times[0]
    windows = min(int(span / _WINDOW_SECONDS), len(times))
    if windows <= 1 and len(times) <= _MOST_FRAMES:
        return Rhythm(*kernels.gait_cycle(silhouettes, times, interval))
    cuts = times.searchsorted(np.linspace(times[0], times[-1], windows + 1)[1:-1]).tolist()
    cycles, delays = [], np.zeros(len(times))
    for start, stop in pairwise(sorted({0, *cuts, len(times)})):
        frames = slice(start, stop, (stop - start - 1) // _MOST_FRAMES + 1)
        cycle, mended = kernels.gait_cycle(silhouettes[frames], times[frames], frames.step * interval)
        delays[frames] = np.diff(mended - times[frames], prepend=0)
        if cycle:
            cycles.append(cycle)
    return Rhythm(statistics.median(cycles) if cycles else None, times + delays.cumsum())
