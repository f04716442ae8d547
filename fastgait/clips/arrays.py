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

_SMALLEST_PICTURE = 8  # pixels. A smaller one can show nobody, and the segmenters' filters do not fit in it.


def _stack(array: ArrayLike, name: str, dtype: type, colour: bool = False) -> NDArray[Any]:
    stack = np.asarray(array)
    if stack.ndim != 3 and not (colour and stack.ndim == 4 and stack.shape[3] == 3):
        shapes = "(T, H, W) or (T, H, W, 3)" if colour else "(T, H, W)"
        raise FastgaitError(f"{name} must have shape {shapes}, not {stack.shape}.")
    if dtype is bool and stack.dtype.kind in "iu":
        return stack.astype(bool)
    if stack.dtype != dtype:
        raise FastgaitError(f"{name} must be {np.dtype(dtype)}, not {stack.dtype}.")
    return stack


def poisson_field(masks: ArrayLike) -> NDArray[np.float32]:
    """Solve ΔU = -1 inside each mask, with U = 0 outside it and beyond the edge.

    Args:
        masks: bool (T, H, W).

    Returns:
        float32 (T, H, W), within 1e-3 of each frame's peak.

    Example:
        field = fastgait.poisson_field(walk.masks)
    """
    return kernels.solve_poisson(_stack(masks, "masks", bool))


def optical_flow(frames: ArrayLike, *, quality: Quality = "fast") -> NDArray[np.float32]:
    """Variational flow after Brox, Bruhn, Papenberg and Weickert (2004).

    Pure black that lies away from anything lit has no motion of its own to find. It gets only a rough
    continuation of the flow around it.

    Args:
        frames: uint8 (T, H, W).
        quality: "fast" solves at half size, and "accurate" at full size and for longer.

    Returns:
        float32 (T - 1, H, W, 2): the (dx, dy) in pixels that takes each pixel of frame t to frame t + 1.

    Example:
        flow = fastgait.optical_flow(walk.silhouettes)
    """
    return kernels.brox_flow(_stack(frames, "frames", np.uint8), quality)


def label_components(masks: ArrayLike) -> NDArray[np.int32]:
    """Number each frame's 8-connected components from 1, in reading order.

    Args:
        masks: bool (T, H, W).

    Returns:
        int32 (T, H, W), with 0 for the background.

    Example:
        pieces = fastgait.label_components(masks).max(axis=(1, 2))
    """
    return kernels.label_masks(_stack(masks, "masks", bool))


def segment(
    frames: ArrayLike, *, frame_rate: float = FRAME_RATE, segmenter: "SegmenterChoice" = None
) -> NDArray[np.bool_]:
    """Find the people in a video's frames, with the segmenter that the commands would use.

    Args:
        frames: uint8 (T, H, W), or (T, H, W, 3) in RGB.
        frame_rate, segmenter: as in `read_walks`.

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
        for segmented in Choice(segmenter)(None)(with_camera_motion(pictures)):
            masks[segmented.shot.frame.number - 1] = segmented.mask((height, width))
    return masks


def normalise_walk(
    silhouettes: ArrayLike, *, frame_rate: float = FRAME_RATE, settings: Settings | None = None
) -> Walk:
    """The longest walk in some masks: one person, scaled, centred and facing left.

    Args:
        silhouettes: bool or uint8 (T, H, W).
        frame_rate, settings: as in `read_walks`.

    Example:
        walk = fastgait.normalise_walk(masks, frame_rate=30)
    """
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
    """The templates that some methods need, as the cache stores them.

    Args:
        walk: from `read_walks` or `normalise_walk`.
        methods: names. Default: gei, prw-gei, flow and robust.

    Returns:
        Arrays by name, such as uint8 (128, 100) for "gei". The page on file formats lists them all.

    Example:
        gei = fastgait.templates(walk, "gei")["gei"]
    """
    if not isinstance(walk, Walk):
        raise FastgaitError(f"templates takes a Walk, not {type(walk).__name__}. `normalise_walk` makes one.")
    from ..methods.registry import DEFAULT_METHODS, expand_methods, templates_for

    return {
        feature.name: feature.compute(walk)
        for feature in templates_for(expand_methods(methods or DEFAULT_METHODS))
    }
