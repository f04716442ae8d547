"""A pass as a small looping picture."""

import io

import numpy as np
from PIL import Image

from ..walks.walk import Walk

LOOP_FRAMES = 24  # the page's style sheet steps through as many
_LONGEST_LOOP = 2.2  # seconds: about two gait cycles
_BACKDROP = 225


def film_strip(walk: Walk) -> tuple[bytes, float]:
    """A JPEG of frames from the walk's middle, side by side and facing as filmed, and how long they last."""
    count = min(len(walk), max(round(_LONGEST_LOOP / walk.interval), 1))
    frames = (len(walk) - count) // 2 + np.arange(LOOP_FRAMES) * count // LOOP_FRAMES
    strip = _BACKDROP * (1 - walk.silhouettes[frames] / 255)
    if walk.grey is not None:
        strip += walk.grey[frames]
    if walk.mirrored:
        strip = strip[:, :, ::-1]
    out = io.BytesIO()
    Image.fromarray(np.hstack(list(strip)).clip(0, 255).astype(np.uint8)).save(out, "JPEG", quality=85)
    return out.getvalue(), count * walk.interval
