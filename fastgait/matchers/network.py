"""The built-in model's matcher: a small network for each strip of the body, steered by the camera's view.

1. Each band of the template is reduced to its whitened principal components.
2. A regression reads the context from them: the view, the camera's height, the mask, any coat or bag.
3. For each strip of two bands, one gated hidden layer gives a vector that changes little with the context.
4. Two walks' distance is the geometric mean of the strips' cosine distances, so that a spoiled strip cannot
   veto the rest. The bands themselves join in, less what the context explains: they keep the fine detail.
"""

import functools
import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .algebra import Floats, in_blocks, unit
from .bands import BANDS, band_of
from .matcher import Matcher, Training

BUILTIN_FILE = Path(__file__).with_name("builtin-model.npz")
CHANNELS = 0, 1, 4, 5, 6  # the walk's start and end depend on its path, and are left out
STRIPS = BANDS + 1
# The context's columns: the view's cosines and sines, then these, of which each has a spread of about 0.5.
VIEW_HARMONICS = 3
SLOPE, RESOLUTION, STILL, COAT, BAG, THICKNESS, BLUR, SHADOW, ROLL, BLOCKS = range(6, 16)
CONTEXT_COMPONENTS, DETAIL_COMPONENTS = 32, 48  # of each band
_ROWS_AT_ONCE = 256
_FLOOR = 0.005  # added to each cosine distance. The lower it is, the more a single close strip counts.
# Coats and bags spoil the torso, so the crown and the legs count more.
_STRIP_WEIGHTS = np.array([1.3, 1, 1, 0.9, 0.9, 0.9, 0.9, 0.9, 0.9, 0.9, 1, 1, 1.1, 1.2, 1.3, 1.3, 1.3])
_DETAIL_WEIGHTS = np.array([1.5, 1, *[0.6] * 9, 1, 1.2, 1.5, 1.5, 1.5])
_DETAIL_SHARE = 0.25  # more helps at one view and costs across views


class Layers(NamedTuple):
    """Each strip's weights. The hidden layer's input is the strip's two bands, then the context and a 1."""

    hidden: Floats  # (strips, inputs, units)
    gate: Floats  # (strips, context + 1, units)
    output: Floats  # (strips, units, dimensions)


class Activity(NamedTuple):
    """What a forward pass leaves for learning."""

    inputs: Floats
    active: Floats
    gates: Floats
    gated: Floats
    vectors: Floats


def forward(layers: Layers, coordinates: Floats, context: Floats) -> Activity:
    """From (walks, bands, components) and (walks, context + 1). Every result is (strips, walks, values)."""
    walks, _, size = coordinates.shape
    inputs = np.zeros((STRIPS, walks, layers.hidden.shape[1]), np.float32)
    inputs[1:, :, :size] = inputs[:-1, :, size : 2 * size] = coordinates.swapaxes(0, 1)
    inputs[:, :, 2 * size :] = context
    active, gates = inputs @ layers.hidden, context @ layers.gate
    np.maximum(active, 0, out=active)
    np.tanh(gates, out=gates)
    gates += 1
    gated = active * gates
    return Activity(inputs, active, gates, gated, gated @ layers.output)


def context_terms(coordinates: Floats, mixing: Floats) -> Floats:
    """What the context is a linear function of: the leading components, and rectified mixtures of them."""
    leading = coordinates[:, :, :CONTEXT_COMPONENTS].reshape(len(coordinates), BANDS * CONTEXT_COMPONENTS)
    return np.hstack([leading, np.abs(leading @ mixing), np.ones((len(leading), 1), np.float32)])


