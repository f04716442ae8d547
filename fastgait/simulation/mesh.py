"""Surfaces as stacks of level rings, each of which follows one bone or two."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .skeleton import BONES, LEFT, RIGHT, Array

Z, FRONT, BACK, SIDE = range(4)  # a profile's columns: a ring's height, and its reach from the axis
CORNERS = 12
_ANGLES = 2 * np.pi * np.arange(CORNERS) / CORNERS
_FULLNESS = 0.85  # 1 would be an ellipse, and 0 a rectangle
_FORWARD, _LEFTWARD = (
    np.sign(wave) * np.abs(wave) ** _FULLNESS for wave in (np.cos(_ANGLES), np.sin(_ANGLES))
)
_ON_THE_LEFT = np.clip(0.5 + _LEFTWARD, 0, 1)


class Tube(NamedTuple):
    """Rings round the vertical `axis` (x, y), from a `profile` of shape (rings, 4).

    Each ring follows `bone`, or `other` by its share in `blend`. With a share in `drape`, its two halves
    also follow the thighs, as a skirt's do.
    """

    profile: Array
    bone: int
    axis: ArrayLike = (0.0, 0.0)
    other: int = 0
    blend: ArrayLike = 0.0
    drape: ArrayLike = 0.0


class Mesh(NamedTuple):
    """`skin` (bones * 4, rings * corners) holds each point at rest, times its share of each bone."""

    skin: NDArray[np.float32]
    joined: NDArray[np.bool_]  # whether a surface runs from each ring to the next
    heights: Array  # of each ring at rest

    @classmethod
    def of(cls, tubes: list[Tube]) -> "Mesh":
        rings = sum(len(tube.profile) for tube in tubes)
        shares, axes, drapes = np.zeros((BONES, rings)), np.zeros((rings, 2)), np.zeros(rings)
        joined, start = np.ones(rings, bool), 0
        for tube in tubes:
            own = slice(start, start := start + len(tube.profile))
            shares[tube.other, own] = tube.blend
            shares[tube.bone, own] += np.subtract(1, tube.blend)
            axes[own], drapes[own], joined[start - 1] = tube.axis, tube.drape, False
        heights, front, back, side = np.concatenate([tube.profile for tube in tubes]).T[..., None]
        points = np.ones((4, rings, CORNERS), np.float32)
        points[0] = axes[:, :1] + (front - back) / 2 + (front + back) / 2 * _FORWARD
        points[1], points[2] = axes[:, 1:] + side * _LEFTWARD, heights
        weights = np.repeat((shares * (1 - drapes))[..., None], CORNERS, axis=2).astype(np.float32)
        weights[LEFT.thigh] += drapes[:, None] * _ON_THE_LEFT
        weights[RIGHT.thigh] += drapes[:, None] * (1 - _ON_THE_LEFT)
        return cls((weights[:, None] * points).reshape(4 * BONES, -1), joined, heights[:, 0])

    def posed(self, moves: Array) -> NDArray[np.float32]:
        """Points (T, 3, rings * corners) under `skeleton.pose`'s moves. Toes bend on the floor."""
        points = (moves.reshape(-1, 4 * BONES).astype(np.float32) @ self.skin).reshape(len(moves), 3, -1)
        np.maximum(points[:, 2], 0, out=points[:, 2])
        return points


def resampled(profile: Array, heights: Array) -> Array:
    """The same surface, with its rings at other heights. A profile's heights rise."""
    return np.column_stack([heights, *(np.interp(heights, profile[:, Z], reach) for reach in profile.T[1:])])


def lump(bottom: float, top: float, depth: float, width: float, taper: float = 0.5) -> Array:
    """The profile of a rounded thing, whose ends are `taper` of its middle."""
    sizes = np.array([taper, 1, 1, taper])
    heights = bottom + (top - bottom) * np.array([0, 0.22, 0.72, 1])
    return np.column_stack([heights, depth * sizes, depth * sizes, width * sizes])
