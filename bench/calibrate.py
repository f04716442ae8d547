"""The error rates of naming, from the recogniser that `identify` runs. Prints Markdown.

    fastgait build-cache casia-b/ --method robust
    python -m bench.calibrate fastgait-cache.h5 [FIRST LAST]

Settings were chosen on subjects 1 to 62. The default is the others, 63 to 124.
"""

import sys
from collections import defaultdict

import numpy as np

from fastgait.methods.robust import METHOD
from fastgait.recognition.recogniser import Recogniser

from .templates import GALLERY, PROBE_SETS, Walks

# Each person's views, from the views present, the side view first.
MIXES = {
    "one view": lambda views, size, random: [[random.choice(views)]] * size,
    "one odd person": lambda views, size, random: [[random.choice(views[1:])]] + [views[:1]] * (size - 1),
    "any view each": lambda views, size, random: [[view] for view in random.choice(views, size)],
    "two views each": lambda views, size, random: [random.choice(views, 2) for _ in range(size)],
}
ENROLMENTS = GALLERY, GALLERY[:1], ("nm-01", "cl-01"), ("cl-01",)


def outcomes(walks, gallery, probes, method=METHOD):
    """For each probe, whether it is named at all, and whether rightly."""
    enrolled = walks.samples[gallery]
    recogniser = Recogniser(method, "looks").fit(enrolled).enrol(enrolled)
    names = np.array([v.match for v in recogniser.decide(walks.samples[probes], walks.seconds[probes])])
    return np.array([name is not None for name in names]), names == walks.subjects[probes].astype(str)


def side_view_rates(walks, size, subjects=range(63, 125)):
    """Half the subjects in galleries of `size`, and the rest as strangers.

    Returns the share of strangers' walks named, overall and in the worst gallery, then the share of each
    probe set named rightly.
    """
    side, half = (walks.views == "090") & np.isin(walks.subjects, subjects), len(subjects) // 2
    strangers, right = [], defaultdict(list)
    for first in range(0, half - size + 1, size):
        own = side & np.isin(walks.subjects, subjects[first : first + size])
        other = side & np.isin(walks.subjects, subjects[half:])
        named, rightly = outcomes(walks, own & np.isin(walks.takes, GALLERY), own | other)
        strangers.append(named[other[own | other]].mean())
        for name in PROBE_SETS:
            right[name] += list(rightly[(own & walks.in_set(name))[own | other]])
    return np.mean(strangers), np.max(strangers), *(np.mean(right[name]) for name in PROBE_SETS)


def mixed_rates(walks, mix, size, galleries, subjects=range(63, 125)):
    """Strangers named overall and at the worst view, and normal walks named rightly at an enrolled view.

    Each person enrols four walks, one, one with a coat besides, or a coat alone.
    """
    random, views = np.random.default_rng(0), sorted(set(walks.views), key=lambda view: view != "090")
    strangers, right = defaultdict(list), []
    for _ in range(galleries):
        people = random.choice(subjects, size, replace=False)
        seen, gallery = np.zeros((2, len(walks.views)), bool)
        for person, own_views in zip(people, MIXES[mix](views, size, random), strict=True):
            own = (walks.subjects == person) & np.isin(walks.views, own_views)
            seen, gallery = seen | own, gallery | own & np.isin(walks.takes, ENROLMENTS[random.integers(4)])
        others = np.isin(walks.subjects, subjects) & ~np.isin(walks.subjects, people)
        others &= np.isin(walks.views, walks.views[gallery])
        others &= random.random(len(others)) < 400 / max(others.sum(), 1)
        probes = others | seen & walks.in_set("nm")
        if gallery.any():
            named, rightly = outcomes(walks, gallery, probes)
            right += list(rightly[~others[probes]])
            for view, hit in zip(walks.views[others], named[others[probes]], strict=True):
                strangers[view].append(hit)
    return (
        np.mean(np.concatenate(list(strangers.values()))),
        max(map(np.mean, strangers.values())),
        np.mean(right),
    )


def row(*cells):
    print(
        "|", " | ".join(f"{100 * c:.1f}" if isinstance(c, float) else str(c) for c in cells), "|", flush=True
    )


if __name__ == "__main__":
    walks = Walks.cached(sys.argv[1], METHOD)
    first, last = map(int, sys.argv[2:] or (63, 124))
    row("people at 090", "strangers named", "in the worst gallery", *PROBE_SETS)
    for size in (1, 3, 10, 31):
        row(size, *side_view_rates(walks, size, range(first, last + 1)))
    row("gallery", "people", "strangers named", "at the worst view", "nm")
    for mix in MIXES:
        for size in (2, 10, 45):
            row(mix, size, *mixed_rates(walks, mix, size, 40 if size < 45 else 16, range(first, last + 1)))
