"""From tallies to what users read: totals, view matrices and paired tests."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from .. import __version__
from ..errors import FastgaitError
from ..sources.clips import natural_order
from ..sources.datasets import Dataset
from . import metrics
from .comparing import paired_tests
from .partition import Partition
from .results import Matrix, PairedTest, Result, Scores, ViewMeans
from .splits import Split, why_unofficial
from .tally import Tally

LONGEST_CMC = 20
_FALSE_ACCEPTS = np.geomspace(1e-4, 1, 41).tolist()
Ranks = int | Iterable[int] | None


def described(
    split: Split, dataset: Dataset, partition: Partition | None, subjects: str | None, match: str | None
) -> dict[str, Any]:
    """The settings that every result carries."""
    changes = ["--subjects"] if subjects else []
    if match not in (None, split.protocol.match):
        changes.append("--match")
    views = (
        split.views[split.enrolled]
        if split.protocol.cross_view
        else [gallery.view for gallery in split.galleries]
    )
    return {
        "fastgait": __version__,
        "dataset": dataset.name,
        "protocol": split.name,
        "unofficial": why_unofficial(split, partition, changes) if dataset.url else None,
        "views": np.unique(views).tolist(),
        "gallery_subjects": len(np.unique(split.people[split.enrolled])),
        "subjects": subjects,
        "match": match or split.protocol.match,
        "unmatched": "skipped" if split.protocol.skip_unmatched else None,
    }


def empty_scores(split: Split, settings: dict[str, Any], rank: Ranks) -> Scores:
    if split.protocol.unlabelled_probes:
        raise FastgaitError(
            f"The probes of {split.name} have no labels to score by. Ask for --submission FILE.csv."
        )
    ranks = (
        sorted(set(rank if isinstance(rank, Iterable) else [rank] if rank is not None else []))
        or split.protocol.ranks
    )
    if not all(isinstance(k, int) and 1 <= k <= LONGEST_CMC for k in ranks):
        raise FastgaitError(
            f"The rank must lie between 1 and {LONGEST_CMC}, not {', '.join(map(str, ranks))}."
        )
    return Scores([], settings, copies=split.copies, ranks=list(ranks), notices=list(split.notices))


def add(scores: Scores, method: str, tally: Tally) -> None:
    names = [name for name in tally.split.probe_sets if tally.counted(name).any()]
    if not names:
        raise FastgaitError(
            f"No probe in {tally.split.labels.origin} has a gallery entry at a view that counts."
        )
    scores.results += [_result(tally, method, name) for name in names]
    if tally.split.protocol.cross_view:
        scores.probe_views += [_view_means(tally, method, name) for name in names]
        scores.matrices += (
            [] if tally.split.protocol.pooled else [_matrix(tally, method, name) for name in names]
        )
    tally.impostors.clear()


def _result(tally: Tally, method: str, probe_set: str) -> Result:
    split, counted = tally.split, tally.counted(probe_set)
    matched, weights, ranks = counted & tally.enrolled, tally.weights(counted), tally.ranks[counted]
    genuine, impostors = np.sort(tally.genuine[matched]), tally.impostors[probe_set]
    genuine, pairs = genuine[np.isfinite(genuine)], sum(map(len, impostors))
    others = np.sort(np.concatenate(impostors)) if impostors else genuine[:0]
    curve = metrics.roc(
        genuine,
        np.searchsorted(others, genuine.astype(others.dtype), side="right"),
        pairs,
        int(matched.sum()),
    )
    total = weights.sum()
    grid = _FALSE_ACCEPTS if pairs and genuine.size else []
    low, high = metrics.interval((ranks == 1).astype(float), tally.subjects(counted), weights)
    return Result(
        method=method,
        probe=probe_set,
        correct=int((ranks == 1).sum()),
        total=ranks.size,
        rank1=tally.rate(probe_set),
        rank1_interval=(100 * low, 100 * high),
        cmc=[100 * float(np.where(ranks <= k, weights, 0).sum() / total) for k in range(1, LONGEST_CMC + 1)],
        mean_average_precision=tally.percent(tally.precisions, matched),
        equal_error_rate=100 * curve.equal_error_rate if grid else None,
        true_accepts_at_1_percent=100 * curve.true_accepts_at(0.01) if grid else None,
        roc=[(100 * rate, 100 * curve.true_accepts_at(rate)) for rate in grid],
        no_template=int((counted & ~split.labels.usable[split.probes]).sum()),
        no_gallery_entry=int((tally.asked[probe_set] & ~tally.enrolled).sum()),
        rank1_enrolled=tally.percent(tally.ranks == 1, matched),
        mean_inverse_negative_penalty=tally.percent(tally.last_precisions, matched),
        roc_thresholds=[curve.threshold_at(rate) for rate in grid],
    )


def _by_view(split: Split, probe_set: str) -> Iterator[tuple[str, Any]]:
    views, members = split.views[split.probes], split.probe_sets[probe_set]
    for view in sorted(set(views[members].tolist()), key=natural_order):
        yield view, members & (views == view)


def _view_means(tally: Tally, method: str, probe_set: str) -> ViewMeans:
    hits, counted = tally.ranks == 1, tally.counted(probe_set)
    rates = {
        view: tally.percent(hits, counted & own)
        for view, own in _by_view(tally.split, probe_set)
        if (counted & own).any()
    }
    return ViewMeans(method, probe_set, rates, tally.rate(probe_set))


def _matrix(tally: Tally, method: str, probe_set: str) -> Matrix:
    split, views = tally.split, dict(_by_view(tally.split, probe_set))
    serving = [index for index, gallery in enumerate(split.galleries) if probe_set in gallery.serves]
    serving.sort(key=lambda index: natural_order(split.galleries[index].view))
    hits, possible = tally.ranks[serving] == 1, tally.enrolled[serving] | (not split.protocol.skip_unmatched)
    rates = [
        (100 * hits[:, own].sum(axis=1) / np.maximum(possible[:, own].sum(axis=1), 1)).tolist()
        for own in views.values()
    ]
    totals = [int(own.sum()) for own in views.values()]
    return Matrix(
        method,
        probe_set,
        list(views),
        [split.galleries[index].view for index in serving],
        rates,
        totals,
        tally.rate(probe_set),
    )


def compare(names: tuple[str, str], first: Tally, second: Tally) -> list[PairedTest]:
    """Two methods on one split."""
    hits = {
        name: (tally.ranks == 1).astype(float) for name, tally in zip(names, (first, second), strict=True)
    }
    return paired_tests(first, hits, names[1])
