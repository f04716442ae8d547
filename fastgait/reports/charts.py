"""Charts of results."""

import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from ..errors import FastgaitError
from ..evaluation.results import Matrix, Result, Scores, Sweep
from ..text import plain

Chart = Literal["cmc", "roc", "matrices", "curve"]

# Text stays text, which the browser can draw in any script and which is never parsed as maths.
_STYLE = {
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "text.parse_math": False,
    "font.size": 9,
    "svg.hashsalt": "fastgait",
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_UNDATED: dict[str, Any] = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None}, "png": {}}
_DASHES = ("-", "--", ":", "-.")


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph")
        yield


def figure(scores: Scores | Sweep, what: Chart | None = None) -> Figure:
    """One of the figures of `save` and `report`, as a Matplotlib `Figure` that is yours to change.

    Args:
        scores: the result of `score`, `evaluate` or `sweep`.
        what: "cmc" (the default), "roc" or "matrices". A sweep has one figure, "curve".

    Example:
        figure = fastgait.figure(scores, "roc")
        figure.axes[0].set_title("Normal walks")
        figure.savefig("roc.pdf")
    """
    if isinstance(scores, Sweep):
        if what not in (None, "curve"):
            raise FastgaitError(f"A sweep has one figure, curve, and no {what!r}.")
        return sweeps([scores])
    if not isinstance(scores, Scores):
        raise FastgaitError(f"Draw the result of score, evaluate or sweep, not a {type(scores).__name__}.")
    if what in (None, "cmc"):
        return cmc(scores.results)
    if what == "roc":
        return roc(scores.results)
    if what != "matrices":
        raise FastgaitError(f"Draw one of cmc, roc, matrices from scores, not {what!r}.")
    if not scores.matrices:
        raise FastgaitError(
            "Only a protocol with a gallery at each view, such as cross-view, has view matrices."
        )
    return view_matrices(scores.matrices)


def encoded(drawing: Figure, kind: str = "svg") -> bytes:
    out = io.BytesIO()
    with _styled():
        drawing.savefig(out, format=kind, dpi=200, metadata=_UNDATED[kind])
    return out.getvalue()


def _drawn(panels: Sequence[Any], draw: Callable[[Any, Any], None], legend: bool = True) -> Figure:
    with _styled():
        rows, columns = -(-len(panels) // 3), min(len(panels), 3)
        drawing = Figure(figsize=(3.2 * columns + 1.2 * legend, 3.3 * rows), layout="constrained")
        for index, panel in enumerate(panels, 1):
            draw(drawing.add_subplot(rows, columns, index), panel)
        if legend:
            lines = drawing.axes[0].get_lines()
            drawing.legend(
                lines,
                [plain(str(line.get_label())) for line in lines],
                loc="outside right center",
                frameon=False,
                fontsize=8,
            )
        return drawing


def _by_probe_set(results: list[Result], points: Callable[[Result], Any], **labels: Any) -> Figure:
    def draw(axes: Any, probe: str) -> None:
        for index, result in enumerate(result for result in results if result.probe == probe):
            axes.plot(
                *np.reshape(points(result), (-1, 2)).T,
                _DASHES[index // 10 % 4],
                color=f"C{index}",
                label=result.method,
            )
        axes.set(title=plain(probe), **labels)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.grid(alpha=0.25)

    return _drawn(list(dict.fromkeys(result.probe for result in results)), draw)


def cmc(results: list[Result]) -> Figure:
    return _by_probe_set(
        results,
        lambda r: list(enumerate(r.cmc, 1)),
        xlabel="rank",
        ylabel="identified (%)",
        xticks=[1, 5, 10, 15, 20],
    )


def roc(results: list[Result]) -> Figure:
    return _by_probe_set(
        results,
        lambda r: r.roc,
        xlabel="false accepts (%)",
        ylabel="true accepts (%)",
        xscale="log",
        xlim=(0.01, 100),
    )


def sweeps(found: list[Sweep]) -> Figure:
    def draw(axes: Any, sweep: Sweep) -> None:
        for probe, rates in sweep.rank1.items():
            axes.plot(sweep.values, rates, ".-", label=probe)
        axes.plot(sweep.values, np.mean(list(sweep.rank1.values()), axis=0), "k--", label="mean")
        label = {"lambda": "fusion weight λ", "dimension": "PCA dimension", "psi": "Ψ threshold"}[
            sweep.parameter
        ]
        axes.set(title=plain(sweep.method), xlabel=label, ylabel="rank-1 (%)", ylim=(0, 102))
        axes.grid(alpha=0.25)

    return _drawn(found, draw)


def view_matrices(matrices: list[Matrix]) -> Figure:
    def draw(axes: Any, matrix: Matrix) -> None:
        axes.pcolormesh(matrix.rank1, cmap="Blues", vmin=0, vmax=100)
        size = 9 if len(matrix.gallery_views) < 7 else 5.5
        for (row, column), rate in np.ndenumerate(matrix.rank1):
            axes.text(
                column + 0.5,
                row + 0.5,
                f"{rate:.0f}",
                ha="center",
                va="center",
                color="w" if rate > 60 else "k",
                fontsize=size,
            )
        for axis, views in ((axes.xaxis, matrix.gallery_views), (axes.yaxis, matrix.probe_views)):
            upright = 90 if axis is axes.xaxis and max(map(len, views)) > 3 else 0
            axis.set_ticks(
                np.arange(len(views)) + 0.5, list(map(plain, views)), fontsize=size, rotation=upright
            )
        axes.invert_yaxis()
        title = plain(f"{matrix.method}, {matrix.probe}: {matrix.mean_without_diagonal:.1f}")
        axes.set(title=title, xlabel="gallery view", ylabel="probe view")

    return _drawn(matrices, draw, legend=False)
