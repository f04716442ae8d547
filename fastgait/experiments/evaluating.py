"""Score a user's own models, from their embeddings or distances."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, get_args

import numpy as np

from ..errors import FastgaitError
from ..evaluation import comparing, details, runs, summary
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
from .embedding_files import Models, files, models, runs_of, unused
from .embeddings import Embeddings, Given
from .memory import keep_freed_memory

_HELD_FILES = 2  # more are read again when their arrays are asked for, so that memory does not grow with them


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


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_size, path.stat().st_mtime_ns) if path.exists() else None


def _read_again(
    read: Callable[[], Embeddings], path: Path, stamp: object, part: Split
) -> "nullcontext[_AtHand]":
    if _stamp(path) != stamp:
        raise FastgaitError(f"{path} has changed since it was scored. Score it again.")
    return _AtHand(read(), part).opened()


class _Comparison:
    """Scores that grow a row at a time. The first file sets the protocol and the walks for all."""

    scores: Scores
    first: Tally

    def __init__(self, rank: summary.Ranks, hold: bool, protocol: str | None, **options: Any) -> None:
        self.rank, self.hold, self.protocol, self.options = rank, hold, protocol, options
        self.hits: dict[str, Floats] = {}  # the share of each row's runs that rank each probe first
        self._first_name: str | None = None

    def add_model(self, name: str, given: list[Given]) -> None:
        if len(given) == 1:
            self.hits[name] = self._add_run(name, given[0])
            return
        apart = Scores([], {})
        hits = [self._add_run(f"{name} run {number}", run, apart) for number, run in enumerate(given, 1)]
        self.hits[name] = np.mean(hits, axis=0)
        runs.add_mean(self.scores, name, apart, self.first, self.hits[name])

    def _add_run(self, label: str, given: Given, into: Scores | None = None) -> Floats:
        model, part, settings = _opened(given, label, protocol=self.protocol, **self.options)
        if self._first_name is None:
            self.scores, self.protocol = summary.empty_scores(part, settings, self.rank), part.name
        into = into or self.scores
        tally = Tally(part, model.trials(part))
        found, earlier = model.notices + embedding_checks.about_rows(model, tally), len(into.results)
        summary.add(into, label, tally)
        found += embedding_checks.about_rates(model, tally, into.results[earlier:])
        self._notice([*part.notices, *(f"{model.origin}: {notice}" for notice in found)])
        reopen: Callable[[], Any] = _AtHand(model, part).opened
        if not self.hold and (paths := files([given])):
            read = partial(Embeddings, paths[0], label, model.dataset, model.metric)
            reopen = partial(_read_again, read, paths[0], _stamp(paths[0]), part)
        self.scores._details[label] = details.Details(label, tally, reopen)
        return self._hits(model.origin, tally)

    def add_cached(self, cache: PathLike, methods: list[str], model: PathLike | None) -> dict[str, str]:
        """Returns each method's name in the table."""
        from .scoring import study

        shared = {key: value for key, value in self.options.items() if key not in ("dataset", "metric")}
        labels = {}
        with study(cache, protocol=self.protocol, model=model, **shared) as opened:
            self._notice(opened.experiment.split.notices)
            for method, tally in opened.tallies(opened.methods(methods)):
                label = labels[method] = f"{method} (built in)" if method in self.hits else method
                summary.add(self.scores, label, tally)
                self.scores._details[label] = opened.details(label, method, tally)
                self.hits[label] = self._hits(f"{method} in {cache}", tally)
        return labels

    def _notice(self, notices: list[str]) -> None:
        self.scores.notices = list(dict.fromkeys([*self.scores.notices, *notices]))

    def _hits(self, name: str, tally: Tally) -> Floats:
        if self._first_name is None:
            self._first_name, self.first = name, tally
        return comparing.aligned_hits((self._first_name, name), self.first.split, tally).astype(float)


