"""How far the shins part, which tells a side view from a head-on one."""

import numpy as np
from numpy.typing import NDArray

from ..settings import HEIGHT

# The leg spread, in a walk's pixels, as the view turns from head-on (about 6) to the side (about 20).
NO_SIDES = 7.6  # below it a walker faces neither left nor right
SIDE_VIEW = 12.0  # the line between the two, where one must be drawn

_SHINS = slice(HEIGHT * 3 // 4, None)
_FULL_STRIDE = 85  # a percentile of the frames


def stance(silhouettes: NDArray[np.uint8]) -> NDArray[np.float64]:
    """How far apart the shins are in each frame: their columns' standard deviation."""
    columns = silhouettes[:, _SHINS].sum(axis=1, dtype=np.uint16) + 1e-3
    return _deviations(columns / columns.sum(axis=1, keepdims=True))


def leg_spread(silhouettes: NDArray[np.uint8]) -> float:
    """The same at full stride, without the faint pixels."""
    columns = (silhouettes[:, _SHINS] > 127).sum(axis=1, dtype=np.uint8)
    shares = columns / np.maximum(columns.sum(axis=1, keepdims=True), 1)
    return float(np.percentile(_deviations(shares), _FULL_STRIDE))


def _deviations(shares: NDArray[np.float64]) -> NDArray[np.float64]:
    places = np.arange(shares.shape[1])
    return np.sqrt(np.maximum(shares @ places**2 - (shares @ places) ** 2, 0))
