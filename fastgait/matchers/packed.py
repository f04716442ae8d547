"""Distances between very many embeddings, in 16 bits."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import kernels
from ..threads import side_by_side
from .algebra import Floats, Rows
from .plain import Metric, Vectors

# Packing saves about a second of one core at this many multiplications, which pays for loading its kernel.
_WORTH_PACKING = 2e11
_PROBES_AT_ONCE = 240  # more read the gallery less often, and fit a core's own cache less well


def vectors_for(embeddings: NDArray[Any], metric: Metric, rows: Rows, pairs: int) -> Vectors:
    """The quicker way to compare so many pairs of these `rows`."""
    if pairs * embeddings[0].size >= _WORTH_PACKING and kernels.can_pack():
        return PackedVectors(embeddings, metric, rows)
    return Vectors(embeddings, metric, rows)


@dataclass
class _Panels:
    packed: Floats
    count: int


class PackedVectors(Vectors):
    """Rounded to 16-bit integers, which moves a distance by about 1e-5 of the vectors' lengths."""

    probes_per_thread = _PROBES_AT_ONCE

    def _stored_length(self, length: int) -> int:
        return kernels.packed_length(length)

    def _store(self, centred: Floats, into: Floats) -> None:
        kernels.pack(np.ascontiguousarray(centred, np.float32), self._metric == "cosine", into)

    def as_gallery(self, rows: Rows) -> _Panels:
        return _Panels(kernels.in_panels(self.prepared(rows)), len(rows))

    def distances(self, probes: Floats, gallery: _Panels) -> Floats:
        out = np.empty((probes.shape[1], gallery.count), np.float32)

        def fill(start: int) -> None:
            rows = slice(start, start + _PROBES_AT_ONCE)
            sums = kernels.summed_distances(probes[:, rows], gallery.packed, self._metric == "euclidean")
            np.multiply(sums[:, : gallery.count], self._to_mean, out=out[rows])

        if len(out) <= _PROBES_AT_ONCE:
            fill(0)
        else:
            side_by_side(fill, range(0, len(out), _PROBES_AT_ONCE))
        return out
