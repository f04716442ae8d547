"""Whether something stands before a person's legs.

The network would rather see a whole person. It draws legs on a sofa, or short ones above it.
"""

import numpy as np

from .figure import HALF, Figure
from .pose import ANKLES, Pose
from .working_frame import WorkingFrame

# The network's score for the plainer ankle. In full view it is above the first in 19 frames of 20, and
# hardly ever below the second. Higher ones refuse more hidden legs, and more that are only blurred.
_PLAIN, _UNSEEN = 0.88, 0.27
_SCENERY = 0.12  # of the mask's height. Less than this may be shoes that match the floor.
_ROW_CHANGED = 0.25  # of a row of the mask must stand out from the background to be a person's
_TOP_CHANGED = 0.6  # of its upper half must, or the background cannot see this person at all


def are_legs_hidden(figure: Figure, pose: Pose, working: WorkingFrame, were_hidden: bool) -> bool:
    """Legs that `were_hidden` in the last frame stay so until the network sees them plainly."""
    if figure.touches.bottom:
        return False
    if pose.points[ANKLES, 1].max() * working.fineness > figure.box[3]:
        return True
    if any(figure.touches):
        return False
    return pose.ankle_score < (_PLAIN if were_hidden else _UNSEEN)


def furniture_top(figure: Figure, pose: Pose, working: WorkingFrame) -> float | None:
    """The row of `rgb` below which the mask lies on still scenery, if the network doubts those legs too."""
    if pose.ankle_score >= _PLAIN or working.shot.camera_moved or any(figure.touches):
        return None
    rows, columns = working.box_in_matte(figure)
    inside = working.mask(figure, working.matte.shape)[rows, columns]
    areas = np.count_nonzero(inside, axis=1)
    changed = np.count_nonzero(inside & (working.matte[rows, columns] > HALF), axis=1)
    half = len(inside) // 2
    if changed[:half].sum() <= _TOP_CHANGED * areas[:half].sum():
        return None
    end = int(np.flatnonzero(changed > _ROW_CHANGED * areas)[-1]) + 1
    if len(inside) - end < _SCENERY * len(inside):
        return None
    return float(rows.start + end) * working.detail
