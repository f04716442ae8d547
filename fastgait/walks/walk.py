"""A normalised walk: what every feature starts from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from .. import kernels
from ..errors import FastgaitError
from ..kernels.arrays import require
from ..settings import FRAME_RATE, HEIGHT, WIDTH, Settings
from .cycles import Estimator, frame_weights, period_by_burg, period_by_minima, step_minima, whole_cycles
from .measures import Measures, measure
from .rhythm import Rhythm, find_rhythm
from .view import SIDE_VIEW, leg_spread, stance

T = TypeVar("T")
_FRAMES_AT_ONCE = 128
_LONGEST_SECONDS = 86_400
_PAPERS_ESTIMATORS = {"minima": period_by_minima, "burg": period_by_burg}


@dataclass(frozen=True, eq=False)
class Walk:
    """One person, 128 pixels tall, centred and facing left. It is checked when made.

    Attributes:
        silhouettes: uint8 (T, 128, 100), anti-aliased.
        times: (T,), when each frame was taken, in seconds.
        numbers: (T,), each frame's number in its source.
        settings: those that it was made with, and that its templates follow.
        grey: from video, the figure's grey levels on black, shaped like `silhouettes`.
        interval: the seconds between frames that follow each other.
        mirrored: whether the walker faced right in the source.
        boxes: (T, 4), the figure's left, top, right and bottom in the source's pixels.
        scales: (T,), the source's pixels for one of the walk's.
        segmenter: which one found the figures in pictures, or "" if they came as masks.
        track: passes of one clip with the same number are of one person, who was never out of sight.
        places: (T,), the body's column in the scene, in the source's pixels. None for cropped frames.
        timed: False if frames were plainly left out, and `times` are only a guess from a usual pace.
    """

    silhouettes: NDArray[np.uint8]
    times: NDArray[np.float64]
    numbers: NDArray[np.int64]
    settings: Settings = field(default_factory=Settings)
    grey: NDArray[np.uint8] | None = None
    interval: float = 1 / FRAME_RATE
    mirrored: bool = False
    boxes: NDArray[np.float64] | None = None
    scales: NDArray[np.float64] | None = None
    segmenter: str = ""
    track: int = 1
    places: NDArray[np.float64] | None = None
    timed: bool = True
    _shared: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        self._check("silhouettes", (None, HEIGHT, WIDTH), None)
        count = len(self)
        self._check("grey", (count, HEIGHT, WIDTH), None)
        self._check("numbers", (count,), np.int64)
        for name, shape in (
            ("times", (count,)),
            ("boxes", (count, 4)),
            ("scales", (count,)),
            ("places", (count,)),
        ):
            self._check(name, shape, np.float64)
        if not count or (np.diff(self.times) <= 0).any() or self.times[-1] - self.times[0] > _LONGEST_SECONDS:
            raise FastgaitError(
                "A Walk needs at least one frame, and times in seconds that rise and span a day at most."
            )
        if not (isinstance(self.settings, Settings) and 0 < self.interval < np.inf):
            raise FastgaitError("A Walk needs Settings, and a positive interval.")

    def _check(self, name: str, shape: tuple[int | None, ...], numbers: type | None) -> None:
        """Images must be uint8 already; `numbers` are converted."""
        if (value := getattr(self, name)) is None and name in ("grey", "boxes", "scales", "places"):
            return
        array = np.asarray(value)
        require(f"A Walk's {name}", array, shape, *(() if numbers else (np.uint8,)))
        if numbers and not (array.dtype.kind in "iuf" and np.isfinite(array).all()):
            raise FastgaitError(f"A Walk's {name} must be finite numbers.")
        object.__setattr__(self, name, array.astype(numbers) if numbers else array)

    @property
    def seconds(self) -> float:
        """How much walking it holds, gaps left out."""
        return len(self) * self.interval

    def __len__(self) -> int:
        return len(self.silhouettes)

    def shared(self, step: Callable[..., T], *arguments: Any) -> T:
        """`step(walk, *arguments)`, computed once however many methods ask for it."""
        if (step, arguments) not in self._shared:
            self._shared[step, arguments] = step(self, *arguments)
        result: T = self._shared[step, arguments]
        return result

    def stretches(self) -> Iterator[slice]:
        """The frames a few at a time, which keeps a long walk's memory flat."""
        return (slice(start, start + _FRAMES_AT_ONCE) for start in range(0, len(self), _FRAMES_AT_ONCE))

    @property
    def masks(self) -> NDArray[np.bool_]:
        """bool (T, 128, 100): the silhouettes in black and white."""
        return self.shared(_masks)

    @property
    def linked(self) -> NDArray[np.bool_]:
        """bool (T - 1,): for each frame but the last, whether the next follows it without a gap."""
        return np.diff(self.times) < 1.6 * self.interval

    @property
    def signal(self) -> NDArray[np.float64]:
        """The number of figure pixels in the lower half of each frame."""
        return self.shared(_lower_half)

    @property
    def stance(self) -> NDArray[np.float64]:
        """How far apart the shins are in each frame."""
        return self.shared(_stance)

    def period(self, estimator: Estimator | None = None) -> float | None:
        """The length of a gait cycle in seconds, if one shows.

        The `estimator` "minima" is the PRW paper's own, and "burg" the flow paper's. Both are less exact.
        Under the papers' procedure the default is "minima".
        """
        return self.shared(_period, self._chosen(estimator))

    def _chosen(self, estimator: Estimator | None) -> Estimator | None:
        return estimator or ("minima" if self.settings.procedure == "papers" else None)

    def measures(self, height: float | None = None) -> Measures:
        """Cadence, step times, stride and speed. `height` is the person's, in metres."""
        rhythm = self.shared(_rhythm) if self.timed else Rhythm(None, self.times)
        return measure(self.silhouettes, rhythm, self.boxes, self.places, height)

    @property
    def whole_cycles(self) -> int:
        return whole_cycles(self.times, self.interval, self.period())

    @property
    def cycles(self) -> list[slice]:
        """A slice for each whole cycle that begins at mid-stance, or for all frames if there is none."""
        return self.shared(_cycles)

    def single_cycles(self) -> list["Walk"]:
        """A walk for each of the `cycles` that do not overlap."""
        arrays = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        pieces: list[dict[str, Any]] = [
            {name: value[cycle] for name, value in arrays.items()} for cycle in self.cycles[::2]
        ]
        return (
            [self] if self.cycles == [slice(0, len(self))] else [replace(self, **piece) for piece in pieces]
        )

    @property
    def is_side_view(self) -> bool:
        """Whether the legs swing across the image, which they do not toward the camera or away from it."""
        return self.leg_spread > SIDE_VIEW

    @property
    def leg_spread(self) -> float:
        """The standard deviation of the shins' columns at full stride: 6 head-on, and 20 from the side."""
        return leg_spread(self.silhouettes)

    def weights(self, estimator: Estimator | None = None) -> NDArray[np.float64]:
        """(T,): each frame's share of a template, as `settings.frames` and the period's `estimator` ask."""
        return self.shared(_weights, self._chosen(estimator))

    def pair_weights(self, estimator: Estimator | None = None) -> NDArray[np.float64]:
        """The same for each pair of consecutive frames: 0 across a gap, and all 0 if no pair is linked."""
        weights = self.weights(estimator)[:-1] * self.linked
        return weights / (weights.sum() or 1)

    def average(self, images: NDArray[Any]) -> NDArray[np.float32]:
        """float32 (...): the mean of uint8 or bool `images` (T, ...) under those weights."""
        return kernels.weighted_sum(np.asarray(images), self.weights())


