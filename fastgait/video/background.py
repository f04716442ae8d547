"""The `background` segmenter: whatever differs from the scene of a camera that is fixed, or drifts slowly."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import chain, pairwise
from statistics import median

import numpy as np
from numpy.typing import NDArray

from ..errors import UnreadableError
from ..settings import BACKGROUND
from ..sources.frames import Frame
from .camera import Shot, moved, with_camera_motion
from .figure import HALF, figures_in
from .segmenter import SegmentedFrame
from .upright import OutlinePoll

Bytes = NDArray[np.uint8]

_OPENING_SECONDS = 8.0  # give the first scene. More see past a lingerer, and cost memory and delay.
_SAMPLES = 15  # of those frames. More give a cleaner median, and take longer.
_DIM = 0.5  # frames with less than this share of the opening's brightness are a fade
_MEMORY_SECONDS = 1.3  # less follows the light sooner, and takes in someone who pauses
_FASTEST_LEARNING = 0.2  # of the scene in one frame. More would absorb a walker at a low frame rate.
# A change counts if it fills so many rows and columns. Fewer find thinner people, and outline noise too.
_SOLID_ROWS, _SOLID_COLUMNS = 5, 3
_BESIDE = 16  # columns searched on either side of a change, for its faint parts. More cost time.
_DISTURBED = 0.45  # a zoom or a turn has no one shift, but upsets this much of the picture
_LEAST_SHIFT = 0.2  # pixels. Less is not worth the blur of resampling.
_WHOLE_SHIFT = 0.6  # pixels, from which the model itself moves. Nearer a half, it would move to and fro.
_COLOURED = 0.5  # the deviation of U and V. Less is a grey video's rounding.
# Brightness and colour are judged from every so many pixels and frames. Fewer are surer, and cost time.
_PIXEL_STEP, _FRAME_STEP = 4, 32
_SOME_PIXELS = np.s_[..., ::_PIXEL_STEP, ::_PIXEL_STEP]
_NEUTRAL = np.array([0, 128, 128], np.float32)[:, None, None]


@dataclass
class BackgroundSegmenter:
    """The scene is first taken from `empty_scene`, or else from the clip's own first `seconds`."""

    empty_scene: Iterable[Frame] | None = None
    seconds: float = _OPENING_SECONDS
    keep_detail: bool = False
    name: str = BACKGROUND

    def __call__(self, shots: Iterator[Shot]) -> Iterator[SegmentedFrame]:
        poll = OutlinePoll()
        for shot, matte in self.mattes(shots):
            frame = shot.frame
            poll.see(shot, matte)
            figures = figures_in(matte, frame.planes[0], frame.number, frame.time, frame.zoom)
            yield SegmentedFrame(
                shot,
                figures,
                matte,
                shot.moving or int(np.count_nonzero(matte > HALF)) > _DISTURBED * matte.size,
                turns=poll.turns,
            )

    def mattes(self, shots: Iterator[Shot]) -> Generator[tuple[Shot, Bytes], None, None]:
        """Each shot, with what stands out in it: white with grey edges."""
        opening = self._opening(shots)
        if not opening:
            return
        samples = self._opening(with_camera_motion(self.empty_scene)) if self.empty_scene else opening
        if samples[0].frame.planes.shape != opening[0].frame.planes.shape:
            raise UnreadableError("the empty scene has another frame size")
        times = [shot.frame.time for shot in opening]
        interval = median(later - time for time, later in pairwise(times)) if times[1:] else 1.0
        scene = Scene(list(samples), any(is_coloured(shot.frame) for shot in list(opening)[::_FRAME_STEP]))
        # Each frame of the opening is freed as it is used.
        for shot in chain((opening.popleft() for _ in times), shots):
            shot.frame.lighten(self.keep_detail)
            yield shot, scene.matte(shot, interval)

    def _opening(self, shots: Iterator[Shot]) -> deque[Shot]:
        opening: deque[Shot] = deque()
        for shot in shots:
            shot.frame.lighten(self.keep_detail)
            opening.append(shot)
            if shot.frame.time - opening[0].frame.time >= self.seconds:
                break
        return opening


