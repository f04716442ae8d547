"""Write one part of a result to a file."""

import io
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from ..errors import FastgaitError
from ..evaluation.results import Scores
from ..settings import PathLike
from ..store.files import check_name, save_privately
from ..tables import as_csv

Part = Literal["probes", "distances", "embeddings", "cmc", "roc", "matrices", "report"]


def save(scores: Scores, what: Part, out: PathLike, method: str | None = None) -> Path:
    """Write one part of the result of `score` or `evaluate`, readable by its owner only.

    Args:
        scores: that result.
        what: "probes" as .csv; "distances" or "embeddings" as .npz; the figures "cmc", "roc" or "matrices" as
            .pdf, .svg or .png; or a "report" as .html.
        out: the file, which is returned.
        method: whose arrays, if several were scored.

    Example:
        fastgait.save(scores, "cmc", "cmc.pdf")
    """
    path = Path(out)
    check_part(what, path)
    if what == "report":
        from .report import report

        return report(scores, path)
    if what == "probes":
        columns = scores.probes(method)
        content = as_csv(
            [columns, *zip(*(column.tolist() for column in columns.values()), strict=True)]
        ).encode()
    elif what in ("distances", "embeddings"):
        file = io.BytesIO()
        np.savez(file, **getattr(scores, what)(method))
        content = file.getvalue()
    else:
        from . import charts

        if what == "matrices" and not scores.matrices:
            raise FastgaitError(
                "Only a protocol with a gallery at each view, such as cross-view, has view matrices."
            )
        kind = path.suffix[1:].lower()
        content = (
            charts.view_matrices(scores.matrices, kind)
            if what == "matrices"
            else getattr(charts, what)(scores.results, kind)
        )
    save_privately(path, content)
    return path


def check_part(what: str, path: Path) -> None:
    if what not in get_args(Part):
        raise FastgaitError(f"Save one of {', '.join(get_args(Part))}, not {what!r}.")
    suffixes = {
        "probes": [".csv"],
        "distances": [".npz"],
        "embeddings": [".npz"],
        "report": [".html", ".htm"],
    }
    check_name(path, *suffixes.get(what, [".pdf", ".svg", ".png"]))
