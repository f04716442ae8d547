"""Small pieces of linear algebra that the matchers share."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Classes = NDArray[np.intp]  # 0, 1, ... with none missing
Rows = NDArray[np.intp]
_FINEST_RIPPLE = 6  # waves in a full turn


def in_blocks(rows: NDArray[Any], size: int) -> list[NDArray[Any]]:
    """So many rows at a time, to bound memory. No rows give one empty block."""
    return np.split(rows, range(size, len(rows), size))


def rows_by_label(labels: Classes) -> list[Rows]:
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])


def class_means(rows: NDArray[Any], labels: Classes) -> Floats:
    counts = np.bincount(labels)
    order, first = np.argsort(labels, kind="stable"), np.cumsum(counts) - counts
    # One vectorised step for each class's k-th member: far quicker than `np.add.reduceat` on wide rows.
    sums = rows[order[first]].astype(np.result_type(rows, np.float32), copy=False)
    for member in range(1, counts.max()):
        larger = counts > member
        sums[slice(None) if larger.all() else larger] += rows[order[first[larger] + member]]
    sums /= counts[:, None]
    return sums


def contrasts(rows: Floats, labels: Classes, out: Floats | None = None) -> Floats:
    """Rows with the same scatter as the differences from each class's mean, but one fewer for each class.

    These are Helmert's: each member against the mean of those before it.
    """
    counts = np.bincount(labels)
    order, first = np.argsort(labels, kind="stable"), np.cumsum(counts) - counts
    if out is None:
        out = np.empty((len(rows) - len(counts), rows.shape[1]), rows.dtype)
    means, done = rows[order[first]], 0
    for member in range(1, counts.max()):
        if not (larger := counts > member).all():
            means, first, counts = means[larger], first[larger], counts[larger]
        gaps = np.subtract(rows[order[first + member]], means, out=out[done : done + len(means)])
        means += gaps / (member + 1)
        gaps *= (member / (member + 1)) ** 0.5
        done += len(means)
    return out


def from_contrasts(means: Floats, gaps: Floats, labels: Classes) -> Floats:
    """The rows that have these `class_means` and `contrasts`."""
    counts = np.bincount(labels)
    order, first = np.argsort(labels, kind="stable"), np.cumsum(counts) - counts
    rows, means, end = np.empty((len(labels), means.shape[1]), means.dtype), means.copy(), len(gaps)
    # Members are taken out of their class's mean, the last one first.
    for member in range(counts.max() - 1, 0, -1):
        larger = np.flatnonzero(counts > member)
        gap, end = gaps[end - len(larger) : end] * ((member + 1) / member) ** 0.5, end - len(larger)
        means[larger] -= gap / (member + 1)
        rows[order[first[larger] + member]] = means[larger] + gap
    rows[order[first]] = means
    return rows


def euclidean(a: Floats, b: Floats) -> Floats:
    """The distance from each row of `a` to each row of `b`."""
    squares = a @ (-2 * b).T
    squares += np.einsum("ij,ij->i", a, a)[:, None]
    squares += np.einsum("ij,ij->i", b, b)
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


def leading_eigenvectors(matrix: Floats, most: int, noise: float = 1e-6) -> tuple[Floats, Floats]:
    """A symmetric matrix's largest eigenvalues and their vectors, leaving out float32 rounding noise."""
    values, vectors = np.linalg.eigh(matrix)
    kept = np.flatnonzero(values > noise * values.max(initial=0))[::-1][:most]
    return values[kept], vectors[:, kept]


def unit(rows: Floats) -> Floats:
    return rows / np.maximum(np.sqrt(np.einsum("ij,ij->i", rows, rows)), 1e-20)[:, None]


def bell(offsets: NDArray[Any], sigma: float) -> Floats:
    """Rows of Gaussian weights that sum to 1."""
    weights = np.exp(-0.5 * np.minimum((offsets / sigma) ** 2, 60))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


@lru_cache(16)
def sharpener(directions: int, amount: float) -> Floats:
    """A matrix that takes from each direction the mean of its neighbours: slopes count, and bulk does not.

    It also drops the finest ripple over the directions, which comes from the staircases of a coarse mask.
    """
    harmonics = np.arange(directions // 2 + 1)
    gains = 1 - amount * np.exp(-0.5 * (np.pi * harmonics / 12) ** 2)
    gains[harmonics > _FINEST_RIPPLE] = 0
    return np.fft.irfft(np.fft.rfft(np.eye(directions)) * gains, directions).astype(np.float32)


def nearest_per_label(distances: Floats, labels: Classes) -> Floats:
    """For each label, the least of the columns that carry it."""
    if np.array_equal(labels, np.arange(len(labels))):
        return distances
    order = np.argsort(labels, kind="stable")
    return np.minimum.reduceat(
        distances[:, order], np.flatnonzero(np.diff(labels[order], prepend=-1)), axis=1
    )
