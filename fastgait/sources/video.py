"""Decode a video, upright and at the frame rate that gait needs."""

import io
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

import numpy as np

from ..errors import UnreadableError
from ..settings import FRAME_RATE
from . import limits
from .frames import Frame, Scaler, Turn

Content = bytes | Path | IO[bytes]

FASTEST_RATE = 36.0
_FRAMES_AHEAD = 8
_LONGEST_PAUSE = 600.0  # seconds. A longer jump is a clock that was reset.
_SLACK_SECONDS = 0.5
# Streams that are meant to be cut and joined anywhere, so a broken frame is no sign of damage.
_BROADCAST = {"mpegts", "mpeg", "mpegvideo", "h264", "hevc", "m4v", "dhav"}
# Real containers only: a playlist named .mp4 could otherwise make FFmpeg open other files or URLs.
_CONTAINERS = {
    "avi",
    "mov",
    "matroska",
    "asf",
    "flv",
    "nut",
    "yuv4mpegpipe",
    "dv",
    "mxf",
    "ogg",
    "ivf",
    *_BROADCAST,
}


def video_frames(content: Content) -> Iterator[Frame]:
    """Another thread decodes a few frames ahead while the caller works. A pipe is read as it comes."""
    if not isinstance(content, bytes | Path):
        yield from _decoded(content)
        return
    with closing(_decoded(content)) as frames, ThreadPoolExecutor(1) as pool:
        pending = pool.submit(list, islice(frames, _FRAMES_AHEAD))
        while batch := pending.result():
            pending = pool.submit(list, islice(frames, _FRAMES_AHEAD))
            yield from batch


def is_video(content: bytes | Path) -> bool:
    """For files whose name does not say."""
    try:
        with _opened(content):
            return True
    except UnreadableError:
        return False


def open_container(file: Any, **options: Any) -> Any:
    """`av.open` for reading, whatever the encoding of the file's titles and comments."""
    import av

    # PyAV 18, the last for Python 3.11, must be told to accept them. Later ones refuse the option.
    if av.__version__.startswith("18."):
        options["metadata_errors"] = "replace"
    return av.open(file, "r", **options)


@contextmanager
def _opened(content: Content) -> Iterator[Any]:
    import av

    options = {"format_whitelist": ",".join(_CONTAINERS)}
    try:
        with (
            content.open("rb")
            if isinstance(content, Path)
            else io.BytesIO(content)
            if isinstance(content, bytes)
            else nullcontext(content) as file
        ):
            # Without a name, FFmpeg goes by the content alone.
            nameless: Any = SimpleNamespace(read=getattr(file, "read1", file.read))
            if file.seekable():
                nameless.seek, nameless.tell = file.seek, file.tell
            with open_container(nameless, options=options) as container:
                stream = container.streams.best("video")
                codec = stream and stream.codec_context
                if not codec or not codec.width * codec.height:
                    raise UnreadableError("the file is damaged, or has no video stream in a known codec")
                if codec.width * codec.height > limits.PIXELS:
                    raise UnreadableError(f"its frames are past the limit of {limits.PIXELS:,} pixels")
                yield container
    except (av.FFmpegError, OSError) as error:
        raise UnreadableError(f"the video is damaged, or is not a video ({error.strerror})") from error


def _decoded(content: Content) -> Generator[Frame, None, None]:
    with _opened(content) as container:
        stream, scaler, kept = container.streams.best("video"), None, -np.inf
        stream.codec_context.thread_type = "AUTO"
        for number, (frame, time) in enumerate(_timed(container, stream), 1):
            if time - kept >= 1 / FASTEST_RATE:
                width = round(frame.width * (stream.sample_aspect_ratio or 1))
                scaler, kept = scaler or Scaler(frame.height, width, _turn(frame)), time
                yield scaler.frame(frame, number, time)
        if scaler is None:
            raise UnreadableError("the video is damaged: it has no frames")


def _turn(frame: Any) -> Turn:
    """From the display matrix, which holds mirrorings as well as rotations."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
    transposed = abs(b) > abs(a)
    rows, columns = (b, c) if transposed else (d, a)
    return Turn(transposed, -1 if rows < 0 else 1, -1 if columns < 0 else 1)


def _timed(container: Any, stream: Any) -> Iterator[tuple[Any, float]]:
    """Each frame, with its time in seconds from the first."""
    # AVI has no presentation times, so reordered frames get scrambled ones. Its packets' are in order.
    by_packet = container.format.name == "avi"
    stamps: deque[float] = deque()
    time, last = 0.0, None
    for packet, frames in _packets(container, stream):
        if by_packet and packet.size:
            stamps.append(float(packet.dts * packet.time_base))
        for frame in frames:
            stamp = stamps.popleft() if stamps else np.nan if frame.time is None else frame.time
            if last is not None:
                rate = stream.codec_context.framerate or stream.average_rate or FRAME_RATE
                time += stamp - last if 0 < stamp - last < _LONGEST_PAUSE else 1 / float(rate)
            last = stamp
            yield frame, time


def _packets(container: Any, stream: Any) -> Iterator[tuple[Any, list[Any]]]:
    """The video's packets with the frames that each completes. Raises if the file is damaged or cut short."""
    from av import InvalidDataError

    tolerant, end, count = container.format.name in _BROADCAST, 0.0, 0
    for packet in container.demux():
        if packet.size and (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
            end = max(end, float((stamp + (packet.duration or 0)) * packet.time_base))
        if packet.stream is not stream:
            continue
        try:
            frames = packet.decode()
        except InvalidDataError:
            if not tolerant:
                raise
            continue
        count += len(frames)
        if not tolerant and (packet.is_corrupt or any(frame.is_corrupt for frame in frames)):
            raise UnreadableError(f"the video is damaged or cut short at frame {count}")
        yield packet, [frame for frame in frames if not frame.is_corrupt]
    # An edit list shortens the duration but not the number of frames, and only AVI's duration is a guess.
    promised = (
        float(stream.frames * stream.time_base)
        if container.format.name == "avi"
        else (container.duration or 0) / 1e6
    )
    if not tolerant and end < 0.98 * promised - _SLACK_SECONDS:
        raise UnreadableError(
            f"the video is damaged or cut short: it ends after {end:.1f} s of {promised:.1f}"
        )
