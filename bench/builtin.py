"""Rank-1 of the built-in model, or of another, on real data. Prints Markdown.

    python -m bench.builtin FOLDER [MODEL.h5]

FOLDER keeps the templates between runs. Each probe is matched to the nearest walk in its gallery.
"""

import sys

import numpy as np

from fastgait.experiments.training import load_model

from .sites import load
from .templates import GALLERY, PROBE_SETS, row
from .trials import KTH_CHANGES

KTH_HELD_OUT = "11", "18", "20", "22"


def hits(model, passes, rows, gallery, probes):
    """Whether each probe whose person is in the gallery finds them."""
    probes = probes & np.isin(passes.people, passes.people[gallery])
    return (
        passes.people[gallery][model.compare(rows[probes], rows[gallery]).argmin(axis=1)]
        == passes.people[probes]
    )


def casia_b(model, passes):
    """Shape (probe sets, probe views, gallery views)."""
    rows, enrolled, views = (
        model.embed(passes.templates),
        np.isin(passes.takes, GALLERY),
        np.unique(passes.scenes),
    )
    rates = np.empty((len(PROBE_SETS), len(views), len(views)))
    for kind, probe, home in np.ndindex(rates.shape):
        probes = ~enrolled & (passes.takes.astype("U2") == PROBE_SETS[kind]) & (passes.scenes == views[probe])
        rates[kind, probe, home] = hits(
            model, passes, rows, enrolled & (passes.scenes == views[home]), probes
        ).mean()
    return rates


def casia_a(model, passes):
    """Walks 1 and 2 are enrolled, and 3 and 4 tried."""
    rows, enrolled = model.embed(passes.templates), np.isin(passes.takes, ["1", "2"])
    for name, home, other in (("side gallery, oblique probes", "00", "45"), ("the reverse", "45", "00")):
        yield (
            name,
            hits(
                model, passes, rows, enrolled & (passes.scenes == home), ~enrolled & (passes.scenes == other)
            ),
        )


def kth(model, passes, people):
    """Everyone is enrolled from one scene, and some `people` are tried from another."""
    rows, tried = model.embed(passes.templates), np.isin(passes.people, people)
    for name, pairs in KTH_CHANGES.items():
        found = [
            hits(model, passes, rows, passes.scenes == a, tried & (passes.scenes == b)) for a, b in pairs
        ]
        yield name, np.concatenate(found)


if __name__ == "__main__":
    folder, model = sys.argv[1], load_model(sys.argv[2] if sys.argv[2:] else "builtin").matcher
    passes = load("CASIA-B", folder)
    rates = casia_b(model, passes[passes.people.astype(int) >= 75])
    across = ~np.eye(rates.shape[1], dtype=bool)
    row("CASIA-B 075-124", *PROBE_SETS)
    row("across views", *rates[:, across].mean(axis=1))
    row("at one view", *rates[:, ~across].mean(axis=1))
    row("across views, by probe view", *(rates * across).sum(axis=2).mean(axis=0) / (len(across) - 1))
    for name, found in casia_a(model, load("CASIA-A", folder)):
        row(f"CASIA-A, {name}", found.mean())
    passes = load("KTH", folder)
    row("KTH", "all 12 people", "the four held out")
    for (name, found), (_, held_out) in zip(
        kth(model, passes, passes.people), kth(model, passes, KTH_HELD_OUT), strict=True
    ):
        row(name, found.mean(), held_out.mean())
