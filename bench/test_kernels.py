"""Single steps on one core. Times are per frame."""

from functools import lru_cache

import cc3d
import cv2
import numpy as np
import pyamg
import pytest
from scipy.sparse.linalg import splu

from fastgait import label_components, normalise_walk, optical_flow, poisson_field
from fastgait.kernels.background import Mixture
from fastgait.kernels.flow import flow_histograms
from fastgait.kernels.psi import scaled_psi
from fastgait.methods.flow import COLUMNS
from fastgait.simulation import Walker
from tests import references
from tests.helpers import film
from tests.realdata import REAL

from . import inputs
from .peer_build import banded, solve_banded

pytestmark = pytest.mark.usefixtures("one_core")

POISSON_PEERS = {
    "SciPy solveh_banded": (banded, solve_banded),
    "SciPy splu": (
        references.laplacian,
        lambda matrix: splu(matrix, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True}).solve(
            np.ones(matrix.shape[0])
        ),
    ),
    "PyAMG": (
        lambda mask: references.laplacian(mask).tocsr(),
        lambda matrix: pyamg.ruge_stuben_solver(matrix, max_coarse=500, coarse_solver="splu").solve(
            np.ones(matrix.shape[0]), tol=3e-4, accel="cg"
        ),
    ),
}


@pytest.mark.parametrize("contender", ["fastgait", *POISSON_PEERS])
@pytest.mark.parametrize("case", ["128x100 walks", *inputs.SHAPES])
def test_poisson(race, case, contender):
    stacks = [walk.masks for walk in inputs.walks()] if case == "128x100 walks" else [inputs.shapes(case)]
    race_poisson(race, case, contender, stacks)


@pytest.mark.parametrize("contender", ["fastgait", "SciPy solveh_banded"])
@pytest.mark.parametrize("enlarged", [False, True])
@pytest.mark.parametrize("view", range(0, 181, 18))
def test_poisson_by_view(race, view, enlarged, contender):
    figures = inputs.figures_at(view)
    if enlarged:
        case, stacks = f"view {view:03d} enlarged smoothly", [inputs.enlarged(stack) for stack in figures]
    else:
        case, stacks = f"view {view:03d}", [normalise_walk(stack).masks for stack in figures]
    race_poisson(race, case, contender, stacks)


@lru_cache(128)
def exact_poisson(shape, pixels):
    mask = np.frombuffer(pixels, bool).reshape(shape)
    return references.poisson(mask)[mask]


def race_poisson(race, case, contender, stacks):
    masks, job = np.concatenate(stacks), f"poisson_field, {case}"
    # Peers solve frame by frame, so an even sample gives their time for a frame.
    step = len(masks) // 100 + 1
    if contender == "fastgait":
        _, notes = race(
            job, contender, lambda: [poisson_field(stack).size for stack in stacks], per=len(masks), rounds=9
        )
        solutions = [
            field[mask] for field, mask in zip(poisson_field(masks)[::step], masks[::step], strict=True)
        ]
    else:
        assemble, solve = POISSON_PEERS[contender]
        systems = [assemble(mask) for mask in masks[::step]]
        solutions, notes = race(
            job, contender, lambda: list(map(solve, systems)), per=len(systems), rounds=3, warm=False
        )
    exact = [exact_poisson(mask.shape, mask.tobytes()) for mask in masks[::step]]
    error = max(
        np.abs(found - truth).max() / truth.max() for found, truth in zip(solutions, exact, strict=True)
    )
    notes["worst error"] = f"{error:.1e}"
    assert error <= 1e-3


def pairwise(estimator):
    return lambda frames: [estimator.calc(a, b, None) for a, b in zip(frames, frames[1:], strict=False)]


def endpoint_error(estimate, cases):
    return np.mean(
        [
            np.linalg.norm((estimate(frames)[0] - truth)[known], axis=1).mean()
            for frames, truth, known in cases
        ]
    )


FLOWS = {
    ("fast", "fastgait"): optical_flow,
    ("fast", "OpenCV DIS medium"): pairwise(cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)),
    ("accurate", "fastgait"): lambda frames: optical_flow(frames, quality="accurate"),
    ("accurate", "OpenCV DeepFlow"): pairwise(cv2.optflow.createOptFlow_DeepFlow()),
}


