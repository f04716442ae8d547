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
from .workers import made_of_walks

Frames = NDArray[np.uint8]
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
    except UnreadableError as error:
        return Pickled([], [*clip.problems, (clip.name, str(error))])
    if frames is None:
        outcome = made_of_walks(clip, _SETTINGS, dataset, segmenter, lambda walk: _of_walk(walk, size))
        return Pickled([made for _, made in outcome.walks if made], outcome.problems, outcome.why_empty)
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


def _of_walk(walk: Walk, size: int) -> bytes:
    as_filmed = walk.silhouettes[:, :, ::-1] if walk.mirrored else walk.silhouettes
    frames = kernels.pretreat(as_filmed, size)
    return _as_pickle(frames) if len(frames) else b""


def _as_pickle(frames: Frames) -> bytes:
    """Under NumPy 1's name for the module, which NumPy 2 reads too. Protocol 3 keeps names as plain lines."""
    return pickle.dumps(frames, protocol=3).replace(b"cnumpy._core.", b"cnumpy.core.", 1)
