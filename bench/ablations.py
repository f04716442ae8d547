"""What each departure from the papers, and each part of `robust`, is worth on CASIA-B.

python -m bench.ablations
"""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from fastgait import Settings, build_cache, score
from fastgait.matchers.strips import Strips
from fastgait.methods import gei, registry, robust
from fastgait.methods.method import Method, Part
from fastgait.methods.own import OwnTemplate
from fastgait.recognition.recogniser import Recogniser
from tests.realdata import DATA

from .results import record
from .templates import GALLERY, PROBE_SETS, RATES, Walks, rates_of

PAPERS = "gei", "prw-gei", "flow"
DEPARTURES = {
    "`--centre body`": (Settings(centre="body"), {}),
    "`--frames cycles`": (Settings(frames="cycles"), {}),
    "`--frames all`": (Settings(frames="all"), {}),
    "`--frames each-cycle`": (Settings(frames="each-cycle"), {}),
    "`--still-below 1`": (Settings(still_below=1), {}),
    "`--flow-quality accurate`": (Settings(flow_quality="accurate"), {}),
    "`--match nearest`": (Settings(), {"match": "nearest"}),
}
(ROBUST,) = robust.METHOD.parts
PARTS = {
    "`robust`": ROBUST,
    "no single cycles": replace(ROBUST, cycles=None),
    "directions not sharpened": replace(ROBUST, matcher=Strips(sharpening=0)),
    "one LDA on the whole body": replace(ROBUST, matcher=Strips(rows=32, stride=32)),
    "strips that do not overlap": replace(ROBUST, matcher=Strips(stride=6)),
    "no levelling": replace(ROBUST, matcher=Strips(levelling=0)),
    "arithmetic mean of the strips": replace(ROBUST, matcher=Strips(geometric=False)),
    "torso at full weight": replace(ROBUST, matcher=Strips(torso_weight=1)),
}
TEMPLATES = {
    "GEI in place of edge directions": lambda walk: gei.gei(walk)[::2, 2:98:2].reshape(32, -1, 1),
    "8 directions in place of 24": lambda walk: robust.edge_directions(walk, directions=8)[0],
    "legs not centred": lambda walk: robust.edge_directions(walk, centre_legs=False)[0],
}
SPLITS = {
    "001-062": (range(1, 63), GALLERY),
    "063-124": (range(63, 125), GALLERY),
    "063-124, one walk": (range(63, 125), GALLERY[:1]),
}


def departures(cache):
    for name, (settings, options) in DEPARTURES.items():
        build_cache(DATA / "casia-b", cache, methods=PAPERS, settings=settings)
        yield name, *(rate for method in PAPERS for rate in rates_of(score(cache, method, **options)))


def rates(walks, method, subjects, takes):
    """Rank-1 for each probe set, among these subjects alone, pooled over the views."""
    hits, among = np.zeros(len(walks.views)), np.isin(walks.subjects, subjects)
    for view in set(walks.views):
        seen = among & (walks.views == view)
        gallery = walks.samples[seen & np.isin(walks.takes, takes)]
        recogniser = Recogniser(method).fit(gallery).enrol(gallery)
        hits[seen] = (
            recogniser.owners[recogniser.compare(walks.samples[seen]).argmin(axis=1)] == walks.subjects[seen]
        )
    return [100 * hits[among & walks.in_set(name)].mean() for name in PROBE_SETS]


def parts_of_robust(cache):
    parts = PARTS | {
        name: Part(OwnTemplate(f"t{i}", f), Strips()) for i, (name, f) in enumerate(TEMPLATES.items())
    }
    methods = {name: Method(f"m{index}", (part,)) for index, (name, part) in enumerate(parts.items())}
    registry.METHODS.update({method.name: method for method in methods.values()})
    build_cache(
        [DATA / "casia-b", DATA / "casia-b-oblique"], cache, methods=[m.name for m in methods.values()]
    )
    for name, method in methods.items():
        walks = Walks.cached(cache, method)
        yield name, *(rate for split in SPLITS.values() for rate in rates(walks, method, *split))


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        columns = [f"{split}: {name}" for split in SPLITS for name in PROBE_SETS]
        record("robust-parts", ["Change", *columns], parts_of_robust(Path(folder, "robust.h5")))
        columns = [f"`{method}` {name}" for method in PAPERS for name in RATES]
        record("departures", ["Change", *columns], departures(Path(folder, "papers.h5")))