def _baseline_row(against: Given, rows: dict[str, list[Given]], alone: bool) -> str | None:
    """The name of the row that `against` means, which is added if it is new. None for a cached method."""
    if not alone:
        if isinstance(against, str) and against in rows:
            return against
        paths = set(files(runs_of(models(against))))
        for name, given in rows.items():
            if any(run is against for run in given) or paths & set(files(given)):
                return name
    if isinstance(against, str) and not Path(against).suffix and not Path(against).exists():
        return None
    if isinstance(against, str | os.PathLike):
        (name, given), *others = models(against).items()
        if others:
            raise FastgaitError(f"{against} matches several models. Test against one.")
        name = str(against) if name in rows else name
    else:
        name, given = "other", [against]
    name = unused(name, rows)
    rows[name] = given
    return name


def evaluate(
    embeddings: Models,
    dataset: str | None = None,
    *,
    protocol: str | None = None,
    partition: PathLike | None = None,
    metric: Metric = "euclidean",
    name: str | None = None,
    methods: str | Iterable[str] = (),
    against: Given | None = None,
    cache: PathLike = DEFAULT_CACHE,
    model: PathLike | None = None,
    view: str | None = None,
    subjects: str | None = None,
    rank: summary.Ranks = None,
    tables: Iterable[TableName] = (),
    datasets_file: PathLike | None = None,
) -> Scores:
    """Score your own models. Nothing is fitted, and each probe is matched to single gallery walks.

    Args:
        embeddings: an .npz file or a dict. It holds `embeddings`, (N, C) or (N, C, parts), or `distances`
            (N, N), with N `labels`, `types` and `views`. A (probes, gallery) matrix has `probe_labels`,
            `gallery_labels` and so on instead. `roles` may say "gallery" or name a probe set for each row.
            For several models, give a list of those, or a dict from each model's name to its runs.
            In a list, files whose paths differ only as in "seed1" and "seed2" are runs of one model.
        dataset: whose protocol applies. Without one, `roles` do, or else half of each person's types enrol.
        protocol: default: the data set's benchmark.
        partition: the listed split, in OpenGait's JSON format.
        metric: "euclidean" or "cosine", averaged over the parts.
        name: of a single model, for tables. Default: the file's.
        methods: cached methods to show beside them.
        against: what every other row is tested against: a row's name, more embeddings, or a cached method.
        cache: holds those methods.
        model: "builtin", or a file from `train`, to show `anyview` with it too.
        view, subjects, rank, tables, datasets_file: as in `score`.

    Example:
        scores = fastgait.evaluate("mine.npz", "casia-b", against="baseline.npz")
    """
    keep_freed_memory()
    rows, cached = models(embeddings, name), [methods] if isinstance(methods, str) else list(methods)
    if model is not None:
        cached.append("anyview")
    baseline = None
    if against is not None:
        baseline = _baseline_row(against, rows, alone=len(rows) == 1 and not cached)
        if baseline is None:
            if not Path(cache).exists():
                raise FastgaitError(
                    f"{against} is none of the rows ({', '.join(rows)}), and there is no cache {cache} "
                    "to hold such a method."
                )
            cached.append(str(against))
    comparison = _Comparison(
        rank,
        len(runs_of(rows)) <= _HELD_FILES,
        protocol,
        dataset=dataset,
        metric=metric,
        partition=partition,
        view=view,
        subjects=subjects,
        datasets_file=datasets_file,
    )
    for label, given in rows.items():
        comparison.add_model(label, given)
    labels = comparison.add_cached(cache, cached, model) if cached else {}
    scores = comparison.scores
    scores.shown = list(tables)
    if against is not None:
        if baseline is None and against not in labels:
            raise FastgaitError(f"Test against one of the rows: {', '.join(comparison.hits)}.")
        baseline = baseline or labels[str(against)]
        scores.comparisons = comparing.paired_tests(comparison.first, comparison.hits, baseline)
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
