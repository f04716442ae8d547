"""Put right a picture that is stored turned or squeezed, with nothing in the file to say so."""

from collections.abc import Iterable, Iterator
from statistics import median

from ..sources.frames import Frame
from .figure import HEAD_SHARE, Figure
from .segmenter import SegmentedFrame
from .upright import width_of

# Widths and heights at which CCTV recorders keep every other column ("1080N", "5M-N") or row ("2CIF").
_HALF_WIDTH = {
    (640, 720),
    (944, 1080),
    (960, 1080),
    (960, 1088),
    (1024, 1536),
    (1280, 1440),
    (1344, 1520),
    (1280, 1944),
    (1296, 1944),
    (1920, 2160),
}
_HALF_HEIGHT = {(704, 240), (704, 288), (720, 240), (720, 288)}
# A figure's bulk is its head's width times its area, over its height cubed. People have about 0.02, and a
# picture that is twice too wide gives four times that.
_LEAST_BULK, _MOST_BULK = 0.011, 0.052
_FIGURES_JUDGED = 12  # more are surer, and lose more of a stream when the guess was wrong
_WIDEST_FIGURE = 1.4  # heights, for a stride that is stretched to twice its width. Wider is no one person.
_MOST_TURNINGS = 2  # the second can undo a first that was mistaken


class Mounting:
    """Begins with what the frame's size suggests, and is corrected by the first people who are seen."""

    def __init__(self, frame_size: tuple[int, int]) -> None:
        size = frame_size[::-1]
        self.aspect = 2.0 if size in _HALF_WIDTH else 0.5 if size in _HALF_HEIGHT else 1.0
        self.turns = 0
        self.settled = False
        self._turnings = 0
        self._bulks: list[float] = []

    def applied(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        scaler = None
        for frame in frames:
            if self.turns == 0 and self.aspect == 1:
                yield frame
                continue
            scaler = scaler or frame.scaler.corrected(self.turns, self.aspect)
            yield frame.through(scaler)

    def is_changed_by(self, segmented: SegmentedFrame) -> bool:
        """Learn from one more frame. After a change, what was seen so far is void."""
        if self.settled:
            return False
        if segmented.turns and self._turnings < _MOST_TURNINGS:
            self.turns, self._turnings, self._bulks = (
                (self.turns + segmented.turns) % 4,
                self._turnings + 1,
                [],
            )
            return True
        if self.aspect == 1 or len(self._bulks) >= _FIGURES_JUDGED:
            return False
        self._bulks += [_bulk(figure) for figure in segmented.figures if _may_be_a_whole_person(figure)]
        if len(self._bulks) < _FIGURES_JUDGED:
            return False
        widened = (self.aspect > 1) == (self.turns % 2 == 0)
        mistaken = median(self._bulks) > _MOST_BULK if widened else median(self._bulks) < _LEAST_BULK
        if mistaken:
            self.aspect = 1.0
        return mistaken

    def remarks(self) -> list[str]:
        remarks = []
        if self.aspect != 1:
            side = "width" if self.aspect > 1 else "height"
            remarks.append(f"it has the size of a recorder's half-{side} mode, so it was stretched back")
        if self.turns:
            how = "upside down" if self.turns == 2 else "on its side"
            remarks.append(f"the camera is {how}, so the picture was turned upright")
        return remarks


def _may_be_a_whole_person(figure: Figure) -> bool:
    return (
        not any(figure.touches)
        and figure.flaw is None
        and figure.crop.shape[1] < _WIDEST_FIGURE * figure.height
    )


def _bulk(figure: Figure) -> float:
    """The narrower end is taken for the head, as the picture may yet be upside down."""
    end = figure.height // HEAD_SHARE + 2
    head = min(width_of(figure.crop[:end]), width_of(figure.crop[-2 * end :]))
    return head * figure.area / figure.height**3
