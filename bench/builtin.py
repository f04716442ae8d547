"""Rank-1 of the built-in model on real data, beside one trained on CASIA-B's subjects 001-074.

    python -m bench.builtin FOLDER [MODEL.h5]

FOLDER keeps the templates between runs. Each probe is matched to the nearest walk in its gallery. A MODEL's
figures are printed, and not recorded.
"""

import sys

import numpy as np

from fastgait.experiments.training import load_model

from .results import Table, record
from .sites import load
from .templates import GALLERY, PROBE_SETS
from .trials import KTH_CHANGES
from .views import trained_model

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


def on_casia(model, folder):
    passes = load("CASIA-B", folder)
    rates = casia_b(model, passes[passes.people.astype(int) >= 75])
    same = np.eye(rates.shape[1], dtype=bool)
    for where, pairs in (("across views", ~same), ("at one view", same)):
        for name, by_view in zip(PROBE_SETS, rates, strict=True):
            yield f"CASIA-B {where}, {name}", by_view[pairs].mean()
    for name, found in casia_a(model, load("CASIA-A", folder)):
        yield f"CASIA-A, {name}", found.mean()


def on_kth(model, folder):
    passes = load("KTH", folder)
    for title, people in (("KTH", passes.people), ("KTH's four held out", KTH_HELD_OUT)):
        for name, found in kth(model, passes, people):
            yield f"{title}, {name}", found.mean()


def side_by_side(measure, models, folder):
    """A row for each of `measure`'s trials, with a percentage for each model."""
    shares = [dict(measure(load_model(model).matcher, folder)) for model in models]
    return [(title, *(100 * own[title] for own in shares)) for title in shares[0]]


if __name__ == "__main__":
    folder, *given = sys.argv[1:]
    for name, measure in (("models-on-casia", on_casia), ("models-on-kth", on_kth)):
        if given:
            print(Table(["Trial", *given], side_by_side(measure, given, folder)).markdown())
        else:
            models = "builtin", trained_model(folder)
            record(name, ["Trial", "Built-in", "Trained"], side_by_side(measure, models, folder))
