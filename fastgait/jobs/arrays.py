"""Single steps on the caller's own arrays. Each runs on the calling thread, with what `build_cache` uses."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import kernels
from ..errors import FastgaitError
from ..kernels.arrays import require
from ..settings import FRAME_RATE, Quality, Settings, checked_rate
from ..walks.walk import Walk

if TYPE_CHECKING:
    from .segmenters import SegmenterChoice

_SMALLEST_PICTURE = 8


def _stack(array: ArrayLike, name: str, dtype: type, colour: bool = False) -> NDArray[Any]:
    stack = np.asarray(array)
    if stack.ndim != 3 and not (colour and stack.ndim == 4 and stack.shape[3] == 3):
        raise FastgaitError(
            f"{name} must have shape (T, H, W){' or (T, H, W, 3)' * colour}, not {stack.shape}."
        )
    if dtype is bool and stack.dtype.kind in "iu":
        return stack.astype(bool)
    if stack.dtype != dtype:
        raise FastgaitError(f"{name} must be {np.dtype(dtype)}, not {stack.dtype}.")
    return stack


def poisson_field(masks: ArrayLike) -> NDArray[np.float32]:
    """Solve ΔU = -1 inside each mask, with U = 0 outside it and beyond the edge.

    Takes bool (T, H, W) and returns float32 (T, H, W), within 1e-3 of each frame's peak.
    """
    return kernels.solve_poisson(_stack(masks, "masks", bool))


def optical_flow(frames: ArrayLike, *, quality: Quality = "fast") -> NDArray[np.float32]:
    """Brox's variational flow.

    Takes uint8 (T, H, W) and returns float32 (T - 1, H, W, 2): the (dx, dy) in pixels that takes each
    pixel of frame t to frame t + 1. "fast" solves at half size and "accurate" at full size.
    """
    return kernels.brox_flow(_stack(frames, "frames", np.uint8), quality)


def label_components(masks: ArrayLike) -> NDArray[np.int32]:
    """Number each frame's 8-connected components from 1, in reading order.

    Takes bool (T, H, W) and returns int32 (T, H, W), with 0 for the background.
    """
    return kernels.label_masks(_stack(masks, "masks", bool))


def segment(
    frames: ArrayLike, *, frame_rate: float = FRAME_RATE, segmenter: "SegmenterChoice" = None
) -> NDArray[np.bool_]:
    """Find the people in a video's frames, with the segmenter that the commands would use.

    Args:
        frames: uint8 (T, H, W), or (T, H, W, 3) in RGB.
        segmenter: "person", "background", or your own function from an RGB frame to a mask.

    Returns:
        bool (T, H, W).

    Example:
        masks = fastgait.segment(frames, frame_rate=30)
    """
    from ..sources.frames import Scaler, Turn
    from ..video.camera import with_camera_motion
    from .segmenters import Choice

    stack, rate = _stack(frames, "frames", np.uint8, colour=True), checked_rate(frame_rate)
    masks, (height, width) = np.zeros(stack.shape[:3], bool), stack.shape[1:3]
    if masks.size and min(height, width) >= _SMALLEST_PICTURE:
        scaler = Scaler(height, width, Turn())
        pictures = (scaler.frame_of(image, index + 1, index / rate) for index, image in enumerate(stack))
        for sight in Choice(segmenter)(None)(with_camera_motion(pictures)):
            masks[sight.shot.frame.number - 1] = sight.mask((height, width))
    return masks


def normalise_walk(
    silhouettes: ArrayLike, *, frame_rate: float = FRAME_RATE, settings: Settings | None = None
) -> Walk:
    """The longest walk in (T, H, W) masks: one person, scaled, centred and facing left."""
    from ..sources.clips import Clip
    from ..walks.extract import Extraction

    stack = np.asarray(silhouettes)
    require("silhouettes", stack, (None, None, None))
    extraction = Extraction(
        Clip.of_array("silhouettes", stack), settings or Settings(), frame_rate=checked_rate(frame_rate)
    )
    walks = list(extraction)
    if not walks:
        raise FastgaitError("No frame is usable: each is empty, or the image edge cuts the figure.")
    return max(walks, key=len)


def templates(walk: Walk, *methods: str) -> dict[str, NDArray[Any]]:
    """The templates that these methods need, by name, as the cache stores them."""
    if not isinstance(walk, Walk):
        raise FastgaitError(f"templates takes a Walk, not {type(walk).__name__}. `normalise_walk` makes one.")
    from ..methods.registry import DEFAULT_METHODS, expand_methods, templates_for

    return {
        feature.name: feature.compute(walk)
        for feature in templates_for(expand_methods(methods or DEFAULT_METHODS))
    }
