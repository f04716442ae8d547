"""A clip of any kind to its walks."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import UnreadableError
from ..settings import BACKGROUND, FRAME_RATE, PERSON, Settings
from ..sources import limits
from ..sources.clips import Clip
from ..sources.frames import Frame
from ..sources.recordings import MaskBatch, Recording, open_recording
from ..sources.video import video_frames
from ..video.background import BackgroundSegmenter
from ..video.camera import with_camera_motion
from ..video.causes import Cause
from ..video.figure import Figure, figures_in, find_figures
from ..video.mounting import Mounting
from ..video.passes import is_one_pass, passes
from ..video.segmenter import SegmentedFrame, Segmenter
from ..video.tracks import Track, Tracker
from .normalise import normalise, usual_interval
from .walk import Walk

SHORTEST_PASS_SECONDS = 0.6
# A shorter stretch, or one that covers fewer heights, is a sway or a turn and not worth a notice.
_NOTICED_SECONDS, _NOTICED_TRAVEL = 0.25, 0.15
_FRAMES_REMEMBERED = 1000  # of whether the camera moved: more than the longest track has
SegmenterMaker = Callable[[Iterable[Frame] | None], Segmenter]  # given the empty scene, if there is one


class Preview(NamedTuple):
    """One frame, for those who draw.

    `draw` gives its RGB or grey picture, and the people's mask at that size. When `attempt` rises, the
    picture has been turned or stretched, and earlier previews are void. Every pass that has a frame before
    the time `unjudged_since` has been given already. `segmented` is None for a clip of masks.
    """

    number: int
    time: float
    source_height: float
    draw: Callable[[], tuple[NDArray[np.uint8], NDArray[np.bool_]]]
    attempt: int = 0
    unjudged_since: float = -np.inf
    segmented: SegmentedFrame | None = None


class LeftOut(NamedTuple):
    cause: Cause
    first_frame: int
    last_frame: int


class _RemountedError(Exception):
    """The picture has been turned or stretched, so finding people must begin again."""


@dataclass
class Extraction:
    """Iterate to get the walks as they end. The other fields say what was left out or assumed, and why.

    `after_frame` lets the reader of an endless stream look at those as it goes.
    """

    clip: Clip
    settings: Settings
    cropped: bool = False
    frame_rate: float = FRAME_RATE
    make_segmenter: SegmenterMaker = BackgroundSegmenter
    watch: Callable[[Preview], None] | None = None
    after_frame: Callable[[], None] | None = None
    frames: int = 0
    tracked: bool = False
    segmenter: str = ""
    problems: list[tuple[str, str]] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    left_out: deque[LeftOut] = field(default_factory=partial(deque, maxlen=100))
    why_none: Cause = Cause.NO_USABLE_FRAME
    _unjudged_since: float = -np.inf
    _unreliable: deque[tuple[int, bool]] = field(default_factory=partial(deque, maxlen=_FRAMES_REMEMBERED))

    def __iter__(self) -> Iterator[Walk]:
        yield from self._walks_of(self._open())

    def _walks_of(self, recording: Recording) -> Iterator[Walk]:
        if recording.pictures:
            yield from self._walks_in_pictures(recording.pictures)
        elif recording.masks and not recording.again:
            yield from self._tracked(self._figures_in_masks(self._watched(recording.masks)))
        elif recording.masks and recording.again:
            # Most sequences of masks hold one pass by one person, and need no tracker.
            figures = self._largest_figures(self._watched(recording.masks))
            if not (self.cropped or is_one_pass(figures)):
                yield from self._tracked(self._figures_in_masks(recording.again()))
            elif walk := normalise(figures, self.settings, cropped=self.cropped):
                yield walk

    def _open(self) -> Recording:
        self.problems, self.remarks = list(self.clip.problems), []
        self.left_out.clear()
        if not self.clip.files:
            return Recording()
        return open_recording(self.clip, self.frame_rate, self.problems, self.remarks.append)

    def _walks_in_pictures(self, pictures: Iterator[Frame]) -> Iterator[Walk]:
        """If the first walker shows the picture to be turned or stretched, a file is read again."""
        first = next(pictures, None)
        mounting, attempt = self._mounting_for(first.size if first else (0, 0)), 0
        pictures = chain([first] if first else [], pictures)
        while True:
            try:
                for walk in self._tracked(self._figures_in_pictures(pictures, mounting, attempt)):
                    if not mounting.settled:
                        mounting.settled = True
                        self.remarks += mounting.remarks()
                    yield walk
                break
            except _RemountedError:
                attempt += 1
                if self.clip.is_live:
                    self.left_out.append(LeftOut(Cause.NOT_UPRIGHT, 1, self._unreliable[-1][0]))
                else:
                    pictures = self._open().pictures or iter(())
                self._unreliable.clear()
        if attempt and self.clip.is_live:
            self.why_none = Cause.NOT_UPRIGHT

    def _mounting_for(self, size: tuple[int, int]) -> Mounting:
        return Mounting(size)

    def _watched(self, batches: Iterator[MaskBatch]) -> Iterator[MaskBatch]:
        for batch in batches:
            for number, time, mask in batch.frames() if self.watch else ():
                assert self.watch
                self.watch(
                    Preview(
                        number,
                        time,
                        len(mask) * batch.zoom,
                        partial(lambda shown: (shown, shown > 127), mask),
                    )
                )
            yield batch

    def _largest_figures(self, batches: Iterator[MaskBatch]) -> list[Figure]:
        figures, size = [], 0
        for batch in batches:
            for (number, time, _), figure in zip(batch.frames(), find_figures(batch.masks), strict=True):
                figure.number, figure.time = number, time
                figures.append(figure)
                size += figure.crop.size
            if size > limits.FIGURE_BYTES:
                raise UnreadableError(f"its figures are past the limit of {limits.mib(limits.FIGURE_BYTES)}")
        self.frames = len(figures)
        return figures

    def _figures_in_masks(self, batches: Iterator[MaskBatch]) -> Iterator[tuple[list[Figure], float]]:
        for batch in batches:
            for number, time, mask in batch.frames():
                yield figures_in(mask, None, number, time, batch.zoom), time

    def _figures_in_pictures(
        self, frames: Iterator[Frame], mounting: Mounting, attempt: int
    ) -> Iterator[tuple[list[Figure], float]]:
        for segmented in self._segmented_frames(frames, mounting):
            frame = segmented.shot.frame
            self._unreliable.append((frame.number, segmented.unreliable))
            if mounting.is_changed_by(segmented):
                raise _RemountedError
            for figure in segmented.figures:
                figure.offset = float(segmented.shot.offset[0]) * frame.zoom / figure.zoom
            if self.watch:
                shown = frame.number, frame.time, frame.size[0], segmented.drawn
                self.watch(Preview(*shown, attempt, min(self._unjudged_since, frame.time), segmented))
            yield segmented.figures, frame.time

    def _segmented_frames(self, frames: Iterator[Frame], mounting: Mounting) -> Iterator[SegmentedFrame]:
        return self._new_segmenter(mounting)(with_camera_motion(mounting.applied(frames)))

    def _new_segmenter(self, mounting: Mounting, stand_in: Iterable[Frame] | None = None) -> Segmenter:
        """`stand_in` serves as the empty scene if the clip has none."""
        scene = video_frames(self.clip.empty_scene) if self.clip.empty_scene else stand_in
        segmenter = self.make_segmenter(mounting.applied(scene) if scene else None)
        self.segmenter = segmenter.name
        if segmenter.name not in (PERSON, BACKGROUND):
            # A user's function may count on the frames as they are stored.
            mounting.aspect = 1.0
        return segmenter

    def _tracked(self, frames: Iterator[tuple[list[Figure], float]]) -> Iterator[Walk]:
        self.tracked, self.frames, self.why_none, tracker = True, 0, Cause.NOBODY, self._new_tracker()
        for figures, time in frames:
            self.frames += 1
            for track in self._to_judge(tracker, figures, time):
                yield from self._walks_in(track)
            self._unjudged_since = tracker.oldest_start
            if self.after_frame:
                self.after_frame()
        for track in self._to_judge(tracker, [], np.inf):
            yield from self._walks_in(track)
        if self._share_unreliable(0, np.inf) > 0.4:
            self.why_none = Cause.MOVING_CAMERA

    def _new_tracker(self) -> Tracker:
        return Tracker()

    def _to_judge(self, tracker: Tracker, figures: list[Figure], time: float) -> Iterator[Track]:
        """Take one frame's figures, and give the tracks whose passes are now known."""
        return tracker.see(figures, time)

    @property
    def _is_trusted(self) -> bool:
        return self.segmenter != BackgroundSegmenter.name

    def _walks_in(self, track: Track) -> Iterator[Walk]:
        failures, short, walks = [], [], 0
        for found in passes(track, self._is_trusted):
            if isinstance(found, Cause):
                failures.append(found)
            elif self._share_unreliable(found[0].number, found[-1].number) > 0.7:
                failures.append(Cause.MOVING_CAMERA)
            elif walk := normalise(
                found,
                self.settings,
                tracked=True,
                segmenter=self.segmenter,
                track=track.identity,
                interval=usual_interval(track.figures),
            ):
                if walk.seconds < SHORTEST_PASS_SECONDS:
                    failures.append(
                        Cause.CUT_OFF
                        if len(found) < 0.3 * len(track.figures) and self._mostly_cut(track)
                        else Cause.TOO_SHORT
                    )
                    if _is_worth_a_notice(found):
                        short.append(LeftOut(failures[-1], found[0].number, found[-1].number))
                    continue
                walks += 1
                yield walk
        if failures and not walks:
            self.why_none = max(self.why_none, *failures)
        first, last = track.figures[0], track.figures[-1]
        if failures and not walks and last.time - first.time > 2 * SHORTEST_PASS_SECONDS:
            self.left_out.append(LeftOut(max(failures), first.number, last.number))
        else:
            self.left_out += short

    @staticmethod
    def _mostly_cut(track: Track) -> bool:
        return 2 * sum(figure.touches.top_or_bottom for figure in track.figures) > len(track.figures)

    def _share_unreliable(self, first: float, last: float) -> float:
        flags = [unreliable for number, unreliable in self._unreliable if first <= number <= last]
        return sum(flags) / max(len(flags), 1)


def _is_worth_a_notice(figures: list[Figure]) -> bool:
    first, last = figures[0], figures[-1]
    travel = abs(last.place - first.place) / max(first.height, last.height)
    return last.time - first.time >= _NOTICED_SECONDS and travel >= _NOTICED_TRAVEL
