"""A picture as the segmenters take it, whether it came from a video, an image file or an array."""

import threading
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import kernels

# A picture is reduced by a whole factor, to no less than these. More shows smaller people, and costs time.
_SHORT_SIDE = 240  # for finding what moves
_DETAILED_SHORT_SIDE = 540  # for outlines

# What nearly all cameras give. Our kernel shrinks these four times as fast as FFmpeg, which takes the rest.
_PLANAR_FORMATS = {"yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p"}
_FULL_RANGE = 2  # FFmpeg's number for levels from 0 to 255
# The gain and the offset that take Y from 16..235, and U and V from 16..240, to that range.
_TO_FULL_RANGE = (255 / 219, -16 * 255 / 219), *[(255 / 224, 128 - 128 * 255 / 224)] * 2
# The weights of red and blue in Y, by FFmpeg's number for the colour matrix: BT.709, then three for BT.601.
_RED_AND_BLUE = {1: (0.2126, 0.0722)} | dict.fromkeys((2, 5, 6), (0.299, 0.114))
_PARTS_FROM = 360  # pixels on the short side. In a smaller picture, converting only a part saves nothing.


class Turn(NamedTuple):
    """How a stored picture becomes upright."""

    transposed: bool = False
    rows: int = 1  # -1 to reverse them
    columns: int = 1

    def __call__(self, image: NDArray[np.uint8]) -> NDArray[np.uint8]:
        return (image.swapaxes(0, 1) if self.transposed else image)[:: self.rows, :: self.columns]

    def of_size(self, height: int, width: int) -> tuple[int, int]:
        return (width, height) if self.transposed else (height, width)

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
    _smaller: Any = None  # the same, already reduced for outlines if that was quick

    @property
    def zoom(self) -> float:
        """The source's pixels for one of `planes`."""
        return self.size[0] / self.planes.shape[1]

    @property
    def detailed_size(self) -> tuple[int, int]:
        """The height and width at which outlines are found."""
        return self.scaler.detailed_size

    def rgb(self, whole: bool = False) -> NDArray[np.uint8]:
        """(H, W, 3), at the source's size if `whole`, or else at `detailed_size`."""
        return self.scaler.rgb(self._decoded if whole else self._smaller, whole)

    def channels(self) -> NDArray[np.uint8]:
        """Red, green and blue at `detailed_size`, as (3, H, W)."""
        return self.scaler.channels(self._smaller)

    def channels_within(self, box: tuple[slice, slice]) -> NDArray[np.uint8] | None:
        """The same, black but for these rows and columns. None if the whole picture costs no more."""
        return self.scaler.channels_within(self._smaller, box)

    def video_planes(self) -> list[NDArray[np.uint8]]:
        """Y at `detailed_size`, and U and V at half that, as an H.264 encoder takes them."""
        return self.scaler.video_planes(self._smaller)

    @property
    def colour_matrix(self) -> int | None:
        """FFmpeg's number for how those stand for colours, if the source is in YUV and so has one."""
        return None if self._smaller.format.is_rgb else int(self._smaller.colorspace)

    def through(self, scaler: "Scaler") -> "Frame":
        """The same picture, as another scaler makes it."""
        return scaler.frame(self._decoded, self.number, self.time)

    def lighten(self, keep_detail: bool) -> None:
        """Hold no more of the decoded picture than `rgb` needs, or none of it."""
        self._decoded = self._smaller = self.scaler.detail(self._smaller) if keep_detail else None


