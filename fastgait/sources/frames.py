"""A picture as the segmenters take it, whether it came from a video, an image file or an array."""

import threading
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_SHORT_SIDE = 240
_DETAILED_SHORT_SIDE = 540


class Turn(NamedTuple):
    """How a stored picture becomes upright."""

    transposed: bool = False
    rows: int = 1  # -1 to reverse them
    columns: int = 1

    def __call__(self, image: NDArray[np.uint8]) -> NDArray[np.uint8]:
        return (image.swapaxes(0, 1) if self.transposed else image)[:: self.rows, :: self.columns]

    def then_anticlockwise(self) -> "Turn":
        return Turn(not self.transposed, -self.columns, self.rows)


@dataclass(slots=True)
class Frame:
    """One upright picture.

    number: from 1, counting every frame of the source.
    time: seconds from the source's start.
    planes: (3, H, W), full-range Y, U and V, reduced to the size that finding people needs.
    size: the source's height and width, upright.
    """

    number: int
    time: float
    planes: NDArray[np.uint8]
    size: tuple[int, int]
    scaler: "Scaler"
    _decoded: Any = None

    @property
    def zoom(self) -> float:
        """The source's pixels for one of `planes`."""
        return self.size[0] / self.planes.shape[1]

    def rgb(self, whole: bool = False) -> NDArray[np.uint8]:
        """(H, W, 3), at the source's size if `whole`, or else reduced as far as outlines allow."""
        return self.scaler.rgb(self._decoded, whole)

    def through(self, scaler: "Scaler") -> "Frame":
        """The same picture, as another scaler makes it."""
        return scaler.frame(self._decoded, self.number, self.time)

    def lighten(self, keep_detail: bool) -> None:
        """Hold no more of the decoded picture than `rgb` needs, or none of it."""
        self._decoded = self.scaler.detail(self._decoded) if keep_detail else None


class Scaler:
    """Makes the Frames of one source from PyAV's. `height` and `width` are as stored, with square pixels."""

    def __init__(self, height: int, width: int, turn: Turn) -> None:
        from av.video.reformatter import VideoReformatter

        self._height, self._width, self._turn = height, width, turn
        self._to_planes: Any = VideoReformatter()
        self._to_rgb: Any = VideoReformatter()
        self._to_detail: Any = VideoReformatter()
        self._converting = threading.Lock()

    def corrected(self, turns: int, aspect: float) -> "Scaler":
        """One whose pictures are `aspect` times as wide for their height, then turned as by `np.rot90`."""
        height, width, turn = self._height, self._width, self._turn
        if turn.transposed:
            aspect = 1 / aspect
        for _ in range(turns):
            turn = turn.then_anticlockwise()
        return Scaler(round(height / min(aspect, 1)), round(width * max(aspect, 1)), turn)

    def _reduced(self, short_side: int | None) -> dict[str, Any]:
        factor = max(min(self._height, self._width) // short_side, 1) if short_side else 1
        return {"height": self._height // factor, "width": self._width // factor, "interpolation": "AREA"}

    def frame(self, decoded: Any, number: int, time: float) -> Frame:
        small = self._to_planes.reformat(decoded, format="yuvj444p", **self._reduced(_SHORT_SIDE))
        # PyAV's own conversion copies, and interleaves the planes.
        planes = [
            np.ndarray((p.height, p.width), np.uint8, p, strides=(p.line_size, 1)) for p in small.planes
        ]
        size = (self._width, self._height) if self._turn.transposed else (self._height, self._width)
        return Frame(number, time, np.array([self._turn(plane) for plane in planes]), size, self, decoded)

    def rgb(self, decoded: Any, whole: bool) -> NDArray[np.uint8]:
        # Reducing first and converting afterwards takes half the time of doing both at once.
        with self._converting:
            source = decoded if whole else self.detail(decoded)
            size = self._reduced(None if whole else _DETAILED_SHORT_SIDE)
            return self._turn(self._to_rgb.reformat(source, format="rgb24", **size).to_ndarray())

    def detail(self, decoded: Any) -> Any:
        return self._to_detail.reformat(decoded, **self._reduced(_DETAILED_SHORT_SIDE))

    def frame_of(self, image: NDArray[np.uint8], number: int, time: float) -> Frame:
        """From a grey (H, W) or an RGB (H, W, 3) array."""
        from av import VideoFrame

        decoded = VideoFrame.from_ndarray(np.ascontiguousarray(image), "gray" if image.ndim == 2 else "rgb24")
        return self.frame(decoded, number, time)
