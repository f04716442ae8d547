"""What lies behind a method's totals, as arrays."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ..errors import FastgaitError
from .results import Arrays
from .splits import Rows, Split
from .tally import Tally, Trial, blocks

_MOST_DISTANCES = 1 << 30
_SUBMITTED = 20


class Model(Protocol):
    """A method on a cache, or the user's own arrays."""

    def trials(self) -> Iterable[Trial]: ...
    def embedded(self, rows: Rows) -> NDArray[Any]: ...


@dataclass
class Details:
    """Distances and embeddings are large, so they are computed again when they are asked for."""

    method: str
    tally: Tally
    model: Callable[[], AbstractContextManager[Model]]

    def probes(self) -> Arrays:
        tally, split = self.tally, self.tally.split
        sets, galleries, probes = np.stack([tally.counted(name) for name in split.probe_sets]).nonzero()
        rows, place = split.probes[probes], (galleries, probes)
        return {
            "method": np.full(len(rows), self.method),
            "probe": np.array(list(split.probe_sets))[sets],
            "subject": split.labels.subjects[rows],
            "take": split.labels.takes[rows],
            "view": split.labels.views[rows],
            "gallery_view": np.array([gallery.view for gallery in split.galleries])[galleries],
            "rank": tally.ranks[place],
            "distance": tally.genuine[place],
            "nearest": tally.chosen[place],
            "nearest_distance": tally.least[place],
            "average_precision": tally.precisions[place],
        }

    def distances(self) -> Arrays:
        split = self.tally.split
        usable, matrices, columns = split.labels.usable[split.probes], [], []
        if (size := int(usable.sum()) * len(split.enrolled)) > _MOST_DISTANCES:
            raise FastgaitError(
                f"The matrix would hold {size:,} distances, past the limit of {_MOST_DISTANCES:,}."
            )
        with self.model() as model:
            for gallery, trial in zip(split.galleries, model.trials(), strict=True):
                matrices.append(trial.compare(np.arange(usable.sum())))
                labels = _labels(split, gallery.rows)
                if not np.array_equal(trial.owners, labels["labels"]):
                    count = len(trial.owners)
                    labels = {
                        "labels": trial.owners,
                        "types": np.full(count, "mean"),
                        "views": np.full(count, gallery.view),
                    }
                columns.append(labels)
        # Probe sets with galleries of their own may share walks.
        order = np.concatenate(
            [g.rows[: len(c["labels"])] for g, c in zip(split.galleries, columns, strict=True)]
        )
        kept = np.sort(np.unique(order, return_index=True)[1])
        return {
            "distances": np.hstack(matrices)[:, kept],
            **{f"probe_{key}": value for key, value in _labels(split, split.probes[usable]).items()},
            **{f"gallery_{key}": np.concatenate([c[key] for c in columns])[kept] for key in columns[0]},
        }

    def embeddings(self) -> Arrays:
        split = self.tally.split
        rows = np.union1d(split.enrolled, split.probes[split.labels.usable[split.probes]])
        with self.model() as model:
            return {"embeddings": model.embedded(rows), **_labels(split, rows)}


def _labels(split: Split, rows: Rows) -> Arrays:
    labels = split.labels
    return {"labels": labels.subjects[rows], "types": labels.takes[rows], "views": labels.views[rows]}


def submission(split: Split, trials: Iterable[Trial]) -> list[list[Any]]:
    """GREW's rows: each probe's video, and the people of its 20 nearest gallery walks."""
    (gallery,), (trial,) = split.galleries, trials
    people = [int(name) if name.isdecimal() else name for name in trial.owners.tolist()]
    if len(people) < _SUBMITTED:
        raise FastgaitError(
            f"A submission needs {_SUBMITTED} gallery walks, and {split.labels.origin} has {len(people)}."
        )
    # A probe with no template must still have a row.
    nearest = np.tile(np.arange(_SUBMITTED), (len(split.probes), 1))
    for probes, distances in blocks(split, gallery, trial):
        some = np.argpartition(distances, _SUBMITTED - 1, axis=1)[:, :_SUBMITTED]
        nearest[probes] = np.take_along_axis(some, np.take_along_axis(distances, some, 1).argsort(axis=1), 1)
    videos = [take.rpartition("/")[2] for take in split.labels.takes[split.probes].tolist()]
    header = ["videoId", *(f"rank{k}" for k in range(1, _SUBMITTED + 1))]
    return [
        header,
        *(
            [video, *(people[entry] for entry in row)]
            for video, row in zip(videos, nearest.tolist(), strict=True)
        ),
    ]
