"""Image templates are stored in eight bits, which is finer than the frames they average."""

import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.uint8]


def to_levels(shares: NDArray[np.floating]) -> Image:
    """0..1 to 0..255."""
    return (np.minimum(shares, 1) * 255 + 0.5).astype(np.uint8)
