"""The body model and gait measures, against synthetic walkers whose truth is known."""

import json
from collections import defaultdict
from itertools import product

import numpy as np
import pytest

from fastgait import FastgaitError, Settings, build_cache, measure, normalise_walk, score
from fastgait.matchers.algebra import class_means, contrasts
from fastgait.matchers.gabor import gabor_magnitudes
from fastgait.matchers.masks import PairMasked
from fastgait.matchers.matcher import Training
from fastgait.methods.wagg_nixon import fit_body
from fastgait.synthetic import Walker

from .helpers import run
from .manual import hold, rows
from .realdata import DATA, casia_walks


def frames_of(walker, rate=25, seconds=2.4):
    return walker.silhouettes(round(seconds * rate), (160, 420), height=120, frame_rate=rate)


def test_hips_and_knees_are_within_five_degrees():
    errors = []
    for walker in map(Walker, range(100, 112)):
        walk = normalise_walk(frames_of(walker))
        body = fit_body(walk)
        phases = walker.traits["phase"] + 2 * np.pi * walk.times[body.frames] / walker.traits["cycle"]
        thighs, shins = np.degrees([[walker.leg(p), walker.leg(p + np.pi)] for p in phases]).transpose(
            2, 0, 1
        )
        misses = (np.array(body.angles())[:, :, ::order] - [thighs, thighs - shins] for order in (1, -1))
        errors.append(min((np.sqrt(np.mean(miss**2, axis=(1, 2))) for miss in misses), key=sum))
    assert np.sqrt(np.mean(np.square(errors), axis=0)).max() < 5


@pytest.mark.parametrize("rate", [10, 25, 60])
@pytest.mark.parametrize("person", [100, 101, 102])
def test_measures_are_true_at_any_frame_rate(person, rate):
    walker = Walker(person)
    frames, cycle = frames_of(walker, rate), walker.traits["cycle"]
    found = normalise_walk(frames, frame_rate=rate).measures(1.8)
    tallest = (frames > 127).any(axis=2).sum(axis=1).max() / 120
    assert (found.cadence, found.stride) == pytest.approx(
        (120 / cycle, walker.speed * cycle / tallest), rel=0.03
    )
    assert found.step_times == pytest.approx([cycle / 2] * len(found.step_times), abs=0.05)
    assert found.speed_metres == pytest.approx(1.8 * found.stride / found.cycle_time)


def test_what_a_view_cannot_show_is_none():
    walk = normalise_walk(frames_of(Walker(1)))
    cropped, head_on = (
        normalise_walk(walk.silhouettes).measures(),
        normalise_walk(frames_of(Walker(1, view=0))).measures(),
    )
    assert cropped.cadence and (cropped.speed, head_on.stride, head_on.step_times) == (None, None, None)
    assert head_on.cadence in (None, pytest.approx(cropped.cadence, rel=0.04))
    for frames in (walk.silhouettes[:12], walk.silhouettes[[5] * 60]):
        assert normalise_walk(frames).measures().cadence is None
    with pytest.raises(FastgaitError, match="in metres"):
        walk.measures(172)


def test_the_command_gives_a_result_for_each_pass(tmp_path):
    np.save(tmp_path / "a.npy", frames_of(Walker(1)))
    result = run("measure", tmp_path / "a.npy", "--json")
    (found,) = json.loads(result.stdout)["results"]
    assert found["frames"] == [1, 60] and 90 < found["cadence"] < 140 and found["speed_metres"] is None
    assert "speed (m/s)" in run("measure", tmp_path / "a.npy", "--height", "1.7").stdout


def test_a_template_for_each_cycle_and_back(tmp_path):
    for person, take in np.ndindex(2, 2):
        (tmp_path / "mine" / f"p{person}").mkdir(parents=True, exist_ok=True)
        np.save(
            tmp_path / "mine" / f"p{person}" / f"{take}.npy",
            frames_of(Walker(person, f"nm-0{take}"), seconds=3),
        )
    counts = [
        build_cache(
            tmp_path / "mine", tmp_path / "c.h5", methods="gei", settings=Settings(frames=frames)
        ).sequences
        for frames in ("balanced", "each-cycle", "balanced")
    ]
    assert counts[0] == counts[2] == 4 and 7 <= counts[1] <= 9


