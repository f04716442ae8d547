"""Follow people from frame to frame."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from .causes import Cause
from .figure import Figure, are_in_line, overlap

_LOST_SECONDS = 0.4  # a track waits so long for its person. Longer, and it may take up someone else.
LONGEST_SECONDS = 20.0  # a longer track is cut, which bounds memory
_WALKER_FRAMES, _WALKER_TRAVEL = 5, 0.15  # the latter in heights. Less, and noise ends a walker's track.
_FRAGMENT = 0.5  # of a figure's height. A shorter track that runs into it was a piece of it, not a person.
_CONTINUES = 0.15  # the overlap that links two frames' figures. Less follows a runner, and links strangers.
_PARTED = 0.6  # of a shared figure's height. Two pieces as tall as this are its people, who have parted.


@dataclass(eq=False)
class Track:
    identity: int
    figures: list[Figure] = field(default_factory=list)
    shared: bool = False  # holds more than one person

    @property
    def is_walker(self) -> bool:
        """Shadows and noise also make tracks, but brief or still ones."""
        first, last = self.figures[0], self.figures[-1]
        travel = abs(last.middle - first.middle) + abs(last.height - first.height)
        return self.shared or (len(self.figures) >= _WALKER_FRAMES and travel > _WALKER_TRAVEL * last.height)


class Tracker:
    """People who touch cannot be told apart. Their tracks end there, and new ones begin once they part."""

    def __init__(self) -> None:
        self._tracks: list[Track] = []
        self._identities = count(1)

    @property
    def oldest_start(self) -> float:
        """When the longest of the tracks that are under way began. Infinite if there is none."""
        return min((track.figures[0].time for track in self._tracks), default=np.inf)

    def see(self, figures: list[Figure], time: float) -> Iterator[Track]:
        """Take one frame's figures and yield the tracks that have ended."""
        claims: list[list[Track]] = [[] for _ in figures]
        ended, going = [], []
        for track in self._tracks:
            near = _continuations(track, figures) if time - track.figures[-1].time <= _LOST_SECONDS else None
            if near is None:
                ended.append(track)
            elif near:
                claims[near[0]].append(track)
            else:
                going.append(track)
        for figure, tracks in zip(figures, claims, strict=True):
            walkers = [t for t in tracks if t.is_walker and t.figures[-1].height > _FRAGMENT * figure.height]
            if len(walkers) > 1 or not tracks:
                track = Track(
                    next(self._identities), shared=len(walkers) > 1 or figure.flaw == Cause.TOO_CLOSE
                )
            else:
                track = max(walkers or tracks, key=lambda t: len(t.figures))
                if time - track.figures[0].time > LONGEST_SECONDS:
                    track = Track(track.identity, shared=track.shared)
            track.figures.append(figure)
            going.append(track)
            ended += [other for other in tracks if other is not track]
        self._tracks = going
        return iter(ended)

    def finish(self) -> Iterator[Track]:
        return self.see([], np.inf)


def _continuations(track: Track, figures: list[Figure]) -> list[int] | None:
    """The figures that may be the track's next, the likeliest first, or None if it must end."""
    last = track.figures[-1]
    if last.identity is not None:
        return _continuation_by_identity(track, figures)
    overlaps = [overlap(last, figure) * figure.height for figure in figures]
    near = [index for index, shared in enumerate(overlaps) if shared > _CONTINUES * last.height]
    if track.shared and sum(figures[index].height > _PARTED * last.height for index in near) > 1:
        return None
    return sorted(near, key=lambda index: -overlaps[index])


def _continuation_by_identity(track: Track, figures: list[Figure]) -> list[int] | None:
    """Someone who only brushes a companion keeps their track, without those frames.

    Where one passes before the other, the segmenter may swap them, so there the track ends.
    """
    for index, figure in enumerate(figures):
        if figure.identity != track.figures[-1].identity:
            continue
        if (figure.flaw == Cause.TOO_CLOSE) == track.shared:
            return [index]
        if track.shared or any(are_in_line(figure, other) for other in figures if other is not figure):
            return None
    return []
