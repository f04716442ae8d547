"""A pinhole camera that watches a straight path."""

from dataclasses import dataclass

import numpy as np

from .skeleton import Array

_AIMED_AT = 0.85  # metres above the floor
_USUAL_STATURE = 1.7


@dataclass(frozen=True)
class Camera:
    """Where it stands, as seen from the middle of the walker's path.

    Attributes:
        view: degrees, as in CASIA-B. 0 sees the face, 90 a walk to the left, 180 the back, and 270 a walk
            to the right.
        distance, height: metres along the floor, and above it.
        pan, roll: degrees by which it is turned off the path's middle, and about its own axis.
        pixels: how tall a person of 1.7 m is in the middle of the path.
        size: the frame's rows and columns.
        aspect: a pixel's height over its width.
    """

    view: float = 90
    distance: float = 6
    height: float = 1.4
    pan: float = 0
    roll: float = 0
    pixels: float = 120
    size: tuple[int, int] = (240, 320)
    aspect: float = 1

    def matrix(self) -> Array:
        """(3, 4): from metres in the room to a homogeneous column and row."""
        view, pan, roll = np.radians([self.view, self.pan, self.roll])
        place = np.array([self.distance * np.cos(view), self.distance * np.sin(view), self.height])
        tilt, bearing = np.arctan2(self.height - _AIMED_AT, self.distance), view + np.pi + pan
        right = np.array([np.sin(bearing), -np.cos(bearing), 0])
        level, up = np.array([np.cos(bearing), np.sin(bearing), 0]), np.array([0, 0, 1])
        ahead, down = level * np.cos(tilt) - up * np.sin(tilt), -level * np.sin(tilt) - up * np.cos(tilt)
        right, down = right * np.cos(roll) + down * np.sin(roll), down * np.cos(roll) - right * np.sin(roll)
        focus = self.pixels * self.distance / np.cos(tilt) ** 2 / _USUAL_STATURE
        rows, columns = self.size
        lens = np.array(
            [self.aspect * focus * right + columns / 2 * ahead, focus * down + rows / 2 * ahead, ahead]
        )
        return np.column_stack([lens, -lens @ place])
