"""Tables as text, JSON, CSV, Markdown and LaTeX. Users' names stay plain text in each."""

import csv
import html
import io
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

from .text import plain

Format = Literal["table", "json", "csv", "markdown", "latex"]

_COLUMN_POINTS, _LONGEST_CELL = 228, 24
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
}
_LATEX |= {">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"} | {
    mark: f"\\{mark}" for mark in "&%$#_{}"
}


def _cell(value: Any) -> str:
    if isinstance(value, tuple):
        return (" to " if value[0] < 0 else "-").join(map(_cell, value))
    return "" if value is None else f"{value:.1f}" if isinstance(value, float) else plain(str(value))


@dataclass
class Table:
    title: str
    header: list[str]
    rows: list[list[Any]]
    labels: int = 1  # leading columns of text, aligned left

    def cells(self) -> list[list[str]]:
        return [list(map(_cell, row)) for row in [self.header, *self.rows]]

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
        return "\n".join(lines)

    def markdown(self) -> str:
        header, *rows = (list(map(_markdown, row)) for row in self.cells())
        rule = ["---" if index < self.labels else "--:" for index in range(len(header))]
        return "\n".join(
            [f"**{_markdown(self.title)}**", "", *(f"| {' | '.join(row)} |" for row in [header, rule, *rows])]
        )

    def latex(self) -> str:
        """It needs no package. A table wider than a paper's column is set in parts, one under another."""
        cells = self.cells()
        if any(len(cell) > _LONGEST_CELL for row in cells for cell in row):
            cells = [
                [
                    c
                    if len(c) <= _LONGEST_CELL
                    else f"{c[: _LONGEST_CELL // 2 - 1]}...{c[2 - _LONGEST_CELL // 2 :]}"
                    for c in row
                ]
                for row in cells
            ]
        widths = [max(map(_points, column)) + 5 for column in zip(*cells, strict=True)]
        labels, parts = list(range(self.labels)), [list(range(self.labels))]
        for index in range(self.labels, len(widths)):
            if parts[-1] != labels and sum(widths[column] for column in [*parts[-1], index]) > _COLUMN_POINTS:
                parts.append(list(labels))
            parts[-1].append(index)
        lines = [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{_latex(self.title)}}}",
            r"\footnotesize\setlength{\tabcolsep}{2.5pt}",
        ]
        for part in parts:
            header, *rows = (" & ".join(_latex(row[column]) for column in part) + r" \\" for row in cells)
            columns = "l" * self.labels + "r" * (len(part) - self.labels)
            lines += [
                rf"\begin{{tabular}}{{{columns}}}",
                r"\hline",
                header,
                r"\hline",
                *rows,
                r"\hline",
                r"\end{tabular}\par\smallskip",
            ]
        return "\n".join([*lines, r"\end{table}"])

    def html(self) -> str:
        header, *rows = ([html.escape(cell) for cell in row] for row in self.cells())
        lines = [
            f"<tr><th>{'</th><th>'.join(header)}</th></tr>",
            *(f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in rows),
        ]
        # The classes keep a notebook from reading text between dollar signs as maths.
        caption = f"<caption>{html.escape(plain(self.title))}</caption>"
        return f'<table class="tex2jax_ignore mathjax_ignore">{caption}{"".join(lines)}</table>'


def _points(text: str) -> float:
    """About how wide LaTeX sets it, at 8 or 9 points."""
    return sum(7.3 if mark.isupper() or mark in "mw%&_" else 3.1 if mark in " .-il" else 4.7 for mark in text)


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
