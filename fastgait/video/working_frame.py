"""One frame, while the `person` segmenter works on it."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from .camera import Shot
from .figure import Figure
from .lean_model import SIDE
from .pose import Square
from .segmenter import SegmentedFrame

_CANVAS_SHORT_SIDE = 360  # small videos are outlined finer than their pixels, at the cost of larger masks
_PART_MARGIN = 4  # pixels around a square, which covers all that `window` reads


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
    _rgb: NDArray[np.uint8] | None = None
    _part: tuple[Square, NDArray[np.uint8]] | None = None

    @property
    def time(self) -> float:
        return self.shot.frame.time

    @property
    def rgb(self) -> NDArray[np.uint8]:
        """(3, H, W): what the network is shown. Squares and poses are in its pixels."""
        if (rgb := self._rgb) is None:
            rgb = self._rgb = self.shot.frame.channels()
        return rgb

    def rgb_around(self, square: Square) -> NDArray[np.uint8]:
        """The same within this square. The rest may be black, which saves most of the conversion."""
        if (last := self._part) and last[0] == square:
            return last[1]
        reach = square.side / 2 + square.side / SIDE + _PART_MARGIN
        rows, columns = (
            slice(min(max(int(middle - reach), 0), length - 1), max(int(middle + reach), 1))
            for middle, length in zip((square.y, square.x), self.size, strict=True)
        )
        if self._rgb is not None or (part := self.shot.frame.channels_within((rows, columns))) is None:
            return self.rgb
        self._part = square, part
        return part

    def forget_rgb(self) -> None:
        """Few frames need it again, and making it anew is quicker than fresh memory for all."""
        self._rgb = self._part = None

    @property
    def size(self) -> tuple[int, int]:
        """The height and width of `rgb`."""
        return self.shot.frame.detailed_size

    @property
    def detail(self) -> float:
        """Pixels of `rgb` for one of the matte."""
        return self.size[0] / len(self.matte)

    @property
    def fineness(self) -> int:
        """Pixels of the figures for one of `rgb`."""
        return math.ceil(_CANVAS_SHORT_SIDE / min(self.size))

    def box_in_matte(self, figure: Figure, margin: int = 0) -> tuple[slice, slice]:
        """The figure's rows and columns."""
        left, top, right, bottom = (round(edge * figure.zoom / self.shot.frame.zoom) for edge in figure.box)
        return slice(max(top - margin, 0), bottom + margin), slice(max(left - margin, 0), right + margin)

    def scale_of(self, figure: Figure) -> float:
        """Pixels of `rgb` for one of the figure."""
        return figure.zoom * self.size[0] / self.shot.frame.size[0]

    def mask(self, figure: Figure, size: tuple[int, ...]) -> NDArray[np.bool_]:
        """The figure on the grid of `rgb` or of the matte."""
        return SegmentedFrame(self.shot, [figure]).mask((size[0], size[1]))
