"""Tables as text, JSON, CSV, Markdown and LaTeX. Users' names stay plain text in each."""

import csv
import html
import io
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal

from .text import plain

Format = Literal["table", "json", "csv", "markdown", "latex"]

_COLUMN_POINTS, _PAGE_POINTS = 228, 468  # the width of one column of a paper, and of both
_LONGEST_CELL = 24
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    "±": r"$\pm$",
    "†": r"$\dagger$",
}
_LATEX |= {">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"} | {
    mark: f"\\{mark}" for mark in "&%$#_{}"
}


@dataclass
class Rate:
    """A cell that may be a mean over runs, the best of its column, or significantly unlike another."""

    value: float
    deviation: float | None = None
    best: bool = False
    significant: bool = False

    def spread(self) -> str:
        return "" if self.deviation is None else f"±{self.deviation:.1f}"

    def marked(self, bold: str, dagger: str = "†") -> str:
        """`bold` is a format string for the best value."""
        number = f"{self.value:.1f}"
        return (
            (bold.format(number) if self.best else number)
            + self.spread()
            + (dagger if self.significant else "")
        )


def _cell(value: Any) -> str:
    if isinstance(value, Rate):
        # Marks go first in plain text, so that the digits stay in line.
        return ("†" if value.significant else "") + value.marked("*{}", dagger="")
    if isinstance(value, tuple):
        return (" to " if value[0] < 0 else "-").join(map(_cell, value))
    return "" if value is None else f"{value:.1f}" if isinstance(value, float) else plain(str(value))


@dataclass
class Table:
    title: str
    header: list[str]
    rows: list[list[Any]]
    labels: int = 1  # leading columns of text, aligned left
    wide: bool = False  # in LaTeX it may span both columns of a page
    rules: tuple[int, ...] = ()  # rows that begin a new block
    significance: str = ""  # what a significant rate is

    def cells(
        self, escape: Callable[[str], str] = str, rate: Callable[[Rate], str] = _cell
    ) -> list[list[str]]:
        return [
            [rate(value) if isinstance(value, Rate) else escape(_cell(value)) for value in row]
            for row in [self.header, *self.rows]
        ]

    def key(self, best: str = "Bold") -> str:
        """What the marks in this table mean."""
        rates = [value for row in self.rows for value in row if isinstance(value, Rate)]
        meanings = []
        if any(rate.best for rate in rates):
            meanings.append(f"{best}: best.")
        if any(rate.deviation is not None for rate in rates):
            meanings.append("±: standard deviation over runs.")
        if any(rate.significant for rate in rates):
            meanings.append(f"†: {plain(self.significance)}.")
        return " ".join(meanings)

    def caption(self) -> str:
        return ". ".join(filter(None, [plain(self.title), self.key()]))

    def text(self) -> str:
        from rich.cells import cell_len

        cells = self.cells()
        widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
        cells.insert(1, ["-" * width for width in widths])
        lines = [plain(self.title)] if self.title else []
        for row in cells:
            pads = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
            padded = [
                c + pad if i < self.labels else pad + c
                for i, (c, pad) in enumerate(zip(row, pads, strict=True))
            ]
            lines.append("  ".join(padded).rstrip())
        return "\n".join([*lines, self.key("*")] if self.key() else lines)

    def markdown(self) -> str:
        header, *rows = self.cells(_markdown, lambda rate: rate.marked("**{}**"))
        rule = ["---" if index < self.labels else "--:" for index in range(len(header))]
        lines = [
            f"**{_markdown(self.title)}**",
            "",
            *(f"| {' | '.join(row)} |" for row in [header, rule, *rows]),
        ]
        return "\n".join([*lines, "", _markdown(self.key())] if self.key() else lines)

    def latex(self) -> str:
        """It needs no package. A table that is too wide is set in parts, one under another."""
        table, parts = self, self._parts(_COLUMN_POINTS)
        if len(parts) > 1:
            table = self._with_deviations_beneath()
            parts = table._parts(_COLUMN_POINTS)
        kind = "table"
        if len(parts) > 1 and self.wide:
            kind, parts = "table*", table._parts(_PAGE_POINTS)
        lines = [
            rf"\begin{{{kind}}}",
            r"\centering",
            rf"\caption{{{_latex(self.caption())}}}",
            r"\smallskip\footnotesize\setlength{\tabcolsep}{2.5pt}\renewcommand{\arraystretch}{1.2}",
        ]
        header, *rows = table.cells(lambda text: _latex(_shortened(text)), _latex_rate)
        for part in parts:
            columns = "l" * self.labels + "r" * (len(part) - self.labels)
            lines += [rf"\begin{{tabular}}{{{columns}}}", r"\hline"]
            for index, row in enumerate([header, *rows], -1):
                if index == 0 or index in table.rules:
                    lines.append(r"\hline")
                lines.append(" & ".join(row[column] for column in part) + r" \\")
            lines += [r"\hline", r"\end{tabular}\par\smallskip"]
        return "\n".join([*lines, rf"\end{{{kind}}}"])

    def _parts(self, points: int) -> list[list[int]]:
        """The columns of each part that fits this width. Every part repeats the labels."""
        # Bold digits add about the width of a space, and a dagger hangs between the columns.
        cells = self.cells(_shortened, lambda rate: rate.marked("{} ", dagger=""))
        widths = [max(map(_points, column)) + 5 for column in zip(*cells, strict=True)]
        labels, parts = list(range(self.labels)), [list(range(self.labels))]
        for index in range(self.labels, len(widths)):
            if parts[-1] != labels and sum(widths[column] for column in [*parts[-1], index]) > points:
                parts.append(list(labels))
            parts[-1].append(index)
        return parts

    def _with_deviations_beneath(self) -> "Table":
        """Half as wide: a row of means is followed by a row of their deviations."""
        rows: list[list[Any]] = []
        rules = []
        for index, row in enumerate(self.rows):
            if index in self.rules:
                rules.append(len(rows))
            rows.append(
                [replace(value, deviation=None) if isinstance(value, Rate) else value for value in row]
            )
            spreads = [value.spread() if isinstance(value, Rate) else "" for value in row]
            if any(spreads):
                rows.append(spreads)
        return replace(self, rows=rows, rules=tuple(rules))

    def html_cells(self) -> list[list[str]]:
        return self.cells(html.escape, lambda rate: rate.marked("<strong>{}</strong>"))

    def html(self) -> str:
        header, *rows = self.html_cells()
        lines = [
            f"<tr><th>{'</th><th>'.join(header)}</th></tr>",
            *(f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in rows),
        ]
        # The classes keep a notebook from reading text between dollar signs as maths.
        caption = f"<caption>{html.escape(self.caption())}</caption>"
        return f'<table class="tex2jax_ignore mathjax_ignore">{caption}{"".join(lines)}</table>'


