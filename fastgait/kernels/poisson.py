"""Solve ΔU = -1 on a silhouette by red-black SOR with Chebyshev's schedule for ω.

People are tall, so lanes run down the columns. Even and odd rows lie in separate planes, which makes a
vector one colour and aligns three of its four neighbours. Rows are taken in bands, and a band's columns in
spans that touch the figure. Lanes outside it hold -0.0, which adds nothing to a neighbour and spares a sweep
from reading a mask.
"""

import math

import numpy as np
from numpy.typing import NDArray

from .arrays import BYTES, readable, require, scratch
from .jit import formula, kernel, step
from .runs import Words, list_runs, pack_words, run_buffers, word_buffer
from .simd import (
    LANES,
    Vector,
    flags_from,
    is_minus_zero,
    largest,
    load,
    maximum,
    splat,
    store,
    store_spaced,
    where,
)

Floats = NDArray[np.float32]
Ints = NDArray[np.int32]

TOLERANCE = 1e-3
# Chebyshev's bound holds for each error mode; at one pixel several modes can add up.
_MODES_ADDING_UP = 2.0
_LARGEST_PLAIN_PEAK = 4000.0
_ROW_COUPLING = 1.15  # 1 in theory; real rows are ragged
_BAND = 2 * LANES


def solve_poisson(masks: NDArray[np.bool_]) -> Floats:
    """U for each (H, W) mask of a stack, to within TOLERANCE of that frame's peak."""
    require("masks", masks, (None, None, None), *BYTES)
    _, height, width = masks.shape
    # The last band of a frame may overhang, which writes zeros over the frames not yet solved.
    fields = np.zeros(masks.size + _BAND * width, np.float32)[: masks.size].reshape(masks.shape)
    bands = -(-height // _BAND)
    u = scratch(6, width + 3, ((bands + 1) | 1) * LANES)
    spans = np.empty((bands * (width // 2 + 1), 4), np.int32)
    space = np.zeros(width + 2, np.int64), np.empty((height, 2)), *run_buffers(height, width)
    _solve_frames(readable(masks), fields, u, spans, word_buffer(height, width), *space)
    return fields


@step
def _cover(edges: Ints, first_run: Ints, height: int, u: Floats, toggles: Ints, spans: Ints) -> int:
    """List and count the spans, as (start, end, top row, first column), and mark them in `u`.

    A sweep takes columns in pairs, so the column after a span is marked too.
    """
    (_, columns, pitch), count = u.shape, 0
    for top in range(0, height, _BAND):
        left, right = toggles.size, 0
        for y in range(top, min(top + _BAND, height)):
            for edge in range(2 * first_run[y], 2 * first_run[y + 1]):
                x = edges[np.uint64(edge)]
                toggles[np.uint64(x)] ^= 1 << ((y & 1) * LANES + ((y - top) >> 1))
                left, right = min(left, x), max(right, x)
        inside = 0
        for x in range(left, right + 1):
            before, inside, toggles[x] = inside, inside ^ toggles[x], 0
            at = (x + 1) * pitch + top // 2
            if inside or before:
                store(u, at, where(flags_from(inside), 0.0, -0.0))
                store(u, at + columns * pitch, where(flags_from(inside >> LANES), 0.0, -0.0))
            if inside and not before:
                spans[count, 0], spans[count, 2], spans[count, 3] = at, top, x
            elif before and not inside:
                spans[count, 1] = at
                count += 1
    return count


@step
def _guess_peak(edges: Ints, first_run: Ints, ridge: NDArray[np.float64]) -> float:
    """U's peak if each row were its longest run, with U a parabola across it: a tridiagonal system."""
    share = height = 0.0
    for y in range(len(ridge)):
        longest = 0
        for run in range(first_run[y], first_run[y + 1]):
            longest = max(longest, edges[np.uint64(2 * run + 1)] - edges[np.uint64(2 * run)])
        share = 1 / (2 + 8 / (_ROW_COUPLING * (longest + 1) ** 2) - share)
        height = (height + 1 / _ROW_COUPLING) * share
        ridge[y, 0], ridge[y, 1] = height, share
    peak, height = 0.3, 0.0
    for y in range(len(ridge) - 1, -1, -1):
        height = ridge[y, 0] + ridge[y, 1] * height
        peak = max(peak, height)
    return peak


@formula
def _update(u: Floats, at: int, around: Vector, gain: Vector, keep: Vector, sources: int | None) -> None:
    own = load(u, at)
    kept = keep * own + (gain if sources is None else gain * load(u, at + sources))
    store(u, at, where(is_minus_zero(own), own, kept + gain * around))


@step
def _relax(u: Floats, spans: Ints, jacobi: float, first: int, last: int, sources: int | None) -> None:
    """Half-sweeps `first` to `last`, red and black in turn, for a Jacobi radius `jacobi`.

    The right-hand side lies `sources` items after U, or is 1 if that is None.
    """
    pitch, plane, omega = u.shape[2], u.shape[1] * u.shape[2], 1.0
    for half in range(last):
        gain, keep = splat(omega / 4), splat(1 - omega)
        omega = 1 / (1 - jacobi * jacobi * omega / (4 if half else 2))
        for span in range(len(spans) * (half >= first)):
            # One colour zigzags between the planes, so two columns share most of their neighbours.
            odd = (spans[span, 3] + half) & 1
            at, end = spans[span, 0] + odd * plane, spans[span, 1] + odd * plane
            across, shift = (1 - 2 * odd) * plane, 2 * odd - 1
            left, beside = load(u, at - pitch), load(u, at + across)
            while at < end:
                right, further = load(u, at + pitch), load(u, at + across + 2 * pitch)
                shared = right + beside
                around = shared + (left + load(u, at + across + shift))
                next_around = shared + (further + load(u, at + pitch - shift))
                _update(u, at, around, gain, keep, sources)
                _update(u, at + across + pitch, next_around, gain, keep, sources)
                left, beside, at = right, further, at + 2 * pitch


@step
def _peak(u: Floats, spans: Ints) -> float:
    even = odd = splat(0.3)
    for span in range(len(spans)):
        for at in range(spans[span, 0], spans[span, 1], u.shape[2]):
            even, odd = maximum(even, load(u, at)), maximum(odd, load(u, at + u.shape[1] * u.shape[2]))
    return largest(maximum(even, odd))


@step
def _iterate(u: Floats, spans: Ints, assumed: float) -> None:
    """Sweep until Chebyshev's bound on the error is within the tolerance.

    No eigenvalue of -Δ lies below 1 / max U, so the bound follows from U's own peak. The schedule is
    made for an `assumed` peak, and starts again from the peak reached if that was far off.
    """
    goal = TOLERANCE / _MODES_ADDING_UP
    error = 1.0
    while error > goal:
        jacobi = 1 - 1 / (4 * assumed)
        rate = math.acosh(1 / jacobi)
        done, ahead = np.int64(0), 1 + 2.5 / rate
        while True:
            _relax(u, spans, jacobi, done, done + math.ceil(ahead), None)
            done += math.ceil(ahead)
            peak = _peak(u, spans)
            # The slowest mode lags behind the schedule if the peak is higher than assumed.
            lag = math.acosh(max((1 - 1 / (4 * peak)) / jacobi, 1.0))
            slowest = math.cosh((done - 1) * lag) / math.cosh((done - 1) * rate)
            if error * slowest <= goal or not 0.5 < peak / assumed < 1.2:
                break
            ahead = math.log(error * slowest / goal) / (rate - lag)
        error *= slowest
        assumed = peak * (1 + min(2 * error, 1.0))


@step
def _refine(u: Floats, spans: Ints) -> None:
    """Beside a large U, float32 drops the last small updates. They are solved for apart, and added."""
    pitch, half, peak = u.shape[2], u.shape[1] * u.shape[2], _peak(u, spans)
    for stage in range(3 * (peak > _LARGEST_PLAIN_PEAK)):
        for part in range(2 * len(spans)):
            span, odd = spans[part >> 1], part & 1
            near = (1 - 2 * odd) * half
            for at in range(span[0] + odd * half, span[1] + odd * half, pitch):
                own = load(u, at)
                if stage == 0:
                    # Differences of neighbours are exact, where their sum would round away the 1.
                    across = (load(u, at - pitch) - own) + (load(u, at + pitch) - own)
                    down = (load(u, at + near) - own) + (load(u, at + near + 2 * odd - 1) - own)
                    store(u, at + 2 * half, across + down + 1)
                elif stage == 1:
                    store(u, at + 4 * half, own)
                    store(u, at, 0 * own)
                else:
                    store(u, at, own + load(u, at + 4 * half))
        if stage == 1:
            jacobi = 1 - 1 / (4 * peak)
            sweeps = math.acosh(4 * peak / _LARGEST_PLAIN_PEAK) / math.acosh(1 / jacobi)
            _relax(u, spans, jacobi, np.int64(0), math.ceil(sweeps), 2 * half)


@step
def _collect(u: Floats, spans: Ints, field: Floats) -> None:
    """Move the solution into `field`, leaving zeros for the next frame."""
    width, (_, columns, pitch) = field.shape[1], u.shape
    for span in range(len(spans)):
        for odd in range(2):
            pixel = (spans[span, 2] + odd) * width + spans[span, 3]
            for at in range(
                spans[span, 0] + odd * columns * pitch, spans[span, 1] + odd * columns * pitch, pitch
            ):
                store_spaced(field, pixel, 2 * width, abs(load(u, at)))
                store(u, at, splat(0))
                pixel += 1


@kernel
def _solve_frames(
    masks: NDArray[np.uint8],
    fields: Floats,
    u: Floats,
    spans: Ints,
    room: Words,
    toggles: Ints,
    ridge: NDArray[np.float64],
    edges: Ints,
    first_run: Ints,
) -> None:
    count, height, width = fields.shape
    for frame in range(count):
        words, runs = pack_words(masks, frame * height * width, height, width, np.int64(0), room)
        if runs:
            list_runs(words, width, edges, first_run)
            covered = spans[: _cover(edges, first_run, height, u, toggles, spans)]
            _iterate(u, covered, _guess_peak(edges, first_run, ridge))
            _refine(u, covered)
            _collect(u, covered, fields[frame])
