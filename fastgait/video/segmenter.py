"""What a segmenter is, and the one that wraps a user's own function."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import kernels
from ..errors import FastgaitError
from .camera import Shot
from .figure import HALF, Figure, figures_in


@dataclass
class SegmentedFrame:
    """The people in one frame.

    `matte`, if given, is of `planes` and holds all that stood out from the scene.
    """

    shot: Shot
    figures: list[Figure]
    matte: NDArray[np.uint8] | None = None
    unreliable: bool = False  # the camera moves, and this segmenter needs it still
    fringe: Sequence[Figure] = ()  # what shows of people who are mostly out of the picture
    turns: int | None = None  # quarter turns anticlockwise that would set the people upright, once known

    def drawn(self) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
        picture = self.shot.frame.rgb()
        return picture, self.mask((picture.shape[0], picture.shape[1]))

    def mask(self, size: tuple[int, int]) -> NDArray[np.bool_]:
        """Drawn at this height and width."""
        frame, mask = self.shot.frame, np.zeros(size, bool)
        pieces = [
            (figure.crop, figure.top, figure.left, figure.zoom) for figure in [*self.figures, *self.fringe]
        ]
        for crop, top, left, zoom in pieces if self.matte is None else [(self.matte, 0, 0, frame.zoom)]:
            spacing = frame.size[0] / size[0] / zoom
            rows, columns = (
                slice(
                    max(math.floor(start / spacing), 0), min(math.ceil((start + length) / spacing) + 1, limit)
                )
                for start, length, limit in zip((top, left), crop.shape, size, strict=True)
            )
            origin = [
                (part.start + 0.5) * spacing - 0.5 - start for part, start in ((rows, top), (columns, left))
            ]
            if mask[rows, columns].size and crop.any():
                mask[rows, columns] |= (
                    kernels.redraw([crop], np.array([[*origin, spacing]]), *mask[rows, columns].shape)[0]
                    > HALF
                )
        return mask


class Segmenter(Protocol):
    """Gives the people in each shot, in order. It may read ahead. Each call is for one clip."""

    name: str

    def __call__(self, shots: Iterator[Shot]) -> Iterator[SegmentedFrame]: ...


@dataclass
class FunctionSegmenter:
    """`function` takes an RGB (H, W, 3) frame and gives an (H, W) mask: bool, 0..1 or 0..255."""

    function: Callable[[NDArray[np.uint8]], ArrayLike]
    name: str = "own"

    def __call__(self, shots: Iterator[Shot]) -> Iterator[SegmentedFrame]:
        for shot in shots:
            frame = shot.frame
            image = np.ascontiguousarray(frame.rgb(whole=True))
            mask = np.asarray(self.function(image))
            if mask.shape != frame.size or mask.dtype.kind not in "biuf" or not np.isfinite(mask).all():
                raise FastgaitError(
                    f"A segmenter must return finite numbers of shape {frame.size}, not {mask.shape}."
                )
            matte = (np.clip(mask, 0, 255) * (255 if mask.max() <= 1 else 1)).astype(np.uint8)
            yield SegmentedFrame(shot, figures_in(matte, image[..., 1], frame.number, frame.time, 1.0))
