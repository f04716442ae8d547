"""The probes that a method got wrong, for the report."""

import io
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
from matplotlib.image import imsave

from ..evaluation.tally import Tally
from ..experiments.experiment import Experiment
from ..sources.clips import natural_order
from .templates import as_image

_LISTED = 4000  # for each method. It holds all of CASIA-B's probes; more would slow a browser.
_PICTURED = 4  # for each method and probe set


@dataclass
class Mistake:
    """One probe, against the gallery in which its person ranked lowest."""

    condition: str
    person: str
    take: str
    view: str
    gallery_view: str  # empty if the gallery pools every view
    rank: int
    chosen: str
    wrong: int  # in so many of the galleries
    galleries: int
    pictures: dict[str, bytes] = field(default_factory=dict)  # by caption


@dataclass
class Mistakes:
    method: str
    listed: list[Mistake]  # the worst first
    count: int


def found(method: str, tally: Tally, experiment: Experiment | None = None) -> Mistakes:
    """With the `experiment` that holds their templates, the worst of each probe set get pictures."""
    split, labels, conditions = tally.split, tally.split.labels, list(tally.split.probe_sets)
    # By probe set, gallery and probe. One with no template or no gallery entry was taken for nobody.
    ranks = np.stack(
        [np.where(tally.counted(name) & np.isfinite(tally.ranks), tally.ranks, 0) for name in conditions]
    )
    sets, probes = np.nonzero(ranks.max(axis=1) > 1)
    order = np.argsort(-ranks.max(axis=1)[sets, probes], kind="stable")[:_LISTED]
    listed, seen = [], Counter[str]()
    for which, probe in zip(sets[order], probes[order], strict=True):
        own, row = ranks[which, :, probe], split.probes[probe]
        worst = int(own.argmax())
        mistake = Mistake(
            condition=conditions[which],
            person=str(labels.subjects[row]),
            take=str(labels.takes[row]),
            view=str(labels.views[row]),
            gallery_view=split.galleries[worst].view,
            rank=int(own[worst]),
            chosen=str(tally.chosen[worst, probe]),
            wrong=int((own > 1).sum()),
            galleries=int((own > 0).sum()),
        )
        seen[mistake.condition] += 1
        if experiment and seen[mistake.condition] <= _PICTURED:
            mistake.pictures = _pictures(experiment, method, mistake, int(row), worst)
        listed.append(mistake)
    return Mistakes(method, listed, len(probes))


def _pictures(
    experiment: Experiment, method: str, mistake: Mistake, row: int, gallery: int
) -> dict[str, bytes]:
    template = experiment.method(method).parts[0].template.name
    enrolled = experiment.split.galleries[gallery].rows
    owners = experiment.split.labels.subjects[enrolled]
    probe_view, gallery_view = (
        f", view {view}" if view else "" for view in (mistake.view, mistake.gallery_view)
    )
    shown = {
        f"probe {mistake.person} {mistake.take}{probe_view}": np.array([row]),
        f"true: {mistake.person}{gallery_view}, rank {mistake.rank}": enrolled[owners == mistake.person],
        f"chosen: {mistake.chosen}{gallery_view}": enrolled[owners == mistake.chosen],
    }
    return {caption: _png(experiment.cache.templates(template, rows)) for caption, rows in shown.items()}


def _png(templates: np.ndarray) -> bytes:
    """Their mean. Templates of varying length have none, so the first stands for them."""
    template = templates[0] if templates.dtype == object else templates.mean(axis=0)
    picture = io.BytesIO()
    imsave(picture, as_image(template), cmap="gray", format="png", metadata={"Software": "fastgait"})
    return picture.getvalue()


def filters(mistakes: list[Mistakes]) -> dict[str, dict[str, int]]:
    """A number for each value of each filter. The page's style sheet holds those, and never a user's text."""
    numbers = {}
    for key in ("condition", "view", "person"):
        values = {getattr(mistake, key) for method in mistakes for mistake in method.listed}
        numbers[key] = {value: number for number, value in enumerate(sorted(values, key=natural_order))}
    return numbers
