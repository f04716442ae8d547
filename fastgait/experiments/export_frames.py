"""One clip to the pickles that `export` writes for it."""

import pickle
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import kernels
from ..clips.segmenters import Choice
from ..errors import UnreadableError
from ..settings import Settings
from ..sources import limits
from ..sources.clips import Clip
from ..sources.datasets import Dataset
from ..sources.recordings import MaskBatch, open_recording
from ..video.figure import Figure, find_figures
from ..video.passes import is_one_pass
from ..walks.walk import Walk
from .outcomes import made_of_walks

Frames = NDArray[np.uint8]
Boxes = dict[int, NDArray[np.float64]]  # a walker's, by frame number
_SETTINGS = Settings(centre="body")  # the least of a stride is then lost at a walk's sides


class Pickled(NamedTuple):
    passes: list[bytes]
    problems: list[tuple[str, str]]
    why_empty: str = ""


def pickled(clip: Clip, dataset: Dataset, segmenter: Choice, size: int) -> Pickled:
    """Silhouettes of one pass are pretreated frame for frame. In all else the walker is found first."""
    problems = list(clip.problems)
    try:
        frames = None if clip.kind == "video" else _one_pass(clip, dataset, size, problems)
        if frames is None:
            return _tracked(clip, dataset, segmenter, size)
    except UnreadableError as error:
        return Pickled([], [*clip.problems, (clip.name, str(error))])
    if not len(frames):
        return Pickled([], problems, "no frame shows a figure")
    return Pickled([_as_pickle(frames)], problems)


def _one_pass(clip: Clip, dataset: Dataset, size: int, problems: list[tuple[str, str]]) -> Frames | None:
    """None for pictures, and for masks of several people or passes."""
    masks = open_recording(clip, dataset.frame_rate, problems).masks
    if masks is None:
        return None
    # The makers of a published set have cut it into passes, and networks are trained on all their frames.
    trusted = dataset.cropped or bool(dataset.url and not dataset.every_pass)
    parts, figures, held = [np.zeros((0, size, size), np.uint8)], list[Figure](), 0
    ready: dict[tuple[int, ...], bool] = {}
    for batch in masks:
        shape = batch.masks.shape[1:]
        if shape not in ready:
            ready[shape] = (dataset.cropped and shape == (size, size)) or _are_pretreated(batch.masks, size)
        parts.append(_squared(batch.masks) if ready[shape] else kernels.pretreat(batch.masks, size))
        if not (trusted or ready[shape]):
            for figure in _figures(batch):
                figures.append(figure)
                held += figure.crop.size
        if held > limits.FIGURE_BYTES:
            raise UnreadableError(f"its figures are past the limit of {limits.mib(limits.FIGURE_BYTES)}")
    return np.concatenate(parts) if is_one_pass(figures) else None


def _figures(batch: MaskBatch) -> Iterator[Figure]:
    for (number, time, _), figure in zip(batch.frames(), find_figures(batch.masks), strict=True):
        figure.number, figure.time = number, time
        yield figure


def _are_pretreated(masks: Frames, size: int) -> bool:
    """Whether most figures fill the height and have their median in the middle. The sides may be trimmed."""
    _, height, width = masks.shape
    if height != size or width > size:
        return False
    masses = masks.sum(axis=1, dtype=np.int32).cumsum(axis=1)
    medians = (2 * masses > masses[:, -1:]).argmax(axis=1)
    # Scaling down can pass over the thin tip of a head or a foot.
    fill = masks[:, :2].any(axis=(1, 2)) & masks[:, -2:].any(axis=(1, 2))
    aligned = fill & (np.abs(medians - width // 2) <= 1)
    return bool(2 * aligned.sum() > np.count_nonzero(masses[:, -1]))


def _squared(masks: Frames) -> Frames:
    _, height, width = masks.shape
    left = height // 2 - width // 2
    return np.pad(masks, ((0, 0), (0, 0), (left, height - width - left)))


def _tracked(clip: Clip, dataset: Dataset, segmenter: Choice, size: int) -> Pickled:
    def frames_or_boxes(walk: Walk) -> Frames | Boxes:
        if walk.segmenter or walk.boxes is None:
            return kernels.pretreat(walk.silhouettes[:, :, ::-1] if walk.mirrored else walk.silhouettes, size)
        return dict(zip(walk.numbers.tolist(), walk.boxes, strict=True))

    outcome = made_of_walks(clip, _SETTINGS, dataset, segmenter, frames_or_boxes)
    passes = [made for _, made in outcome.walks if len(made)]
    if passes and isinstance(passes[0], dict):
        passes = _from_masks(clip, dataset, passes, size)
    pickles = [_as_pickle(frames) for frames in passes if len(frames)]
    return Pickled(pickles, outcome.problems, outcome.why_empty)


def _from_masks(clip: Clip, dataset: Dataset, passes: list[Boxes], size: int) -> list[Frames]:
    """Each walker, alone in the source's frames. A walk's own figures lie on another grid of pixels."""
    found = [[np.zeros((0, size, size), np.uint8)] for _ in passes]
    for batch in open_recording(clip, dataset.frame_rate, []).masks or ():
        for number, _, mask in batch.frames():
            for boxes, frames in zip(passes, found, strict=True):
                if number in boxes:
                    left, top, right, bottom = np.round(boxes[number] / batch.zoom).astype(int).clip(0)
                    alone = np.zeros_like(mask)
                    alone[top:bottom, left:right] = mask[top:bottom, left:right]
                    frames.append(kernels.pretreat(alone[None], size))
    return [np.concatenate(frames) for frames in found]


def _as_pickle(frames: Frames) -> bytes:
    """Under NumPy 1's name for the module, which NumPy 2 reads too. Protocol 3 keeps names as plain lines."""
    return pickle.dumps(frames, protocol=3).replace(b"cnumpy._core.", b"cnumpy.core.", 1)
