"""Score a user's own model, from its embeddings or distances."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from ..errors import FastgaitError
from ..evaluation import details, summary
from ..evaluation.partition import read_partition
from ..evaluation.results import Scores, TableName
from ..evaluation.splits import Split, split
from ..evaluation.tally import Tally, Trial
from ..matchers.algebra import Floats, Rows
from ..matchers.plain import Metric
from ..settings import DEFAULT_CACHE, PathLike
from ..sources.datasets import choose_dataset, load_datasets
from ..store.files import check_name, save_privately
from ..tables import as_csv
from . import embedding_checks
from .embeddings import Embeddings, Given


def _opened(
    given: Given,
    name: str,
    dataset: str | None,
    *,
    protocol: str | None,
    partition: PathLike | None,
    metric: Metric = "euclidean",
    view: str | None = None,
    subjects: str | None = None,
    datasets_file: PathLike | None = None,
) -> tuple[Embeddings, Split, dict[str, Any]]:
    if metric not in get_args(Metric):
        raise FastgaitError(f"The metric must be 'euclidean' or 'cosine', not {metric!r}.")
    chosen = choose_dataset(
        load_datasets(Path(datasets_file) if datasets_file else None), dataset or "opengait"
    )
    listed = read_partition(Path(partition)) if partition else None
    own = Embeddings(given, name, chosen, metric)
    protocol = protocol or ("pooled" if dataset is None and view is None else chosen.benchmark)
    part = split(own.labels, chosen, protocol, view, subjects, listed, fitting=False)
    return (
        own,
        part,
        summary.described(part, chosen, listed, subjects, None) | {"match": "nearest", "metric": metric},
    )


@dataclass
class _AtHand:
    model: Embeddings
    split: Split

    def opened(self) -> "nullcontext[_AtHand]":
        return nullcontext(self)

    def trials(self) -> Iterator[Trial]:
        return self.model.trials(self.split)

    def embedded(self, rows: Rows) -> Floats:
        return self.model.embedded(rows)


def _name(given: Given, otherwise: str) -> str:
    return Path(given).stem if isinstance(given, str | os.PathLike) else otherwise


def evaluate(
    embeddings: Given,
    dataset: str | None = None,
    *,
    protocol: str | None = None,
    partition: PathLike | None = None,
    metric: Metric = "euclidean",
    name: str | None = None,
    against: Given | None = None,
    cache: PathLike = DEFAULT_CACHE,
    view: str | None = None,
    subjects: str | None = None,
    rank: summary.Ranks = None,
    tables: Iterable[TableName] = (),
    datasets_file: PathLike | None = None,
) -> Scores:
    """Score your own model. Nothing is fitted, and each probe is matched to single gallery walks.

    Args:
        embeddings: an .npz file or a dict. It holds `embeddings`, (N, C) or (N, C, parts), or `distances`
            (N, N), with N `labels`, `types` and `views`. A (probes, gallery) matrix has `probe_labels`,
            `gallery_labels` and so on instead. `roles` may say "gallery" or name a probe set for each row.
        dataset: whose protocol applies. Without one, `roles` do, or else half of each person's types enrol.
        protocol: default: the data set's benchmark.
        partition: the listed split, in OpenGait's JSON format.
        metric: "euclidean" or "cosine", averaged over the parts.
        name: for tables. Default: the file's.
        against: for a paired test: more embeddings, or the name of a method.
        cache: holds that method.
        view, subjects, rank, tables, datasets_file: as in `score`.

    Example:
        scores = fastgait.evaluate("mine.npz", "casia-b", against="baseline.npz")
    """
    shared: dict[str, Any] = {
        "partition": partition,
        "view": view,
        "subjects": subjects,
        "datasets_file": datasets_file,
    }
    name = name or _name(embeddings, "model")
    own, part, settings = _opened(embeddings, name, dataset, protocol=protocol, metric=metric, **shared)
    scores = summary.empty_scores(part, settings, rank)
    scores.shown = list(tables)

    def add(label: str, model: Embeddings, rule: Split) -> Tally:
        tally = Tally(rule, model.trials(rule))
        found, earlier = model.notices + embedding_checks.about_rows(model, tally), len(scores.results)
        summary.add(scores, label, tally)
        found += embedding_checks.about_rates(model, tally, scores.results[earlier:])
        notices = [*scores.notices, *rule.notices, *(f"{model.origin}: {notice}" for notice in found)]
        scores.notices = list(dict.fromkeys(notices))
        scores._details[label] = details.Details(label, tally, _AtHand(model, rule).opened)
        return tally

    first = add(name, own, part)
    if against is None:
        return scores
    other = _name(against, "other")
    if not isinstance(against, str) or Path(against).suffix or Path(against).exists():
        other = other if other != name else str(against) if other != "other" else "second"
        other += " again" * (other == name)
        second = add(
            other, *_opened(against, other, dataset, protocol=part.name, metric=metric, **shared)[:2]
        )
    else:
        from .scoring import study

        other = against + " (built in)" * (against == name)
        with study(cache, protocol=part.name, **shared) as opened:
            ((_, second),) = opened.tallies([against])
            summary.add(scores, other, second)
            scores._details[other] = opened.details(other, against, second)
    scores.comparisons = summary.compare((name, other), first, second)
    return scores


def submission(
    out: PathLike,
    embeddings: Given | None = None,
    *,
    dataset: str = "grew",
    method: str | None = None,
    model: PathLike | None = None,
    cache: PathLike = DEFAULT_CACHE,
    partition: PathLike | None = None,
    metric: Metric = "euclidean",
) -> Path:
    """Write the CSV file that GREW's server scores.

    Args:
        out: a .csv file.
        embeddings, dataset, partition, metric: as in `evaluate`.
        method, model, cache: a cached method, as in `score`, in place of embeddings.

    Example:
        fastgait.submission("submission.csv", "grew.npz")
    """
    check_name(Path(out), ".csv")
    if embeddings is not None:
        own, part, _ = _opened(
            embeddings, "model", dataset, protocol="submission", partition=partition, metric=metric
        )
        rows = details.submission(part, own.trials(part))
        for notice in [*part.notices, *(f"{own.origin}: {notice}" for notice in own.notices)]:
            logging.getLogger("fastgait").warning("%s", notice)
    else:
        from .scoring import study

        with study(cache, protocol="submission", partition=partition, model=model) as opened:
            names = opened.methods(method or ())
            if len(names) > 1:
                raise FastgaitError(
                    f"A submission is of one method. Choose with --method: {', '.join(names)}."
                )
            experiment = opened.experiment
            rows = details.submission(
                experiment.split, experiment.run(experiment.method(names[0]), opened.fusion_lambda)
            )
    save_privately(Path(out), as_csv(rows).encode())
    return Path(out)
