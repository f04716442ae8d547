"""What scoring returns, and its tables. Rates are percentages."""

from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, get_args

import numpy as np
from numpy.typing import NDArray

from ..errors import FastgaitError
from ..sources.clips import natural_order
from ..tables import Printable, Table
from ..text import plain

Arrays = dict[str, NDArray[Any]]
TableName = Literal["conditions", "measures", "views", "matrices"]


class Details(Protocol):
    """What lies behind one method's totals."""

    def probes(self) -> Arrays: ...
    def distances(self) -> Arrays: ...
    def embeddings(self) -> Arrays: ...


@dataclass
class Result:
    """One method on one probe set. Probes with no template or no gallery entry are in `total`, as misses."""

    method: str
    probe: str
    correct: int
    total: int
    rank1: float
    rank1_interval: tuple[float, float]
    cmc: list[float]  # rank 1 to 20
    mean_average_precision: float
    equal_error_rate: float | None
    true_accepts_at_1_percent: float | None
    roc: list[tuple[float, float]]  # (false accepts, true accepts)
    no_template: int
    no_gallery_entry: int
    rank1_enrolled: float  # among the probes that have a gallery entry
    mean_inverse_negative_penalty: float
    roc_thresholds: list[float | None]  # the largest distance accepted at each point of `roc`
    published: float | None = None


@dataclass
class Matrix:
    """Rank-1 for each probe view (rows) and gallery view (columns)."""

    method: str
    probe: str
    probe_views: list[str]
    gallery_views: list[str]
    rank1: list[list[float]]
    totals: list[int]  # probes at each probe view
    mean_without_diagonal: float


@dataclass
class ViewMeans:
    """Rank-1 for each probe view, against the other views."""

    method: str
    probe: str
    rank1: dict[str, float]
    mean: float


@dataclass
class PairedTest:
    """How far the first method's rank-1 is above the second's."""

    first: str
    second: str
    probe: str
    difference: float
    interval: tuple[float, float]
    p_value: float