@dataclass(eq=False)
class Network(Matcher):
    """It learns nothing from a gallery. `python -m bench.make_model` makes its arrays.

    An embedded row holds the context, each strip's vector, and each band's detail.
    """

    pretrained = True

    def fit(self, training: Training) -> Self:
        return self

    def restore(self, learned: dict[str, NDArray[Any]]) -> Self:
        """Weights are stored at half precision."""
        self.lit_ = learned["lit_"]
        self.axes_, self.centres_, self.mixing_, self.context_, self.usual_, self.spreads_, *layers = (
            learned[f"{name}_"].astype(np.float32)
            for name in ("axes", "centres", "mixing", "context", "usual", "spreads", *Layers._fields)
        )
        self.hidden_, self.gate_, self.output_ = layers
        self.cohort_ = learned["cohort_"].astype(np.float32)
        return self

    @property
    def identity(self) -> str:
        """It differs for other weights."""
        return hashlib.sha256(self.gate_[0].tobytes()).hexdigest()[:16]

    @property
    def width(self) -> int:
        """Of an embedded row."""
        return len(self.usual_) + STRIPS * self.output_.shape[2] + len(self.spreads_)

    def coordinates(self, templates: NDArray[Any]) -> Floats:
        """Shape (walks, bands, components)."""
        axes = np.split(self.axes_, np.cumsum(self.lit_.sum(axis=1))[:-1])
        found = np.empty((len(templates), *self.centres_.shape), np.float32)
        for band, (lit, onto) in enumerate(zip(self.lit_, axes, strict=True)):
            onto = onto.reshape(-1, onto.shape[-1])
            cells = band_of(templates, band, CHANNELS)[:, lit].reshape(len(templates), len(onto))
            found[:, band] = cells.astype(np.float32) @ onto
        return found / 255 - self.centres_

    def context(self, coordinates: Floats) -> Floats:
        """Shape (walks, context + 1); the last column is 1."""
        return context_terms(coordinates, self.mixing_) @ self.context_

    def embed(self, templates: NDArray[Any]) -> Floats:
        return np.concatenate(
            [self.rows(self.coordinates(block)) for block in in_blocks(templates, _ROWS_AT_ONCE)]
        )

    def rows(self, coordinates: Floats) -> Floats:
        context, walks = self.context(coordinates), len(coordinates)
        vectors = forward(Layers(self.hidden_, self.gate_, self.output_), coordinates, context).vectors
        details = (
            coordinates[:, :, :DETAIL_COMPONENTS].reshape(walks, len(self.spreads_)) - context @ self.usual_
        )
        return np.hstack([context, *vectors, details / self.spreads_])

    def parts(self, embedded: Floats) -> tuple[Floats, Floats, Floats]:
        """The context (walks, values), then the strips' vectors and the bands' (walks, parts, values)."""
        context, vectors, details = np.split(embedded, [len(self.usual_), -len(self.spreads_)], axis=1)
        walks, size = len(embedded), self.output_.shape[2]
        return context, vectors.reshape(walks, STRIPS, size), details.reshape(walks, BANDS, DETAIL_COMPONENTS)

    def views(self, embedded: Floats) -> Floats:
        """Degrees: 0 from the front, 90 from the side and 180 from behind."""
        candidates = np.arange(181.0)
        return candidates[(embedded[:, : 2 * VIEW_HARMONICS] @ view_harmonics(candidates).T).argmax(axis=1)]

    def slopes(self, embedded: Floats) -> Floats:
        """How steeply the camera looks down on the walker: its height above 1.4 m over its distance."""
        return embedded[:, SLOPE] / 5

    def to_cohort(self, embedded: Floats) -> Floats:
        """The strips' mean log cosine distance to some simulated walks, shape (walks, cohort)."""
        strips = zip(self.parts(embedded)[1].swapaxes(0, 1), self.cohort_, strict=True)
        return np.mean([np.log(1 + _FLOOR - unit(ours) @ theirs.T) for ours, theirs in strips], axis=0)

    def compare(self, probes: Floats, gallery: Floats) -> Floats:
        strips = (1 - _DETAIL_SHARE) * _STRIP_WEIGHTS / _STRIP_WEIGHTS.sum()
        weights = np.r_[strips, _DETAIL_SHARE * _DETAIL_WEIGHTS / _DETAIL_WEIGHTS.sum()]
        return np.exp(self.log_distances(probes, gallery, weights[None])[0])

    def log_distances(self, probes: Floats, gallery: Floats, weights: Floats) -> Floats:
        """Weighted sums of the strips' and then the bands' log cosine distances: (sums, probes, gallery)."""
        sums = np.zeros((len(weights), len(probes), len(gallery)), np.float32)
        ours, theirs = (
            [own for part in self.parts(rows)[1:] for own in part.swapaxes(0, 1)]
            for rows in (probes, gallery)
        )
        for first, second, shares in zip(ours, theirs, weights.T, strict=True):
            logs = np.log(1 + _FLOOR - unit(first) @ unit(second).T)
            for index in np.flatnonzero(shares):
                sums[index] += float(shares[index]) * logs
        return sums


@functools.cache
def builtin() -> Network:
    """The one that ships with fastgait, and has seen simulated people alone."""
    with np.load(BUILTIN_FILE) as stored:
        return Network().restore(dict(stored))


def view_harmonics(degrees: Floats) -> Floats:
    angles = np.radians(degrees)[:, None] * np.arange(1, VIEW_HARMONICS + 1)
    return np.hstack([np.cos(angles), np.sin(angles)])
