"""The `person` segmenter: BlazePose says what is a person, and a still background where their edge is.

`detection` finds newcomers, `following` tracks them and `matting` draws their masks. This file runs those on
each frame in turn, in a thread of their own.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from ..settings import PERSON
from ..sources.frames import Frame
from .background import BackgroundSegmenter
from .camera import Shot
from .crowds import mark_those_too_close
from .detection import PersonDetector
from .following import Follower
from .orientation import PosePoll
from .pose import Detector, Landmarker
from .segmenter import SegmentedFrame
from .working_frame import WorkingFrame

_OPENING_SECONDS = 4.0  # give the first background. More see past a lingerer, and delay a stream's start.
_DELAY_SECONDS = 0.8  # frames are held so long, to follow back someone who is detected late
_LIVE_DELAY_SECONDS = 0.4  # follows them back less far, so that a name comes within a second of its pass
_FRAMES_AHEAD = 3  # prepared while the network works. More only cost memory.
_MOST_PEOPLE = 16  # each costs one call of the network a frame


class PersonSegmenter:
    name = PERSON

    def __init__(
        self,
        landmarks: bytes,
        detector: bytes,
        empty_scene: Iterable[Frame] | None = None,
        live: bool = False,
    ) -> None:
        """Takes the content of the two model files."""
        self._delay = _LIVE_DELAY_SECONDS if live else _DELAY_SECONDS
        landmarker = Landmarker(landmarks)
        self._background = BackgroundSegmenter(empty_scene, _OPENING_SECONDS, keep_detail=True)
        self._detector = PersonDetector(landmarker, Detector(detector))
        self._follower, self._poll = Follower(landmarker), PosePoll(landmarker)
        self._held: deque[WorkingFrame] = deque()

    def __call__(self, shots: Iterator[Shot]) -> Iterator[SegmentedFrame]:
        queued: deque[Future[list[SegmentedFrame]]] = deque()
        # The network works through its frames while this thread prepares the next ones.
        network = ThreadPoolExecutor(1)
        try:
            for shot, matte in self._background.mattes(shots):
                working = WorkingFrame(shot, matte)
                if self._follower.squares:
                    _ = working.rgb
                queued.append(network.submit(self._look, working))
                while queued and (queued[0].done() or len(queued) > _FRAMES_AHEAD):
                    yield from queued.popleft().result()
            for future in queued:
                yield from future.result()
        finally:
            network.shutdown(cancel_futures=True)
        yield from map(_segmented, self._held)

    def _look(self, working: WorkingFrame) -> list[SegmentedFrame]:
        """Find the people in one more frame, and give the sights that no longer need holding."""
        self._follower.advance(working)
        self._start_tracks(working)
        self._poll.see(working)
        working.turns = self._poll.turns
        self._held.append(working)
        segmented_frames = []
        while working.time - self._held[0].time > self._delay:
            segmented_frames.append(_segmented(self._held.popleft()))
        return segmented_frames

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
