"""What the benchmarks run on: the public data sets where present, and simulated walkers otherwise."""

import pickle
from collections import defaultdict
from functools import cache
from itertools import islice

import cv2
import numpy as np
from scipy import ndimage

from fastgait import normalise_walk
from fastgait.methods.flow import COLUMNS
from fastgait.simulation import TAKES, Walker
from fastgait.sources.discover import discover
from fastgait.sources.images import image_batches
from tests import references
from tests.helpers import encoded, tar_of, write_files
from tests.realdata import DATA, REAL, casia_clips, casia_walks


@cache
def walks():
    """Twenty walks at 128x100, of subjects that no setting was chosen on."""
    if REAL:
        return [walk for _, walk in islice(casia_walks(subjects=range(63, 81)), 0, None, 9)]
    return [normalise_walk(Walker(person, TAKES[person % 10]).silhouettes()) for person in range(20)]


@cache
def raw_masks():
    """Stacks of 320x240 masks."""
    if REAL:
        clips = islice(casia_clips("casia-b-raw", [104]), 0, None, 6)
        return [np.concatenate([frames for _, frames in image_batches(clip, [])]) > 127 for _, clip in clips]
    return [Walker(person).silhouettes(50, (240, 320), height=130) > 127 for person in range(18)]


@cache
def infrared_masks():
    """CASIA-C's, which are more ragged."""
    clips = (clip for source in discover(DATA / "casia-c.zip") for clip in source.clips() if clip.files)
    return [
        np.concatenate([frames for _, frames in image_batches(clip, [])]) > 127
        for clip in islice(clips, 0, None, 6)
    ]


def resized(images, height, width):
    return np.array([cv2.resize(image, (width, height)) for image in images])


@cache
def figures_at(view):
    """Eight walks of 64x64 figures, as OpenGait stores them, of subjects that no setting was chosen on."""
    people = [(63 + 7 * index, TAKES[index * 3 % 10]) for index in range(8)]
    if (folder := DATA / "casia-b-all").is_dir():
        places = (folder / f"{person:03d}" / take / f"{view:03d}" for person, take in people)
        if found := [pickle.loads(file.read_bytes()) for place in places for file in place.glob("*.pkl")]:
            return found
    walks = (normalise_walk(Walker(person, take, view=view).silhouettes()) for person, take in people)
    return [resized(np.pad(walk.silhouettes, ((0, 0), (0, 0), (14, 14))), 64, 64) for walk in walks]


def enlarged(figures):
    """Masks of 128x100, by bilinear enlargement and nothing else."""
    return resized(figures, 128, 128)[:, :, 14:114] > 127


@cache
def shapes(name):
    """The odd cases: one stack of masks for each name in SHAPES."""
    figures, random = walks()[0].silhouettes, np.random.default_rng(0)
    rows, columns = np.indices((240, 320))
    return {
        "1 frame": lambda: figures[10:11] > 127,
        "6,000 frames": lambda: np.resize(np.concatenate([walk.masks for walk in walks()]), (6000, 128, 100)),
        "64x44": lambda: resized(figures[:, :, COLUMNS], 64, 44) > 127,
        "1080p figure": lambda: np.pad(
            resized(figures[10:11], 1000, 780) > 127, ((0, 0), (40, 40), (570, 570))
        ),
        "thin": lambda: np.array([(rows + columns * slope) % 12 < 2 for slope in (0, 0.3, 1, 3)]),
        "thick": lambda: np.ones((2, 240, 320), bool),
        "noise, 50%": lambda: random.random((4, 240, 320)) < 0.5,
        "noise, 90%": lambda: random.random((4, 240, 320)) < 0.9,
    }[name]()


SHAPES = ("1 frame", "6,000 frames", "64x44", "1080p figure", "thin", "thick", "noise, 50%", "noise, 90%")


