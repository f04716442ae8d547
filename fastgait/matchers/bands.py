"""An edge template in bands of two rows, and each band's principal axes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .algebra import Classes, Floats, class_means, leading_eigenvectors, sharpener

BANDS = 16
POWER = 0.35  # `anyview`'s templates hold edge strengths to this power


def band_of(templates: NDArray[Any], band: int, channels: tuple[int, ...]) -> NDArray[Any]:
    """From (walks, 32, columns, channels, directions) to (walks, cells, directions)."""
    rows = templates[:, 2 * band : 2 * band + 2]
    if len(channels) < rows.shape[3]:
        rows = rows[:, :, :, list(channels)]
    return rows.reshape(len(rows), -1, rows.shape[-1])


def principal_axes(
    cells: NDArray[Any], groups: Classes, components: int, sharpening: float, least_spread: float
) -> tuple[NDArray[np.bool_], Floats, Floats]:
    """Which cells are used, their axes (cells, directions, components), and the walks' coordinates.

    The axes are those of the spread about each group's mean. A cell is used if it varies by `least_spread`
    of the average cell.
    """
    sharpen = sharpener(cells.shape[-1], sharpening)
    spread = cells[:: len(cells) // 500 + 1].std(axis=0, dtype=np.float32).mean(axis=1)
    lit = spread >= least_spread * spread.mean()
    rows = (cells[:, lit].reshape(-1, len(sharpen)).astype(np.float32) @ sharpen).reshape(len(cells), -1)
    means = class_means(rows, groups)
    rows -= means[groups]
    # Subspace iteration from a fixed start (Halko, Martinsson and Tropp).
    basis: Floats = np.random.default_rng(0).standard_normal((len(rows), components + 20), np.float32)
    for _ in range(2):
        basis = rows.T @ basis
        values, vectors = leading_eigenvectors((basis.T @ basis).astype(np.float64), basis.shape[1], 1e-10)
        spanned = basis @ (vectors / np.sqrt(values)).astype(np.float32)
        basis = rows @ spanned
    turn = leading_eigenvectors(basis.T @ basis, components)[1]
    axes = np.zeros((*cells.shape[1:], components), np.float32)
    coordinates = np.zeros((len(rows), components), np.float32)
    axes[lit, :, : turn.shape[1]] = sharpen @ (spanned @ turn).reshape(int(lit.sum()), len(sharpen), -1)
    coordinates[:, : turn.shape[1]] = basis @ turn + (means @ spanned @ turn)[groups]
    return lit, axes, coordinates
