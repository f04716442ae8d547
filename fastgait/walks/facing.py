"""Which way a centred walker faces, told from the walk itself.

Each cue is positive for a walker who faces left, and changes only its sign in a mirror.
"""

import numpy as np
from numpy.typing import NDArray

from ..settings import WIDTH
from ..threads import one_blas_thread
from .view import NO_SIDES, leg_spread

_SOLES, _THIGHS, _SHINS = slice(120, 128), slice(80, 96), slice(104, 112)
_LONGEST_SLIDE = 8  # pixels a frame
_MOTION_WEIGHT = 8.0
# For an edge's columns in two frames, 1 if it slid to the right and -1 if to the left.
_SLIDES = np.arange(WIDTH - 1) - np.arange(WIDTH - 1)[:, None]
_RIGHTWARD = (np.sign(_SLIDES) * (np.abs(_SLIDES) <= _LONGEST_SLIDE)).astype(np.float32)


@one_blas_thread()
def faces_right(silhouettes: NDArray[np.uint8], linked: NDArray[np.bool_]) -> bool:
    """`linked` marks the frames that the next follows without a gap."""
    thighs, shins, soles = (
        silhouettes[:, rows].sum(axis=1, dtype=np.uint16) for rows in (_THIGHS, _SHINS, _SOLES)
    )
    cue = _trailing(thighs.sum(axis=0), shins.sum(axis=0)) + _MOTION_WEIGHT * _sliding(soles, linked)
    return cue < 0 and len(silhouettes) > 3 and leg_spread(silhouettes) > NO_SIDES


def energy_faces_right(gei: NDArray[np.uint8], right: NDArray[np.uint8], left: NDArray[np.uint8]) -> bool:
    """The same from a GEI and the images of motion to the right and to the left."""
    moving = [float(image[_SOLES].sum()) for image in (right, left)]
    sliding = (moving[0] - moving[1]) / max(sum(moving), 1)
    cue = _trailing(gei[_THIGHS].sum(axis=0), gei[_SHINS].sum(axis=0)) + _MOTION_WEIGHT * sliding
    return cue < 0 and leg_spread(np.where(gei[None] > 25, 255, 0)) > NO_SIDES + 1


def _trailing(thighs: NDArray[np.integer], shins: NDArray[np.integer]) -> float:
    """Knees bend one way, so on average the shins lie behind the thighs. In pixels."""
    columns = np.arange(len(thighs)) - (len(thighs) - 1) / 2
    return float(shins @ columns / max(shins.sum(), 1) - thighs @ columns / max(thighs.sum(), 1))


def _sliding(soles: NDArray[np.uint16], linked: NDArray[np.bool_]) -> float:
    """A foot on the ground slides backward under the body. It is in the air when it comes forward."""
    edges = np.diff(soles.astype(np.float32), axis=1)
    edges -= edges.mean(axis=0)
    moves = edges[:-1][linked].T @ edges[1:][linked]
    return float(np.vdot(moves, _RIGHTWARD) / max(np.square(edges).sum(), 1))