class Scaler:
    """Makes the Frames of one source from PyAV's. `height` and `width` are as stored, with square pixels."""

    def __init__(self, height: int, width: int, turn: Turn) -> None:
        from av.video.reformatter import VideoReformatter

        self._height, self._width, self._turn = height, width, turn
        self._to_planes: Any = VideoReformatter()
        self._to_rgb: Any = VideoReformatter()
        self._to_channels: Any = VideoReformatter()
        self._to_detail: Any = VideoReformatter()
        self._to_video: Any = VideoReformatter()
        self._converting = threading.RLock()
        detailed = self._reduced(_DETAILED_SHORT_SIDE)
        self.detailed_size = turn.of_size(detailed["height"], detailed["width"])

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
        is_quick = _suits_the_kernel(decoded, self._reduced(_DETAILED_SHORT_SIDE))
        smaller = self.detail(decoded) if is_quick else decoded
        planes = self._planes(smaller)
        if self._turn != Turn():
            planes = np.array([self._turn(plane) for plane in planes])
        return Frame(
            number, time, planes, self._turn.of_size(self._height, self._width), self, decoded, smaller
        )

    def _planes(self, decoded: Any) -> NDArray[np.uint8]:
        size = self._reduced(_SHORT_SIDE)
        if not _suits_the_kernel(decoded, size):
            small = self._to_planes.reformat(decoded, format="yuvj444p", **size)
            return np.array([rows_of(plane)[:, : plane.width] for plane in small.planes])
        planes = np.empty((3, size["height"], size["width"]), np.uint8)
        for plane, out, levels in zip(decoded.planes, planes, _TO_FULL_RANGE, strict=True):
            gain, offset = (1, 0) if is_full_range(decoded) else levels
            kernels.shrink_plane(rows_of(plane), plane.width, out, size["width"], gain, offset)
        return planes

    def channels_within(self, decoded: Any, box: tuple[slice, slice]) -> NDArray[np.uint8] | None:
        size, weights = (decoded.height, decoded.width), _RED_AND_BLUE.get(decoded.colorspace)
        is_plain = decoded.format.name in ("yuv420p", "yuvj420p") and decoded.planes[0].line_size > 0
        is_ready = self._turn == Turn() and size == self.detailed_size and decoded.width % 2 == 0
        if not (is_plain and is_ready and weights and min(size) >= _PARTS_FROM):
            return None
        rgb = np.zeros((3, *size), np.uint8)
        kernels.yuv_to_rgb(list(map(rows_of, decoded.planes)), weights, is_full_range(decoded), box, rgb)
        return rgb

    def channels(self, decoded: Any) -> NDArray[np.uint8]:
        if (rgb := self.channels_within(decoded, np.s_[:, :])) is not None:
            return rgb
        with self._converting:
            green, blue, red = self._to_channels.reformat(
                self.detail(decoded), format="gbrp", threads=1
            ).planes
        return np.array([self._turn(rows_of(plane)[:, : plane.width]) for plane in (red, green, blue)])

    def video_planes(self, decoded: Any) -> list[NDArray[np.uint8]]:
        ranges = {"src_color_range": "JPEG", "dst_color_range": "MPEG"} if is_full_range(decoded) else {}
        with self._converting:
            planes = self._to_video.reformat(self.detail(decoded), format="yuv420p", **ranges).planes
        return [self._turn(rows_of(plane)[:, : plane.width]) for plane in planes]

    def rgb(self, decoded: Any, whole: bool) -> NDArray[np.uint8]:
        # Reducing first and converting afterwards takes half the time of doing both at once.
        with self._converting:
            source = decoded if whole else self.detail(decoded)
            size = self._reduced(None if whole else _DETAILED_SHORT_SIDE)
            return self._turn(self._to_rgb.reformat(source, format="rgb24", **size).to_ndarray())

    def detail(self, decoded: Any) -> Any:
        from av import VideoFrame

        size = self._reduced(_DETAILED_SHORT_SIDE)
        if not _suits_the_kernel(decoded, size):
            with self._converting:
                return self._to_detail.reformat(decoded, **size)
        small = VideoFrame(size["width"], size["height"], decoded.format.name)
        small.colorspace, small.color_range = decoded.colorspace, decoded.color_range
        for plane, out in zip(decoded.planes, small.planes, strict=True):
            kernels.shrink_plane(rows_of(plane), plane.width, rows_of(out), out.width)
        return small

    def frame_of(self, image: NDArray[np.uint8], number: int, time: float) -> Frame:
        """From a grey (H, W) or an RGB (H, W, 3) array."""
        from av import VideoFrame

        decoded = VideoFrame.from_ndarray(np.ascontiguousarray(image), "gray" if image.ndim == 2 else "rgb24")
        return self.frame(decoded, number, time)


def rows_of(plane: Any) -> NDArray[np.uint8]:
    """One of PyAV's planes without a copy, and so with the padding at the end of each row."""
    return np.ndarray((plane.height, plane.line_size), np.uint8, plane)


def is_full_range(decoded: Any) -> bool:
    return bool(decoded.color_range == _FULL_RANGE or decoded.format.name.startswith("yuvj"))


def _suits_the_kernel(decoded: Any, size: dict[str, Any]) -> bool:
    is_larger = decoded.height > size["height"] and decoded.width > size["width"]
    return is_larger and decoded.format.name in _PLANAR_FORMATS and decoded.planes[0].line_size > 0
