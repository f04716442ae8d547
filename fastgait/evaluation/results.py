"""What scoring returns, and its tables. Rates are percentages."""

import statistics
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, get_args

import numpy as np
from numpy.typing import NDArray

from ..errors import FastgaitError
from ..sources.clips import natural_order
from ..tables import Printable, Rate, Table
from ..text import plain
from .spelling import name_key
from .tally import Tally

Arrays = dict[str, NDArray[Any]]
TableName = Literal["conditions", "measures", "views", "matrices"]
_LEVEL = 0.05  # tables mark a difference whose corrected p is below it


class Details(Protocol):
    """What lies behind one method's totals."""

    tally: Tally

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
    # Of several runs, the rates above are means, and the counts are sums.
    rank1_sd: float | None = None
    runs: list["Result"] = field(default_factory=list)

    def each_run(self) -> list["Result"]:
        return self.runs or [self]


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
    runs: list["ViewMeans"] = field(default_factory=list)


@dataclass
class PairedTest:
    """How far the first method's rank-1 is above the second's."""

    first: str
    second: str
    probe: str
    difference: float
    interval: tuple[float, float]
    p_value: float
    p_holm: float  # corrected for all the tests of one result


def _rate(values: Iterable[float | None]) -> Rate | None:
    """From each run's value."""
    known = [value for value in values if value is not None]
    if not known:
        return None
    return Rate(statistics.fmean(known), statistics.stdev(known) if len(known) > 1 else None)


def _mark_best(rows: list[list[Any]], lowest: int | None = None) -> None:
    """In each column of rates; all that print alike share the mark. The column `lowest` holds errors."""
    for index, column in enumerate(zip(*rows, strict=True)):
        rates = [value for value in column if isinstance(value, Rate)]
        if len(rates) > 1:
            best = (min if index == lowest else max)(round(rate.value, 1) for rate in rates)
            for rate in rates:
                rate.best = round(rate.value, 1) == best


