"""A camera's frames to walks, each as soon as it is over."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, field, replace
from itertools import chain, islice

from ..sources.frames import Frame
from ..sources.recordings import open_frames
from ..video.camera import with_camera_motion
from ..video.causes import Cause
from ..video.figure import Figure
from ..video.mounting import Mounting
from ..video.passes import passes
from ..video.segmenter import SegmentedFrame
from ..video.tracks import Track, Tracker
from .extract import SHORTEST_PASS_SECONDS, Extraction
from .walk import Walk

# The scene is learnt from so much of a stretch. More gives a cleaner first scene, and delays the first pass.
_OPENING_SECONDS = 1.5
_LEAD_IN_FRAMES, _LEAD_IN_SECONDS = 3, 10.0  # longer than any segmenter's own opening
# A pass is over once its walker has added nothing to it for this long, or for less at the picture's side.
# Less cuts passes where someone hesitates or is hidden for a moment.
_SETTLED_SECONDS, _LEAVING_SECONDS = 0.4, 0.05
# Between checks of the tracks that are under way. Less gives passes sooner, and costs time.
_CHECK_SECONDS = 0.15


@dataclass
class LiveExtraction(Extraction):
    """Lasts as long as its camera, so that the mounting is learnt once and no two tracks share a number."""

    _mounting: tuple[tuple[int, int], Mounting] | None = None
    _tracker: Tracker = field(default_factory=Tracker)
    _delivered: dict[Track, int] = field(default_factory=dict)  # how many of each track's first figures
    _checked_at: float = 0.0

    def walks_in(self, frames: Iterator[Frame]) -> Iterator[Walk]:
        """One stretch of frames without a lull. Its end ends the passes that are under way."""
        self._unreliable.clear()
        return self._walks_of(open_frames(frames))

    def _mounting_for(self, size: tuple[int, int]) -> Mounting:
        if size == (0, 0):
            return Mounting(size)
        if self._mounting is None or self._mounting[0] != size:
            self._mounting = size, Mounting(size)
        return self._mounting[1]

    def _new_tracker(self) -> Tracker:
        self._tracker.finish()
        self._delivered, self._checked_at = {}, 0.0
        return self._tracker

    def _segmented_frames(self, frames: Iterator[Frame], mounting: Mounting) -> Iterator[SegmentedFrame]:
        """Segmenters hold back a clip's first seconds to learn its scene, which a camera cannot wait for.

        So they get a shorter opening as the empty scene, and copies of the first frame, dated long before,
        use up their wait.
        """
        opening: list[Frame] = []
        for frame in frames:
            opening.append(frame)
            if frame.time - opening[0].time >= _OPENING_SECONDS:
                break
        if len(opening) < 2 or opening[-1].time - opening[0].time < SHORTEST_PASS_SECONDS:
            return
        first, interval = opening[0], (opening[-1].time - opening[0].time) / (len(opening) - 1)
        lead_in = [
            replace(first, time=first.time - _LEAD_IN_SECONDS + index * interval)
            for index in range(_LEAD_IN_FRAMES)
        ]
        segmenter = self._new_segmenter(mounting, [replace(frame) for frame in opening])
        # Each frame of the opening is freed as it is used.
        shown = chain(lead_in, (opening.pop(0) for _ in range(len(opening))), frames)
        yield from islice(segmenter(with_camera_motion(mounting.applied(shown))), _LEAD_IN_FRAMES, None)

    def _to_judge(self, tracker: Tracker, figures: list[Figure], time: float) -> Iterator[Track]:
        """Also the start of a track that goes on, if it holds a pass: its walker turned, stopped or left."""
        for track in tracker.see(figures, time):
            yield replace(track, figures=track.figures[self._delivered.pop(track, 0) :])
        is_due = time - self._checked_at >= _CHECK_SECONDS
        if is_due:
            self._checked_at = time
        # Finishing a copy lists the tracks, and ends none of them.
        for track in copy(tracker).finish():
            done = self._delivered.get(track, 0)
            rest = replace(track, figures=track.figures[done:])
            if (is_due or _has_just_reached_the_side(rest)) and (count := self._figures_over(rest, time)):
                self._delivered[track] = done + count
                yield replace(rest, figures=rest.figures[:count])

    def _figures_over(self, track: Track, time: float) -> int:
        """How many of the first figures it takes to hold the passes that are over."""
        if track.figures[-1].time - track.figures[0].time < SHORTEST_PASS_SECONDS:
            return 0
        wait = _LEAVING_SECONDS if track.figures[-1].touches.side else _SETTLED_SECONDS
        ends = [
            found[-1].time
            for found in passes(track, self._is_trusted, until=time - wait)
            if not isinstance(found, Cause) and found[-1].time - found[0].time >= SHORTEST_PASS_SECONDS
        ]
        if not ends:
            return 0
        # The tracker goes on with the last figure, so that one stays.
        return sum(figure.time <= ends[-1] for figure in track.figures[:-1])


def _has_just_reached_the_side(track: Track) -> bool:
    return [figure.touches.side for figure in track.figures[-3:]] == [False, True, True]
