"""Teach the strips' networks that one person's walks belong together.

The loss is the supervised contrastive one (Khosla et al., arXiv:2004.11362), in each strip by itself: under a
joint loss the strips would lean on each other, and all fail where one does. The optimiser is AdamW
(Loshchilov and Hutter, arXiv:1711.05101).
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from .algebra import Floats, Rows
from .network import STRIPS, Activity, Layers, forward

_SHARPNESS = 9.0  # the inverse temperature. Higher attends more to the nearest strangers.
_MOMENTUM, _MEMORY = 0.9, 0.98
_WARM_UP = 0.1  # the share of the steps over which the rate rises


@dataclass(frozen=True)
class Schedule:
    """`decay` pulls the weights to 0, and `noise` is added to the whitened inputs."""

    steps: int
    rate: float
    decay: float
    noise: float


def random_layers(
    components: int, context: int, units: int, dimensions: int, random: np.random.Generator
) -> Layers:
    shapes = (2 * components + context, units), (context, units), (units, dimensions)
    return Layers(
        *(random.standard_normal((STRIPS, *shape), np.float32) * (0.5 / shape[0] ** 0.5) for shape in shapes)
    )


def gradients(layers: Layers, activity: Activity, walks_each: int) -> Layers:
    """Of the loss, summed over the strips, for a batch in which each person's walks follow each other."""
    inputs, active, gates, gated, vectors = activity
    count = vectors.shape[1]
    lengths = np.linalg.norm(vectors, axis=2, keepdims=True) + 1e-12
    units = vectors / lengths
    person, others = np.arange(count) // walks_each, ~np.eye(count, dtype=bool)
    wanted = ((person[:, None] == person) & others).astype(np.float32) / (walks_each - 1)
    by_unit = np.empty_like(units)
    for strip, own in enumerate(units):
        chances = np.exp((_SHARPNESS * own) @ own.T)
        np.fill_diagonal(chances, 0)
        chances /= chances.sum(axis=1, keepdims=True)
        chances -= wanted
        by_unit[strip] = chances @ own + chances.T @ own
    by_vector = (by_unit - units * (units * by_unit).sum(axis=2, keepdims=True)) * (
        _SHARPNESS / count / lengths
    )
    by_gated = by_vector @ layers.output.swapaxes(1, 2)
    by_gate = by_gated * gated
    by_gate *= 2 - gates
    by_gated *= gates
    by_gated *= active > 0
    context = inputs[0, :, -layers.gate.shape[1] :]
    return Layers(inputs.swapaxes(1, 2) @ by_gated, context.T @ by_gate, gated.swapaxes(1, 2) @ by_vector)


def learn(
    layers: Layers,
    coordinates: Floats,
    context: Floats,
    batches: Iterable[Rows],
    schedule: Schedule,
    random: np.random.Generator,
) -> Layers:
    """Each batch holds row numbers, (people, walks of each)."""
    layers = Layers(*(weights.copy() for weights in layers))
    means, squares = ([np.zeros_like(weights) for weights in layers] for _ in range(2))
    for step, batch in zip(range(1, schedule.steps + 1), batches, strict=False):
        rows, done = batch.reshape(-1), step / (schedule.steps + 1)
        noise = random.random((len(rows), *coordinates.shape[1:]), np.float32) - 0.5
        activity = forward(layers, coordinates[rows] + 12**0.5 * schedule.noise * noise, context[rows])
        rate = schedule.rate * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
        unbiased = rate * (1 - _MEMORY**step) ** 0.5 / (1 - _MOMENTUM**step)
        slopes = gradients(layers, activity, batch.shape[1])
        for weights, slope, mean, square in zip(layers, slopes, means, squares, strict=True):
            mean += (1 - _MOMENTUM) * (slope - mean)
            square += (1 - _MEMORY) * (slope * slope - square)
            weights *= 1 - rate * schedule.decay
            weights -= unbiased * mean / (np.sqrt(square) + 1e-8)
    return layers
