"""Tell whether the camera itself is moving."""

from collections import deque

import numpy as np
from numpy.typing import NDArray

_EVERY_SECONDS, _CHECKS_KEPT = 0.25, 100
_ROWS = 60  # the frame is averaged down to about this size
_AGREEMENT = 0.075  # how much better a shift must fit than none; a walker alone cannot reach it
_SPEED = 0.06  # short sides a second. Less is creep, which the background model absorbs.
_DISTURBED = 0.45  # a zoom or a turn has no one shift, but upsets this much of the picture


class CameraWatch:
    """Finds the shift that best lines the scene's texture up with that of a moment ago."""

    def __init__(self) -> None:
        self._time = -np.inf
        self._spectrum: NDArray[np.complexfloating] | None = None
        self._checks: deque[tuple[float, bool]] = deque(maxlen=_CHECKS_KEPT)

    def share_moving(self, start: float = -np.inf, end: float = np.inf) -> float:
        """For how much of this recent stretch of time the camera moved."""
        checks = [moving for time, moving in self._checks if start <= time <= end + _EVERY_SECONDS]
        return sum(checks) / max(len(checks), 1)

    def see(self, brightness: NDArray[np.uint8], mask: NDArray[np.bool_], time: float) -> None:
        if time - self._time < _EVERY_SECONDS or min(brightness.shape) < 2:
            return
        block = max(min(brightness.shape) // _ROWS, 1)
        rows, columns = (size // block for size in brightness.shape)
        bands = (
            brightness[: rows * block, : columns * block]
            .reshape(rows, block, -1)
            .sum(axis=1, dtype=np.float32)
        )
        small = sum(bands[:, offset::block] for offset in range(block)) / block**2
        # Saturated slopes, so that a high-contrast walker counts for no more than their area.
        spectrum = np.fft.rfft2(np.clip(np.array(np.gradient(small)) / 1.5, -1, 1))
        if self._spectrum is not None:
            agreement = np.fft.irfft2((spectrum * self._spectrum.conj()).mean(axis=0), (rows, columns)) / (
                rows * columns
            )
            size = np.array(agreement.shape)
            best = (np.unravel_index(agreement.argmax(), agreement.shape) + size // 2) % size - size // 2
            shifted = agreement.max() > agreement[0, 0] + _AGREEMENT
            fast = np.hypot(*best) > _SPEED * size.min() * (time - self._time)
            self._checks.append(
                (time, bool((shifted and fast) or np.count_nonzero(mask) > _DISTURBED * mask.size))
            )
        self._time, self._spectrum = time, spectrum