@cache
def known_flows(name):
    """(two frames, true flow, where it counts) for "Middlebury" or for "warped figures"."""
    cases, random = [], np.random.default_rng(1)
    if name == "Middlebury":
        for folder in sorted((DATA / "middlebury").glob("*")):
            truth = cv2.readOpticalFlow(str(folder / "flow10.flo"))
            frames = np.array([cv2.imread(str(folder / f"frame1{index}.png"), 0) for index in (0, 1)])
            cases.append((frames, truth, (np.abs(truth) < 1e9).all(axis=2)))
        return cases
    rows, columns = np.indices((128, 88))
    for index, walk in enumerate(walks()):
        figure = walk.silhouettes[len(walk) // 2, :, COLUMNS]
        if index % 2:
            figure = (
                figure
                / 255
                * np.clip(128 + 300 * ndimage.gaussian_filter(random.normal(size=figure.shape), 2), 20, 255)
            )
        size, phases = random.uniform(1, 4), random.uniform(0, 6, 2)
        truth = size * np.dstack([np.sin(rows / 22 + phases[0]), 0.5 * np.cos(columns / 18 + phases[1])])
        frames = references.warped_pair(figure.round(), truth)
        cases.append((frames, truth, frames[0] > 10))
    return cases


def limb_warps(random):
    """Five motions of up to 4 pixels: legs that part, swing or lift, and two that bend the whole body."""
    rows, columns = np.indices((128, 88))
    legs, size, (a, b) = np.clip((rows - 60) / 68, 0, 1), random.uniform(2, 4), random.uniform(0, 6, 2)
    rough = ndimage.gaussian_filter(random.normal(size=(128, 88, 2)), (12, 12, 0))
    return [
        np.dstack([random.choice([-size, size]) * legs * np.tanh((columns - 44) / 8), 0 * legs]),
        np.dstack([size * legs * np.sin(columns / 12 + a), legs * np.cos(columns / 14 + b)]),
        np.dstack([3 * legs * np.sin(columns / 14 + a), 2 * legs * np.cos(columns / 14 + b)]),
        size * np.dstack([np.sin(rows / 22 + a), 0.5 * np.cos(columns / 18 + b)]),
        4 * rough / np.linalg.norm(rough, axis=2).max(),
    ]


@cache
def warped_limbs():
    """By view, as `known_flows`: figures of 64x44 enlarged to 128x88, of people not tuned on."""
    if REAL:
        found = [(label.view, walk) for label, walk in casia_walks("casia-b-raw", [68, 104])]
    else:
        found = [
            (f"{view:03d}", normalise_walk(Walker(person, view=view).silhouettes()))
            for view in range(0, 181, 18)
            for person in range(8)
        ]
    cases, random = defaultdict(list), np.random.default_rng(2)
    for view, walk in found:
        small = cv2.resize(
            walk.silhouettes[random.integers(len(walk)), :, COLUMNS], (44, 64), interpolation=cv2.INTER_AREA
        )
        for truth in limb_warps(random):
            frames = references.warped_pair(cv2.resize(small, (88, 128)), truth)
            cases[view].append((frames, truth, frames[0] > 10))
    return dict(sorted(cases.items()))


def casia_b(folder, raw=False):
    """CASIA-B's archives, or simulated ones like them written under `folder`."""
    if REAL:
        return DATA / ("casia-b-raw" if raw else "casia-b")
    for person in range(1, 21 if raw else 61):
        files = {}
        for take in TAKES:
            place = f"{person:03d}/{take}/090"
            if raw:
                masks = Walker(person, take).silhouettes(50, (240, 320), height=130) > 127
                files |= {
                    f"{place}/{index:03d}.png": encoded(mask * np.uint8(255))
                    for index, mask in enumerate(masks)
                }
            else:
                figures = normalise_walk(Walker(person, take).silhouettes()).silhouettes
                files[f"{place}/090.pkl"] = pickle.dumps(
                    resized(np.pad(figures, ((0, 0), (0, 0), (14, 14))), 64, 64)
                )
        write_files(folder, {f"{person:03d}.tar.gz": tar_of(files)})
    return folder