def _masks(walk: Walk) -> NDArray[np.bool_]:
    return walk.silhouettes > 127


def _lower_half(walk: Walk) -> NDArray[np.float64]:
    return walk.silhouettes[:, HEIGHT // 2 :].sum(axis=1, dtype=np.uint16).sum(axis=1) / 255


def _stance(walk: Walk) -> NDArray[np.float64]:
    return stance(walk.silhouettes)


def _rhythm(walk: Walk) -> Rhythm:
    return find_rhythm(walk.silhouettes, walk.times, walk.interval)


def _period(walk: Walk, estimator: Estimator | None) -> float | None:
    if estimator is None:
        return walk.shared(_rhythm).cycle
    if estimator not in _PAPERS_ESTIMATORS:
        raise FastgaitError(f"The estimator must be None, 'minima' or 'burg', not {estimator!r}.")
    return _PAPERS_ESTIMATORS[estimator](walk.times, walk.signal)


def _weights(walk: Walk, estimator: Estimator | None) -> NDArray[np.float64]:
    times = walk.times if estimator else walk.shared(_rhythm).times
    return frame_weights(times, walk.interval, walk.period(estimator), walk.settings.frames)


def _cycles(walk: Walk) -> list[slice]:
    period = walk.period()
    if period is None:
        return [slice(0, len(walk))]
    starts = [
        start
        for start in step_minima(walk.times, walk.signal, period)
        if start + period <= walk.times[-1] + walk.interval
    ]
    spans = [np.searchsorted(walk.times, [start, start + period]).tolist() for start in starts]
    return [slice(*span) for span in spans if span[1] - span[0] > 1] or [slice(0, len(walk))]
