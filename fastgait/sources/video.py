"""A video's frames, upright and at the frame rate that gait needs."""

from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from ..errors import UnreadableError
from ..settings import FRAME_RATE
from .clock import Clock
from .containers import Content, Video, is_live, opened
from .decoding import Decoder, Picture
from .frames import Frame, Scaler, Turn

T = TypeVar("T")
FASTEST_RATE = 36.0  # frames a second. Faster video is thinned: more frames cost time, and tell little more.
_FRAMES_AHEAD = 8  # more ride out a slow frame, and cost memory
Listener = Callable[[str], None]


def ignore(_: str) -> None:
    pass


def video_frames(
    content: Content,
    frame_rate: float = FRAME_RATE,
    on_damage: Listener = ignore,
    on_remark: Listener = ignore,
) -> Iterator[Frame]:
    """Another thread decodes a few frames ahead while the caller works. A stream is read as it comes.

    `frame_rate` is for a video without a clock, of which `on_remark` is told. Damaged frames are left out.
    """
    decoded = _decoded(content, frame_rate, on_damage, on_remark)
    yield from decoded if is_live(content) else read_ahead(decoded)


def read_ahead(source: Generator[T, None, None]) -> Generator[T, None, None]:
    """Another thread takes a few items ahead, while the caller works on the last."""
    with closing(source), ThreadPoolExecutor(1) as pool:
        pending = pool.submit(list, islice(source, _FRAMES_AHEAD))
        while batch := pending.result():
            pending = pool.submit(list, islice(source, _FRAMES_AHEAD))
            yield from batch


def _decoded(
    content: Content, frame_rate: float, on_damage: Listener, on_remark: Listener
) -> Generator[Frame, None, None]:
    with opened(content) as video:
        frame = None
        for frame in frames_of(video, Decoder(video, on_damage), frame_rate, on_remark):
            yield frame
        if frame is None:
            raise UnreadableError("the video is damaged: it has no frames")


def frames_of(
    video: Video, pictures: Iterable[Picture], frame_rate: float, on_remark: Listener = ignore
) -> Iterator[Frame]:
    """Time, thin and reduce a video's decoded pictures."""
    clock, scaler, kept = Clock(video.stream, frame_rate), None, -np.inf
    remarked = frame_rate != FRAME_RATE
    for (frame, number, _), time in clock.timed(pictures):
        if clock.assumed and not remarked:
            remarked = True
            on_remark(f"it has no clock, so {frame_rate:g} frames a second are assumed. See --frame-rate")
        if time - kept >= 1 / FASTEST_RATE:
            width = round(frame.width * (video.stream.sample_aspect_ratio or 1))
            scaler, kept = scaler or Scaler(frame.height, width, _turn(frame)), time
            yield scaler.frame(frame, number, time)


def _turn(frame: Any) -> Turn:
    """From the display matrix, which holds mirrorings as well as rotations."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
    transposed = abs(b) > abs(a)
    rows, columns = (b, c) if transposed else (d, a)
    return Turn(transposed, -1 if rows < 0 else 1, -1 if columns < 0 else 1)
