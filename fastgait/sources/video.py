"""Decode a video, upright and reduced to the size and frame rate that gait needs."""

import io
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import UnreadableError
from ..settings import FRAME_RATE
from . import limits

_SHORT_SIDE = 240
_FASTEST_RATE = 36.0
_FRAMES_AHEAD = 16
# Real containers only: a playlist named .mp4 could otherwise make FFmpeg open other files or URLs.
_OPTIONS = {"format_whitelist": "avi,mov,mp4,matroska,webm"}


class VideoFrame(NamedTuple):
    number: int  # from 1, counting every frame of the file
    time: float
    planes: NDArray[np.uint8]  # (3, H, W): full-range Y, U and V


def reduction(height: int, width: int) -> int:
    """The whole factor by which a frame is shrunk for segmentation."""
    return max(min(height, width) // _SHORT_SIDE, 1)


def plane_pixels(plane: Any) -> NDArray[np.uint8]:
    """A view of an 8-bit plane. PyAV's own conversion copies, and interleaves the planes."""
    return np.ndarray((plane.height, plane.width), np.uint8, plane, strides=(plane.line_size, 1))


def video_frames(content: bytes | Path) -> Iterator[VideoFrame]:
    """Another thread decodes a few frames ahead while the caller works."""
    with closing(_decoded(content)) as frames, ThreadPoolExecutor(1) as pool:
        pending = pool.submit(list, islice(frames, _FRAMES_AHEAD))
        while batch := pending.result():
            pending = pool.submit(list, islice(frames, _FRAMES_AHEAD))
            yield from batch


def _decoded(content: bytes | Path) -> Generator[VideoFrame, None, None]:
    import av

    try:
        with (
            content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as file,
            av.open(file, "r", options=_OPTIONS, metadata_errors="replace") as container,
        ):
            if not container.streams.video:
                raise UnreadableError("the file has no video stream")
            yield from _reduced(container)
    except (av.FFmpegError, OSError) as error:
        raise UnreadableError(f"the video is damaged, or is not a video ({error.strerror})") from error


def _reduced(container: Any) -> Iterator[VideoFrame]:
    from av.video.reformatter import VideoReformatter

    stream = container.streams.video[0]
    if stream.codec_context is None or not stream.width * stream.height:
        raise UnreadableError("the video is damaged, or its codec is unknown")
    if stream.width * stream.height > limits.PIXELS:
        raise UnreadableError(f"its frames are past the limit of {limits.PIXELS:,} pixels")
    stream.thread_type = "AUTO"
    height, width = stream.height, round(stream.width * (stream.sample_aspect_ratio or 1))
    factor = reduction(height, width)
    size = {
        "width": width // factor,
        "height": height // factor,
        "format": "yuvj444p",
        "interpolation": "AREA",
    }
    scaler, rate = VideoReformatter(), float(stream.average_rate or FRAME_RATE)
    # AVI has no presentation times, so reordered frames come with scrambled ones.
    has_clock = container.format.name != "avi"
    packets = number = 0
    last = -np.inf
    for packet in container.demux(stream):
        packets = max(packets + bool(packet.size), 0 if has_clock else (packet.dts or 0) + 1)
        for frame in packet.decode():
            number += 1
            if frame.is_corrupt:
                raise UnreadableError(f"the video is damaged at frame {number}")
            time = frame.time if has_clock and frame.time is not None else (number - 1) / rate
            if time - last >= 1 / _FASTEST_RATE:
                last = time
                planes = map(plane_pixels, scaler.reformat(frame, **size).planes)
                quarter_turns = round(frame.rotation / 90)
                yield VideoFrame(number, time, np.array([np.rot90(plane, quarter_turns) for plane in planes]))
    if number == 0 or packets < 0.95 * stream.frames - 2:
        raise UnreadableError(f"the video is damaged: it ends after {number} of {stream.frames} frames")


def array_frames(frames: NDArray[np.uint8], frame_rate: float) -> Iterator[VideoFrame]:
    import av

    factor = reduction(*frames.shape[1:3])
    size = {"height": frames.shape[1] // factor, "width": frames.shape[2] // factor}
    for index, image in enumerate(frames):
        frame = av.VideoFrame.from_ndarray(
            np.ascontiguousarray(image), "gray" if image.ndim == 2 else "rgb24"
        )
        planes = frame.reformat(**size, format="yuvj444p", interpolation="AREA").planes
        yield VideoFrame(index + 1, index / frame_rate, np.array(list(map(plane_pixels, planes))))
