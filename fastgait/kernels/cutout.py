"""Find the person in a silhouette frame, and cut them out."""

import numpy as np
from numpy.typing import NDArray

from .arrays import readable, require
from .components import join_runs
from .jit import kernel, step
from .runs import Words, list_runs, pack_words, run_buffers, word_buffer
from .simd import LANES, load, ramp, splat, total, where

Bytes = NDArray[np.uint8]
Ints = NDArray[np.int32]

HALF = 127
# A piece belongs to the person if it lies this near the pieces kept so far, as shares of their height.
_GAP_BESIDE, _GAP_ABOVE = 0.12, 0.3
# A piece outside their box must also hold this share of the largest piece's area.
_SMALLEST_OUTLIER = 0.01
_HEAD = 1 / 8


def cut_out(frames: Bytes) -> tuple[list[Bytes], NDArray[np.float64]]:
    """Crop the person from each frame of a (T, H, W) stack, with noise erased.

    Each crop keeps a margin of one pixel for grey edges; an empty frame gives an empty crop. The table's
    columns are the crop's top and left, then the head's and the whole body's mean column in the crop,
    then the area of the largest upright piece beside them, as a share of the area kept.
    """
    require("frames", frames, (None, None, None), np.uint8)
    count, height, width = frames.shape
    edges, first_run = run_buffers(height, width)
    pixels = np.empty(count * (height + 2) * (width + 2) + LANES, np.uint8)
    table = np.zeros((count, 7))
    pieces = np.empty((edges.size // 2, 6), np.int32)
    _cut_frames(
        readable(frames),
        frames.shape,
        pixels,
        table,
        word_buffer(height, width),
        edges,
        first_run,
        np.empty(len(pieces), np.int32),
        pieces,
    )
    shapes = table[:, 5:].astype(int)
    ends = np.cumsum(shapes.prod(axis=1))
    pixels = pixels[: ends[-1] if count else 0].copy()
    crops = [
        pixels[end - h * w : end].reshape(h, w)
        for end, (h, w) in zip(ends.tolist(), shapes.tolist(), strict=True)
    ]
    return crops, table[:, :5]


@step
def _choose(pieces: Ints, count: int) -> tuple[int, int, int, int]:
    """Grow the person from the largest piece and return their box.

    A row of `pieces` is top, bottom, left, right, area and whether it is kept.
    """
    largest = 0
    for piece in range(count):
        if pieces[piece, 4] > pieces[largest, 4]:
            largest = piece
    top, bottom, left, right = pieces[largest, 0], pieces[largest, 1], pieces[largest, 2], pieces[largest, 3]
    for _ in range(4):
        tall = bottom - top
        for piece in range(count):
            above = max(top - pieces[piece, 1], pieces[piece, 0] - bottom)
            beside = max(left - pieces[piece, 3], pieces[piece, 2] - right)
            within = top <= pieces[piece, 0] and pieces[piece, 1] <= bottom and beside < 0
            near = above <= _GAP_ABOVE * tall and beside <= _GAP_BESIDE * tall
            if within or (near and pieces[piece, 4] >= _SMALLEST_OUTLIER * pieces[largest, 4]):
                pieces[piece, 5] = 1
                top, bottom = min(top, pieces[piece, 0]), max(bottom, pieces[piece, 1])
                left, right = min(left, pieces[piece, 2]), max(right, pieces[piece, 3])
    return top, bottom, left, right


@kernel
def _cut_frames(
    frames: Bytes,
    shape: tuple[int, int, int],
    pixels: Bytes,
    table: NDArray[np.float64],
    room: Words,
    edges: Ints,
    first_run: Ints,
    piece: Ints,
    pieces: Ints,
) -> None:
    count, height, width = shape
    used = 0
    for frame in range(count):
        origin = frame * height * width
        words, runs = pack_words(frames, origin, height, width, np.int64(HALF), room)
        if not runs:
            continue
        list_runs(words, width, edges, first_run)
        found = join_runs(words, runs, np.int64(0), piece)
        for index in range(found):
            pieces[index, 0], pieces[index, 2] = height, width
            pieces[index, 1] = pieces[index, 3] = pieces[index, 4] = pieces[index, 5] = 0
        for y in range(height):
            for run in range(first_run[y], first_run[y + 1]):
                box, start, end = pieces[piece[run]], edges[2 * run], edges[2 * run + 1]
                box[0], box[1], box[2], box[3] = min(box[0], y), y + 1, min(box[2], start), max(box[3], end)
                box[4] += end - start
        top, bottom, left, right = _choose(pieces, found)
        rows, columns = bottom - top + 2, right - left + 2
        for index in range(rows * columns):
            pixels[np.uint64(used + index)] = 0
        # Copy the kept runs with a one-pixel rim, which holds the grey half of an anti-aliased edge.
        for y in range(top, bottom):
            for run in range(first_run[y], first_run[y + 1]):
                if pieces[piece[run], 5]:
                    for row in range(max(y - 1, 0), min(y + 2, height)):
                        source, to = origin + row * width, used + (row - top + 1) * columns + 1 - left
                        for x in range(max(edges[2 * run] - 1, 0), min(edges[2 * run + 1] + 1, width)):
                            pixels[np.uint64(to + x)] = frames[np.uint64(source + x)]
        head = head_moment = body = body_moment = 0.0
        for y in range(rows):
            masses = moments = splat(0)
            for x in range(0, columns, LANES):
                values = where(ramp() < columns - x, load(pixels, used + y * columns + x), 0)
                masses, moments = masses + values, moments + values * (ramp() + x)
            mass, moment = total(masses), total(moments)
            share = min(max(1 + _HEAD * (rows - 2) - y, 0.0), 1.0)
            head, head_moment = head + share * mass, head_moment + share * moment
            body, body_moment = body + mass, body_moment + moment
        table[frame, 0], table[frame, 1] = top - 1, left - 1
        table[frame, 2], table[frame, 3] = head_moment / head, body_moment / body
        rival = 0
        for index in range(found):
            box = pieces[index]
            upright = box[1] - box[0] > max(box[3] - box[2], 0.3 * rows)
            if upright and not box[5] and (box[3] < left or box[2] > right):
                rival = max(rival, box[4])
        table[frame, 4], table[frame, 5], table[frame, 6] = 255 * rival / body, rows, columns
        used += rows * columns
