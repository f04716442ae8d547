"""Follow people from frame to frame."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from .causes import Cause
from .figure import Figure, overlap

_LOST_SECONDS = 0.4
LONGEST_SECONDS = 20.0  # a longer track is cut, which bounds memory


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
        return self.shared or (len(self.figures) >= 5 and travel > 0.15 * last.height)


class Tracker:
    """People who touch cannot be told apart. Their tracks end there, and new ones begin once they part."""

    def __init__(self) -> None:
        self._tracks: list[Track] = []
        self._identities = count(1)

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
            walkers = [t for t in tracks if t.is_walker and t.figures[-1].height > 0.5 * figure.height]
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
        own = [index for index, figure in enumerate(figures) if figure.identity == last.identity]
        return None if own and (figures[own[0]].flaw == Cause.TOO_CLOSE) != track.shared else own
    overlaps = [overlap(last, figure) * figure.height for figure in figures]
    near = [index for index, shared in enumerate(overlaps) if shared > 0.15 * last.height]
    if track.shared and sum(figures[index].height > 0.6 * last.height for index in near) > 1:
        return None
    return sorted(near, key=lambda index: -overlaps[index])
