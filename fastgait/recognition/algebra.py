"""Small pieces of linear algebra that the matchers share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Labels = NDArray[np.intp]  # 0, 1, ... with none missing


def class_means(rows: NDArray[Any], labels: Labels) -> Floats:
    counts = np.bincount(labels)
    order, first = np.argsort(labels, kind="stable"), np.cumsum(counts) - counts
    # One vectorised step for each class's k-th member: far quicker than `np.add.reduceat` on wide rows.
    sums = rows[order[first]].astype(np.result_type(rows, np.float32), copy=False)
    for member in range(1, counts.max()):
        larger = counts > member
        sums[slice(None) if larger.all() else larger] += rows[order[first[larger] + member]]
    sums /= counts[:, None]
    return sums


def euclidean(a: Floats, b: Floats) -> Floats:
    """The distance from each row of `a` to each row of `b`."""
    squares = a @ (-2 * b).T
    squares += np.einsum("ij,ij->i", a, a)[:, None]
    squares += np.einsum("ij,ij->i", b, b)
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


def leading_eigenvectors(matrix: Floats, most: int) -> tuple[Floats, Floats]:
    """A symmetric matrix's largest eigenvalues and their vectors, leaving out float32 rounding noise."""
    values, vectors = np.linalg.eigh(matrix)
    kept = np.flatnonzero(values > 1e-6 * values.max(initial=0))[::-1][:most]
    return values[kept], vectors[:, kept]
