"""Which way is up, by the people in view: a camera may hang on its side or upside down, and not say so."""

from collections import Counter, deque

import numpy as np
from numpy.typing import NDArray

from .camera import Shot
from .figure import HALF, HEAD_SHARE, SMALLEST_HEIGHT, Figure, find_figures, overlap

# Between votes, and between tries while nothing wins any. Less decides sooner, and costs more time.
_VOTE_SECONDS, _IDLE_SECONDS = 0.11, 0.3
_POLL_SECONDS = 2.0  # for which a vote counts, so that stray ones never add up
_LEAD = 4  # votes over the runner-up. Fewer decide sooner, and are more easily misled.

# Which outlines vote. Looser limits turn a picture sooner, and more often wrongly.
_STEP_SECONDS = 0.7  # enough to see the feet both apart and together
_SAME_BLOB = 0.3  # the overlap of its boxes in two frames
_ALONE = 0.6  # of all that stands out
_SPEEDS = 0.15, 1.8  # heights a second
_HEIGHT_CHANGE = 0.2  # of the height, in one step
_SWELLING = 1.45  # of the area in one step. More is people who meet or part.
_WIDEST_HEAD, _WIDEST_STRIDE, _FULLEST = 0.25, 0.8, 0.35  # as shares of the height, and of its square
_KNEES = 0.75  # of the height, from the top. A stride is measured below them.
_STRIDE_OVER_HEAD = 1.6  # the least ratio of their widths
_LEAST_SWING = 0.3  # of the stride, by which the feet must close
# The percentiles that stand for the least and the most in a step, without its faulty frames.
_SIZE_PERCENTILES, _WIDTH_PERCENTILES = (10, 90), (15, 85)


class Poll:
    """`turns` is how many quarter turns anticlockwise set the picture upright, once that is clear."""

    def __init__(self) -> None:
        self.turns: int | None = None
        self._votes: deque[tuple[float, int]] = deque()
        self._voted_at = -np.inf

    def is_due(self, time: float) -> bool:
        wait = _VOTE_SECONDS if self._votes else _IDLE_SECONDS
        return self.turns is None and time - self._voted_at > wait

    def vote(self, time: float, plausible: list[int]) -> None:
        self._voted_at = time
        self._votes.extend((time, turns) for turns in plausible)
        while self._votes and time - self._votes[0][0] > _POLL_SECONDS:
            self._votes.popleft()
        counts = Counter(dict.fromkeys(range(4), 0))
        counts.update(turns for _, turns in self._votes)
        (leader, most), (_, second) = counts.most_common(2)
        if most - second >= _LEAD:
            self.turns = leader


def largest_blob(matte: NDArray[np.uint8]) -> Figure | None:
    """If it is large enough to be a person, either way up."""
    (blob,) = find_figures(matte[None])
    return blob if max(blob.crop.shape) > SMALLEST_HEIGHT + 2 else None


class OutlinePoll(Poll):
    """Votes by outlines alone: a walker's head is narrow, and at the other end the feet part and meet."""

    def __init__(self) -> None:
        super().__init__()
        self._blobs: deque[Figure] = deque()

    def see(self, shot: Shot, matte: NDArray[np.uint8]) -> None:
        if self.turns is not None:
            return
        time, blob = shot.frame.time, None if shot.moving else largest_blob(matte)
        if (
            blob is None
            or not _is_alone(blob, matte)
            or (self._blobs and overlap(self._blobs[-1], blob) < _SAME_BLOB)
        ):
            self._blobs.clear()
            return
        blob.time = time
        self._blobs.append(blob)
        if time - self._blobs[0].time >= _STEP_SECONDS:
            if self.is_due(time):
                self.vote(time, [turns for turns in range(4) if _walks_upright(list(self._blobs), turns)])
            self._blobs.popleft()


def _is_alone(blob: Figure, matte: NDArray[np.uint8]) -> bool:
    """In a crowd, two people above a third look like legs above a head."""
    return bool(blob.area > _ALONE * np.count_nonzero(matte > HALF))


def _walks_upright(blobs: list[Figure], turns: int) -> bool:
    if any(blob.touches.top_or_bottom if turns % 2 else blob.touches.side for blob in blobs):
        return False
    masks = [np.rot90(blob.crop[1:-1, 1:-1], turns) for blob in blobs]
    heights = [len(mask) for mask in masks]
    height, (low, high) = np.median(heights), np.percentile(heights, _SIZE_PERCENTILES)
    shift = np.abs(np.subtract(blobs[-1].box, blobs[0].box).reshape(2, 2).mean(axis=0))
    across, down = shift[::-1] if turns % 2 else shift
    speed = across / height / (blobs[-1].time - blobs[0].time)
    if high - low > _HEIGHT_CHANGE * height or down > across or not _SPEEDS[0] < speed < _SPEEDS[1]:
        return False
    heads = [width_of(mask[: len(mask) // HEAD_SHARE + 1]) for mask in masks]
    strides = [width_of(mask[int(_KNEES * len(mask)) :]) for mask in masks]
    _, head = np.percentile(heads, _WIDTH_PERCENTILES) / height
    together, apart = np.percentile(strides, _WIDTH_PERCENTILES) / height
    least, most = np.percentile([blob.area for blob in blobs], _SIZE_PERCENTILES) / height**2
    return bool(
        head < _WIDEST_HEAD
        and _STRIDE_OVER_HEAD * head < apart < _WIDEST_STRIDE
        and apart - together > _LEAST_SWING * apart
        and most < min(_FULLEST, _SWELLING * least)
    )


def width_of(rows: NDArray[np.uint8]) -> int:
    columns = np.flatnonzero((rows > HALF).any(axis=0))
    return int(columns[-1] - columns[0] + 1) if columns.size else 0
