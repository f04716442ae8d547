import os
import platform
import re
import subprocess
import sys

import numba
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import ndimage

from fastgait import FastgaitError, label_components, optical_flow, poisson_field, segment
from fastgait.kernels import (
    averages,
    background,
    components,
    differences,
    edges,
    flow,
    poisson,
    psi,
    resample,
    simd,
)
from fastgait.simulation import Walker

from . import references


@st.composite
def mask_stacks(draw):
    shape = draw(st.integers(1, 3)), draw(st.integers(1, 70)), draw(st.integers(1, 140))
    noise = np.random.default_rng(draw(st.integers(0, 999))).normal(size=shape)
    blobs = ndimage.gaussian_filter(noise, draw(st.sampled_from([0, 1, 4])), axes=(1, 2))
    return blobs >= np.quantile(blobs, draw(st.sampled_from([0, 0.01, 0.3, 0.6, 0.99])))


def on_odd_shapes(test):
    rim = np.pad(np.zeros((1, 31, 62), bool), ((0, 0), (1, 1), (1, 1)), constant_values=True)
    for masks in (np.zeros((2, 5, 7), bool), np.ones((1, 1, 1), bool), np.ones((2, 32, 64), bool), rim):
        test = example(masks)(test)
    return given(mask_stacks())(test)


@on_odd_shapes
def test_poisson_matches_the_sparse_solver(masks):
    fields = poisson_field(masks)
    assert fields.dtype == np.float32 and not fields[~masks].any()
    for field, mask in zip(fields, masks, strict=True):
        exact = references.poisson(mask)
        assert np.abs(field - exact).max() <= 1e-3 * exact.max()


@pytest.mark.parametrize("period", [2, 3, 8, 32])
def test_poisson_feels_gaps_that_coarse_grids_step_over(period):
    rows, columns = (np.indices((70, 81)) + 1) % period > 0
    masks = np.array([columns, rows | columns, rows & columns, rows | (np.arange(81) < 20)])
    for field, mask in zip(poisson_field(masks), masks, strict=True):
        exact = references.poisson(mask)
        assert np.abs(field - exact).max() <= 1e-3 * exact.max()
        np.testing.assert_array_equal(field, poisson_field(mask[None])[0])


@pytest.mark.parametrize("radius", [30, 300])
def test_poisson_matches_the_analytic_disc(radius):
    squares = np.square(np.indices((2 * radius + 3,) * 2) - radius - 1).sum(axis=0)
    inside = squares < radius**2
    # The zero lies on the first pixels outside, a third of a pixel past the radius on average.
    exact = ((radius + 0.33) ** 2 - squares) / 4 * inside
    assert np.abs(poisson_field(inside[None])[0] - exact).max() < (0.8 / radius + 1e-3) * exact.max()


@on_odd_shapes
def test_labels_match_scipy(masks):
    expected = [ndimage.label(mask, np.ones((3, 3)))[0] for mask in masks]
    np.testing.assert_array_equal(label_components(masks), np.array(expected, np.int32), strict=True)


@on_odd_shapes
def test_psi_matches_numpy(masks):
    fields = poisson_field(masks)
    rounding = psi.scaled_psi(fields) - references.psi(fields.astype(float))
    varied = np.ptp(np.where(masks, fields, fields.max(axis=(1, 2), keepdims=True)), axis=(1, 2)) > 0.01
    assert (np.abs(rounding[varied] - 0.5) < 0.52).all() and not rounding[~masks].any()


@on_odd_shapes
def test_histograms_match_numpy(masks):
    random, quality = np.random.default_rng(0), "fast" if len(masks) > 1 else "accurate"
    frames = np.concatenate([masks, masks[:1, ::-1]]) * np.uint8(200)
    weights, floors = 1 + random.random(len(masks)), random.choice([0.5, 1.0], len(masks))
    found = flow.flow_histograms(frames, quality, masks, weights, floors)
    expected = references.histograms(optical_flow(frames, quality=quality), masks, weights, floors)
    wrong = np.abs(found - expected) > 1e-4
    # Rounding may put a pixel on the other side of a threshold.
    assert wrong.any(axis=0).sum() <= masks.sum() / 1000


@on_odd_shapes
def test_weighted_sum_matches_numpy(masks):
    weights = np.arange(1.0, len(masks) + 1)
    np.testing.assert_array_equal(averages.weighted_sum(masks, weights), np.tensordot(weights, masks, 1))


