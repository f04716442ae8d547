"""One self-contained HTML file of tables, curves and mistakes."""

import base64
import io
from collections.abc import Iterable, Iterator
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.image import imsave

from ..api.scoring import Study, study
from ..errors import FastgaitError
from ..evaluation.results import Scores
from ..evaluation.tables import Table, plain
from ..evaluation.tally import Tally
from ..settings import DEFAULT_CACHE, PathLike
from . import charts
from .output import check_name, save_privately
from .templates import as_image

_MISTAKES = 4
_META = '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2330; background: #fff;
       max-width: 1060px; margin: 2em auto; padding: 0 1em }
h2 { margin-top: 1.8em; border-bottom: 1px solid #d5dae2 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; display: block; overflow-x: auto }
th, td { padding: .15em .8em; text-align: right; white-space: nowrap } .label { text-align: left }
th { border-bottom: 2px solid #1c2330 } tr:nth-child(even) { background: #f3f5f8 }
img { max-width: 100% } summary { cursor: pointer; margin: .6em 0 }
.note { color: #566070; font-size: 13px }
.mistakes { display: flex; flex-wrap: wrap; gap: 1em 3em } .mistake { display: flex; gap: 6px }
figure { margin: 0; width: 150px; font-size: 12px; overflow-wrap: anywhere }
figure img { width: 150px; max-height: 220px }
"""


def report(
    cache: PathLike = DEFAULT_CACHE,
    out: PathLike = "fastgait-report.html",
    methods: str | Iterable[str] = (),
    *,
    templates: bool = True,
    **options: Any,
) -> Path:
    """Write the report. `options` choose the split and matching, as in `score`.

    With `templates` it shows the worst mistakes, and is then biometric data like the cache.
    """
    check_name(Path(out), ".html", ".htm")
    with study(cache, **options) as opened:
        names = opened.methods(methods)
        scores, tallies = opened.scores(names)
        title = _text(scores.tables()[0].title)
        parts = [f"<h1>Gait recognition: {title}</h1>", *_results(scores), *_sweeps(opened)]
        parts += _across_views(cache, names, options)
        if templates:
            parts += [
                "<h2>Worst mistakes</h2>",
                _note(
                    "The probes whose true person ranks lowest, "
                    "beside the mean gallery template of that person and of the one chosen."
                ),
            ]
            parts += [part for name in names for part in _mistakes(opened, name, tallies[name])]
    parts += ["<h2>Settings</h2>", _note(scores.provenance())]
    head = f"{_META}<title>{title}</title><style>{_STYLE}</style>"
    save_privately(
        Path(out),
        f'<!doctype html><html lang="en"><head>{head}</head><body>{"".join(parts)}</body></html>'.encode(),
    )
    return Path(out)


def _text(text: str) -> str:
    return escape(plain(text))


def _note(text: str) -> str:
    return f'<p class="note">{_text(text)}</p>'


def _image(content: bytes, description: str, kind: str = "svg+xml") -> str:
    encoded = base64.b64encode(content).decode()
    return f'<img alt="{_text(description)}" src="data:image/{kind};base64,{encoded}">'


def _table(table: Table) -> str:
    lines = []
    for number, row in enumerate(table.cells()):
        tag = "td" if number else "th"
        opening = [f'<{tag} class="label">'] * table.labels + [f"<{tag}>"] * (len(row) - table.labels)
        lines.append(
            "<tr>"
            + "".join(f"{start}{escape(cell)}</{tag}>" for start, cell in zip(opening, row, strict=True))
            + "</tr>"
        )
    return f"<table>{''.join(lines)}</table>"


def _overview(scores: Scores) -> Table:
    probes = list(dict.fromkeys(result.probe for result in scores.results))
    rows = []
    for method in dict.fromkeys(result.method for result in scores.results):
        own = [result for result in scores.results if result.method == method]
        published = [result.published for result in own if result.published is not None]
        beside = (
            [*published, sum(published) / len(own)] if len(published) == len(own) else [None] * (len(own) + 1)
        )
        rows.append([method, *(result.rank1 for result in own), scores.mean(method), *beside])
    header = ["method", *probes, "mean", *(f"paper {name}" for name in [*probes, "mean"])]
    width = len(header) if any(row[-1] for row in rows) else len(probes) + 2
    return Table("", header[:width], [row[:width] for row in rows])


def _results(scores: Scores) -> Iterator[str]:
    yield from ("<h2>Rank-1 (%)</h2>", _table(_overview(scores)), *map(_note, scores.notes()))
    yield f"<details><summary>Counts, intervals and other measures</summary>{_table(scores.tables()[0])}"
    yield (
        _note("Intervals resample subjects. TAR is the true accept rate at 1% false accepts.") + "</details>"
    )
    yield from ("<h2>CMC curves</h2>", _image(charts.cmc(scores.results), "CMC curves"))
    yield from ("<h2>ROC curves</h2>", _image(charts.roc(scores.results), "ROC curves"))


def _sweeps(opened: Study) -> Iterator[str]:
    found, missing = [], []
    for parameter in ("lambda", "dimension", "psi"):
        try:
            found.append(opened.sweep(parameter))
        except FastgaitError as error:
            cause = str(error).replace(str(opened.experiment.cache.path), "the cache")
            missing.append(_note(f"No {parameter} sweep: {cause}"))
    yield "<h2>Sweeps</h2>"
    if found:
        yield _image(charts.sweeps(found), "Sweeps") + _note(
            "These curves use the probes, so no default is taken from them."
        )
    yield from missing


def _across_views(cache: PathLike, methods: list[str], options: dict[str, Any]) -> Iterator[str]:
    yield "<h2>Across views</h2>"
    across: dict[str, Any] = {"protocol": "cross-view", "view": None}
    try:
        with study(cache, **options | across) as opened:
            scores = opened.scores(methods)[0]
    except FastgaitError as error:
        yield _note(f"No view matrix: {str(error).replace(str(cache), 'the cache')}")
        return
    yield from (_table(_overview(scores)), *map(_note, scores.notes()))
    yield _image(charts.view_matrices(scores.matrices), "View matrices") + _note(
        "Titles give the mean without the diagonal."
    )


def _mistakes(opened: Study, method: str, tally: Tally) -> Iterator[str]:
    cache, split = opened.experiment.cache, tally.split
    feature = opened.experiment.parts(method, opened.fusion_lambda)[0][1][0]
    ranks, gallery = np.where(tally.counted()[0], tally.ranks[0], 0), next(iter(split.galleries.values()))
    wrong = np.flatnonzero(np.isfinite(ranks) & (ranks > 1))
    yield f'<h3>{_text(method)}</h3><div class="mistakes">' + _note("None.") * (not wrong.size)
    for index in wrong[np.argsort(-ranks[wrong], kind="stable")][:_MISTAKES]:
        row, chosen = split.probes[index], tally.chosen[0, index]
        shown = {
            f"probe {split.subjects[row]} {cache.text('take')[row]}": [row],
            f"true: {split.subjects[row]}, rank {ranks[index]:.0f}": gallery[
                split.subjects[gallery] == split.subjects[row]
            ],
            f"chosen: {chosen}": gallery[split.subjects[gallery] == chosen],
        }
        yield '<div class="mistake">'
        for caption, rows in shown.items():
            picture = io.BytesIO()
            imsave(
                picture,
                as_image(cache.templates(feature, rows).mean(axis=0)),
                cmap="gray",
                format="png",
                metadata={"Software": "fastgait"},
            )
            image = _image(picture.getvalue(), caption, "png")
            yield f"<figure>{image}<figcaption>{_text(caption)}</figcaption></figure>"
        yield "</div>"
    yield "</div>"
