"""One self-contained HTML file of tables, curves and mistakes."""

import base64
import io
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import numpy as np
from matplotlib.image import imsave

from ..errors import FastgaitError
from ..evaluation.results import Scores
from ..evaluation.tally import Tally
from ..experiments.scoring import Study, study
from ..settings import DEFAULT_CACHE, PathLike
from ..store.files import check_name, save_privately
from ..tables import Table
from ..text import plain
from . import charts
from .templates import as_image

_MISTAKES = 4


class _Section(NamedTuple):
    title: str
    chart: bytes | None = None
    notes: Sequence[str] = ()
    table: Table | None = None


def report(
    cache: PathLike | Scores = DEFAULT_CACHE,
    out: PathLike = "fastgait-report.html",
    methods: str | Iterable[str] = (),
    *,
    templates: bool = True,
    **options: Any,
) -> Path:
    """Write one self-contained HTML file of tables, curves and mistakes, and return its path.

    Args:
        cache: a file from `build_cache`, or the result of `score` or `evaluate`.
        out: an .html file.
        methods, options: as in `score`.
        templates: show the worst mistakes. The report is then biometric data, like the cache.

    Example:
        fastgait.report("casia.h5", "report.html", templates=False)
    """
    check_name(Path(out), ".html", ".htm")
    mistakes = {}
    if isinstance(cache, Scores):
        scores, sections = cache, _curves(cache)
    else:
        with study(cache, **options) as opened:
            names = opened.methods(methods)
            scores, tallies = opened.scores(names)
            sections = _curves(scores)
            if not (opened.experiment.split.protocol.cross_view or opened.experiment.split.protocol.pooled):
                sections += [_sweeps(opened), _across_views(cache, names, options)]
            mistakes = {name: list(_mistakes(opened, name, tallies[name])) for name in names if templates}
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__name__, "."), autoescape=True, trim_blocks=True)
    pages.filters |= {"plain": plain, "base64": lambda content: base64.b64encode(content).decode()}
    page = pages.get_template("page.html").render(scores=scores, sections=sections, mistakes=mistakes)
    save_privately(Path(out), page.encode())
    return Path(out)


def _curves(scores: Scores) -> list[_Section]:
    sections = [
        _Section("CMC curves", charts.cmc(scores.results)),
        _Section("ROC curves", charts.roc(scores.results)),
    ]
    if scores.probe_views:
        chart = charts.view_matrices(scores.matrices) if scores.matrices else None
        sections.append(_Section("Rank-1 by view", chart, (), scores.by_view()))
    if scores.comparisons:
        table = scores.tables()[-1]
        sections.append(_Section(plain(table.title), None, (), table))
    return sections


def _sweeps(opened: Study) -> _Section:
    found, notes = [], []
    for parameter in ("lambda", "dimension", "psi"):
        try:
            found.append(opened.sweep(parameter))
        except FastgaitError as error:
            notes.append(
                f"No {parameter} sweep: {str(error).replace(str(opened.experiment.cache.path), 'the cache')}"
            )
    if not found:
        return _Section("Sweeps", None, notes)
    return _Section(
        "Sweeps",
        charts.sweeps(found),
        ["These curves use the probes, so no default is taken from them.", *notes],
    )


def _across_views(cache: PathLike, methods: list[str], options: dict[str, Any]) -> _Section:
    across: dict[str, Any] = {"protocol": "cross-view", "view": None}
    try:
        with study(cache, **options | across) as opened:
            scores = opened.scores(methods)[0]
    except FastgaitError as error:
        return _Section("View matrices", None, [f"None: {str(error).replace(str(cache), 'the cache')}"])
    notes = [*scores.notes(), "Titles give the mean without the diagonal."]
    return _Section("View matrices", charts.view_matrices(scores.matrices), notes, scores.overview())


def _mistakes(opened: Study, method: str, tally: Tally) -> Iterator[dict[str, bytes]]:
    """For each of the worst, its pictures by caption."""
    cache, split = opened.experiment.cache, tally.split
    template = opened.experiment.method(method).parts[0].template.name
    every = np.where(tally.counted() & np.isfinite(tally.ranks), tally.ranks, 0)
    ranks, worst = every.max(axis=0), every.argmax(axis=0)
    wrong = np.flatnonzero(ranks > 1)
    for index in wrong[np.argsort(-ranks[wrong], kind="stable")][:_MISTAKES]:
        row, chosen, gallery = (
            split.probes[index],
            tally.chosen[worst[index], index],
            split.galleries[worst[index]].rows,
        )
        true = split.labels.subjects[row]
        shown = {
            f"probe {true} {cache.text('take')[row]}": [row],
            f"true: {true}, rank {ranks[index]:.0f}": gallery[split.labels.subjects[gallery] == true],
            f"chosen: {chosen}": gallery[split.labels.subjects[gallery] == chosen],
        }
        yield {caption: _png(cache.templates(template, rows).mean(axis=0)) for caption, rows in shown.items()}


def _png(template: np.ndarray) -> bytes:
    picture = io.BytesIO()
    imsave(picture, as_image(template), cmap="gray", format="png", metadata={"Software": "fastgait"})
    return picture.getvalue()
