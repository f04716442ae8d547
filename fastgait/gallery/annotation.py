"""Write a clip again, with each walker's outline and name."""

import io
from collections import defaultdict, deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from fractions import Fraction
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from ..errors import FastgaitError
from ..sources.containers import is_live, open_container
from ..store.files import Draft, saving
from ..text import plain
from ..video.tracks import LONGEST_SECONDS
from ..walks.extract import Preview

_OUTLINE, _NAMED, _UNKNOWN = (255, 200, 40), (20, 130, 60), (90, 90, 90)
_MARK = "Annotated by fastgait"
_CLOCK = Fraction(1, 1000)
_FRAMES_AHEAD = 4


class Annotator:
    """A name is known only when its pass ends, so frames wait, compressed, for as long as a pass can last."""

    def __init__(self, file: Draft) -> None:
        self._file, self._attempt = file, 0
        self._container: Any = None
        self._pool = ThreadPoolExecutor(2)
        # Signals come only to the main thread. There PyAV would swallow one, and drop a write.
        self._writer = ThreadPoolExecutor(1)
        self._waiting: deque[tuple[Preview, Future[bytes]]] = deque()
        self._labels: dict[int, list[tuple[str | None, list[int]]]] = defaultdict(list)

    @property
    def is_empty(self) -> bool:
        return self._container is None and not self._waiting

    def see(self, preview: Preview) -> None:
        self._file.raise_failure()
        if preview.attempt != self._attempt:
            self._attempt = preview.attempt
            self._start_again()
        if len(self._waiting) >= _FRAMES_AHEAD:
            self._waiting[-_FRAMES_AHEAD][1].result()
        packed = self._pool.submit(_outlined, *preview.draw())
        self._waiting.append((preview._replace(draw=None), packed))  # type: ignore[arg-type]
        # A second at a time, so that drawing overlaps encoding.
        self.flush(int(preview.time) - LONGEST_SECONDS - 1)

    def label(self, name: str | None, boxes: list[list[int]]) -> None:
        for number, *box in boxes:
            self._labels[number].append((name, box))

    def flush(self, until: float) -> None:
        ready: deque[Future[Any]] = deque()
        while self._waiting and self._waiting[0][0].time <= until:
            preview, packed = self._waiting.popleft()
            labels = self._labels.pop(preview.number, [])
            ready.append(self._pool.submit(_labelled, packed.result(), preview, labels))
            if len(ready) > _FRAMES_AHEAD:
                self._encode(ready.popleft().result())
        for frame in ready:
            self._encode(frame.result())

    def _encode(self, frame: Any) -> None:
        self._writer.submit(self._write, frame).result()

    def _write(self, frame: Any) -> None:
        if self._container is None:
            self._container = av.open(self._file, "w", "mp4")
            self._container.metadata["comment"] = _MARK
            size = {"width": frame.width, "height": frame.height}
            options = {"preset": "superfast", "crf": "21"}
            self._container.add_stream("libx264", 30, options, time_base=_CLOCK, **size)
        self._container.mux(self._container.streams[0].encode(frame))

    def _close_container(self) -> None:
        container, self._container = self._container, None
        if container is not None:
            with container:
                container.mux(container.streams[0].encode())

    def _start_again(self) -> None:
        self._waiting.clear()
        self._writer.submit(self._close_container).result()
        self._file.seek(0)
        self._file.truncate()

    def finish(self) -> None:
        self.flush(np.inf)
        self._writer.submit(self._close_container).result()

    def close(self) -> None:
        self._writer.submit(self._close_container)
        self._writer.shutdown()
        self._pool.shutdown(cancel_futures=True)


def _outlined(picture: NDArray[np.uint8], mask: NDArray[np.bool_]) -> bytes:
    """As a JPEG with sides of even length, which H.264 needs."""
    picture = np.dstack([picture] * 3) if picture.ndim == 2 else picture.copy()
    edge = np.zeros_like(mask)
    # Video keeps colour at half size, so a line needs two pixels: one on each side of the edge.
    shift = 1 if min(mask.shape) < 400 else 2
    for lines, marks in ((mask, edge), (mask.T, edge.T)):
        differs = lines[shift:] != lines[:-shift]
        marks[shift:] |= differs
        marks[:-shift] |= differs
    picture.reshape(-1, 3)[np.flatnonzero(edge)] = _OUTLINE
    packed = io.BytesIO()
    Image.fromarray(picture[: len(mask) // 2 * 2, : mask.shape[1] // 2 * 2]).save(packed, "JPEG", quality=92)
    return packed.getvalue()


def _labelled(packed: bytes, preview: Preview, labels: list[tuple[str | None, list[int]]]) -> Any:
    image = Image.open(io.BytesIO(packed))
    for name, box in labels:
        _write_name(image, name, [edge * image.height / preview.source_height for edge in box])
    frame = av.VideoFrame.from_numpy_buffer(np.asarray(image), "rgb24").reformat(format="yuv420p")
    frame.pts, frame.time_base = round(preview.time / _CLOCK), _CLOCK
    return frame


def _write_name(image: Any, name: str | None, box: list[float]) -> None:
    # Pillow's own font has only Latin letters.
    home = Path(find_spec("matplotlib").origin).parent  # type: ignore[union-attr, arg-type]
    font = ImageFont.truetype(home / "mpl-data/fonts/ttf/DejaVuSans-Bold.ttf", max(min(image.size) // 24, 9))
    draw, text = ImageDraw.Draw(image), plain(name or "unknown")[:40]
    half = draw.textlength(text, font) / 2 + 4
    place = max(min((box[0] + box[2]) / 2, image.width - half), half), max(box[1] - 4, 1.5 * font.size)
    left, top, right, bottom = draw.textbbox(place, text, font, "md")
    draw.rectangle((left - 3, top - 3, right + 3, bottom + 3), _NAMED if name else _UNKNOWN)
    draw.text(place, text, "white", font, "md")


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
