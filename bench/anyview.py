"""What each part of `anyview` earns across views, on the subjects that settings are chosen on.

    python -m bench.anyview FOLDER

FOLDER keeps the cache between runs.
"""

import functools
import sys
from dataclasses import replace

import numpy as np

from fastgait.matchers.trained import Trained
from fastgait.methods import anyview
from fastgait.methods.method import Method, Part
from fastgait.recognition.recogniser import Recogniser

from .results import record
from .templates import GALLERY, PROBE_SETS, Walks
from .views import all_views

FULL = Trained(simulate=functools.cache(anyview.simulated_walks))


def varied(**settings):
    return replace(FULL, pairs=replace(FULL.pairs, **settings))


VARIANTS = {
    "`anyview`": FULL,
    "no simulated people": replace(FULL, simulate=None),
    "no cohort": varied(hubness=0),
    "the two phases alone": varied(channels=(0, 1)),
    "no help from neighbouring and mirrored views": varied(shared=False),
    "trained without view labels": FULL,
}


def rates(walks, matcher, labelled):
    """Fit on subjects 1 to 49, and score 50 to 74 off the diagonal."""
    training, tested = walks.samples[walks.subjects < 50], (walks.subjects >= 50) & (walks.subjects < 75)
    training.views = walks.views[walks.subjects < 50] if labelled else None
    gallery = tested & np.isin(walks.takes, GALLERY)
    method = Method("variant", (Part(anyview.METHOD.parts[0].template, matcher),))
    distances = (
        Recogniser(method, "nearest")
        .fit(training)
        .enrol(walks.samples[gallery])
        .compare(walks.samples[tested])
    )
    views = np.unique(walks.views)
    chosen = [
        walks.subjects[gallery][np.where(walks.views[gallery] == view, distances, np.inf).argmin(axis=1)]
        for view in views
    ]
    hits, across = np.array(chosen) == walks.subjects[tested], views[:, None] != walks.views[tested]
    # Some of these subjects lack whole views.
    across &= np.array(
        [np.isin(walks.subjects[tested], walks.subjects[gallery & (walks.views == view)]) for view in views]
    )
    return [100 * hits[across & walks.in_set(name)[tested]].mean() for name in PROBE_SETS]


if __name__ == "__main__":
    walks = Walks.cached(all_views(sys.argv[1]), anyview.METHOD)
    rows = [(name, *rates(walks, matcher, "labels" not in name)) for name, matcher in VARIANTS.items()]
    record("anyview-parts", ["Change", *PROBE_SETS], rows)
