"""Count a method's trials into results."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from . import metrics
from .results import Matrix, PairedTest, Result
from .splits import Split

_LONGEST_CMC = 20
_PAIRS_AT_ONCE = 1 << 21


@dataclass
class Trial:
    """The usable probes against one view's gallery."""

    view: str
    people: NDArray[np.str_]
    owners: NDArray[np.intp]  # the person of each column of `entries`
    entries: NDArray[np.floating]
    distances: NDArray[np.floating]  # (probes, people)
    truth: NDArray[np.intp]  # each probe's person, or -1 if the gallery lacks them


@dataclass
class Tally:
    """Arrays of shape (gallery views, probes), over every probe of the split, with a template or not."""

    split: Split
    ranks: NDArray[np.float64]  # infinite without a template or a gallery entry
    enrolled: NDArray[np.bool_]
    chosen: NDArray[np.str_]
    precisions: NDArray[np.float64]
    genuine: NDArray[np.float32]
    impostors: dict[str, list[NDArray[np.floating]]]  # blocks of sorted distances, by probe set

    def counted(self, probe_set: str | None = None) -> NDArray[np.bool_]:
        """Cross-view leaves out probes at the gallery's own view."""
        split = self.split
        other_view = np.array(list(split.galleries))[:, None] != split.views[split.probes]
        return (other_view == split.protocol.cross_view) & (probe_set is None or split.probe_sets[probe_set])

    def subjects(self, counted: NDArray[np.bool_]) -> NDArray[np.str_]:
        return self.split.subjects[self.split.probes[counted.nonzero()[1]]]

    def rate(self, probe_set: str) -> float:
        hits = self.ranks[self.counted(probe_set)] == 1
        return 100 * float(hits.mean()) if hits.size else 0.0

    def results(self, method: str) -> list[Result]:
        return [self._result(method, name) for name in self.split.set_names if self.counted(name).any()]

    def _result(self, method: str, probe_set: str) -> Result:
        counted = self.counted(probe_set)
        ranks, genuine, impostors = self.ranks[counted], self.genuine[counted], self.impostors[probe_set]
        genuine, pairs = genuine[np.isfinite(genuine)], sum(map(len, impostors))
        within = np.sum([np.searchsorted(part, genuine, side="right") for part in impostors], axis=0)
        curve = metrics.roc(genuine, within, pairs, int(self.enrolled[counted].sum()))
        verifiable = bool(pairs and genuine.size)
        low, high = metrics.interval((ranks == 1).astype(float), self.subjects(counted))
        grid = np.geomspace(1e-4, 1, 41)
        return Result(
            method=method,
            probe=probe_set,
            correct=int((ranks == 1).sum()),
            total=ranks.size,
            rank1=self.rate(probe_set),
            rank1_interval=(100 * low, 100 * high),
            cmc=[100 * float((ranks <= rank).mean()) for rank in range(1, _LONGEST_CMC + 1)],
            mean_average_precision=100 * float(self.precisions[counted].mean()),
            equal_error_rate=100 * curve.equal_error_rate if verifiable else None,
            true_accepts_at_1_percent=100 * curve.true_accepts_at(0.01) if verifiable else None,
            roc=[(100 * rate, 100 * curve.true_accepts_at(rate)) for rate in grid.tolist()]
            if verifiable
            else [],
            no_template=int((counted & ~self.split.usable[self.split.probes]).sum()),
            no_gallery_entry=int((counted & ~self.enrolled).sum()),
        )

    def matrices(self, method: str) -> list[Matrix]:
        split, matrices = self.split, []
        views = split.views[split.probes]
        for name in split.set_names:
            probe_views = sorted(set(views[split.probe_sets[name]].tolist()))
            cells = [self.ranks[:, (split.probe_sets[name]) & (views == view)] == 1 for view in probe_views]
            rates = 100 * np.array([cell.mean(axis=1) for cell in cells])
            across = rates[np.array(probe_views)[:, None] != np.array(list(split.galleries))]
            if across.size:
                totals = [cell.shape[1] for cell in cells]
                matrices.append(
                    Matrix(
                        method,
                        name,
                        probe_views,
                        list(split.galleries),
                        rates.tolist(),
                        totals,
                        float(across.mean()),
                    )
                )
        return matrices


def tally(split: Split, trials: Iterable[Trial], ranks_only: bool = False) -> Tally:
    shape = len(split.galleries), len(split.probes)
    found = Tally(
        split,
        np.full(shape, np.inf),
        np.zeros(shape, bool),
        np.zeros(shape, split.subjects.dtype),
        np.zeros(shape),
        np.full(shape, np.nan, np.float32),
        {name: [] for name in split.set_names},
    )
    usable = np.flatnonzero(split.usable[split.probes])
    for index, trial in enumerate(trials):
        known = trial.truth >= 0
        found.ranks[index, usable] = np.where(known, metrics.ranks(trial.distances, trial.truth), np.inf)
        if ranks_only:
            continue
        found.enrolled[index] = np.isin(split.subjects[split.probes], trial.people)
        found.chosen[index, usable] = trial.people[trial.distances.argmin(axis=1)]
        found.genuine[index, usable[known]] = trial.distances[known.nonzero()[0], trial.truth[known]]
        if trial.entries is trial.distances:
            found.precisions[index] = 1 / found.ranks[index]
        else:
            found.precisions[index, usable] = metrics.average_precisions(
                trial.entries, trial.truth[:, None] == trial.owners
            )
        for name, parts in found.impostors.items():
            picked = np.flatnonzero(found.counted(name)[index, usable])
            blocks = np.array_split(picked, len(picked) * len(trial.people) // _PAIRS_AT_ONCE + 1)
            with ThreadPoolExecutor() as pool:
                parts += pool.map(partial(_impostors, trial), blocks)
    return found


def _impostors(trial: Trial, probes: NDArray[np.intp]) -> NDArray[np.floating]:
    """These probes' distances to other people, sorted."""
    others, own = trial.distances[probes], trial.truth[probes]
    others[own >= 0, own[own >= 0]] = np.inf
    others = others.reshape(-1)
    others.sort()
    return others[: others.size - int((own >= 0).sum())]


def compare(names: tuple[str, str], first: Tally, second: Tally) -> list[PairedTest]:
    comparisons = []
    for name in [*first.split.set_names, None]:
        counted = first.counted(name)
        if counted.any():
            gains, subjects = (
                (first.ranks[counted] == 1) - (second.ranks[counted] == 1).astype(float),
                first.subjects(counted),
            )
            low, high = metrics.interval(gains, subjects)
            p_value = metrics.paired_p_value(gains, subjects)
            comparisons.append(
                PairedTest(*names, name or "all", 100 * float(gains.mean()), (100 * low, 100 * high), p_value)
            )
    return comparisons
