"""Thirteen bones. The x axis points forward, y to the walker's left and z up, in statures."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .traits import Traits

Array = NDArray[np.float64]
PELVIS, CHEST, HEAD = range(3)
PITCH, ROLL, YAW = range(3)  # a hanging bone swings forward, swings to the left, and turns to the left


class Side(NamedTuple):
    sign: int  # of y
    thigh: int
    shin: int
    foot: int
    arm: int
    forearm: int


LEFT, RIGHT = SIDES = Side(1, *range(3, 8)), Side(-1, *range(8, 13))
_PARENTS = [PELVIS, PELVIS, CHEST, PELVIS, 3, 4, CHEST, 6, PELVIS, 8, 9, CHEST, 11]
BONES = len(_PARENTS)
ANKLE_HEIGHT, HEEL, BALL = 0.042, -0.032, 0.085
UPPER_ARM = 0.17


def joints(traits: Traits) -> Array:
    """(bones, 3): where each bone is hinged, in a person who stands with hanging arms."""
    hip, shoulder = traits["hip_height"], traits["shoulder_height"]
    found = np.zeros((BONES, 3))
    found[:3, 2] = hip, hip + 0.06, shoulder + 0.06
    for side in SIDES:
        leg, arm = side.sign * traits["hip_width"], side.sign * traits["shoulder_width"]
        found[side.thigh] = 0, leg, hip
        found[side.shin] = 0, leg, hip * traits["knee_height"]
        found[side.foot] = 0, leg, ANKLE_HEIGHT
        found[side.arm] = traits["shoulder_forward"], arm, shoulder
        found[side.forearm] = traits["shoulder_forward"], arm, shoulder - UPPER_ARM * traits["arm_length"]
    return found


def rotations(degrees: Array) -> Array:
    """Matrices (..., 3, 3) from (..., 3) angles: roll first, then pitch, then yaw."""
    angles = np.radians(np.moveaxis(degrees, -1, 0))
    (cp, cr, cy), (sp, sr, sy) = np.cos(angles), np.sin(angles)
    rows = [
        [cy * cp, -cy * sp * sr - sy * cr, sy * sr - cy * sp * cr],
        [sy * cp, cy * cr - sy * sp * sr, -sy * sp * cr - cy * sr],
        [sp, cp * sr, cp * cr],
    ]
    return np.moveaxis(np.array(rows), (0, 1), (-2, -1))


def pose(hinges: Array, degrees: Array, pelvis: Array) -> Array:
    """Each bone's move from rest, as (T, 3, bones, 4) matrices for homogeneous points.

    `degrees` (T, bones, 3) are against the room, not the parent bone. `pelvis` (T, 3) is its hinge's place.
    """
    turned = rotations(degrees)
    places = np.einsum("tbij,bj->tbi", turned[:, _PARENTS], hinges - hinges[_PARENTS])
    places[:, PELVIS] = pelvis
    for bone in range(1, BONES):
        places[:, bone] += places[:, _PARENTS[bone]]
    shifts = places - np.einsum("tbij,bj->tbi", turned, hinges)
    return np.concatenate([turned, shifts[..., None]], axis=3).swapaxes(1, 2)