@dataclass
class Scores(Printable):
    """What `score` and `evaluate` return. It prints as tables, in a notebook too. Rates are percentages.

    Attributes:
        results: one for each method and probe set, with `method`, `probe`, `correct`, `total`, `rank1`,
            `rank1_interval`, `cmc` (ranks 1 to 20), `roc` and the other keys of the JSON output.
        settings: the split, the options and the version that made it.
        matrices, probe_views: across views, rank-1 by pair of views and by probe view.
        comparisons: paired tests, with `difference`, `interval` and `p_value`.
    """

    results: list[Result]
    settings: dict[str, Any]
    matrices: list[Matrix] = field(default_factory=list)
    comparisons: list[PairedTest] = field(default_factory=list)
    copies: int = 0  # probes left out for being byte copies of other walks
    probe_views: list[ViewMeans] = field(default_factory=list)
    ranks: list[int] = field(default_factory=lambda: [5])  # those that tables show beside rank 1
    shown: list[TableName] = field(default_factory=list)  # by default, every table that says something
    notices: list[str] = field(default_factory=list)  # what is odd about the input; `notes` has them too
    _details: dict[str, Details] = field(default_factory=dict, repr=False, compare=False)

    def _of(self, method: str | None) -> Details:
        if method not in self._details and (method or len(self._details) != 1):
            raise FastgaitError(f"Name one of the methods: {', '.join(self._details)}.")
        return self._details[method or next(iter(self._details))]

    def probes(self, method: str | None = None) -> Arrays:
        """Columns for `pandas.DataFrame`, with a row for each probe in each set against each gallery.

        They are method, probe (the set), subject, take, view, gallery_view, rank, distance (to the nearest
        own entry), nearest (a person), nearest_distance and average_precision. Default: every `method`.
        """
        tables = [self._of(name).probes() for name in ([method] if method else self._details)]
        return {key: np.concatenate([table[key] for table in tables]) for key in tables[0]}

    def distances(self, method: str | None = None) -> Arrays:
        """One `method`'s `distances` (probes, gallery entries), with each side's labels, types and views."""
        return self._of(method).distances()

    def embeddings(self, method: str | None = None) -> Arrays:
        """One `method`'s `embeddings` (N, C) of gallery and probes, with `labels`, `types` and `views`."""
        return self._of(method).embeddings()

    def as_json(self) -> dict[str, Any]:
        hidden = "_details", "shown", "notices"
        public = {key: value for key, value in vars(self).items() if key not in hidden}
        return public | {"rank": self.ranks[-1], "notes": self.notes()}

    def mean(self, method: str) -> float:
        """One `method`'s rank-1 averaged over the probe sets, as the papers report it."""
        rates = [result.rank1 for result in self.results if result.method == method]
        return sum(rates) / len(rates)

    def notes(self) -> list[str]:
        """What to know before trusting the rates: probes left out, and anything odd about the input."""
        first = [result for result in self.results if result.method == self.results[0].method]
        unmatched = "left out" if self.settings.get("unmatched") == "skipped" else "counted as misses"
        counts = {
            "with no template, counted as misses": sum(r.no_template for r in first),
            f"with no gallery entry for their subject, {unmatched}": sum(r.no_gallery_entry for r in first),
            "that are byte copies of other walks, left out": self.copies,
        }
        notes = [f"Probes {cause}: {count}." for cause, count in counts.items() if count]
        if reason := self.settings.get("unofficial"):
            notes.append(f"Do not compare these rates with published ones: {reason}.")
        return [*map(plain, self.notices), *notes]

    def tables(self) -> list[Table]:
        if unknown := set(self.shown) - set(get_args(TableName)):
            raise FastgaitError(
                f"There is no table {unknown.pop()!r}. Choose from: {', '.join(get_args(TableName))}."
            )
        several = len({result.method for result in self.results}) > 1
        shown = self.shown or ["conditions"] * several + ["measures", "views", "matrices"]
        tables = [self.overview()] * ("conditions" in shown) + [self.measures()] * ("measures" in shown)
        if "views" in shown and self.probe_views:
            tables.append(self.by_view())
        for matrix in self.matrices if "matrices" in shown else ():
            mean = matrix.mean_without_diagonal
            title = f"{matrix.method}, {matrix.probe}: mean {mean:.1f} without the diagonal"
            rows: list[list[Any]] = [
                [view, *rates] for view, rates in zip(matrix.probe_views, matrix.rank1, strict=True)
            ]
            tables.append(Table(title, ["probe \\ gallery", *matrix.gallery_views], rows))
        if self.comparisons:
            rows = [[c.probe, c.difference, c.interval, f"{c.p_value:.4f}"] for c in self.comparisons]
            title = f"Rank-1 of {self.comparisons[0].first} minus {self.comparisons[0].second}"
            tables.append(Table(title, ["probe", "difference", "95% interval", "p"], rows))
        return tables

    def by_view(self) -> Table:
        views = sorted({view for row in self.probe_views for view in row.rank1}, key=natural_order)
        rows = [[r.method, r.probe, *map(r.rank1.get, views), r.mean] for r in self.probe_views]
        return Table(
            f"Rank-1 by probe view: {self.title()}", ["method", "probe", *views, "mean"], rows, labels=2
        )

    def measures(self) -> Table:
        rows: list[dict[str, Any]] = []
        for method in dict.fromkeys(result.method for result in self.results):
            own = [result for result in self.results if result.method == method]
            rows += [
                {
                    "method": method,
                    "probe": r.probe,
                    "correct": f"{r.correct}/{r.total}",
                    "rank-1": r.rank1,
                    "paper": r.published,
                    "95% CI": r.rank1_interval,
                    "enrolled": None if r.rank1_enrolled == r.rank1 else r.rank1_enrolled,
                    **{f"rank-{rank}": r.cmc[rank - 1] for rank in self.ranks if rank > 1},
                    "mAP": r.mean_average_precision,
                    "mINP": r.mean_inverse_negative_penalty if self.settings["match"] == "nearest" else None,
                    "EER": r.equal_error_rate,
                    "TAR": r.true_accepts_at_1_percent,
                }
                for r in own
            ]
            if len(own) > 1:
                published = [result.published for result in own if result.published is not None]
                mean = sum(published) / len(own) if len(published) == len(own) else None
                rows.append({"method": method, "probe": "mean", "rank-1": self.mean(method), "paper": mean})
        header = [key for key in rows[0] if any(row.get(key) is not None for row in rows)]
        return Table(self.title(), header, [[row.get(key) for key in header] for row in rows], labels=2)

    def title(self) -> str:
        views = list(filter(None, self.settings["views"]))
        seen = f" ({', '.join(views) if len(views) < 4 else f'{len(views)} views'})" * bool(views)
        title = "{dataset}, {protocol}{seen}, {gallery_subjects} people".format(seen=seen, **self.settings)
        return title + ", unofficial split" * bool(self.settings.get("unofficial"))

    def overview(self) -> Table:
        """Rank-1 of each method under each condition, beside the published rates."""
        probes = list(dict.fromkeys(result.probe for result in self.results))
        rows = []
        for method in dict.fromkeys(result.method for result in self.results):
            own = [result for result in self.results if result.method == method]
            published = [result.published for result in own if result.published is not None]
            beside = (
                [*published, sum(published) / len(own)]
                if len(published) == len(own)
                else [None] * (len(own) + 1)
            )
            rows.append([method, *(result.rank1 for result in own), self.mean(method), *beside])
        header = ["method", *probes, "mean", *(f"paper {name}" for name in [*probes, "mean"])]
        width = len(header) if any(row[-1] for row in rows) else len(probes) + 2
        return Table(f"Rank-1: {self.title()}", header[:width], [row[:width] for row in rows])

    def records(self) -> list[dict[str, Any]]:
        records = []
        for result in self.results:
            record = {
                key: value for key, value in vars(result).items() if not isinstance(value, list | tuple)
            }
            low, high = result.rank1_interval
            records.append(
                record
                | {"rank1_low": low, "rank1_high": high}
                | {f"rank{k}": result.cmc[k - 1] for k in self.ranks}
                | {"notes": " ".join(self.notes())}
            )
        return records


@dataclass
class Sweep(Printable):
    """Rank-1 for each probe set at each value of one parameter."""

    method: str
    parameter: str
    values: list[float]
    rank1: dict[str, list[float]]
    settings: dict[str, Any]

    def records(self) -> list[dict[str, Any]]:
        return [
            {"method": self.method, self.parameter: value, "probe": probe, "rank1": rates[index]}
            for index, value in enumerate(self.values)
            for probe, rates in self.rank1.items()
        ]

    def tables(self) -> list[Table]:
        rows = [
            [f"{value:g}", *rates, sum(rates) / len(rates)]
            for value, *rates in zip(self.values, *self.rank1.values(), strict=True)
        ]
        return [
            Table(
                f"Rank-1 of {self.method} against {self.parameter}",
                [self.parameter, *self.rank1, "mean"],
                rows,
            )
        ]
