"""Several runs of one model, such as one for each seed, as one row of results."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean, stdev
from typing import Any

import numpy as np

from . import metrics
from .metrics import Floats
from .results import Matrix, Result, Scores, ViewMeans
from .tally import Tally

_COUNTS = "correct", "total", "no_template", "no_gallery_entry"
_RATES = (
    "rank1",
    "cmc",
    "mean_average_precision",
    "equal_error_rate",
    "true_accepts_at_1_percent",
    "rank1_enrolled",
    "mean_inverse_negative_penalty",
)


def add_mean(scores: Scores, method: str, runs: Scores, tally: Tally, hits: Floats) -> None:
    """`hits` holds, in the order of `tally`, the share of the runs that ranked each probe first."""
    scores.results += [_result(method, alike, tally, hits) for alike in _by_probe_set(runs.results)]
    scores.probe_views += [_view_means(method, alike) for alike in _by_probe_set(runs.probe_views)]
    scores.matrices += [_matrix(method, alike) for alike in _by_probe_set(runs.matrices)]


def _by_probe_set(items: list[Any]) -> Iterator[list[Any]]:
    for probe in dict.fromkeys(item.probe for item in items):
        yield [item for item in items if item.probe == probe]


def _mean(runs: list[Any], field: str) -> Any:
    """Of numbers or of lists. None if any run lacks it."""
    values = [getattr(run, field) for run in runs]
    return None if None in values else np.mean(values, axis=0).tolist()


def _result(method: str, runs: list[Result], tally: Tally, hits: Floats) -> Result:
    counted = tally.counted(runs[0].probe)
    low, high = metrics.interval(hits[counted], tally.subjects(counted), tally.weights(counted))
    roc = list(map(tuple, _mean(runs, "roc"))) if all(run.roc for run in runs) else []
    combined: dict[str, Any] = {field: _mean(runs, field) for field in _RATES}
    combined |= {field: sum(getattr(run, field) for run in runs) for field in _COUNTS}
    return replace(
        runs[0],
        method=method,
        rank1_interval=(100 * low, 100 * high),
        roc=roc,
        roc_thresholds=[None] * len(roc),  # each run has its own scale of distances
        rank1_sd=stdev(run.rank1 for run in runs),
        runs=runs,
        **combined,
    )


def _view_means(method: str, runs: list[ViewMeans]) -> ViewMeans:
    # Runs have the same views in the same order, though they may spell them differently.
    rates = map(fmean, zip(*(run.rank1.values() for run in runs), strict=True))
    return ViewMeans(
        method, runs[0].probe, dict(zip(runs[0].rank1, rates, strict=True)), _mean(runs, "mean"), runs
    )


def _matrix(method: str, runs: list[Matrix]) -> Matrix:
    return replace(
        runs[0],
        method=method,
        rank1=_mean(runs, "rank1"),
        totals=np.sum([run.totals for run in runs], axis=0).tolist(),
        mean_without_diagonal=_mean(runs, "mean_without_diagonal"),
    )