def test_edge_histograms_match_numpy():
    frames, weights = Walker(1).silhouettes(5, (128, 96), height=126, start=0.6), np.arange(5) / 10
    expected = references.edge_histograms(frames, weights, 24)
    np.testing.assert_allclose(
        [*edges.edge_histograms(frames, weights, 24, [2, 5])][-1], expected, atol=0.01 * expected.max()
    )


@given(st.integers(1, 40), st.integers(1, 40), st.floats(0.3, 1), st.floats(-5, 5))
def test_enlarging_is_bilinear(height, width, spacing, origin):
    crop = np.random.default_rng(0).integers(0, 256, (height, width), np.uint8)
    (drawn,) = resample.redraw([crop], np.array([[origin, -origin, spacing]]), 19, 37)
    rows, columns = np.indices(drawn.shape) * spacing
    expected = ndimage.map_coordinates(
        crop.astype(float), [rows + origin, columns - origin], order=1, mode="grid-constant"
    )
    assert np.abs(drawn - expected).max() < 0.51


def test_shrinking_does_not_alias():
    stripes = np.tile(np.array([0, 255], np.uint8), (100, 50))
    assert np.abs(resample.redraw([stripes], np.array([[10, 10, 4.0]]), 16, 16) - 127.5).max() < 1


def texture(height, width):
    noise = np.random.default_rng(0).normal(size=(height, width))
    return np.clip(
        128 + 250 * ndimage.gaussian_filter(noise, 1.5) + 500 * ndimage.gaussian_filter(noise, 6), 0, 255
    )


@pytest.mark.parametrize(("quality", "error"), [("fast", 0.15), ("accurate", 0.06)])
@pytest.mark.parametrize("shape", [(128, 88), (61, 203)])
@pytest.mark.parametrize("motion", ["shift", "turn", "zoom"])
def test_flow_recovers_known_motions(quality, error, shape, motion):
    rows, columns = np.indices(shape) - np.array(shape)[:, None, None] / 2
    moves = {
        "shift": (0 * rows + 4.3, 0 * rows - 2.1),
        "turn": (0.04 * rows, -0.04 * columns),
        "zoom": (0.03 * columns, 0.03 * rows),
    }
    truth = np.dstack(moves[motion])
    (found,) = optical_flow(references.warped_pair(texture(*shape), truth), quality=quality)
    assert np.linalg.norm(found - truth, axis=2)[8:-8, 8:-8].mean() < error


@on_odd_shapes
def test_flow_is_finite_and_depends_on_its_own_pair_only(masks):
    frames = np.concatenate([masks, masks[:1], masks[:1]]) * np.uint8(255)
    fields = optical_flow(frames)
    assert fields.shape == (len(frames) - 1, *masks.shape[1:], 2) and np.isfinite(fields).all()
    assert not fields[-1].any()
    np.testing.assert_array_equal(fields[-2], optical_flow(frames[-3:-1])[0])


def test_mixture_learns_a_flickering_background_and_flags_what_is_new():
    dark, light, new = (np.full((1, 5, 9), level, np.uint8) for level in (60, 140, 220))
    mixture = background.Mixture(np.array([dark] * 5))
    assert mixture.update(light, 0.05).all()
    for frame in [dark, light] * 40:
        mixture.update(frame, 0.05)
    assert not mixture.update(dark, 0.05).any() and not mixture.update(light, 0.05).any()
    assert not mixture.update(new, 0.05, gain=220 / 140).any()
    assert mixture.update(new, 0.05).all()


FUNCTIONS = [(poisson_field, bool), (label_components, bool), (optical_flow, np.uint8), (segment, np.uint8)]


@pytest.mark.parametrize(("function", "dtype"), FUNCTIONS)
def test_any_memory_layout_gives_the_same_result_without_compiling_again(function, dtype):
    frames = Walker(1).silhouettes(8, (50, 70), height=40).astype(dtype)
    expected = function(frames)
    frozen = frames.copy()
    frozen.flags.writeable = False
    for same in (
        np.asfortranarray(frames),
        frames[::-1, ::-1].copy()[::-1, ::-1],
        frames.repeat(2, axis=2)[..., ::2],
        frozen,
    ):
        np.testing.assert_array_equal(function(same), expected)
    function(frames[:2, :9, :1])
    for kernel in (poisson._solve_frames, components._label_frames, flow._flow_frames, background._update):
        assert not kernel.compiled or len(kernel.compiled.signatures) == 1