def _shortened(text: str) -> str:
    if len(text) <= _LONGEST_CELL:
        return text
    return f"{text[: _LONGEST_CELL // 2 - 1]}...{text[2 - _LONGEST_CELL // 2 :]}"


def _latex_rate(rate: Rate) -> str:
    return rate.marked(r"\textbf{{{}}}", r"\rlap{$^\dagger$}").replace("±", _LATEX["±"])


def _points(text: str) -> float:
    """About how wide LaTeX sets it, at 8 or 9 points."""
    return sum(
        7.3 if mark.isupper() or mark in "mw%&_±" else 3.1 if mark in " .-il" else 4.7 for mark in text
    )


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", plain(text))


def _latex(text: str) -> str:
    return plain(text).translate(str.maketrans(_LATEX))


def _spreadsheet_safe(value: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(value, list):
        value = " ".join(value)
    return f"'{plain(value)}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value


def as_csv(rows: Iterable[Iterable[Any]]) -> str:
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(map(_spreadsheet_safe, row) for row in rows)
    return out.getvalue()


class Printable(ABC):
    settings: dict[str, Any]

    @abstractmethod
    def tables(self) -> list[Table]: ...

    @abstractmethod
    def records(self) -> list[dict[str, Any]]:
        """Flat rows, for CSV."""

    def notes(self) -> list[str]:
        return []

    def as_json(self) -> dict[str, Any]:
        return vars(self)

    def provenance(self) -> str:
        shown = {
            key: ",".join(value) if isinstance(value, list) else value for key, value in self.settings.items()
        }
        return plain(" ".join(f"{key}={value}" for key, value in shown.items() if value not in (None, "")))

    def render(self, format: Format = "table") -> str:
        """Text with the settings and version. `format` is "table", "json", "csv", "markdown" or "latex"."""
        if format == "json":
            return json.dumps(self.as_json(), default=vars)
        if format == "csv":
            records = [record | self.settings for record in self.records()]
            return as_csv([records[0], *(record.values() for record in records)]).rstrip("\n")
        styles: dict[str, tuple[Callable[[Table], str], Callable[[str], str]]] = {
            "table": (Table.text, str),
            "markdown": (Table.markdown, _markdown),
            "latex": (Table.latex, "% {}".format),
        }
        draw, remark = styles[format]
        return "\n\n".join([*map(draw, self.tables()), *map(remark, [*self.notes(), self.provenance()])])

    def _repr_html_(self) -> str:
        notes = (f'<p class="tex2jax_ignore mathjax_ignore">{html.escape(note)}</p>' for note in self.notes())
        return "".join([*(table.html() for table in self.tables()), *notes])

    def __str__(self) -> str:
        return self.render()