@dataclass
class Scores(Printable):
    """What `score` and `evaluate` return. It prints as tables, in a notebook too. Rates are percentages.

    Attributes:
        results: one for each method and probe set, with `method`, `probe`, `correct`, `total`, `rank1`,
            `rank1_interval`, `cmc` (ranks 1 to 20), `roc` and the other keys of the JSON output. A model
            with several `runs` has their mean rates, their summed counts, and `rank1_sd`.
        settings: the split, the options and the version that made it.
        matrices, probe_views: across views, rank-1 by pair of views and by probe view.
        comparisons: paired tests, with `difference`, `interval`, `p_value` and the corrected `p_holm`.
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

    def _methods(self) -> list[str]:
        return list(dict.fromkeys(result.method for result in self.results))

    def _own(self, method: str | None) -> list[Result]:
        return [result for result in self.results if result.method == method]

    def _of(self, method: str | None) -> Details:
        if method not in self._details and (method or len(self._details) != 1):
            raise FastgaitError(f"Name one of the methods: {', '.join(self._details)}.")
        return self._details[method or next(iter(self._details))]

    def probes(self, method: str | None = None) -> Arrays:
        """Columns for `pandas.DataFrame`, with a row for each probe in each set against each gallery.

        They are method, probe (the set), subject, take, view, gallery_view, rank, distance (to the nearest
        own entry), nearest (a person), nearest_distance and average_precision. Default: every `method`.
        """
        names = [run.method for run in self._own(method)[0].runs] if method in self._methods() else []
        tables = [self._of(name).probes() for name in names or ([method] if method else self._details)]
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
        rates = [result.rank1 for result in self._own(method)]
        return sum(rates) / len(rates)

    def notes(self) -> list[str]:
        """What to know before trusting the rates: probes left out, and anything odd about the input."""
        first = [result.each_run()[0] for result in self._own(self.results[0].method)]
        unmatched = "left out" if self.settings.get("unmatched") == "skipped" else "counted as misses"
        counts = {
            "with no template, counted as misses": sum(r.no_template for r in first),
            f"with no gallery entry for their subject, {unmatched}": sum(r.no_gallery_entry for r in first),
            "that are byte copies of other walks, left out": self.copies,
        }
        notes = [f"Probes {cause}: {count}." for cause, count in counts.items() if count]
        for method in self._methods():
            if runs := self._own(method)[0].runs:
                notes.append(f"{plain(method)} is the mean of {len(runs)} runs.")
        if reason := self.settings.get("unofficial"):
            notes.append(f"Do not compare these rates with published ones: {reason}.")
        return [*map(plain, self.notices), *notes]

    def tables(self) -> list[Table]:
        if unknown := set(self.shown) - set(get_args(TableName)):
            raise FastgaitError(
                f"There is no table {unknown.pop()!r}. Choose from: {', '.join(get_args(TableName))}."
            )
        several = len(self._methods()) > 1 or bool(self.results[0].runs)
        shown: list[str] = list(self.shown or ("measures", "views", "matrices"))
        if several and not self.shown:
            shown.append("conditions")
        tables = []
        if "conditions" in shown:
            tables.append(self.overview())
        if "measures" in shown:
            tables.append(self.measures())
        if "views" in shown and self.probe_views:
            tables.append(self.by_view())
        for matrix in self.matrices if "matrices" in shown else ():
            mean = matrix.mean_without_diagonal
            title = f"{matrix.method}, {matrix.probe}: mean {mean:.1f} without the diagonal"
            rows: list[list[Any]] = [
                [view, *rates] for view, rates in zip(matrix.probe_views, matrix.rank1, strict=True)
            ]
            tables.append(Table(title, ["probe \\ gallery", *matrix.gallery_views], rows, wide=True))
        if self.comparisons:
            tables.append(self.paired_tests())
        return tables

    def paired_tests(self) -> Table:
        header = ["method", "probe", "difference", "95% interval", "p", "Holm p"]
        rows = [
            [c.first, c.probe, c.difference, c.interval, f"{c.p_value:.4f}", f"{c.p_holm:.4f}"]
            for c in self.comparisons
        ]
        first, second = self.comparisons[0].first, self.comparisons[0].second
        if first == self.comparisons[-1].first:
            return Table(f"Rank-1 of {first} minus {second}", header[1:], [row[1:] for row in rows])
        return Table(f"Rank-1 of each method minus {second}", header, rows, labels=2, wide=True)

    def _test(self, result: Result) -> PairedTest | None:
        return next(
            (c for c in self.comparisons if (c.first, c.probe) == (result.method, result.probe)), None
        )

    def _rank1(self, result: Result) -> Rate:
        test = self._test(result)
        return Rate(result.rank1, result.rank1_sd, significant=test is not None and test.p_holm < _LEVEL)

    def _mean_rank1(self, method: str) -> Rate | None:
        runs = zip(*(result.each_run() for result in self._own(method)), strict=True)
        return _rate(statistics.fmean(result.rank1 for result in run) for run in runs)

    def _significance(self) -> str:
        if not self.comparisons:
            return ""
        return f"differs from {self.comparisons[0].second} on that probe set (Holm p < {_LEVEL})"

    def by_view(self) -> Table:
        """A block for each probe set, as papers have it."""
        # One file's view 18 is another's 018.
        spelt = {name_key(view): view for row in reversed(self.probe_views) for view in row.rank1}
        views = sorted(spelt.values(), key=natural_order)
        blocks: dict[str, list[list[Any]]] = {}
        for means, result in zip(self.probe_views, self.results, strict=True):
            runs = [
                {spelt[name_key(v)]: rate for v, rate in run.rank1.items()} for run in means.runs or [means]
            ]
            rates = [_rate(run.get(view) for run in runs) for view in views]
            blocks.setdefault(means.probe, []).append(
                [means.method, means.probe, *rates, self._rank1(result)]
            )
        rows: list[list[Any]] = []
        rules = []
        for block in blocks.values():
            _mark_best(block)
            if len(block) > 1:
                rules.append(len(rows))
            rows += block
        return Table(
            f"Rank-1 by probe view: {self.title()}",
            ["method", "probe", *views, "mean"],
            rows,
            labels=2,
            wide=True,
            rules=tuple(rules),
            significance=self._significance(),
        )

    def _measured(self, result: Result) -> dict[str, Any]:
        runs, walks = result.each_run(), self.settings["match"] == "nearest"
        return {
            "method": result.method,
            "probe": result.probe,
            "correct": f"{result.correct}/{result.total}",
            "rank-1": self._rank1(result),
            "paper": result.published,
            "95% CI": result.rank1_interval,
            "enrolled": None if result.rank1_enrolled == result.rank1 else result.rank1_enrolled,
            **{f"rank-{rank}": _rate(run.cmc[rank - 1] for run in runs) for rank in self.ranks if rank > 1},
            "mAP": _rate(run.mean_average_precision for run in runs),
            "mINP": _rate(run.mean_inverse_negative_penalty for run in runs) if walks else None,
            "EER": _rate(run.equal_error_rate for run in runs),
            "TAR": _rate(run.true_accepts_at_1_percent for run in runs),
        }

    def measures(self) -> Table:
        found: list[dict[str, Any]] = []
        for method in self._methods():
            own = self._own(method)
            found += map(self._measured, own)
            if len(own) > 1:
                published = [result.published for result in own if result.published is not None]
                mean = sum(published) / len(own) if len(published) == len(own) else None
                found.append(
                    {"method": method, "probe": "mean", "rank-1": self._mean_rank1(method), "paper": mean}
                )
        header = [key for key in found[0] if any(row.get(key) is not None for row in found)]
        rows = [[row.get(key) for key in header] for row in found]
        for probe in {row["probe"] for row in found}:
            _mark_best(
                [row for row in rows if row[1] == probe], header.index("EER") if "EER" in header else None
            )
        several = len(self._methods()) > 1  # set in parts, they could outgrow the page
        return Table(self.title(), header, rows, labels=2, wide=several, significance=self._significance())

    def title(self) -> str:
        views = list(filter(None, self.settings["views"]))
        seen = f" ({', '.join(views) if len(views) < 4 else f'{len(views)} views'})" if views else ""
        title = "{dataset}, {protocol}{seen}, {gallery_subjects} people".format(seen=seen, **self.settings)
        return f"{title}, unofficial split" if self.settings.get("unofficial") else title

    def overview(self) -> Table:
        """Rank-1 of each method under each condition, beside the published rates."""
        probes = list(dict.fromkeys(result.probe for result in self.results))
        rows: list[list[Any]] = []
        for method in self._methods():
            # Files may list their probe sets in different orders.
            own = sorted(self._own(method), key=lambda result: probes.index(result.probe))
            published = [result.published for result in own if result.published is not None]
            beside = (
                [*published, sum(published) / len(own)]
                if len(published) == len(own)
                else [None] * (len(own) + 1)
            )
            rows.append([method, *map(self._rank1, own), self._mean_rank1(method), *beside])
        _mark_best(rows)
        header = ["method", *probes, "mean", *(f"paper {name}" for name in [*probes, "mean"])]
        width = len(header) if any(row[-1] for row in rows) else len(probes) + 2
        return Table(
            f"Rank-1: {self.title()}",
            header[:width],
            [row[:width] for row in rows],
            significance=self._significance(),
        )

    def records(self) -> list[dict[str, Any]]:
        records = []
        for result in self.results:
            record = {
                key: value for key, value in vars(result).items() if not isinstance(value, list | tuple)
            }
            low, high = result.rank1_interval
            record["runs"] = len(result.each_run())
            if self.comparisons:
                test = self._test(result)
                for key in ("difference", "p_value", "p_holm"):
                    record[key] = getattr(test, key) if test else None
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
