"""Passes from many sites, real and simulated, as `anyview` templates with their labels.

Reading them takes about a quarter of an hour, so they are kept in a folder of the caller's choice. That
folder holds biometric data, and must be emptied when templates change.
"""

import tempfile
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image

from fastgait import FastgaitError, Walk, build_cache, normalise_walk, read_walks
from fastgait.methods.anyview import TEMPLATE
from fastgait.simulation import Faults, Site, Walker
from fastgait.simulation.sites import walk_in
from fastgait.store.cache import Cache
from tests.realdata import DATA, casia_walks

SIMULATED_SITES, BLOCKY_SITES, DISTORTED_SITES, PEOPLE_A_SITE = 110, 40, 40, 10
HOME_TAKES = "nm-1", "nm-2", "cl-1"
SEED = 22  # other people than the built-in model saw


@dataclass
class Passes:
    """A `scene` is one camera with one segmenter. A `take` tells a person's passes there apart."""

    templates: np.ndarray
    seconds: np.ndarray
    people: np.ndarray
    scenes: np.ndarray
    takes: np.ndarray

    @classmethod
    def of(cls, labelled_walks):
        rows = [(TEMPLATE.compute(walk), walk.seconds, *labels) for labels, walk in labelled_walks]
        return cls(*map(np.array, zip(*rows, strict=True)))

    def __getitem__(self, rows):
        return Passes(*(column[rows] for column in vars(self).values()))


def from_data_set(*roots):
    with tempfile.TemporaryDirectory() as folder:
        made = build_cache(roots, Path(folder, "cache.h5"), methods="anyview").cache
        with Cache(made) as cache:
            labels, used = cache.labels(), cache.sequences["used_frames"]
            rows = np.flatnonzero(used)
            names = (
                np.array(column[rows].tolist()) for column in (labels.subjects, labels.views, labels.takes)
            )
            return Passes(cache.templates("anyview", rows), used[rows] / 25, *names)


def casia_b():
    if (DATA / "casia-b-all").is_dir():
        return from_data_set(DATA / "casia-b-all")
    return from_data_set(DATA / "casia-b", DATA / "casia-b-oblique")


