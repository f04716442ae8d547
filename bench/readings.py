"""What each reading of the two papers is worth, and what the 64x64 pretreatment costs.

python -m bench.readings

The readings are tried on CASIA-B subjects 001-062. Flow is solved at half size there, 14 times as fast.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from fastgait import build_cache, export, kernels, score, templates
from fastgait.matchers.subspace import Subspace
from fastgait.methods import prw_gei
from fastgait.methods.published import PublishedMatching
from fastgait.methods.registry import METHODS
from fastgait.recognition.recogniser import Recogniser
from fastgait.recognition.samples import Samples
from fastgait.settings import AS_PUBLISHED, FLOW_WIDTH, HEIGHT, WIDTH
from fastgait.sources.datasets import load_datasets
from fastgait.walks.cycles import USUAL_CYCLE
from fastgait.walks.extract import Extraction
from tests.realdata import DATA, casia_clips

from .results import record
from .templates import GALLERY, PROBE_SETS, RATES, Walks, with_mean

SETTINGS = replace(AS_PUBLISHED, flow_quality="fast")
WIDTHS = {"prw-gei": WIDTH, "flow": FLOW_WIDTH}
SIDE_VIEWS = "072", "090", "108"
FRAMES = "raw", "64x64"


def centroid(frame, rows=HEIGHT):
    mass = frame[:rows].sum(axis=0)
    return mass @ np.arange(len(mass)) / max(mass.sum(), 1)


def lit_columns(frame):
    return np.flatnonzero(frame.max(axis=0) > 127)


def centred(frames, middles):
    placements = np.array([(0, middle - (WIDTH - 1) / 2, 1) for middle in middles], float)
    return kernels.redraw(list(frames), placements, HEIGHT, WIDTH)


def redrawn(walk, frames, method):
    """With centre="head", `flow` does not centre the frames again."""
    return templates(replace(walk, silhouettes=frames, settings=replace(SETTINGS, centre="head")), method)


def centred_on(middle, walk, method):
    frames = centred(walk.silhouettes, map(middle, walk.silhouettes))
    return redrawn(walk, frames, method)


def stretched(walk, method):
    frames = []
    for frame in walk.silhouettes:
        lit = lit_columns(frame)
        box = Image.fromarray(frame[:, lit[0] : lit[-1] + 1])
        frames.append(np.asarray(box.resize((WIDTHS[method], HEIGHT), Image.Resampling.BILINEAR)))
    return redrawn(walk, centred(frames, map(centroid, frames)), method)


def prw_with(walk, method, in_steps=True, summed=True, centre_after=False):
    kept = 255 * (walk.masks & (prw_gei.psi(walk.masks, in_steps) <= 160)).astype(np.uint8)
    if centre_after:
        kept = centred(kept, map(centroid, kept))
    return {method: walk.average(kept) * ((walk.period() or USUAL_CYCLE) if summed else 1)}


def as_published(walk, method):
    return walk.shared(templates, method)


# Each row changes one thing: `make` the templates, `cycles` the samples, `matcher` or `match` the matching.
READINGS = {
    "as published": {},
    "the box stretched to the full width": {"make": stretched},
    "the whole figure's centroid": {"make": partial(centred_on, centroid), "only": "flow"},
    "the upper half's centroid": {"make": partial(centred_on, partial(centroid, rows=HEIGHT // 2))},
    "U by equation 3": {"make": partial(prw_with, in_steps=False), "only": "prw-gei"},
    "LDA's vectors whitened": {"matcher": Subspace()},
    "each cycle a gallery entry and a probe": {"cycles": True},
    "*the nearest walk*": {"match": "nearest"},
    "*equation 5 as a mean*": {"make": partial(prw_with, summed=False), "only": "prw-gei"},
    "*whitened, and compared by angle*": {"matcher": Subspace(by_angle=True)},
    "*centred on the box's middle*": {
        "make": partial(centred_on, lambda f: lit_columns(f)[[0, -1]].mean()),
        "only": "prw-gei",
    },
    "*centred after Ψ has cut the figure*": {"make": partial(prw_with, centre_after=True), "only": "prw-gei"},
    "*centred on the head*": {"make": partial(centred_on, partial(centroid, rows=HEIGHT // 8))},
}


def rank_one(labelled, name, make=as_published, cycles=False, matcher=None, match=None, only=None):
    if only not in (None, name):
        return [None] * len(RATES)
    if cycles:
        each = replace(SETTINGS, frames="each-cycle")
        labelled = [
            (label, piece)
            for label, walk in labelled
            for piece in replace(walk, settings=each).single_cycles()
        ]
    method = PublishedMatching()(METHODS[name])
    if matcher:
        method = replace(method, parts=tuple(replace(part, matcher=matcher) for part in method.parts))
    made = [make(walk, name) for _, walk in labelled]
    stacks = {key: np.array([one[key] for one in made]) for key in method.matched}
    samples = Samples.of(stacks, [label.subject for label, _ in labelled])
    walks = Walks(samples, np.array([label.take for label, _ in labelled]), None, None)
    gallery = samples[np.isin(walks.takes, GALLERY)]
    recogniser = Recogniser(method, match).fit(gallery).enrol(gallery)
    hits = recogniser.owners[recogniser.compare(samples).argmin(axis=1)] == samples.people
    return with_mean([100 * hits[walks.in_set(probes)].mean() for probes in PROBE_SETS])


def readings():
    clips = casia_clips(subjects=range(1, 63))
    labelled = [(label, walk) for label, clip in clips for walk in Extraction(clip, SETTINGS)]
    for title, changes in READINGS.items():
        yield title, *(rate for name in WIDTHS for rate in rank_one(labelled, name, **changes))


def raw_and_pretreated(folder, archive, dataset, views=()):
    """Two caches as published: of the makers' frames, and of the same after OpenGait's pretreatment."""
    export(DATA / archive, folder / f"{dataset}-export", views=views)
    # An export has OpenGait's layout, and the data set's protocol needs its own.
    layout = load_datasets()[dataset].layouts[0]
    for file in (folder / f"{dataset}-export").glob("*/*/*/*.pkl"):
        subject, take, view = file.parts[-4:-1]
        place = folder / dataset / layout.format(subject=subject, take=take, view=view)
        place.mkdir(parents=True)
        file.rename(place / file.name)
    for name, root in zip(FRAMES, (DATA / archive, folder / dataset), strict=True):
        cache = folder / f"{dataset}-{name}.h5"
        yield build_cache(root, cache, dataset=dataset, views=views, as_published=True).cache


def own_over_others(cache, method):
    """For each probe set: a probe's distance to its own person's mean template, over that to the others'."""
    walks = Walks.cached(cache, method)
    rows = np.hstack([walks.samples.templates(name).reshape(len(walks.takes), -1) for name in method.matched])
    ratios = np.zeros(len(rows))
    for index, (subject, view) in enumerate(zip(walks.subjects, walks.views, strict=True)):
        enrolled = np.isin(walks.takes, GALLERY) & (walks.views == view)
        distances = {
            person: np.linalg.norm(rows[index] - rows[enrolled & (walks.subjects == person)].mean(axis=0))
            for person in set(walks.subjects[enrolled])
        }
        ratios[index] = distances.pop(subject) / np.mean(list(distances.values()))
    return [np.median(ratios[walks.in_set(name)]) for name in PROBE_SETS]


