"""One self-contained HTML file of tables, curves and mistakes."""

import base64
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from matplotlib.figure import Figure

from ..errors import FastgaitError
from ..evaluation.results import Scores
from ..experiments.scoring import Study, study
from ..settings import DEFAULT_CACHE, PathLike
from ..store.files import check_name, save_privately
from ..tables import Table
from ..text import plain
from . import charts, mistakes


class _Section(NamedTuple):
    title: str
    chart: Figure | None = None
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
        templates: list the mistakes, which names people. From a cache the worst come with their templates,
            and the report is then biometric data too.

    Example:
        fastgait.report("casia.h5", "report.html", templates=False)
    """
    check_name(Path(out), ".html", ".htm")
    wrong = []
    if isinstance(cache, Scores):
        scores, sections = cache, _curves(cache)
        if templates:
            wrong = [mistakes.found(name, details.tally) for name, details in scores._details.items()]
    else:
        with study(cache, **options) as opened:
            names = opened.methods(methods)
            scores, tallies = opened.scores(names)
            sections = _curves(scores)
            if not (opened.experiment.split.protocol.cross_view or opened.experiment.split.protocol.pooled):
                sections += [_sweeps(opened), _across_views(cache, names, options)]
            if templates:
                wrong = [mistakes.found(name, tallies[name], opened.experiment) for name in names]
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__name__, "."), autoescape=True, trim_blocks=True)
    pages.filters |= {
        "plain": plain,
        "svg": charts.encoded,
        "base64": lambda content: base64.b64encode(content).decode(),
    }
    page = pages.get_template("page.html").render(
        scores=scores,
        sections=sections,
        mistakes=wrong,
        filters=mistakes.filters(wrong),
        pictured=not isinstance(cache, Scores),
    )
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
        table = scores.paired_tests()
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
