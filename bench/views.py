"""Rank-1 of `anyview` on all 11 views of CASIA-B, with the built-in model and with trained ones.

    python -m bench.views FOLDER

FOLDER keeps the cache and the trained model between runs. Empty it when templates or training change.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from fastgait import build_cache, score, train
from tests.realdata import DATA

from .results import record
from .templates import PROBE_SETS, RATES, rates_of

VIEWS = [f"{degrees:03d}" for degrees in range(0, 181, 18)]
ACROSS = {"Built-in": {"model": "builtin"}, "Trained": {}, "`robust`, trained": {"methods": "robust"}}
ONE_VIEW = {"Built-in": {"model": "builtin"}, "Fitted on the gallery": {}}
DOZEN = range(6, 18)  # the fewest people that `train` takes. Subject 005 lacks many walks.
DOZEN_AT = {"": VIEWS, ", at 090": ["090"], ", at three views": ["054", "090", "126"]}


def all_views(folder):
    Path(folder).mkdir(mode=0o700, exist_ok=True)
    return build_cache(DATA / "casia-b-all", Path(folder, "casia-b.h5"), methods=["anyview", "robust"]).cache


def trained_model(folder):
    path = Path(folder, "model.h5")
    return path if path.exists() else train(all_views(folder), path, subjects="001-074")


def across(cache, methods="anyview", model=None):
    return score(cache, methods, model=model, protocol="cross-view")


def at_one_view(cache, view, model=None):
    return score(cache, "anyview", model=model, view=view)


def trained_on_a_dozen(cache, views):
    with TemporaryDirectory() as folder:
        seen = cache
        if views != VIEWS:
            seen = build_cache(
                DATA / "casia-b-all", Path(folder, "c.h5"), methods="anyview", views=views
            ).cache
        model = train(seen, Path(folder, "model.h5"), subjects=f"{DOZEN[0]:03d}-{DOZEN[-1]:03d}")
        return across(cache, model=model)


def main(folder):
    cache = all_views(folder)
    found = {title: across(cache, **options) for title, options in ACROSS.items()}
    found |= {f"Trained on 12{at}": trained_on_a_dozen(cache, views) for at, views in DOZEN_AT.items()}
    record("across-views", ["Model", *RATES], [(title, *rates_of(scores)) for title, scores in found.items()])
    rows = [
        (f"{title}, {means.probe}", *(means.rank1[view] for view in VIEWS))
        for title, scores in found.items()
        for means in scores.probe_views
    ]
    record("across-views-by-view", ["Probe view", *VIEWS], rows)
    rows = []
    for title, options in ONE_VIEW.items():
        rates = [rates_of(at_one_view(cache, view, **options)) for view in VIEWS]
        rows += [(f"{title}, {name}", *(own[i] for own in rates)) for i, name in enumerate(PROBE_SETS)]
    record("one-view", ["View", *VIEWS], rows)


if __name__ == "__main__":
    main(sys.argv[1])
