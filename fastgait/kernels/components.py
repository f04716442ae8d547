"""Eight-connected components, by union-find over runs."""

import functools
import threading

import numpy as np
from numpy.typing import NDArray

from .arrays import require
from .jit import formula, kernel, step
from .runs import ABOVE, BEFORE, BITS, COLUMN, MOVED, ROW, Words, most_runs, pack_words, word_buffer
from .simd import PICKED, count_bits, lowest_bit, store_picked

Ints = NDArray[np.int32]

# For nine pixels as bits, how many runs begin among the last eight up to each of them; 7 for the background.
_NINE = np.arange(2 << PICKED)[:, None] >> np.arange(PICKED + 1) & 1
_PICKS = np.where(_NINE[:, 1:], np.cumsum(np.diff(_NINE) > 0, axis=1), PICKED - 1).astype(np.uint8).ravel()
_ONE = np.uint64(1)
_BOOL, _INT32 = np.dtype(bool), np.dtype(np.int32)


def label_masks(masks: NDArray[np.bool_]) -> Ints:
    """Labels 1, 2, ... in reading order for each mask of a (T, H, W) stack."""
    require("masks", masks, (None, None, None), _BOOL)
    labels = np.empty(shape := masks.shape, _INT32)
    room, piece = _working_space(threading.get_ident(), shape[1], shape[2])
    # Every memory layout shares one compiled signature. On a small frame, `readable` would show in the time.
    _label_frames(masks if masks.flags.carray else masks.copy(), labels, room, piece)
    return labels


@functools.lru_cache(4)
def _working_space(thread: int, height: int, width: int) -> tuple[Words, Ints]:
    """Kept for each thread's next call, since allocating it is a tenth of a small frame's time."""
    return word_buffer(height, width), np.empty(most_runs(height, width) + 2 * PICKED, _INT32)


@formula
def _root(parent: Ints, run: int) -> int:
    while parent[np.uint64(run)] != run:
        parent[np.uint64(run)] = parent[np.uint64(parent[np.uint64(run)])]
        run = parent[np.uint64(run)]
    return run


@step
def join_runs(words: Words, runs: int, first: int, piece: Ints) -> int:
    """Set piece[r] to run r's component, numbered from `first` in reading order, and count components."""
    for run in range(runs):
        piece[run] = run
    for index in range(1, len(words)):
        own, above = words[index], words[np.uint64(words[index, ABOVE])]
        starts, starts_above = own[BITS] & ~own[MOVED], above[BITS] & ~above[MOVED]
        # Two runs touch if one starts within the other or just past its end: one bit for each such pair.
        contacts = starts & (above[BITS] | above[MOVED]) | starts_above & (own[BITS] | own[MOVED])
        before, before_above = own[BEFORE] - 1, above[BEFORE] - 1
        while contacts:
            so_far = contacts ^ (contacts - 1)
            contacts &= contacts - 1
            run = before + count_bits(starts & so_far)
            other = piece[np.uint64(before_above + count_bits(starts_above & so_far))]
            own_parent = piece[np.uint64(run)]
            # A run's first contact needs no union, and most later ones find it made already.
            # As one product, since the first test alone would be a coin toss for the branch predictor.
            if (own_parent - run) * (own_parent - other):
                other, own_parent = _root(piece, other), _root(piece, own_parent)
                piece[np.uint64(max(other, own_parent))] = other = min(other, own_parent)
            piece[np.uint64(run)] = other
    count = first
    for run in range(runs):
        parent = piece[run]
        if parent == run:
            piece[run], count = count, count + 1
        else:
            piece[run] = piece[np.uint64(parent)]
    return count - first


@formula
def _write_last(labels: Ints, at: int, bits: int, starts: int, piece: Ints) -> None:
    """A pixel at a time, where vectors would overhang the array."""
    while bits:
        labels[at + lowest_bit(bits)] = piece[count_bits(starts & (bits ^ (bits - 1)))]
        bits &= bits - 1


@kernel
def _label_frames(masks: NDArray[np.bool_], out: Ints, room: Words, piece: Ints) -> None:
    (count, height, width), pixels, labels = masks.shape, masks.reshape(masks.size), out.reshape(out.size)
    for frame in range(count):
        origin = frame * height * width
        words, runs = pack_words(pixels, origin, height, width, np.int64(0), room)
        join_runs(words, runs, np.int64(1), piece[1:])
        # LLVM makes a memset of this, which clears memory without reading it first.
        for at in range(origin, origin + height * width):
            labels[np.uint64(at)] = 0
        for word in words[1:]:
            # From the first lit eight on, 32 pixels at a time. What overhangs is zero, and not yet written.
            skipped = lowest_bit(word[BITS]) & (64 - PICKED)
            bits, moved = np.uint64(word[BITS]) >> skipped, np.uint64(word[MOVED]) >> skipped
            at, run = origin + word[ROW] * width + word[COLUMN] + skipped, word[BEFORE]
            while bits:
                nines, starts = np.int64(bits << _ONE | moved & _ONE), np.int64(bits & ~moved)
                if at + 32 <= labels.size:
                    for x in range(0, 32, PICKED):
                        begun = run + count_bits(starts & (1 << x) - 1)
                        store_picked(labels, at + x, piece, begun, _PICKS, (nines >> x & 511) * PICKED)
                else:
                    _write_last(labels, at, np.int64(bits), starts, piece[run:])
                at, run = at + 32, run + count_bits(starts & (1 << 32) - 1)
                bits, moved = bits >> 32, moved >> 32
