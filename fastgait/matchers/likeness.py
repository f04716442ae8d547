"""How alike two edge-direction templates are, by a fixed rule that owes nothing to any gallery.

A matcher fitted on the gallery takes whatever sets one person apart, such as their camera angle, for
identity. This distance is the evidence that a name needs besides.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .algebra import Floats, bell, sharpener, unit

_FLOOR = 0.001


@dataclass(frozen=True)
class Likeness:
    """A weighted geometric mean of cosine distances over bands of two rows. Strangers lie above about 1."""

    # The crown and the shins count most, since no bag or coat reaches them.
    weights: tuple[float, ...] = (0.2, *[0.02] * 12, 0.16, 0.24, 0.16)
    sharpening: float = 0.9
    blur: float = 0.7  # columns
    stride_power: float = 0.75  # the wider the legs swing across the image, the more any two walks differ
    noise_power: float = 0.55  # a mean of few walks is farther from everyone
    scale: float = 0.0152
    # How it is weighed against the other people in the gallery:
    half_trust: float = 20  # with this many rivals, a lead under the fitted matcher counts by half
    rivals_power: float = 0.035  # each rival is one more chance of a false match
    crowded: float = (
        1.6  # if a second person is nearer than this, these walks tell people apart less than usual
    )

    def prepare(self, templates: NDArray[Any]) -> Floats:
        """Unit vectors, shape (walks, bands, values)."""
        _, _, columns, directions = templates.shape
        offsets = np.arange(columns) - np.arange(columns)[:, None]
        cells = (
            bell(offsets, self.blur) @ templates.astype(np.float32) @ sharpener(directions, self.sharpening)
        )
        bands = len(self.weights)
        return unit(cells.reshape(len(templates) * bands, -1)).reshape(len(templates), bands, -1)

    def compare(self, probes: NDArray[Any], references: Floats, walks: NDArray[np.intp]) -> Floats:
        """From templates to prepared means of so many `walks`: shape (probes, references)."""
        cosines = self.prepare(probes).swapaxes(0, 1) @ references.transpose(1, 2, 0)
        logs = np.tensordot(self.weights, np.log(1 + _FLOOR - np.minimum(cosines, 1)), 1)
        usual = _stride(probes)[:, None] ** self.stride_power * (1 + 1 / walks) ** self.noise_power
        return np.asarray(np.exp(logs) / (usual * self.scale))


def _stride(templates: NDArray[Any]) -> Floats:
    """The standard deviation of the lowest quarter's edges across the columns."""
    shares = templates[:, templates.shape[1] * 3 // 4 :].sum(axis=(1, 3), dtype=np.float64) + 1e-6
    shares /= shares.sum(axis=1, keepdims=True)
    places = np.arange(shares.shape[1])
    return np.sqrt(np.maximum(shares @ places**2 - (shares @ places) ** 2, 1))
