"""Pool a walk's edge histograms to 32 x 24 cells, with the head and the legs centred apart."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..settings import HEIGHT, WIDTH
from ..walks.walk import Walk

COLUMNS = slice(2, 98)
_LEGS = slice(80, None)
# Rows of the half-size image over which centring passes from the head to the legs.
_NECK, _THIGH = 8, 40
_POOLING = 0.95  # the Gaussian's sigma, in half-size pixels
_ROWS, _ACROSS = HEIGHT // 2, (COLUMNS.stop - COLUMNS.start) // 2


class Pooling(NamedTuple):
    down: NDArray[np.float32]
    across: NDArray[np.float32]

    @classmethod
    def of(cls, walk: Walk, centre_legs: bool = True) -> "Pooling":
        # A bowed or a raised head would otherwise shift the whole body under it.
        offset = 0.0
        if centre_legs:
            legs = walk.weights() @ walk.silhouettes[:, _LEGS].sum(axis=1, dtype=np.uint16)
            offset = float(legs @ (np.arange(WIDTH) - (WIDTH - 1) / 2) / max(legs.sum(), 1))
        return cls(
            _pool(_ROWS),
            _pool(_ACROSS, np.interp(np.arange(_ROWS), [_NECK, _THIGH], [0, offset / 2])),
        )

    def __call__(self, histograms: NDArray[np.float32]) -> NDArray[np.float32]:
        """From (64, 48, ...) to (32, 24, ...)."""
        pooled = self.down @ (self.across @ histograms.reshape(_ROWS, _ACROSS, -1)).reshape(_ROWS, -1)
        return pooled.reshape(_ROWS // 2, _ACROSS // 2, *histograms.shape[2:])


def _pool(size: int, shifts: NDArray[np.floating] | float = 0.0) -> NDArray[np.float32]:
    """A matrix that blurs and halves an axis, one for each shift."""
    offsets = np.arange(size) - np.arange(0.5, size, 2)[:, None] - np.asarray(shifts)[..., None, None]
    exponents = np.minimum((offsets.astype(np.float32) / _POOLING) ** 2, 60)
    return np.asarray(np.exp(-0.5 * exponents) / (_POOLING * (2 * np.pi) ** 0.5))
