"""Where the legs are in each frame, as a short vector."""

import numpy as np
from numpy.typing import NDArray

from ..settings import HEIGHT, WIDTH
from .arrays import readable, require
from .jit import kernel

BANDS, PLACES = 5, 24  # from the knees to the soles, and across the picture
_BAND_ROWS, _PLACE_COLUMNS = 8, 4


def leg_profiles(silhouettes: NDArray[np.uint8]) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
    """Each frame's profile (T, BANDS * PLACES), and how much the legs change from each frame to the next.

    A band's profile is its running sum from left to right, less an even ramp. That follows where the legs
    are, and cares little for their outline. Places are counted from the middle of the lower half, so that a
    head that is lost or misshapen shifts nothing.
    """
    require("The silhouettes", silhouettes, (None, HEIGHT, WIDTH), np.uint8)
    profiles = np.empty((len(silhouettes), BANDS * PLACES), np.float32)
    changes = np.zeros(len(silhouettes))
    bands = np.empty((HEIGHT // 2 // _BAND_ROWS, WIDTH), np.int32)
    _leg_profiles(readable(silhouettes), bands, np.empty(WIDTH + 1, np.int32), profiles, changes)
    return profiles, changes[1:]


@kernel
def _leg_profiles(
    pixels: NDArray[np.uint8],
    bands: NDArray[np.int32],
    running: NDArray[np.int32],
    profiles: NDArray[np.float32],
    changes: NDArray[np.float64],
) -> None:
    for frame in range(len(profiles)):
        area = moment = 0
        for band in range(len(bands)):
            sums = bands[band]
            rows = pixels[(frame * HEIGHT + HEIGHT // 2 + band * _BAND_ROWS) * WIDTH :]
            for column in range(WIDTH):
                total = 0
                for row in range(0, _BAND_ROWS, 2):
                    total += rows[row * WIDTH + column]
                sums[column] = total
            for column in range(WIDTH):
                area += sums[column]
                moment += sums[column] * column
        left = moment / max(area, 1) + 0.5 - PLACES * _PLACE_COLUMNS / 2

        for band in range(BANDS):
            sums, profile = bands[len(bands) - BANDS + band], profiles[frame, band * PLACES :]
            running[0] = total = 0
            for column in range(WIDTH):
                total += sums[column]
                running[column + 1] = total
            for place in range(PLACES):
                edge = min(max(left + (place + 0.5) * _PLACE_COLUMNS, 0.0), WIDTH - 1e-6)
                column = int(edge)
                passed = running[column] + (edge - column) * sums[column]
                profile[place] = passed - total * ((place + 0.5) / PLACES)

        if frame > 0:
            now, before, change = profiles[frame], profiles[frame - 1], 0.0
            for at in range(1, len(now)):
                change += abs((now[at] - now[at - 1]) - (before[at] - before[at - 1]))
            changes[frame] = change
