"""The `person` segmenter: BlazePose says what is a person, and a still background where their edge is.

`detection` finds newcomers, `following` tracks them and `matting` draws their masks. This file runs those on
each frame in turn, while two more threads run the network.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, pairwise

from ..settings import PERSON
from ..sources.frames import Frame
from ..sources.video import read_ahead
from .background import BackgroundSegmenter
from .camera import Shot
from .crowds import mark_those_too_close
from .detection import PersonDetector
from .following import Follower
from .lean_model import LeanModel
from .orientation import PosePoll
from .pose import Detector, Landmarker
from .segmenter import SegmentedFrame
from .working_frame import WorkingFrame

_OPENING_SECONDS = 4.0  # give the first background. More see past a lingerer, and delay a stream's start.
_DELAY_SECONDS = 0.8  # frames are held so long, to follow back someone who is detected late
_LIVE_DELAY_SECONDS = 0.4  # follows them back less far, so that a name comes within a second of its pass
_NETWORK_THREADS = 2  # a track has at most two frames under way
_MOST_PEOPLE = 16  # each costs one call of the network a frame


class PersonSegmenter:
    name = PERSON

    def __init__(
        self,
        landmarks: LeanModel,
        detector: bytes,
        empty_scene: Iterable[Frame] | None = None,
        live: bool = False,
    ) -> None:
        """`detector` is the content of its model file."""
        self._live = live
        self._delay = _LIVE_DELAY_SECONDS if live else _DELAY_SECONDS
        landmarker = Landmarker(landmarks)
        self._background = BackgroundSegmenter(empty_scene, _OPENING_SECONDS, keep_detail=True)
        self._detector = PersonDetector(landmarker, Detector(detector))
        self._workers = ThreadPoolExecutor(_NETWORK_THREADS, "network")
        self._follower, self._poll = Follower(landmarker, self._workers), PosePoll(landmarker)
        self._held: deque[WorkingFrame] = deque()

    def __call__(self, shots: Iterator[Shot]) -> Iterator[SegmentedFrame]:
        mattes = self._background.mattes(shots)
        if not self._live:
            mattes = read_ahead(mattes)
        frames = (WorkingFrame(shot, matte) for shot, matte in mattes)
        try:
            for working, upcoming in pairwise(chain(frames, [None])):
                assert working is not None
                self._find_people(working, upcoming)
                self._held.append(working)
                while working.time - self._held[0].time > self._delay:
                    yield _segmented(self._held.popleft())
        finally:
            mattes.close()
            self._workers.shutdown(cancel_futures=True)
        yield from map(_segmented, self._held)

    def _find_people(self, working: WorkingFrame, upcoming: WorkingFrame | None) -> None:
        self._follower.advance(working, upcoming)
        self._start_tracks(working)
        self._poll.see(working)
        working.turns = self._poll.turns
        working.forget_rgb()

    def _start_tracks(self, working: WorkingFrame) -> None:
        tracked = self._follower.squares
        for proposal in self._detector.proposals(working, tracked):
            if len(tracked) >= _MOST_PEOPLE:
                return
            detection = self._detector.detect(proposal, working)
            if detection and self._follower.start(detection, working, reversed(self._held)):
                tracked.append(detection.body)
            else:
                self._detector.set_aside(proposal, working)


def _segmented(working: WorkingFrame) -> SegmentedFrame:
    mark_those_too_close(working)
    return SegmentedFrame(working.shot, working.figures, fringe=working.fringe, turns=working.turns)
