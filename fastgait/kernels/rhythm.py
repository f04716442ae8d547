"""Loops over a walk's signal. They are tiny, but as NumPy calls they would hold the GIL for long."""

import math

import numpy as np
from numpy.typing import NDArray

from .jit import kernel

Series = NDArray[np.float64]


def burg_peak(values: Series, order: int, frequencies: Series) -> int:
    """Which of `frequencies`, in cycles a sample, is the peak of the maximum-entropy spectrum."""
    return int(_burg_peak(values[1:].copy(), values[:-1].copy(), np.zeros(order + 1), frequencies))


@kernel
def _burg_peak(forward: Series, backward: Series, model: Series, frequencies: Series) -> int:
    model[0] = 1
    for order in range(1, model.size):
        cross, power = 0.0, 1e-12
        for at in range(forward.size + 1 - order):
            ahead, behind = forward[at + order - 1], backward[at]
            cross, power = cross + ahead * behind, power + ahead * ahead + behind * behind
        reflection = -2 * cross / power
        for at in range(forward.size + 1 - order):
            ahead, behind = forward[at + order - 1], backward[at]
            forward[at + order - 1], backward[at] = ahead + reflection * behind, behind + reflection * ahead
        for low in range(order // 2 + 1):
            first, last = model[low], model[order - low]
            model[low], model[order - low] = first + reflection * last, last + reflection * first
    peak, least = 0, math.inf
    for index in range(frequencies.size):
        cosine, sine = math.cos(2 * math.pi * frequencies[index]), math.sin(2 * math.pi * frequencies[index])
        real = imaginary = 0.0
        for term in range(model.size):
            real, imaginary = real * cosine - imaginary * sine + model[term], real * sine + imaginary * cosine
        if real * real + imaginary * imaginary < least:
            peak, least = index, real * real + imaginary * imaginary
    return peak
