"""Open a video, from a file, from bytes or from a stream, with FFmpeg."""

import io
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any, NamedTuple

from ..errors import UnreadableError
from . import limits

Content = bytes | Path | IO[bytes]

# One picture after another, with no clock. FFmpeg stamps them at a rate of its own.
PICTURE_STREAMS = {"mjpeg", "mpjpeg", "jpeg_pipe", "png_pipe"}
# Streams that are meant to be cut and joined anywhere, so a broken frame or two is no sign of damage.
BROADCAST = {"mpegts", "mpeg", "mpegvideo", "h264", "hevc", "m4v", "dhav", *PICTURE_STREAMS}
_FILES = {"avi", "mov", "matroska", "asf", "flv", "nut", "yuv4mpegpipe", "dv", "mxf", "ogg", "ivf"}


class Video(NamedTuple):
    """PyAV's container, its video stream, and the packets of all its streams."""

    container: Any
    stream: Any
    packets: Iterator[Any]


def is_live(content: Any) -> bool:
    """Whether it can be read only once, and may never end."""
    return isinstance(content, io.IOBase) or (isinstance(content, Path) and content.is_fifo())


def is_video(content: bytes | Path) -> bool:
    """For files whose name does not say. A lone picture is none."""
    try:
        with opened(content) as video:
            if video.container.format.name not in PICTURE_STREAMS:
                return True
            # Photographs may hold a second picture, for depth or for a preview.
            return sum(packet.size > 0 for packet in islice(video.packets, 4)) == 4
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
def opened(content: Content) -> Iterator[Video]:
    import av

    # Real containers only: a playlist named .mp4 could otherwise make FFmpeg open other files or URLs.
    options = {"format_whitelist": ",".join(_FILES | BROADCAST)}
    try:
        with (
            _as_file(content) as file,
            _Reader(file) as reader,
            open_container(reader.nameless, options=options) as container,
        ):
            stream = container.streams.best("video")
            codec = stream and stream.codec_context
            if not codec or not codec.width * codec.height:
                raise UnreadableError("the file is damaged, or has no video stream in a known codec")
            if codec.width * codec.height > limits.PIXELS:
                raise UnreadableError(f"its frames are past the limit of {limits.PIXELS:,} pixels")
            yield Video(container, stream, reader.checked(container.demux()))
    except (av.FFmpegError, OSError) as error:
        raise UnreadableError(f"the video is damaged, or is not a video ({error.strerror})") from error


def _as_file(content: Content) -> AbstractContextManager[IO[bytes]]:
    if isinstance(content, Path):
        return content.open("rb")
    return io.BytesIO(content) if isinstance(content, bytes) else nullcontext(content)


class _Reader:
    """Reads for PyAV, which would swallow a Ctrl-C that comes during a read.

    Whatever a read raises ends the input there, and is raised again once FFmpeg has returned.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._raised: BaseException | None = None
        reads = self._reads(getattr(file, "read1", file.read))
        next(reads)
        # Without a name, FFmpeg goes by the content alone.
        self.nameless = SimpleNamespace(read=reads.send)
        if file.seekable():
            self.nameless.seek, self.nameless.tell = file.seek, file.tell

    def _reads(self, read: Callable[[int], bytes]) -> Generator[bytes, int, None]:
        """A generator resumes inside its `try`. A function would meet a waiting signal before its own."""
        try:
            size = yield b""
            while True:
                size = yield read(size)
        except GeneratorExit:
            raise
        except BaseException as error:
            self._raised = error
        while True:
            yield b""

    def checked(self, packets: Iterator[Any]) -> Iterator[Any]:
        """An interruption is raised at once, and a failed read after the packets that came before it."""
        for packet in packets:
            self._raise_interruption()
            yield packet
        if self._raised:
            raise self._raised

    def _raise_interruption(self) -> None:
        if self._raised and not isinstance(self._raised, OSError):
            raise self._raised

    def __enter__(self) -> "_Reader":
        return self

    def __exit__(self, *_: object) -> None:
        self._raise_interruption()
