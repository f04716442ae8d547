"""Distances between many long vectors, from products of 16-bit integers.

An x86 core multiplies twice as many of those as of floats. Each vector is rounded to steps of 1 / 32,000 of
its own length, so a distance is off by about 1e-5 of the vectors' lengths.

A packed vector is a row of 32-bit words: its integers in pairs, then as floats its step and its offset. The
distance between two is offset + offset - step * step * (the integers' product), or the root of that.
"""

import numpy as np
from numpy.typing import NDArray

from ..errors import FastgaitError
from .arrays import require, scratch
from .jit import formula, kernel
from .simd import (
    HAS_PAIR_PRODUCTS,
    LANES,
    Vector,
    add_pair_products,
    load,
    no_products,
    splat,
    sqrt,
    store,
    to_floats,
)

Floats = NDArray[np.float32]

_STEPS = 32_000  # in a vector's length: each item then fits 16 bits, and each product 32
# The innermost loop keeps so many probes' products with a panel of gallery vectors in registers.
_PROBES, _PANEL = 6, 2 * LANES
_PANELS_AT_ONCE = 256 // _PANEL  # so that their distances stay in a core's own cache, from part to part


def can_pack() -> bool:
    """Whether this CPU has the instruction that these products need."""
    return HAS_PAIR_PRODUCTS


def packed_length(length: int) -> int:
    return (length + 1) // 2 + 2


def pack(vectors: Floats, by_angle: bool, out: Floats) -> None:
    """From (parts, N, C), for squared Euclidean distances, or `by_angle` for 1 less the cosine."""
    steps = np.maximum(np.sqrt(np.einsum("pnc,pnc->pn", vectors, vectors)), 1e-20) / _STEPS
    whole = np.rint(vectors / steps[..., None])
    out[..., -3] = 0  # an odd length leaves half of this word
    out.view(np.int16)[..., : vectors.shape[2]] = whole
    squares = np.einsum("pnc,pnc->pn", whole, whole, dtype=np.float64)
    if by_angle:
        out[..., -2], out[..., -1] = 1 / np.sqrt(np.maximum(squares, 1)), 0.5
    else:
        out[..., -2], out[..., -1] = np.sqrt(2) * steps, squares * steps * steps


def in_panels(gallery: Floats) -> Floats:
    """Packed vectors (parts, N, words) side by side: (parts, panels, words, vectors in a panel)."""
    parts, count, words = gallery.shape
    panels = scratch(parts, -(-count // _PANEL), words, _PANEL)
    for lane in range(_PANEL):
        vectors = gallery[:, lane::_PANEL]
        panels[:, : vectors.shape[1], :, lane] = vectors
    return panels


def summed_distances(probes: Floats, panels: Floats, roots: bool) -> Floats:
    """Added up over the parts: (probes, the gallery's vectors and those that fill its last panel)."""
    if not HAS_PAIR_PRODUCTS:
        raise FastgaitError("Packed vectors need a CPU with AVX2.")
    require("probes", probes, (None, None, None), np.float32)
    parts, count, words = probes.shape
    require("panels", panels, (parts, None, words, _PANEL), np.float32)
    whole = np.zeros((parts, -(-count // _PROBES) * _PROBES, words), np.float32)
    whole[:, :count] = probes
    out = scratch(whole.shape[1], panels.shape[1] * _PANEL)
    _add_distances(whole, np.ascontiguousarray(panels), roots, out)
    return out[:count]


@formula
def _added(totals: Vector, probe: Floats, word: int, left: Vector, right: Vector) -> Vector:
    pair = splat(probe[np.uint64(word)])
    return add_pair_products(totals[0], pair, left), add_pair_products(totals[1], pair, right)


@formula
def _finish(totals: Vector, probe: Floats, panel: Floats, roots: bool, out: Floats, at: int) -> None:
    """Turn one probe's products with a panel into distances, and add them to `out`."""
    steps = panel.size - 2 * _PANEL
    for total in totals:
        product = to_floats(total) * probe[-2] * load(panel, steps)
        distance = (probe[-1] + load(panel, steps + _PANEL)) - product
        store(out, at, load(out, at) + (sqrt(abs(distance)) if roots else distance))
        steps, at = steps + LANES, at + LANES


@kernel
def _add_distances(probes: Floats, panels: Floats, roots: bool, out: Floats) -> None:
    (parts, count, words), width = probes.shape, out.shape[1]
    for first in range(0, panels.shape[1], _PANELS_AT_ONCE):
        for part in range(parts):
            for index in range(first, min(first + _PANELS_AT_ONCE, panels.shape[1])):
                panel = panels[part, index]
                for row in range(0, count, _PROBES):
                    some = probes[part, row : row + _PROBES]
                    a = b = c = d = e = f = no_products(), no_products()
                    for word in range(words - 2):
                        left, right = load(panel, word * _PANEL), load(panel, word * _PANEL + LANES)
                        a, b = _added(a, some[0], word, left, right), _added(b, some[1], word, left, right)
                        c, d = _added(c, some[2], word, left, right), _added(d, some[3], word, left, right)
                        e, f = _added(e, some[4], word, left, right), _added(f, some[5], word, left, right)
                    for probe, totals in enumerate((a, b, c, d, e, f)):
                        _finish(
                            totals, some[probe], panel, roots, out, (row + probe) * width + index * _PANEL
                        )
