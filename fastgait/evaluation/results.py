"""What scoring returns, and its tables. Rates are percentages."""

from dataclasses import dataclass, field
from typing import Any

from ..tables import Printable, Table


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
    results: list[Result]
    settings: dict[str, Any]
    matrices: list[Matrix] = field(default_factory=list)
    comparisons: list[PairedTest] = field(default_factory=list)
    copies: int = 0  # probes left out for being byte copies of other walks
    rank: int = 5  # the rank that tables show beside rank 1

    def mean(self, method: str) -> float:
        """Rank-1 averaged over the probe sets, as the papers report it."""
        rates = [result.rank1 for result in self.results if result.method == method]
        return sum(rates) / len(rates)

    def notes(self) -> list[str]:
        first = [result for result in self.results if result.method == self.results[0].method]
        counts = {
            "no template": sum(r.no_template for r in first),
            "no gallery entry for their subject": sum(r.no_gallery_entry for r in first),
        }
        return [
            f"Probes with {cause}, counted as misses: {count}." for cause, count in counts.items() if count
        ] + [f"Probes that are byte copies of other walks, left out: {self.copies}."] * bool(self.copies)

    def tables(self) -> list[Table]:
        tables = [self._main_table()]
        for matrix in self.matrices:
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

    def _main_table(self) -> Table:
        rows: list[list[Any]] = []
        for method in dict.fromkeys(result.method for result in self.results):
            own = [result for result in self.results if result.method == method]
            for r in own:
                more = (
                    r.cmc[self.rank - 1],
                    r.mean_average_precision,
                    r.equal_error_rate,
                    r.true_accepts_at_1_percent,
                )
                rows.append(
                    [method, r.probe, f"{r.correct}/{r.total}", r.rank1, r.published, r.rank1_interval, *more]
                )
            if len(own) > 1:
                published = [result.published for result in own if result.published is not None]
                mean = sum(published) / len(own) if len(published) == len(own) else None
                rows.append([method, "mean", None, self.mean(method), mean, *[None] * 5])
        header = [
            "method",
            "probe",
            "correct",
            "rank-1",
            "paper",
            "95% CI",
            f"rank-{self.rank}",
            "mAP",
            "EER",
            "TAR",
        ]
        if all(row[4] is None for row in rows):
            header, *rows = (row[:4] + row[5:] for row in [header, *rows])
        return Table(self.title(), header, rows, labels=2)

    def title(self) -> str:
        views = ", ".join(filter(None, self.settings["views"]))
        title = f"{self.settings['dataset']}, {self.settings['protocol']}{f' ({views})' if views else ''}"
        return f"{title}, {self.settings['gallery_subjects']} people"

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
        return Table("", header[:width], [row[:width] for row in rows])

    def records(self) -> list[dict[str, Any]]:
        records = []
        for result in self.results:
            record = {
                key: value for key, value in vars(result).items() if not isinstance(value, list | tuple)
            }
            low, high = result.rank1_interval
            records.append(
                record | {"rank1_low": low, "rank1_high": high, f"rank{self.rank}": result.cmc[self.rank - 1]}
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
