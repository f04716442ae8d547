"""One frame, while the `person` segmenter works on it."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .background import is_coloured
from .camera import Shot
from .figure import Figure
from .segmenter import SegmentedFrame

_CANVAS_SHORT_SIDE = 360  # small videos are outlined finer than their pixels, at the cost of larger masks


@dataclass
class WorkingFrame:
    """Three grids meet here: the matte's, the finer one of `rgb`, and the finest, of the figures.

    Attributes:
        matte: what stands out from the background, white with grey edges.
        figures, fringe, turns: what has been found so far, as in `SegmentedFrame`.
    """

    shot: Shot
    matte: NDArray[np.uint8]
    figures: list[Figure] = field(default_factory=list)
    fringe: list[Figure] = field(default_factory=list)
    turns: int | None = None

    @property
    def time(self) -> float:
        return self.shot.frame.time

    @cached_property
    def rgb(self) -> NDArray[np.uint8]:
        """(3, H, W): what the network is shown. Squares and poses are in its pixels."""
        return np.moveaxis(self.shot.frame.rgb(), 2, 0)

    @cached_property
    def coloured(self) -> bool:
        return is_coloured(self.shot.frame)

    @property
    def detail(self) -> float:
        """Pixels of `rgb` for one of the matte."""
        return float(self.rgb.shape[1] / len(self.matte))

    @property
    def fineness(self) -> int:
        """Pixels of the figures for one of `rgb`."""
        return math.ceil(_CANVAS_SHORT_SIDE / min(self.rgb.shape[1:]))

    def box_in_matte(self, figure: Figure, margin: int = 0) -> tuple[slice, slice]:
        """The figure's rows and columns."""
        left, top, right, bottom = (round(edge * figure.zoom / self.shot.frame.zoom) for edge in figure.box)
        return slice(max(top - margin, 0), bottom + margin), slice(max(left - margin, 0), right + margin)

    def scale_of(self, figure: Figure) -> float:
        """Pixels of `rgb` for one of the figure."""
        return float(figure.zoom * self.rgb.shape[1] / self.shot.frame.size[0])

    def mask(self, figure: Figure, like: NDArray[np.uint8]) -> NDArray[np.bool_]:
        """The figure on the grid of `rgb` or of the matte."""
        return SegmentedFrame(self.shot, [figure]).mask((like.shape[-2], like.shape[-1]))