@pytest.mark.parametrize(("function", "dtype"), FUNCTIONS)
@pytest.mark.parametrize("shape", [(0, 4, 4), (2, 0, 4), (2, 4, 0), (1, 1, 1), (3, 1, 40), (3, 40, 1)])
def test_degenerate_sizes(function, dtype, shape):
    frames = max(shape[0] - (function is optical_flow), 0)
    assert function(np.ones(shape, dtype)).shape[:3] == (frames, *shape[1:])


@pytest.mark.parametrize(("function", "dtype"), FUNCTIONS)
def test_wrong_arrays_are_refused(function, dtype):
    with pytest.raises(FastgaitError, match="shape"):
        function(np.ones((4, 4), dtype))
    with pytest.raises(FastgaitError, match="float64"):
        function(np.ones((2, 4, 4)))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="reads x86 assembly")
def test_kernels_compile_to_vector_instructions():
    masks = np.ones((2, 8, 8), bool)
    psi.scaled_psi(poisson_field(masks))
    optical_flow(masks.view(np.uint8))
    label_components(masks)
    arithmetic, comparison = r"\tv?(mul|add|fmadd\d+)ps\t", r"\tv?p(cmp|test|min)\w*b\t"
    for kernel, instruction in (
        (poisson._solve_frames, arithmetic),
        (psi._scale_frames, arithmetic),
        (flow._flow_frames, arithmetic),
        (components._label_frames, comparison),
    ):
        # Code loaded from the cache cannot be inspected.
        fresh = numba.jit(**kernel.compiled.targetoptions)(kernel.compiled.py_func)
        fresh.compile(kernel.compiled.signatures[0])
        assert re.search(instruction, fresh.inspect_asm(fresh.signatures[0]))


@given(st.integers(0, 40), st.integers(1, 40), st.integers(0, 9000))
def test_absolute_differences_match_numpy(probes, entries, pixels):
    random = np.random.default_rng(pixels)
    first, second = (random.integers(0, 256, (count, pixels), np.uint8) for count in (probes, entries))
    expected = np.abs(first[:, None].astype(np.int16) - second).sum(axis=2)
    np.testing.assert_array_equal(differences.absolute_differences(first, second), expected)


def test_flow_stays_finite_along_a_long_noisy_clip():
    frames = np.random.default_rng(0).integers(0, 256, (600, 21, 13), np.uint8)
    for quality in ("fast", "accurate"):
        fields = optical_flow(frames, quality=quality)
        assert np.isfinite(fields).all()
        np.testing.assert_array_equal(fields[-1], optical_flow(frames[-2:], quality=quality)[0])


def test_flow_follows_a_figure_on_black_and_carries_on_around_it():
    (figure,) = Walker(1).silhouettes(1, (128, 88), height=120, start=0.5)
    truth = np.broadcast_to([3.3, 0.8], (128, 88, 2))
    errors = np.linalg.norm(optical_flow(references.warped_pair(figure, truth))[0] - truth, axis=2)
    assert errors[figure > 0].mean() < 0.15 and errors.mean() < 1


@pytest.mark.skipif(simd.LANES == 8, reason="needs a CPU that runs both widths")
def test_both_vector_widths_give_the_same_templates(tmp_path):
    code = """
import sys, numpy, fastgait, fastgait.kernels.simd as simd, fastgait.simulation as drawn
masks = drawn.Walker(1, "bg-01").silhouettes(30, (150, 301), height=133)
found = fastgait.templates(fastgait.normalise_walk(masks), "gei", "prw-gei", "flow", "robust", "anyview")
numpy.savez(sys.argv[1], lanes=simd.LANES, labels=fastgait.label_components(masks), **found)"""
    for name, cpu in (("wide", {}), ("narrow", {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""})):
        subprocess.run([sys.executable, "-c", code, tmp_path / name], env=os.environ | cpu, check=True)
    wide, narrow = (dict(np.load(tmp_path / f"{name}.npz")) for name in ("wide", "narrow"))
    assert (wide.pop("lanes"), narrow.pop("lanes")) == (16, 8)
    np.testing.assert_equal(wide, narrow)