def pretreatment(folder):
    """Rows with a cell for each method, from raw frames and from pretreated ones."""
    caches = list(raw_and_pretreated(folder, "casia-b-raw", "casia-b", SIDE_VIEWS))
    ratios = [own_over_others(cache, METHODS[method]) for method in WIDTHS for cache in caches]
    for name, *cells in zip(PROBE_SETS, *ratios, strict=True):
        yield f"CASIA-B, 3 people, {name}: own distance over others'", *cells
    for archive, dataset, views in (("casia-a.tar.gz", "casia-a", "00"), ("casia-c.zip", "casia-c", ())):
        caches = list(raw_and_pretreated(folder, archive, dataset, views))
        results = [score(cache, method).results for method in WIDTHS for cache in caches]
        title = f"{dataset.upper()}: right, of {sum(result.total for result in results[0])} probes"
        yield title, *(sum(result.correct for result in own) for own in results)


if __name__ == "__main__":
    record("readings", ["Change", *(f"`{method}` {name}" for method in WIDTHS for name in RATES)], readings())
    columns = [f"`{method}`, {frames}" for method in WIDTHS for frames in FRAMES]
    with TemporaryDirectory() as scratch:
        record("pretreatment", ["Measure", *columns], pretreatment(Path(scratch)), decimals=2)
