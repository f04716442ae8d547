"""results.json: every table of figures. The scripts here write it, and the manual and the tests read it."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

FILE = Path(__file__).with_name("results.json")


@dataclass
class Table:
    """The first cell of a row is its title. The others hold one number each, or text, or None for nothing."""

    header: list[str]
    rows: list[list]
    decimals: int = 1
    source: str = ""

    def __getitem__(self, title):
        """The cells that follow this title."""
        return {first: others for first, *others in self.rows}[title]

    def markdown(self):
        def text(cell):
            if isinstance(cell, float):
                return f" {cell:.{self.decimals}f} "
            return " " if cell in (None, "") else f" {cell} "

        head, *body = ("|" + "|".join(map(text, row)) + "|\n" for row in (self.header, *self.rows))
        return head + "|---" * len(self.header) + "|\n" + "".join(body)


def tables():
    """Every recorded table, by name."""
    return {name: Table(**fields) for name, fields in json.loads(FILE.read_text(encoding="utf-8")).items()}


def record(name, header, rows, *, decimals=1, source=None):
    """Print a table, and keep it in place of any other of that name.

    Floats are rounded to `decimals`. `source` says where they come from: by default, the running script.
    """

    def plain(cell):
        cell = cell.item() if hasattr(cell, "item") else cell  # JSON cannot hold NumPy's scalars
        return round(cell, decimals) if isinstance(cell, float) else cell

    rows = [list(map(plain, row)) for row in rows]
    if any(len(row) != len(header) for row in rows):
        raise ValueError(f"Each row of {name} needs {len(header)} cells.")
    table = Table(
        list(header), rows, decimals, source or f"python -m {sys.modules['__main__'].__spec__.name}"
    )
    print(table.markdown(), flush=True)
    entries = (entry(*item) for item in sorted((tables() | {name: table}).items()))
    FILE.write_text("{\n" + ",\n".join(entries) + "\n}\n", encoding="utf-8")


def entry(name, table):
    """One table as JSON with a line to a row, so that a diff shows which figures moved."""
    name, source, header, *rows = (
        json.dumps(value, ensure_ascii=False, allow_nan=False)
        for value in (name, table.source, table.header, *table.rows)
    )
    fields = f'"source": {source},\n    "decimals": {table.decimals},\n    "header": {header}'
    return f'  {name}: {{\n    {fields},\n    "rows": [\n      ' + ",\n      ".join(rows) + "\n    ]\n  }"
