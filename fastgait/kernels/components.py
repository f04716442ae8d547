"""Eight-connected components, by union-find over runs."""

import numpy as np
from numpy.typing import NDArray

from .arrays import BYTES, readable, require
from .jit import formula, kernel, step
from .runs import find_runs, run_buffers
from .simd import LANES, fill

Ints = NDArray[np.int32]


def label_masks(masks: NDArray[np.bool_]) -> Ints:
    """Labels 1, 2, ... in reading order for each mask of a (T, H, W) stack."""
    require("masks", masks, (None, None, None), *BYTES)
    labels = np.zeros(masks.size + LANES, np.int32)
    edges, first_run = run_buffers(*masks.shape[1:])
    _label_frames(readable(masks), masks.shape, labels, edges, first_run, np.empty(edges.size // 2, np.int32))
    return labels[:-LANES].reshape(masks.shape)


@formula
def _root(parent: Ints, run: int) -> int:
    while parent[np.uint64(run)] != run:
        parent[np.uint64(run)] = parent[np.uint64(parent[np.uint64(run)])]
        run = parent[np.uint64(run)]
    return run


@step
def join_runs(edges: Ints, first_run: Ints, height: int, piece: Ints) -> int:
    """Set piece[r] to the component of run r, counted from 0 in reading order, and count components."""
    for y in range(height):
        above, row = first_run[max(y - 1, 0)], first_run[y]
        for run in range(row, first_run[y + 1]):
            start, end = edges[np.uint64(2 * run)], edges[np.uint64(2 * run + 1)]
            while above < row and edges[np.uint64(2 * above + 1)] < start:
                above += 1
            root = piece[np.uint64(run)] = run
            touching = above
            while touching < row and edges[np.uint64(2 * touching)] <= end:
                other = _root(piece, touching)
                piece[np.uint64(max(root, other))] = min(root, other)
                root = min(root, other)
                touching += 1
    count = 0
    for run in range(first_run[height]):
        parent = piece[run]
        piece[run] = count if parent == run else piece[np.uint64(parent)]
        count += parent == run
    return count


@kernel
def _label_frames(
    masks: NDArray[np.uint8],
    shape: tuple[int, int, int],
    labels: Ints,
    edges: Ints,
    first_run: Ints,
    piece: Ints,
) -> None:
    count, height, width = shape
    for frame in range(count):
        find_runs(masks, frame * height * width, height, width, np.int64(0), edges, first_run)
        join_runs(edges, first_run, height, piece)
        for y in range(height):
            row = (frame * height + y) * width
            for run in range(first_run[y], first_run[y + 1]):
                start, end = row + edges[np.uint64(2 * run)], row + edges[np.uint64(2 * run + 1)]
                # Whole vectors, then zeros over the overhang: no branch depends on a short run's length.
                for at in range(start, end, LANES):
                    fill(labels, at, piece[np.uint64(run)] + 1)
                fill(labels, end, 0)