def shrunk(walk, rows, blocks):
    small = np.array(
        [Image.fromarray(frame).resize((rows * 25 // 32, rows), Image.BOX) for frame in walk.silhouettes]
    )
    return normalise_walk((small > 127).repeat(blocks, 1).repeat(blocks, 2) if blocks else small)


def distorted(walk, width, shear=0.0):
    """As through pixels that are not square, or a camera that is far from level."""
    matrix = 1 / width, shear, 50 - 100 / width - 64 * shear, 0, 1, 0
    frames = (
        Image.fromarray(frame).transform((200, 128), Image.AFFINE, matrix, Image.BILINEAR)
        for frame in walk.silhouettes
    )
    return walk_in(np.array(list(frames)), 1 / walk.interval)


def part_of(walk, frames):
    times = walk.times[frames]
    return Walk(
        walk.silhouettes[frames], times, walk.numbers[frames], interval=walk.interval * (frames.step or 1)
    )


POORER = {
    "blocks of 21 rows": partial(shrunk, rows=21, blocks=3),
    "blocks of 26 rows": partial(shrunk, rows=26, blocks=3),
    "32 rows": partial(shrunk, rows=32, blocks=1),
    "32 soft rows": partial(shrunk, rows=32, blocks=0),
    "half as wide": partial(distorted, width=0.5),
    "one second": partial(part_of, frames=slice(10, 35)),
    "8 frames a second": partial(part_of, frames=slice(0, None, 3)),
}


def poorer_casia_b():
    """Side views, made worse in each of those ways."""
    return Passes.of(
        ((label.subject, name, label.take), worsen(walk))
        for label, walk in casia_walks()
        if label.take in ("nm-01", "nm-05", "cl-01") and len(walk) >= 35
        for name, worsen in POORER.items()
    )


def videos(paths, segmenter):
    for path in paths:
        try:
            yield from (
                (path.stem, str(number), walk)
                for number, walk in enumerate(read_walks(path, segmenter=segmenter))
            )
        except FastgaitError:
            continue


def kth(segmenter):
    paths = sorted(DATA.glob("kth*/person*"), key=lambda path: path.name)
    return Passes.of(((name[6:8], name[17:19], take), walk) for name, take, walk in videos(paths, segmenter))


def weizmann():
    paths = sorted(DATA.glob("weizmann/*.avi"))
    return Passes.of(
        ((name, segmenter, take), walk)
        for segmenter in ("person", "background")
        for name, take, walk in videos(paths, segmenter)
    )


def phone():
    with np.load(DATA / "phone-walks.npz") as stored:
        return Passes.of(
            (
                (key[0], "phone", key[1]),
                Walk(masks, np.arange(len(masks)) / 30, np.arange(len(masks)), interval=1 / 30),
            )
            for key, masks in stored.items()
        )


def simulated_walks():
    """Each group of people is filmed at a home site, and once each at a similar view and at any other."""
    for group in range(SIMULATED_SITES):
        random = np.random.default_rng([SEED, group])
        home = Site.random(random)
        similar, elsewhere = Site.random(random, home.camera.view + random.normal(0, 15)), Site.random(random)
        visits = [(home, take) for take in HOME_TAKES] + [(similar, "sp-1"), (similar, "dy-1")]
        for site, take in [*visits, (elsewhere, "nm-3")]:
            scene = f"{group}-{[home, similar, elsewhere].index(site)}"
            for person in range(group * PEOPLE_A_SITE, (group + 1) * PEOPLE_A_SITE):
                # Nobody follows quite the same line, or stays in view for quite as long.
                camera = replace(site.camera, view=site.camera.view + random.normal(0, 3))
                visit = replace(site, camera=camera, seconds=site.seconds * random.uniform(0.75, 1.1))
                if walk := visit.walk(Walker(person, take, seed=SEED)):
                    yield (str(person), scene, take), walk


def blocky_simulated_walks():
    """Masks that were aligned, shrunk and stored that way, as some data sets are."""
    for group in range(SIMULATED_SITES, SIMULATED_SITES + BLOCKY_SITES):
        random = np.random.default_rng([SEED, group])
        site = Site.random(random, random.normal(90, 30))
        worsen = partial(shrunk, rows=int(random.integers(18, 40)), blocks=int(random.integers(4)))
        yield from worsened(group, site, worsen)


def distorted_simulated_walks():
    """Figures that the model has never seen the like of, so that the rule learns what that does."""
    first = SIMULATED_SITES + BLOCKY_SITES
    for group in range(first, first + DISTORTED_SITES):
        random = np.random.default_rng([SEED, group])
        site = Site.random(random, random.normal(90, 40))
        site = replace(site, faults=Faults()) if group % 3 == 0 else site
        worsen = partial(distorted, width=np.exp(random.uniform(-0.8, 0.4)), shear=random.normal(0, 0.1))
        yield from worsened(group, site, worsen)


def worsened(group, site, worsen):
    for person, take in product(range(group * PEOPLE_A_SITE, (group + 1) * PEOPLE_A_SITE), HOME_TAKES):
        if walk := site.walk(Walker(person, take, seed=SEED)):
            yield (str(person), f"{group}-0", take), worsen(walk)


SOURCES = {
    "CASIA-A": partial(from_data_set, DATA / "casia-a.tar.gz"),
    "CASIA-B": casia_b,
    "CASIA-B, poorer": poorer_casia_b,
    "CASIA-C": partial(from_data_set, DATA / "casia-c.zip"),
    "KTH": partial(kth, "person"),
    "KTH, background": partial(kth, "background"),
    "Weizmann": weizmann,
    "phone": phone,
    "simulated": lambda: Passes.of(simulated_walks()),
    "simulated, blocky": lambda: Passes.of(blocky_simulated_walks()),
    "simulated, distorted": lambda: Passes.of(distorted_simulated_walks()),
}


def load(name, folder):
    path = Path(folder, f"{name}.npz")
    if not path.exists():
        path.parent.mkdir(mode=0o700, exist_ok=True)
        np.savez(path, **vars(SOURCES[name]()))
    with np.load(path) as stored:
        return Passes(**stored)
