"""Tell masks from pictures, and bring masks of any style to white on black."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import UnreadableError

_MOST_LABELS = 64
_FAINTEST_MATTE = 0.25  # of the type's full scale. Below it a frame holds only a segmenter's noise.
_NOISE = 3 / 255  # what lossy coding adds to a flat area, of the same


@dataclass(frozen=True)
class MaskStyle:
    """A pixel's distance from `background` is its share of the figure, and at `full` it is all figure."""

    background: tuple[float, ...]
    full: float
    logits: bool = False

    def read(self, frames: NDArray[Any]) -> NDArray[np.uint8]:
        """White-on-black (T, H, W) from (T, H, W) or (T, H, W, channels)."""
        if self == _PLAIN and frames.dtype == np.uint8:
            return frames
        distances = _distances(_levels(frames, self.logits), self.background)
        return np.asarray(np.minimum(distances * np.float32(255 / self.full), 255) + 0.5).astype(np.uint8)


_PLAIN = MaskStyle((0.0,), 255.0)


def _levels(frames: NDArray[Any], logits: bool) -> NDArray[np.float32]:
    levels = frames.astype(np.float32)
    if not np.isfinite(levels).all():
        raise UnreadableError("the frames hold NaN or infinite values")
    return np.asarray(0.5 + 0.5 * np.tanh(levels / 2)) if logits else levels


def _distances(levels: NDArray[np.float32], background: tuple[float, ...]) -> NDArray[np.float32]:
    if len(background) == 1:
        return np.abs(levels - np.float32(background[0]))
    # NaN marks a channel that says nothing.
    gaps = [
        np.abs(levels[..., k] - np.float32(level)) for k, level in enumerate(background) if level == level
    ]
    return np.asarray(np.maximum.reduce(gaps))


def is_blank(frame: NDArray[Any]) -> bool:
    """Whether a frame holds nothing to judge a clip by: one colour, or faint noise on black."""
    if not frame.size or (frame == frame[0, 0]).all():
        return True
    limit = _FAINTEST_MATTE * (255 if frame.dtype == np.uint8 else 1)
    faint = frame.min() >= 0 and frame.max() < limit
    return bool(faint) and not _are_labels(frame if frame.ndim == 2 else frame.sum(axis=2))


def _flat(values: NDArray[Any], tolerance: float = 0) -> NDArray[np.bool_]:
    """The pixels that equal their right and their lower neighbour."""
    own = values[:-1, :-1].astype(np.float32)
    return (np.abs(own - values[1:, :-1]) <= tolerance) & (np.abs(own - values[:-1, 1:]) <= tolerance)


def _are_labels(distances: NDArray[Any]) -> bool:
    """Whether the values below the highest fill regions, as body parts do, or merely soften an edge."""
    lower = (distances > 0) & (distances < distances.max())
    if not lower.any():
        return bool(_flat(distances)[distances[:-1, :-1] > 0].any())
    filled = np.count_nonzero(_flat(distances) & lower[:-1, :-1]) > 0.4 * np.count_nonzero(lower)
    return bool(filled) and len(np.unique(distances[lower])) < _MOST_LABELS and _meets_background(distances)


def _meets_background(distances: NDArray[Any]) -> bool:
    """A soft matte meets the background only at its faintest level, after a long, flat tail."""
    lit = distances > 0
    rim = np.unique(distances[:, 1:][lit[:, 1:] & ~lit[:, :-1]])
    return len(rim) > 1 or len(np.unique(distances)) < 10


def mask_style(frame: NDArray[Any], strict: bool = False) -> MaskStyle | None:
    """How to read a frame that is not blank, or None if it is a picture.

    `strict` asks for flat colours throughout, since a video is seldom of masks.
    """
    logits = bool(frame.dtype.kind == "f" and frame.ndim == 2 and frame.min() < -1.5 and frame.max() > 1.5)
    levels = _levels(frame, logits)
    border = np.concatenate([levels[0], levels[-1], levels[:, 0], levels[:, -1]])
    background = np.atleast_1d(np.sort(border, axis=0)[len(border) // 2])
    if len(background) == 4:
        # Transparency that varies is itself the mask.
        background[slice(3) if np.ptp(levels[..., 3]) else 3] = np.nan
    colour = tuple(background.tolist())
    distances, edge = _distances(levels, colour), _distances(border, colour)
    peak = float(distances.max())
    if strict:
        clean = np.mean(edge <= _NOISE * max(peak, 128)) > 0.85
    else:
        clean = np.mean(edge <= _NOISE * peak) > 0.6
    dark = not strict and np.nanmax(background) < 0.15 * peak and np.mean(edge < 0.3 * peak) > 0.6
    if not peak or not (clean or dark):
        return None
    full = _full_level(distances, peak, strict)
    return None if full is None else MaskStyle(colour, full, logits)


def _full_level(distances: NDArray[np.float32], peak: float, strict: bool) -> float | None:
    """The distance from the background at which a pixel is all figure, or None if this is no mask."""
    if not strict and _are_labels(whole := _cropped(distances, 0)):
        return (
            peak
            if peak == 255 and whole[whole > 0].min() == peak
            else min(float(whole[whole > 0].min()), 1.0)
        )
    figure = _cropped(distances, 0.1 * peak) / peak
    faint, half, solid = (np.count_nonzero(figure > share) for share in (0.08, 0.5, 0.8))
    plateaus = figure[:-1, :-1][_flat(figure, _NOISE / 2) & (figure[:-1, :-1] > 0.08)]
    if plateaus.size > 0.5 * faint and (lowest := _quantile(plateaus, 0.03)) < 0.7:
        # Labels that lossy coding has smeared: the faintest part is all figure too.
        return lowest * peak
    if not strict and _is_energy_image(figure):
        raise UnreadableError("it holds ready-made GEIs (averages of a walk). Give the silhouette frames")
    if solid > (0.6 if strict else 0.3) * half and (not strict or faint < 2 * half):
        return 255.0 if 240 <= peak <= 255 else peak
    return None


def _quantile(values: NDArray[np.float32], share: float) -> float:
    """`np.quantile` takes ten times as long on so few values, and every clip comes here."""
    return float(np.interp(share * (len(values) - 1), np.arange(len(values)), np.sort(values)))


def _cropped(distances: NDArray[np.float32], least: float) -> NDArray[np.float32]:
    rows, columns = (np.flatnonzero((distances > least).any(axis=axis)) for axis in (1, 0))
    return distances[max(rows[0] - 1, 0) : rows[-1] + 2, max(columns[0] - 1, 0) : columns[-1] + 2]


def _is_energy_image(figure: NDArray[np.float32]) -> bool:
    """A GEI's torso has an edge and its legs are a haze. A soft matte is as soft above as below."""
    if min(figure.shape) < 8:
        return False
    steepest, quarter = np.abs(np.diff(figure, axis=1)).max(axis=1), len(figure) // 4
    return bool(
        _quantile(steepest[-quarter:], 0.5) < 0.55 * _quantile(steepest[: 2 * quarter], 0.5)
        and figure[-quarter:].mean() < 0.6
    )


def strays(frames: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Among white-on-black frames, those that are lit along most of their border, which no mask is."""
    stride = max(min(frames.shape[1:]) // 32, 1)
    border = np.concatenate(
        [
            frames[:, (0, -1), ::stride].reshape(len(frames), -1),
            frames[:, ::stride, (0, -1)].reshape(len(frames), -1),
        ],
        axis=1,
    )
    return np.asarray((border > 80).mean(axis=1) > 0.6)
