"""What each part of `anyview` earns across views, on the subjects that settings are chosen on.

Prints Markdown.

    fastgait build-cache casia-b/ --method anyview --method robust
    python -m bench.anyview fastgait-cache.h5

With a model trained on subjects 001-074 as a second argument, it prints the error rates of naming instead.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from fastgait.matchers.view_pairs import ViewPairs
from fastgait.methods import anyview
from fastgait.methods.method import Method, Part
from fastgait.recognition.recogniser import Recogniser
from fastgait.store.trained import read_trained

from .templates import GALLERY, PROBE_SETS, Walks, row

FULL = ViewPairs()
VARIANTS = {
    "`anyview`": FULL,
    "the two phases alone": replace(FULL, channels=(0, 1)),
    "no moving and resting edges": replace(FULL, channels=(0, 1, 2, 3)),
    "directions not sharpened": replace(FULL, sharpening=0),
    "no help from neighbouring and mirrored views": replace(FULL, shared=False),
    "all strips weigh the same": replace(FULL, torso_weight=1, feet_weight=1),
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
    return [hits[across & walks.in_set(name)[tested]].mean() for name in PROBE_SETS]


def naming(walks, model):
    """Subjects 75 to 99 enrolled at 090, and 100 to 124 as strangers, at every view."""
    own, strangers = (walks.subjects >= 75) & (walks.subjects < 100), walks.subjects >= 100
    gallery = walks.samples[own & (walks.views == "090") & np.isin(walks.takes, GALLERY)]
    recogniser = (
        Recogniser(anyview.METHOD.with_model(read_trained(Path(model)).arrays), "looks")
        .fit(gallery)
        .enrol(gallery)
    )
    names = np.full(len(own), None)
    names[own | strangers] = [
        v.match for v in recogniser.decide(walks.samples[own | strangers], walks.seconds[own | strangers])
    ]
    named, right = np.not_equal(names, None), names == walks.subjects.astype(str)
    row("strangers named", "at the worst view", *PROBE_SETS)
    worst = max(named[strangers & (walks.views == view)].mean() for view in set(walks.views))
    row(named[strangers].mean(), worst, *(right[own & walks.in_set(name)].mean() for name in PROBE_SETS))


if __name__ == "__main__":
    walks = Walks.cached(sys.argv[1], anyview.METHOD)
    if sys.argv[2:]:
        naming(walks, sys.argv[2])
    else:
        row("", *PROBE_SETS)
        for name, matcher in VARIANTS.items():
            row(name, *rates(walks, matcher, "labels" not in name))
