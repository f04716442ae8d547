"""Rank every probe, a block at a time, so that no whole distance matrix is ever needed."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..matchers.algebra import Floats, nearest_per_label
from ..threads import cores, side_by_side
from . import metrics
from .splits import Gallery, Mask, Rows, Split, Texts

_PAIRS_COMPARED, _PAIRS_RANKED = 1 << 25, 1 << 20  # at once
MOST_IMPOSTORS = (
    1 << 25
)  # past this many probe-person pairs, the ROC takes them from an even sample of probes


@dataclass
class Trial:
    """One gallery's entries, which are its walks or its people.

    compare: from positions among the split's usable probes, to their distances from every entry.
    probes_per_thread: if given, several threads may call `compare` at once, with so many probes each.
    """

    owners: Texts
    compare: Callable[[Rows], Floats]
    probes_per_thread: int | None = None


def _asked(split: Split, gallery: Gallery) -> tuple[Rows, Rows]:
    """The usable probes that this gallery is asked about, and each probe's place among the usable."""
    usable = split.labels.usable[split.probes]
    return np.flatnonzero(split.asked(gallery) & usable), np.cumsum(usable) - 1


def blocks(split: Split, gallery: Gallery, trial: Trial) -> Iterator[tuple[Rows, Floats]]:
    """Positions among the split's probes, and their distances."""
    asked, among_usable = _asked(split, gallery)
    for block in np.array_split(asked, len(asked) * len(trial.owners) // _PAIRS_COMPARED + 1):
        if block.size:
            yield block, trial.compare(among_usable[block])


class Tally:
    """Arrays of shape (galleries, probes), over every probe of the split, with a template or not."""

    def __init__(self, split: Split, trials: Iterable[Trial], ranks_only: bool = False) -> None:
        self.split, shape = split, (len(split.galleries), len(split.probes))
        self.ranks, self.genuine, self.least = np.full((3, *shape), np.inf)
        self.precisions, self.last_precisions = np.zeros((2, *shape))
        self.chosen = np.zeros(shape, split.labels.subjects.dtype)
        self.impostors: dict[str, list[Floats]] = {name: [] for name in split.probe_sets if not ranks_only}
        people = len(np.unique(split.people[split.enrolled]))
        self._sampling = int(self.counted().sum()) * people // MOST_IMPOSTORS + 1
        with ThreadPoolExecutor(min(cores(), 8)) as pool:
            for index, trial in enumerate(trials):
                if trial.probes_per_thread:
                    self._rank_side_by_side(index, trial, trial.probes_per_thread)
                    continue
                entries = _Entries(trial.owners)
                for probes, distances in blocks(split, split.galleries[index], trial):
                    count = min(distances.size // _PAIRS_RANKED + 1, len(probes))
                    parts = np.array_split(probes, count), np.array_split(distances, count)
                    list(pool.map(partial(self._rank, index, entries), *parts))

    def _rank_side_by_side(self, index: int, trial: Trial, size: int) -> None:
        """Each thread ranks its own distances while they are in the cache, and waits for no other."""
        entries, (asked, among_usable) = (
            _Entries(trial.owners),
            _asked(self.split, self.split.galleries[index]),
        )

        def rank(start: int) -> None:
            probes = asked[start : start + size]
            self._rank(index, entries, probes, trial.compare(among_usable[probes]))

        side_by_side(rank, range(0, len(asked), size))

    def _rank(self, index: int, entries: "_Entries", probes: Rows, distances: Floats) -> None:
        split, rows, others = self.split, np.arange(len(probes))[:, None], distances.copy()
        columns = entries.of(split.labels.subjects[split.probes[probes]])
        real = columns >= 0
        own = np.where(real, distances[rows, columns], np.inf)
        if split.protocol.pooled and split.protocol.cross_view:
            # The probe's own entries from its own camera are neither right nor wrong.
            own[
                split.cameras[split.galleries[index].rows][columns]
                == split.cameras[split.probes[probes], None]
            ] = np.inf
        others[real.nonzero()[0], columns[real]] = np.inf
        rival = others.argmin(axis=1)
        for name, kept in self.impostors.items():
            sampled = self.counted(name)[index, probes] & ((probes + index) % self._sampling == 0)
            if sampled.any():
                pairs = nearest_per_label(others[sampled], entries.person_of)
                kept.append(pairs[pairs < np.inf])
        found, place = metrics.ranking(own, others), (index, probes)
        self.ranks[place], self.genuine[place], self.precisions[place], self.last_precisions[place] = found
        self.least[place] = np.minimum(found.distance, others[:, 0])
        self.chosen[place] = np.where(
            found.rank == 1, split.labels.subjects[split.probes[probes]], entries.owners[rival]
        )

    @cached_property
    def enrolled(self) -> Mask:
        """Whether the gallery has an entry of the probe's person that may count."""
        split, probes = self.split, self.split.probes
        cameras, found = split.cameras.max() + 1, []
        for gallery in split.galleries:
            count = np.bincount(split.people[gallery.rows], minlength=split.people.max() + 1)[
                split.people[probes]
            ]
            if split.protocol.pooled and split.protocol.cross_view:
                looks = split.people * cameras + split.cameras
                count -= np.bincount(looks[gallery.rows], minlength=looks.max() + 1)[looks[probes]]
            found.append(count > 0)
        return np.array(found)

    @cached_property
    def asked(self) -> dict[str, Mask]:
        """By probe set. Cross-view leaves out probes at the gallery's own view."""
        split, protocol = self.split, self.split.protocol
        other_view = (
            np.array([gallery.view for gallery in split.galleries])[:, None] != split.views[split.probes]
        )
        across = protocol.pooled | (other_view == protocol.cross_view)
        return {
            name: across
            & members
            & np.array([name in gallery.serves for gallery in split.galleries])[:, None]
            for name, members in split.probe_sets.items()
        }

    @cached_property
    def _counted(self) -> dict[str | None, Mask]:
        sets = {
            name: asked & (self.enrolled | (not self.split.protocol.skip_unmatched))
            for name, asked in self.asked.items()
        }
        return {None: np.any(list(sets.values()), axis=0), **sets}  # type: ignore[dict-item]

    def counted(self, probe_set: str | None = None) -> Mask:
        return self._counted[probe_set]

    def weights(self, picked: Mask) -> Floats:
        """For each trial picked.

        Across views, each pair of views weighs the same however many probes it has.
        """
        protocol, (galleries, probes) = self.split.protocol, picked.nonzero()
        if not (protocol.by_probe_view or (protocol.cross_view and not protocol.pooled)):
            return np.ones(len(probes))
        cells = galleries * (self.split.cameras.max() + 1) + self.split.cameras[self.split.probes[probes]]
        counts = np.bincount(cells)
        return np.asarray(counts.max(initial=0) / counts[cells])

    def percent(self, values: NDArray[Any], picked: Mask) -> float:
        return 100 * float(np.average(values[picked], weights=self.weights(picked))) if picked.any() else 0.0

    def rate(self, probe_set: str) -> float:
        return self.percent(self.ranks == 1, self.counted(probe_set))

    def subjects(self, picked: Mask) -> Rows:
        return self.split.people[self.split.probes[picked.nonzero()[1]]]


class _Entries:
    def __init__(self, owners: Texts) -> None:
        self.owners, (self._people, self.person_of) = owners, np.unique(owners, return_inverse=True)
        self._order, self._counts = np.argsort(self.person_of, kind="stable"), np.bincount(self.person_of)
        self._starts = np.cumsum(self._counts) - self._counts

    def of(self, subjects: Texts) -> Rows:
        """Each subject's columns, padded with -1."""
        people = np.minimum(np.searchsorted(self._people, subjects), len(self._people) - 1)
        counts = np.where(self._people[people] == subjects, self._counts[people], 0)
        steps = np.arange(max(counts.max(), 1))
        return np.where(
            steps < counts[:, None], self._order.take(self._starts[people, None] + steps, mode="clip"), -1
        )