@pytest.mark.parametrize(("quality", "contender"), FLOWS)
@pytest.mark.parametrize("case", ["128x88 walks", "one 128x88 pair", "64x44", "640x480", "1080p"])
def test_flow(race, case, quality, contender):
    estimate, figures = (
        FLOWS[quality, contender],
        [np.ascontiguousarray(w.silhouettes[:, :, COLUMNS]) for w in inputs.walks()],
    )
    stacks = {
        "128x88 walks": lambda: figures if quality == "fast" else figures[:1],
        "one 128x88 pair": lambda: [figures[0][10:12]],
        "64x44": lambda: [inputs.resized(figures[0], 64, 44)],
        "640x480": lambda: [inputs.resized(figures[0][10:13], 480, 640)],
        "1080p": lambda: [inputs.resized(figures[0][10:12], 1080, 1920)],
    }[case]()
    pairs, job = sum(len(stack) - 1 for stack in stacks), f"optical_flow {quality}, {case}"
    _, notes = race(job, contender, lambda: [len(estimate(stack)) for stack in stacks], per=pairs, rounds=3)
    for name in ("warped figures", "Middlebury") if case == "128x88 walks" else ():
        if cases := inputs.known_flows(name):
            notes[f"error on {name}"] = f"{endpoint_error(estimate, cases):.3f}"
    if case == "128x88 walks":
        errors = [f"{endpoint_error(estimate, cases):.2f}" for cases in inputs.warped_limbs().values()]
        notes["on limbs, by view"] = " ".join(errors)


def test_flow_on_limbs_is_as_good_as_dis_at_every_view():
    for view, cases in inputs.warped_limbs().items():
        ours, theirs = (
            endpoint_error(FLOWS["fast", name], cases) for name in ("fastgait", "OpenCV DIS medium")
        )
        assert ours <= theirs, view


RAW_MASKS = {
    "320x240 raw masks": inputs.raw_masks,
    "one raw mask": lambda: [inputs.raw_masks()[3][30:31]],
    **({"CASIA-C's raw masks": inputs.infrared_masks} if REAL else {}),
}
LABELLERS = {
    "fastgait": label_components,
    "cc3d": lambda masks: [cc3d.connected_components(mask, connectivity=8) for mask in masks],
    "OpenCV": lambda masks: [cv2.connectedComponents(mask.view(np.uint8))[1] for mask in masks],
}


@pytest.mark.parametrize("contender", LABELLERS)
@pytest.mark.parametrize("case", [*RAW_MASKS, *inputs.SHAPES])
def test_components(race, case, contender):
    stacks, label = RAW_MASKS[case]() if case in RAW_MASKS else [inputs.shapes(case)], LABELLERS[contender]
    race(
        f"label_components, {case}",
        contender,
        lambda: [len(label(s)) for s in stacks],
        per=sum(map(len, stacks)),
        rounds=9 if sum(stack.size for stack in stacks) > 1e6 else 200,
    )
    assert label(stacks[0])[-1].max() == label_components(stacks[0])[-1].max()


@pytest.mark.parametrize(("contender", "function"), [("fastgait", scaled_psi), ("NumPy", references.psi)])
def test_psi(race, contender, function):
    stacks = [poisson_field(walk.masks) for walk in inputs.walks()[:3]]
    race(
        "Φ and Ψ",
        contender,
        lambda: [function(stack).size for stack in stacks],
        per=sum(map(len, stacks)),
        rounds=15,
    )


def peer_histograms(frames, quality, *rules):
    return references.histograms(np.array(FLOWS[quality, "OpenCV DIS medium"](frames)), *rules)


@pytest.mark.parametrize(
    ("contender", "function"), [("fastgait", flow_histograms), ("DIS and NumPy", peer_histograms)]
)
def test_histograms(race, contender, function):
    frames = np.ascontiguousarray(inputs.walks()[0].silhouettes[:, :, COLUMNS])
    inside, ones = frames[1:] > 127, np.ones(len(frames) - 1, np.float32)
    race(
        "flow and its histograms",
        contender,
        lambda: function(frames, "fast", inside, ones, ones),
        per=len(ones),
        rounds=15,
    )


@pytest.mark.parametrize("contender", ["fastgait", "OpenCV MOG2"])
@pytest.mark.parametrize(("height", "width", "channels"), [(120, 160, 1), (270, 480, 3), (1080, 1920, 3)])
def test_background(race, height, width, channels, contender):
    frames = film(Walker(1).silhouettes(20, (height, width), height=0.7 * height))[..., :channels].copy()
    if contender == "fastgait":
        planes = np.ascontiguousarray(np.moveaxis(frames, 3, 1))
        model = Mixture(planes[:15])

        def run():
            return [model.update(frame, 0.03).any() for frame in planes]
    else:
        peer = cv2.createBackgroundSubtractorMOG2(detectShadows=False)
        peer.setNMixtures(3)

        def run():
            return [peer.apply(frame, learningRate=0.03).any() for frame in frames]

    race(f"background model, {width}x{height}x{channels}", contender, run, per=len(frames))
