"""What each departure from the papers, and each part of `robust`, is worth on CASIA-B. Prints Markdown.

python -m bench.ablations
"""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from fastgait import Settings, build_cache, score
from fastgait.features.energy import gei
from fastgait.features.robust import edge_directions
from fastgait.recognition.strips import Design
from tests.realdata import DATA

from .calibrate import STRANGERS_NAMED
from .templates import FOLDERS, GALLERY, PROBE_SETS, Templates

PAPERS = "gei", "prw-gei", "flow"
DEPARTURES = {
    "defaults": (Settings(), {}),
    "`--centre body`": (Settings(centre="body"), {}),
    "`--frames cycles`": (Settings(frames="cycles"), {}),
    "`--frames all`": (Settings(frames="all"), {}),
    "`--flow-quality accurate`": (Settings(flow_quality="accurate"), {}),
    "`--match nearest`": (Settings(), {"match": "nearest"}),
    "body, cycles and accurate together": (Settings("body", "cycles", flow_quality="accurate"), {}),
}
DESIGNS = {
    "`robust`": Design(),
    "one LDA on the whole body": Design(rows=32, stride=32),
    "strips that do not overlap": Design(stride=6),
    "arithmetic mean of the strips": Design(geometric=False),
    "torso at full weight": Design(torso_weight=1),
    "almost no shrinkage": Design(shrinkage=0.001),
    "no levelling": Design(levelling=0),
}
FEATURES = {
    "GEI in place of edge directions": lambda walk: gei(walk)[::2, 2:98:2].reshape(32, -1),
    "8 directions in place of 24": partial(edge_directions, directions=8),
    "legs not centred": partial(edge_directions, centre_legs=False),
}


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def triple(rates):
    return " / ".join(f"{rate:.1f}" for rate in rates)


def departures(cache):
    row("", *PAPERS)
    for name, (settings, options) in DEPARTURES.items():
        build_cache(DATA / "casia-b", cache, methods=PAPERS, settings=settings)
        scores = [score(cache, method, **options) for method in PAPERS]
        rates = [[result.rank1 for result in one.results] for one in scores]
        row(name, *(f"{triple(three)} ({np.mean(three):.1f})" for three in rates))


def rates(data, design, subjects, views):
    """Rank-1 for each probe set, among these subjects alone, pooled over the views."""
    hits, among = np.zeros(len(data.values)), np.isin(data.subjects, subjects)
    for view in views:
        seen = among & (data.views == view)
        people, distances = data.match(seen & np.isin(data.takes, GALLERY), seen, design)
        hits[seen] = people[distances.argmin(axis=1)] == data.subjects[seen]
    probes = among & np.isin(data.views, views) & ~np.isin(data.takes, GALLERY)
    return [100 * hits[probes & data.in_set(name)].mean() for name in PROBE_SETS]


def named(data, design):
    """Probes named rightly in galleries of ten from 001-060, at a threshold that few strangers pass."""
    seen = (data.subjects <= 60) & (data.views == "090")
    own, strangers = np.full(len(seen), np.inf), []
    for group in range(6):
        enrolled = (data.subjects - 1) // 10 == group
        people, distances = data.match(seen & enrolled & np.isin(data.takes, GALLERY), seen, design)
        right = people[distances.argmin(axis=1)] == data.subjects[seen]
        own[np.flatnonzero(seen)[right]] = distances.min(axis=1)[right]
        strangers += list(distances.min(axis=1)[~enrolled[seen]])
    accepted = own <= np.quantile(strangers, STRANGERS_NAMED)
    probes = seen & ~np.isin(data.takes, GALLERY)
    return [100 * accepted[probes & data.in_set(name)].mean() for name in PROBE_SETS]


def ablate(name, data, design=None):
    views = "054", "090", "126"
    splits = (range(1, 63), views), (range(63, 125), views), (range(1, 125), ["090"])
    row(name, *(triple(rates(data, design, *split)) for split in splits), triple(named(data, design)))


def parts_of_robust():
    row("", "001-062, three views", "063-124, three views", "all 124, view 090", "named, 001-060")
    data = Templates.of(FOLDERS, range(1, 125))
    for name, design in DESIGNS.items():
        ablate(name, data, design)
    for name, feature in FEATURES.items():
        ablate(name, Templates.of(FOLDERS, range(1, 125), feature))


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        departures(Path(folder, "cache.h5"))
    parts_of_robust()
