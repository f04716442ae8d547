"""Tables as text, JSON, CSV, Markdown and LaTeX. Users' names stay plain text in each."""

import csv
import io
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from .text import plain

Format = Literal["table", "json", "csv", "markdown", "latex"]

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
        header, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in self.cells())
        columns = "l" * self.labels + "r" * (len(self.header) - self.labels)
        body = [
            rf"\begin{{tabular}}{{{columns}}}",
            r"\hline",
            header,
            r"\hline",
            *rows,
            r"\hline",
            r"\end{tabular}",
        ]
        return "\n".join(
            [r"\begin{table}", r"\centering", rf"\caption{{{_latex(self.title)}}}", *body, r"\end{table}"]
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
        """Every format carries the settings and the version that made it."""
        if format == "json":
            return json.dumps(self.as_json(), default=vars)
        if format == "csv":
            records, out = [record | self.settings for record in self.records()], io.StringIO()
            rows = [records[0], *(record.values() for record in records)]
            csv.writer(out, lineterminator="\n").writerows(map(_spreadsheet_safe, row) for row in rows)
            return out.getvalue().rstrip("\n")
        styles: dict[str, tuple[Callable[[Table], str], Callable[[str], str]]] = {
            "table": (Table.text, str),
            "markdown": (Table.markdown, _markdown),
            "latex": (Table.latex, "% {}".format),
        }
        draw, remark = styles[format]
        return "\n\n".join([*map(draw, self.tables()), *map(remark, [*self.notes(), self.provenance()])])

    def __str__(self) -> str:
        return self.render()