class Scene:
    """A Stauffer-Grimson mixture at each pixel, which moves along with the camera."""

    def __init__(self, opening: list[Shot], coloured: bool) -> None:
        from ..kernels.background import Mixture
        from ..kernels.outline import Outliner

        self._channels = 3 if coloured else 1
        levels = np.array([shot.frame.planes[0][_SOME_PIXELS].mean() for shot in opening])
        lit = np.flatnonzero(levels >= _DIM * levels.max())
        picked = [
            opening[lit[round(place)]] for place in np.linspace(0, len(lit) - 1, min(len(lit), _SAMPLES))
        ]
        self._offset, first = picked[0].offset.copy(), picked[0].frame.planes[: self._channels]
        samples = np.array([self._aligned(shot, first) for shot in picked])
        # Exposure drifts, and a median across exposures would favour the walker's frames.
        reference, neutral = np.median(samples[:, 0][_SOME_PIXELS], axis=0), _NEUTRAL[: self._channels]
        for sample in samples:
            sample[:] = np.clip(
                (sample - neutral) / np.float32(_gain(sample, reference)) + (neutral + 0.5), 0, 255
            )
        self._mixture = Mixture(samples)
        self._outliner = Outliner(*samples.shape[2:])
        self._disturbed: Bytes | None = None
        self.gain = 1.0

    @property
    def picture(self) -> NDArray[np.float32]:
        """The scene with nobody in it, (channels, H, W), before the last frame's `gain`."""
        return self._mixture.background

    def _aligned(self, shot: Shot, beyond: Bytes | None = None) -> Bytes:
        planes, (x, y) = shot.frame.planes[: self._channels], (shot.offset - self._offset).tolist()
        if max(abs(x), abs(y)) < _LEAST_SHIFT:
            return planes
        return (
            moved(planes, x, y, beyond)
            if max(abs(x), abs(y)) < min(planes.shape[1:]) or beyond is None
            else beyond
        )

    def matte(self, shot: Shot, seconds: float) -> Bytes:
        """What stands out in the next frame, which follows the last by `seconds`."""
        drift = shot.offset - self._offset
        steps = np.where(np.abs(drift) > _WHOLE_SHIFT, np.round(drift), 0)
        if steps.any():
            self._offset += steps
            self._mixture.shift(int(steps[0]), int(steps[1]), shot.frame.planes[: self._channels], self.gain)
        frame = self._aligned(shot)
        self.gain = gain = _gain(frame, self.picture[0][_SOME_PIXELS])
        blank = np.zeros(frame.shape[1:], np.uint8)
        if gain < _DIM**2:
            return blank
        rate = min(seconds / _MEMORY_SECONDS, _FASTEST_LEARNING)
        changed = self._mixture.update(frame, rate, gain, self._disturbed)
        columns = np.flatnonzero(_runs_of(_runs_of(changed, _SOLID_ROWS).T, _SOLID_COLUMNS).any(axis=1))
        if not columns.size:
            self._disturbed = None
            return blank
        around = range(
            max(int(columns[0]) - _BESIDE, 0),
            min(int(columns[-1]) + _SOLID_COLUMNS + _BESIDE, changed.shape[1]),
        )
        matte, self._disturbed = self._outliner.outline(frame, self._mixture.planes, changed, gain, around)
        return matte


def _runs_of(flags: NDArray[np.bool_], length: int) -> NDArray[np.bool_]:
    """Where so many flags in a row are set, down the first axis."""
    starts = max(len(flags) - length + 1, 0)
    return reduce(np.logical_and, (flags[shift : shift + starts] for shift in range(length)))


def is_coloured(frame: Frame) -> bool:
    return bool(frame.planes[1:][_SOME_PIXELS].std() > _COLOURED)


def _gain(frame: Bytes, sampled_scene: NDArray[np.floating]) -> float:
    """How much brighter the frame is than the scene, by the median pixel."""
    ratios = ((frame[0][_SOME_PIXELS] + np.float32(1)) / (sampled_scene + 1)).reshape(-1)
    return float(np.partition(ratios, ratios.size // 2)[ratios.size // 2])
