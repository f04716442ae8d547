"""The person in one frame."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .. import kernels


@dataclass(slots=True)
class Figure:
    """The person in one frame. The crop has a margin of one pixel, so it may start at -1."""

    crop: NDArray[np.uint8]
    top: float
    left: float
    head: float  # mean columns, within the crop
    body: float
    frame_shape: tuple[int, int]
    rival: float = 0.0  # the largest upright piece beside it, as a share of its area
    zoom: float = 1.0  # the source's pixels for one of its own
    number: int = 0
    time: float = 0.0
    grey: NDArray[np.uint8] | None = None

    @property
    def height(self) -> int:
        return max(len(self.crop) - 2, 0)

    @property
    def middle(self) -> float:
        return self.left + self.body

    @property
    def box(self) -> tuple[float, float, float, float]:
        """Left, top, right and bottom."""
        rows, columns = self.crop.shape
        return self.left + 1, self.top + 1, self.left + columns - 1, self.top + rows - 1

    @property
    def spans_frame(self) -> bool:
        return self.height >= 0.95 * self.frame_shape[0]

    @property
    def touches(self) -> tuple[bool, bool, bool]:
        """Whether the figure reaches the image's top, its bottom, and either side."""
        bottom, right = self.top + self.crop.shape[0], self.left + self.crop.shape[1]
        return self.top < 0, bottom > self.frame_shape[0], self.left < 0 or right > self.frame_shape[1]


def find_figures(frames: NDArray[np.uint8]) -> list[Figure]:
    """The person in each frame of a (T, H, W) stack, white on black."""
    crops, table = kernels.cut_out(frames)
    shape = frames.shape[1], frames.shape[2]
    return [
        Figure(crop, top, left, head, body, shape, rival)
        for crop, (top, left, head, body, rival) in zip(crops, table.tolist(), strict=True)
    ]


def are_cropped(figures: list[Figure]) -> bool:
    """Whether the frames were cut to the person, and so have lost their place in the scene."""
    usual = Counter(figure.frame_shape for figure in figures).most_common(1)
    return 2 * max(sum(figure.spans_frame for figure in figures), len(figures) - usual[0][1]) > len(figures)
