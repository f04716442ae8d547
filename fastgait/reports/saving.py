"""Write one part of a result to a file."""

import io
from pathlib import Path
from typing import Literal, cast

import numpy as np

from ..errors import FastgaitError
from ..evaluation.results import Scores, Sweep
from ..settings import PathLike
from ..store.files import check_name, save_privately
from ..tables import Format, as_csv

Part = Literal["table", "probes", "distances", "embeddings", "cmc", "roc", "matrices", "report", "curve"]

_FIGURE = [".pdf", ".svg", ".png"]
_TABLE: dict[str, Format] = {
    ".csv": "csv",
    ".json": "json",
    ".md": "markdown",
    ".tex": "latex",
    ".txt": "table",
}
# The parts of each kind of result, with the suffixes that each can take.
_OF_SCORES = {
    "table": list(_TABLE),
    "probes": [".csv"],
    "distances": [".npz"],
    "embeddings": [".npz"],
    "cmc": _FIGURE,
    "roc": _FIGURE,
    "matrices": _FIGURE,
    "report": [".html", ".htm"],
}
_OF_SWEEP = {"table": list(_TABLE), "curve": _FIGURE}


def save(scores: Scores | Sweep, what: Part, out: PathLike, method: str | None = None) -> Path:
    """Write one part of the result of `score`, `evaluate` or `sweep`, readable by its owner only.

    Args:
        scores: that result.
        what: the printed "table" as .csv, .json, .md, .tex or .txt; "probes" as .csv; "distances" or
            "embeddings" as .npz; the figures "cmc", "roc" or "matrices" as .pdf, .svg or .png; or a "report"
            as .html. A sweep has its "table" and one figure, "curve".
        out: the file, which is returned.
        method: whose arrays, if several were scored.

    Example:
        fastgait.save(scores, "cmc", "cmc.pdf")
    """
    if not isinstance(scores, Scores | Sweep):
        raise FastgaitError(f"Save the result of score, evaluate or sweep, not a {type(scores).__name__}.")
    path = Path(out)
    check_part(what, path, of_sweep=isinstance(scores, Sweep))
    suffix = path.suffix.lower()
    if what == "table":
        content = f"{scores.render(_TABLE[suffix])}\n".encode()
    elif isinstance(scores, Sweep) or suffix in _FIGURE:
        from . import charts

        content = charts.encoded(charts.figure(scores, cast(charts.Chart, what)), suffix[1:])
    elif what == "report":
        from .report import report

        return report(scores, path)
    elif what == "probes":
        columns = scores.probes(method)
        content = as_csv(
            [columns, *zip(*(column.tolist() for column in columns.values()), strict=True)]
        ).encode()
    else:
        file = io.BytesIO()
        np.savez(file, **getattr(scores, what)(method))
        content = file.getvalue()
    save_privately(path, content)
    return path


def check_part(what: str, path: Path, of_sweep: bool = False) -> None:
    parts = _OF_SWEEP if of_sweep else _OF_SCORES
    if what not in parts:
        whose = "a sweep" if of_sweep else "scores"
        raise FastgaitError(f"Save one of {', '.join(parts)} from {whose}, not {what!r}.")
    check_name(path, *parts[what])
