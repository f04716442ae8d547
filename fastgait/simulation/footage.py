"""Video of simulated walkers, as dark figures who cross a plain hall."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray

from .walker import Walker

_FRAME_RATE, _SIZE, _PERSON_PIXELS = 25, (180, 480), 130
_START = 1.1  # widths of the picture: just outside it
_WALL, _FLOOR, _FIGURE = (205, 210, 200), (165, 150, 130), (50, 45, 75)
_FLOOR_FROM = 0.75  # of the picture's height


def write_video(path: Path, walkers: Sequence[Walker]) -> Path:
    """Each crosses the whole picture, one after another. Their views must be 90."""
    with av.open(str(path), "w") as file:
        stream = file.add_stream("libx264", _FRAME_RATE, {"preset": "veryfast", "crf": "18"})
        stream.codec_context.height, stream.codec_context.width = _SIZE
        for walker in walkers:
            for picture in _crossing(walker):
                file.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        file.mux(stream.encode())
    return path


def _crossing(walker: Walker) -> Iterator[NDArray[np.uint8]]:
    rows, columns = _SIZE
    hall = np.full((rows, columns, 3), _WALL, np.uint8)
    hall[round(_FLOOR_FROM * rows) :] = _FLOOR
    pixels_a_second = walker.speed * _PERSON_PIXELS
    frames = round((2 * _START - 1) * columns / pixels_a_second * _FRAME_RATE)
    for mask in walker.silhouettes(
        frames, _SIZE, height=_PERSON_PIXELS, frame_rate=_FRAME_RATE, start=_START
    ):
        picture, inside = hall.copy(), mask > 0
        cover = mask[inside, None] / 255
        picture[inside] = (1 - cover) * hall[inside] + cover * _FIGURE
        yield picture
