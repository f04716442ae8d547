"""Write a clip again, with each walker's outline and name."""

import io
from collections import defaultdict, deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from PIL import Image

from ..errors import FastgaitError
from ..sources.containers import is_live, open_container
from ..store.files import Draft, saving
from ..video.tracks import LONGEST_SECONDS
from ..walks.extract import Preview
from .overlays import Bytes, as_yuv, draw_name, draw_outline, joined

_MARK = "Annotated by fastgait"
_CLOCK = Fraction(1, 1000)
# The next slower preset gives a file of half the size, and takes twice as long.
_ENCODER = {"preset": "ultrafast", "crf": "21"}
_FRAMES_AHEAD = 4  # that wait to be outlined. More only cost memory.
# Frames wait as they are up to this many bytes, and beyond that as JPEGs, which cost time and some quality.
_PLAIN_BYTES, _JPEG_QUALITY = 256 << 20, 92

Label = tuple[str | None, list[int]]  # a name, and the box that it belongs to in the source's pixels


class _HeldFrame(NamedTuple):
    number: int
    time: float
    zoom: float  # the source's pixels for one of the picture's
    colour_matrix: int | None
    picture: Future[Bytes | bytes]  # outlined, plain or as a JPEG


class Annotator:
    """A name is known only when its pass ends, so frames wait until everyone in them has been judged."""

    def __init__(self, file: Draft) -> None:
        self._file, self._attempt = file, 0
        self._container: Any = None
        self._outliner = ThreadPoolExecutor(1)
        # Signals come only to the main thread. There PyAV would swallow one, and drop a write.
        self._writer = ThreadPoolExecutor(1)
        self._waiting: deque[_HeldFrame] = deque()
        self._writes: deque[Future[None]] = deque()
        self._labels: dict[int, list[Label]] = defaultdict(list)
        self.is_empty = True

    def see(self, preview: Preview) -> None:
        self._file.raise_failure()
        if preview.attempt != self._attempt:
            self._attempt = preview.attempt
            self._start_again()
        self._write_frames_before(max(preview.unjudged_since, preview.time - LONGEST_SECONDS - 1))
        frame = preview.segmented.shot.frame if preview.segmented else None
        height, width = frame.detailed_size if frame else preview.draw()[1].shape
        most_plain = _PLAIN_BYTES // (height * width * 3 // 2)
        while self._writes and (
            self._writes[0].done() or len(self._writes) + len(self._waiting) > most_plain
        ):
            self._writes.popleft().result()
        if len(self._waiting) >= _FRAMES_AHEAD:
            self._waiting[-_FRAMES_AHEAD].picture.result()
        picture = self._outliner.submit(_outlined, preview, len(self._waiting) >= most_plain)
        zoom, matrix = preview.source_height / height, frame.colour_matrix if frame else None
        self._waiting.append(_HeldFrame(preview.number, preview.time, zoom, matrix, picture))
        self.is_empty = False

    def label(self, name: str | None, boxes: list[list[int]]) -> None:
        for number, *box in boxes:
            self._labels[number].append((name, box))

    def _write_frames_before(self, time: float) -> None:
        while self._waiting and self._waiting[0].time < time:
            held = self._waiting.popleft()
            self._writes.append(self._writer.submit(self._write, held, self._labels.pop(held.number, [])))

    def _write(self, held: _HeldFrame, labels: list[Label]) -> None:
        picture = held.picture.result()
        if isinstance(picture, bytes):
            picture = np.array(Image.open(io.BytesIO(picture)))
        for name, box in labels:
            draw_name(picture, name, [edge / held.zoom for edge in box])
        frame = av.VideoFrame.from_numpy_buffer(picture, "yuv420p")
        frame.pts, frame.time_base = round(held.time / _CLOCK), _CLOCK
        if self._container is None:
            self._container = av.open(self._file, "w", "mp4")
            self._container.metadata["comment"] = _MARK
            size = {"width": frame.width, "height": frame.height}
            codec = self._container.add_stream(
                "libx264", 30, _ENCODER, time_base=_CLOCK, **size
            ).codec_context
            codec.thread_type = "FRAME"
            if held.colour_matrix:
                codec.colorspace = held.colour_matrix
        self._container.mux(self._container.streams[0].encode(frame))

    def _close_container(self) -> None:
        container, self._container = self._container, None
        if container is not None:
            with container:
                container.mux(container.streams[0].encode())

    def _drop_frames(self) -> None:
        self._waiting.clear()
        while self._writes:
            self._writes.pop().cancel()

    def _start_again(self) -> None:
        self._drop_frames()
        self._writer.submit(self._close_container).result()
        self._file.seek(0)
        self._file.truncate()

    def finish(self) -> None:
        self._write_frames_before(np.inf)
        while self._writes:
            self._writes.popleft().result()
        self._writer.submit(self._close_container).result()

    def close(self) -> None:
        self._drop_frames()
        self._writer.submit(self._close_container)
        self._writer.shutdown()
        self._outliner.shutdown(cancel_futures=True)


def _outlined(preview: Preview, compressed: bool) -> Bytes | bytes:
    if preview.segmented:
        frame = preview.segmented.shot.frame
        picture, mask = joined(frame.video_planes()), preview.segmented.mask(frame.detailed_size)
    else:
        grey, mask = preview.draw()
        levels = as_yuv(np.arange(256).repeat(3).reshape(256, 3))
        picture = joined([levels[grey, 0], levels[grey[::2, ::2], 1], levels[grey[::2, ::2], 2]])
    draw_outline(picture, mask)
    if not compressed:
        return picture
    packed = io.BytesIO()
    Image.fromarray(picture).save(packed, "JPEG", quality=_JPEG_QUALITY)
    return packed.getvalue()


@contextmanager
def annotating(path: Path, clip: str) -> Iterator[Annotator]:
    """The file shows people and their names, so only its owner may read it.

    What was seen is kept on an error too, and when a stream is interrupted, as that is how streams end.
    """
    if path.suffix.lower() != ".mp4":
        raise FastgaitError(f"{path} must end in .mp4. Choose another name with --annotate.")
    if path.exists() and not _is_annotation(path):
        raise FastgaitError(f"{path} exists, and is no annotated clip. Choose another name with --annotate.")
    if path.exists() and Path(clip).exists() and path.samefile(clip):
        raise FastgaitError(f"{path} is the clip itself. Choose another name with --annotate.")
    is_stream, ending = clip == "-" or is_live(Path(clip)), None
    with saving(path) as file, closing(Annotator(file)) as annotator:
        try:
            yield annotator
        except BaseException as error:
            interrupted = isinstance(error, KeyboardInterrupt | SystemExit)
            if annotator.is_empty or (interrupted and not is_stream):
                raise
            ending = error
        annotator.finish()
    if ending:
        raise ending


def _is_annotation(path: Path) -> bool:
    try:
        with open_container(str(path), format="mp4") as container:
            return container.metadata.get("comment") == _MARK
    except av.FFmpegError:
        return not path.stat().st_size