def test_a_mixed_gallery_gives_each_third_of_the_people_another_condition(cache):
    arrays = score(cache, "gei", protocol="mixed-covariates", match="nearest").distances()
    enrolled = {
        (person, take[:2])
        for person, take in zip(arrays["gallery_labels"], arrays["gallery_types"], strict=True)
    }
    assert [kind for _, kind in sorted(enrolled)] == ["cl"] * 3 + ["bg"] * 3 + ["nm"] * 2


def test_gabor_filters_answer_to_their_own_wave():
    wave = np.cos(np.pi / 4 * np.indices((128, 100))[0]).astype(np.float32)
    assert (
        gabor_magnitudes(wave[None], np.ones_like(wave)).reshape(5, 8, -1).mean(axis=2).argmax() == 2 * 8 + 4
    )


def test_gabor_magnitudes_match_plain_filters():
    random, expected = np.random.default_rng(0), []
    images, weights = random.integers(0, 256, (2, 24, 16), np.uint8), random.random((24, 16), np.float32)
    rows, columns = np.indices(weights.shape)
    for scale, turn, x, y in product(range(5), range(8), (4, 12), (4, 12, 20)):
        frequency, angle = np.pi / 2 / 2 ** (scale / 2), np.pi * turn / 8
        down, across = frequency * (rows - y), frequency * (columns - x)
        wave = np.exp(
            1j * (down * np.sin(angle) + across * np.cos(angle)) - (down**2 + across**2) / (8 * np.pi**2)
        )
        expected.append(np.abs((images * weights * wave * frequency**2).sum(axis=(1, 2))))
    np.testing.assert_allclose(
        np.sort(gabor_magnitudes(images, weights)), np.sort(np.transpose(expected)), atol=0.02
    )


def test_masked_distances_match_their_definition():
    random = np.random.default_rng(0)
    images = random.integers(0, 256, (150, 9, 7), np.uint8) * (random.random((150, 9, 7)) < 0.7)
    matcher = PairMasked().fit(Training(images[:140], np.arange(140) // 4))
    rows = matcher.embed(images)
    moving = (rows > 20.4) & (rows < 234.6)
    both = moving[140:, None] & moving[:140]
    projected = (both * (rows[140:, None] - rows[:140].astype(float))) @ matcher.projection_
    expected = np.linalg.norm(projected, axis=2) / both.sum(axis=2)
    np.testing.assert_allclose(matcher.compare(rows[140:], rows[:140]), expected, rtol=1e-4)


def test_contrasts_have_the_scatter_within_classes():
    random = np.random.default_rng(0)
    labels = random.permutation(np.repeat(np.arange(5), [1, 4, 2, 7, 1]))
    rows = random.normal(size=(len(labels), 6))
    found, residuals = contrasts(rows, labels), rows - class_means(rows, labels)[labels]
    assert len(found) == 10
    np.testing.assert_allclose(found.T @ found, residuals.T @ residuals, atol=1e-12)


@pytest.mark.realdata
def test_cadence_agrees_between_cameras_and_quick_walks_are_faster():
    cadences, speeds = defaultdict(dict), defaultdict(list)
    for folder in ("casia-b", "casia-b-oblique"):
        for label, walk in casia_walks(folder, range(63, 125)):
            cadences[label.subject, label.take][label.view] = walk.measures().cadence or np.nan
    ratios = np.array(
        [[one.get(view, np.nan) / one["090"] for one in cadences.values()] for view in ("054", "126")]
    )
    (published,) = [
        cells[0] for check, cells in rows("docs/measure.md", "Check").items() if "CASIA-B" in check
    ]
    hold(100 * np.mean(np.abs(ratios - 1) < published[0] / 100, axis=1), published[1:3], len(cadences))
    for result in measure(DATA / "casia-c.zip").results:
        speeds[result["clip"][-8:-2]].append(result["speed"] or np.nan)
    assert all(np.nanmin(speeds[f"{n:03d}/fq"]) > np.nanmax(speeds[f"{n:03d}/fs"]) for n in range(1, 11))
