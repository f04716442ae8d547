"""Open a video, from a file, from bytes, from a stream or from a camera, with FFmpeg."""

import errno
import io
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any, NamedTuple

from ..errors import UnreadableError
from . import limits
from .addresses import Address

Content = bytes | Path | IO[bytes]

# One picture after another, with no clock. FFmpeg stamps them at a rate of its own.
PICTURE_STREAMS = {"mjpeg", "mpjpeg", "jpeg_pipe", "png_pipe"}
# Streams that are meant to be cut and joined anywhere, so a broken frame or two is no sign of damage.
BROADCAST = {"mpegts", "mpeg", "mpegvideo", "h264", "hevc", "m4v", "dhav", *PICTURE_STREAMS}
_FILES = {"avi", "mov", "matroska", "asf", "flv", "nut", "yuv4mpegpipe", "dv", "mxf", "ogg", "ivf"}

CONNECT_SECONDS = 10.0  # a relay may first have to wake its camera
_LARGEST_FILE = 1_000_000_000  # some cameras promise a length, but then one that they will never reach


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
    options = {"format_whitelist": ",".join(_FILES | BROADCAST), "protocol_whitelist": "none"}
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


@contextmanager
def opened_camera(address: Address, verify: bool) -> Iterator[Video]:
    """Its packets are the video's alone. PyAV's errors hold the password: show only their `camera_fault`."""
    with open_container(address.secret, options=_camera_options(address, verify)) as container:
        stream = container.streams.best("video")
        if not (stream and stream.codec_context):
            raise UnreadableError("the address gives no video in a known codec")
        has_end = container.duration and container.format.name not in BROADCAST
        if address.scheme.startswith("http") and (has_end or 0 < (container.size or 0) < _LARGEST_FILE):
            raise UnreadableError("the address gives a file or one picture, not a live stream")
        stream.codec_context.options = {"max_pixels": str(limits.PIXELS)}
        yield Video(container, stream, container.demux(stream))


def _camera_options(address: Address, verify: bool) -> dict[str, str]:
    import ssl

    # FFmpeg's own timeout, since PyAV's calls into Python, and may do so while the interpreter exits.
    options = {"timeout": str(round(CONNECT_SECONDS * 1e6)), "tls_verify": str(int(verify))}
    # Frames are held back while FFmpeg studies the stream, by default for seconds.
    options |= {"analyzeduration": "300000", "fpsprobesize": "0"}
    if verify and (certificates := ssl.get_default_verify_paths().cafile):
        options["ca_file"] = certificates
    if address.scheme.startswith("rtsp"):
        # UDP loses packets, and firewalls stop it.
        return options | {"rtsp_transport": "tcp", "allowed_media_types": "video"}
    # The password goes to this address alone: not to a proxy, a redirect's target or a playlist's entries.
    formats = ",".join(_FILES | BROADCAST)
    return options | {"format_whitelist": formats, "max_redirects": "0", "http_proxy": "", "seekable": "0"}


def camera_fault(error: Exception) -> str:
    """In words that hold nothing of the address."""
    import av

    if isinstance(error, UnreadableError):
        return str(error)
    if isinstance(error, av.error.HTTPUnauthorizedError | av.error.HTTPForbiddenError):
        return "the camera refused the user name or the password"
    if isinstance(error, av.error.HTTPNotFoundError):
        return "the camera has no stream at this path"
    if isinstance(error, av.error.InvalidDataError | av.error.ArgumentError):
        return "the address gives no video that can be read. Web pages and playlists are not followed"
    if isinstance(error, ConnectionRefusedError):
        return "the connection was refused. Check the host and the port"
    if isinstance(error, TimeoutError):
        return "the camera does not answer"
    if isinstance(error, OSError) and error.errno == errno.EIO:
        return "no video came. The host may be unknown, its certificate untrusted, or its reply a redirect"
    cause = error.strerror if isinstance(error, av.FFmpegError | OSError) else type(error).__name__
    return f"the connection failed ({cause})"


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
