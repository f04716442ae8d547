"""Steps that find how often a series of vectors repeats. Times may be uneven, and slow drift is ignored.

A rate is in periods a second.
"""

import math

import numpy as np
from numpy.typing import NDArray

from .jit import step

Series = NDArray[np.float64]
Table = NDArray[np.float32]
Space = tuple[Table, Table, Table, Series]

MOST_HARMONICS = 4
MOST_TICKS = 1000  # in the series' span
_TREND = 3  # terms of the drift, which is a parabola
_RIDGE = 0.01  # keeps waves apart that a short series can hardly tell from each other
_COARSE, _FINE = 0.25, 0.06  # the spacing of the rates that are tried, in periods over the whole series
_MOST_MOVES = 4  # of the fine search


def working_space(count: int, columns: int) -> Space:
    """For the basis, the last fit's factors, the series without its drift, and its autocorrelation."""
    terms = _TREND + 2 * MOST_HARMONICS
    return (
        np.empty((count, terms), np.float32),
        np.empty((terms, columns + terms), np.float32),
        np.empty((columns + 1, count), np.float32),
        np.empty(MOST_TICKS + 2),
    )


@step
def wave(space: Space, harmonic: int, column: int) -> complex:
    """The last fit's cosine and sine at this multiple of its rate, as one number."""
    term = _TREND + 2 * (harmonic - 1)
    return complex(float(space[1][term, column]), float(space[1][term + 1, column]))


@step
def variance(series: Table) -> float:
    """The sum of squares about each column's mean."""
    found = 0.0
    for column in range(series.shape[1]):
        total = squares = 0.0
        for frame in range(len(series)):
            total += series[frame, column]
            squares += np.float64(series[frame, column]) ** 2
        found += squares - total * total / len(series)
    return found


@step
def clear(values: Series | Table) -> None:
    """`values[:] = 0` would make every start import most of Numba's NumPy, and SciPy with it."""
    for index in range(len(values)):
        values[index] = 0


@step
def _add_scaled(out: Table, scale: float, values: Table) -> None:
    factor = np.float32(scale)
    for index in range(len(values)):
        out[index] += factor * values[index]


@step
def least_squares(
    times: Series, series: Table, rate: float, harmonics: int, space: Space
) -> tuple[float, float]:
    """Fit the drift and waves of 1 to `harmonics` times the rate, and give the squares that each take."""
    basis, solved = space[0], space[1]
    terms, columns, span = _TREND + 2 * harmonics, series.shape[1], times[-1] - times[0]
    for term in range(len(solved)):
        clear(solved[term])
    for frame in range(len(times)):
        time, row = times[frame] - times[0], basis[frame]
        place = 2 * time / span - 1
        row[0], row[1], row[2] = 1, place, place * place - 1 / 3
        turn = complex(math.cos(2 * math.pi * rate * time), math.sin(2 * math.pi * rate * time))
        phasor = turn
        for term in range(_TREND, terms, 2):
            row[term], row[term + 1] = phasor.real, phasor.imag
            phasor *= turn
        for term in range(terms):
            _add_scaled(solved[term], row[term], series[frame])
            for other in range(terms):
                solved[term, columns + other] += row[term] * row[other]

    # Gauss-Jordan on the normal equations. Each term in turn takes what those before it have left.
    drift = waves = 0.0
    for term in range(terms):
        row, squares = solved[term], 0.0
        pivot = row[columns + term] + (_RIDGE if term >= _TREND else 1e-6)
        for column in range(columns):
            squares += float(row[column]) ** 2 / pivot
        if term >= _TREND:
            waves += squares
        elif term > 0:
            drift += squares
        for column in range(len(row)):
            row[column] /= np.float32(pivot)
        for other in range(terms):
            if other != term:
                _add_scaled(solved[other], -solved[other, columns + term], row)
    return drift, waves


@step
def _vertex(before: float, peak: float, after: float) -> float:
    """Where the parabola through three even samples peaks, from -1 to 1."""
    return min(max((before - after) / min(2 * (before - 2 * peak + after), -1e-12), -1.0), 1.0)


@step
def best_rate_near(times: Series, series: Table, rate: float, harmonics: int, space: Space) -> float:
    """The rate whose harmonics take the most squares, found by climbing."""
    move = _FINE / (times[-1] - times[0])
    before = least_squares(times, series, rate - move, harmonics, space)[1]
    peak = least_squares(times, series, rate, harmonics, space)[1]
    if before > peak:
        before, peak, rate, move = peak, before, rate - move, -move
    after = least_squares(times, series, rate + move, harmonics, space)[1]
    for _ in range(_MOST_MOVES):
        if after <= peak:
            break
        before, peak, rate = peak, after, rate + move
        after = least_squares(times, series, rate + move, harmonics, space)[1]
    return rate + move * _vertex(before, peak, after)


@step
def _power(lags: Series, rate: float) -> float:
    """The spectrum of an autocorrelation, at so many periods a tick. It is 0 where ticks are too few."""
    if rate >= 0.5:
        return 0.0
    cosine, later, last = math.cos(2 * math.pi * rate), 0.0, 0.0
    for lag in range(len(lags) - 1, 0, -1):  # Clenshaw's recurrence
        later, last = lags[lag] - last + 2 * cosine * later, later
    return lags[0] + 2 * (cosine * later - last)


@step
def strongest_rate(
    times: Series, series: Table, tick: float, lowest: float, highest: float, space: Space
) -> float:
    """The rate with the most power, half of its second harmonic's included, or 0 if there is no peak.

    Power is multiplied by the rate, because what does not repeat is mostly slow. Lags are rounded to a tick.
    """
    count, columns = series.shape
    basis, solved, flat, lags = space
    least_squares(times, series, 0.0, 0, space)
    for frame in range(count):
        for column in range(columns):
            value = series[frame, column]
            for term in range(_TREND):
                value -= basis[frame, term] * solved[term, column]
            flat[column, frame] = value
    products, lags = flat[columns], lags[: int((times[-1] - times[0]) / tick) + 2]
    clear(lags)
    for frame in range(count):
        clear(products)
        for column in range(columns):
            _add_scaled(products, flat[column, frame], flat[column, frame:])
        for later in range(frame, count):
            lags[min(int((times[later] - times[frame]) / tick + 0.5), len(lags) - 1)] += products[
                later - frame
            ]

    move = _COARSE / (times[-1] - times[0])
    best = strongest = before = peak = 0.0
    for index in range(-1, int((highest - lowest) / move) + 2):
        rate = lowest + index * move
        after = rate * (_power(lags, rate * tick) + 0.5 * _power(lags, 2 * rate * tick))
        if index > 0 and peak > strongest and before <= peak >= after:
            best, strongest = rate + move * (_vertex(before, peak, after) - 1), peak
        before, peak = peak, after
    return best
