"""The body model and gait measures, against simulated walkers whose truth is known."""

import json
from collections import defaultdict
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from PIL import Image, ImageDraw

from bench.cadence import HELD_OUT, agreement, cadences
from bench.results import tables
from fastgait import (
    FastgaitError,
    Measures,
    Settings,
    Walk,
    build_cache,
    measure,
    normalise_walk,
    read_walks,
    score,
)
from fastgait.kernels.legs import leg_profiles
from fastgait.matchers.algebra import class_means, contrasts
from fastgait.matchers.gabor import gabor_magnitudes
from fastgait.matchers.masks import PairMasked
from fastgait.matchers.matcher import Training
from fastgait.methods.wagg_nixon import fit_body
from fastgait.simulation import Walker
from fastgait.simulation.skeleton import LEFT, PITCH, RIGHT
from fastgait.walks.cycles import period_by_burg, period_by_minima

from .helpers import run
from .manual import hold
from .realdata import DATA, casia_walks


def frames_of(walker, rate=25, seconds=2.4):
    return walker.silhouettes(round(seconds * rate), (160, 420), height=120, frame_rate=rate)


def test_hips_and_knees_are_within_five_degrees():
    errors = []
    for walker in map(Walker, range(100, 112)):
        walk = normalise_walk(frames_of(walker))
        body = fit_body(walk)
        pitches = walker.motion(walk.times[body.frames])[0][:, :, PITCH]
        thighs, shins = pitches[:, [LEFT.thigh, RIGHT.thigh]], pitches[:, [LEFT.shin, RIGHT.shin]]
        misses = (np.array(body.angles())[:, :, ::order] - [thighs, thighs - shins] for order in (1, -1))
        errors.append(min((np.sqrt(np.mean(miss**2, axis=(1, 2))) for miss in misses), key=sum))
    assert np.sqrt(np.mean(np.square(errors), axis=0)).max() < 5


@pytest.mark.parametrize("rate", [10, 25, 60])
@pytest.mark.parametrize("person", [100, 101, 102])
def test_measures_are_true_at_any_frame_rate(person, rate):
    walker = Walker(person)
    frames, cycle = frames_of(walker, rate), walker.gait.cycle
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


def at_cadence(walker, cadence, steps, width=420):
    """A crossing filmed at 25 frames a second, as if the walker took so many steps a minute."""
    rate = 25 * (120 / cadence) / walker.gait.cycle
    return walker.silhouettes(round(steps * 25 * 60 / cadence), (100, width), height=80, frame_rate=rate)


@pytest.mark.parametrize("view", [90, 50])
@pytest.mark.parametrize("cadence", [35, 50, 160, 220])
def test_any_pace_is_measured_and_is_one_pass(cadence, view):
    walker = Walker(cadence, view=view)
    frames = at_cadence(walker, cadence, 5, 260)
    # The second crossing makes the tracker find the passes.
    walks = read_walks(np.concatenate([frames, 0 * frames[:20], frames[:, :, ::-1]]))
    assert [len(walk) for walk in walks] == pytest.approx([len(frames)] * 2, rel=0.05)
    for found in (walks[0].measures(), normalise_walk(frames).measures()):
        assert found.cadence == pytest.approx(cadence, rel=0.03)
        if view == 90:
            assert found.stride == pytest.approx(walker.speed * walker.gait.cycle, rel=0.08)
            assert len(found.step_times) >= 3
            assert found.step_times == pytest.approx([60 / cadence] * len(found.step_times), rel=0.12)


@pytest.fixture(scope="module")
def crossing():
    return normalise_walk(frames_of(Walker(1)))


@pytest.mark.parametrize("count", range(8, 34, 2))
def test_a_short_walk_gives_the_right_cadence_or_none(crossing, count):
    short = Walk(crossing.silhouettes[:count], crossing.times[:count], crossing.numbers[:count])
    assert short.period() in (None, pytest.approx(crossing.period(), rel=0.05))
    assert short.period() or count < 28


def test_long_walks_uneven_clocks_and_gaps(crossing):
    walker = Walker(1)
    cycle = normalise_walk(walker.silhouettes(50, (100, 200), height=80, frame_rate=50 / walker.gait.cycle))
    random = np.random.default_rng(0)
    for seconds, share in ((3, 0.4), (30, 0.5), (11, 1)):
        numbers = np.flatnonzero(random.random(50 * seconds) < share)
        walk = Walk(cycle.silhouettes[numbers % 50], numbers / 40, numbers, interval=1 / 40)
        assert walk.period() == pytest.approx(50 / 40, rel=0.01)


@pytest.mark.parametrize(
    "person", [2, pytest.param(1, marks=pytest.mark.xfail(reason="the leaps are missed"))]
)
def test_frames_that_a_recorder_lost_unsaid_are_allowed_for(person):
    """A tenth of them, which would read as 11% too quick."""
    kept = np.delete(np.arange(60), [9, 10, 11, 29, 30, 36])
    frames = frames_of(Walker(person))
    found, whole = normalise_walk(frames[kept]).measures(), normalise_walk(frames).measures()
    assert (found.cadence, found.speed) == pytest.approx((whole.cadence, whole.speed), rel=0.05)


@pytest.mark.parametrize("person", [1, 2, 3])
@pytest.mark.parametrize(("filmed", "saved"), [(25, 20), (30, 25), (30, 24), (36, 24)])
def test_a_lowered_frame_rate_is_not_taken_for_lost_frames(person, filmed, saved):
    frames = frames_of(Walker(person), rate=filmed)
    kept = frames[np.arange(len(frames) * saved // filmed) * filmed // saved]
    found, whole = normalise_walk(kept, frame_rate=saved), normalise_walk(frames, frame_rate=filmed)
    assert found.measures().cadence == pytest.approx(whole.measures().cadence, rel=0.03)


def test_a_clock_that_is_guessed_gives_no_measures():
    walk = normalise_walk(frames_of(Walker(1), rate=25 / 4))
    assert walk.period() and not walk.timed and walk.measures() == Measures()


@pytest.mark.parametrize("share", [0.4, 0.65, 1.6])
def test_travel_that_the_legs_contradict_gives_no_stride(crossing, share):
    """As when a camera pans along a wall that is too plain to show it."""
    found = replace(crossing, places=share * crossing.places).measures()
    assert found.cadence == crossing.measures().cadence and found.stride is found.speed is None


def test_a_figure_without_its_head_gives_no_stride(crossing):
    frames = frames_of(Walker(1))
    for frame in frames:
        frame[: frame.any(axis=1).argmax() + 20] = 0
    found = normalise_walk(frames).measures()
    assert found.cadence == pytest.approx(crossing.measures().cadence, rel=0.02) and found.stride is None


def exercise(pose, frames=90, period=30):
    """Frames of a stick figure. `pose` gives its hip and both legs' knees and ankles at each phase."""
    random, images = np.random.default_rng(0), []
    for time in np.arange(frames) / period:
        (x, y), *legs = np.array(pose(time, 0.5 - 0.5 * np.cos(2 * np.pi * time))) + random.normal(
            size=(5, 2)
        )
        images.append(Image.new("L", (480, 240)))
        pen = ImageDraw.Draw(images[-1])
        for knee, ankle in (legs[:2], legs[2:]):
            pen.line([x, y, *knee, *ankle], 255, 14)
        pen.rectangle([x - 15, y - 56, x + 15, y + 4], 255)
        pen.ellipse([x - 10, y - 80, x + 10, y - 55], 255)
    return np.array(images)


def hop(time, out):
    x, lag = 60 + 120 * time, np.sin(2 * np.pi * time)
    return [(x, 135 - 15 * out), *[(x + 9 * out, 178 - 15 * out), (x - 9 * lag, 220 - 15 * out)] * 2]


EXERCISES = {
    "star jumps": lambda _, out: [
        (240, 135),
        (232 - 17 * out, 178),
        (232 - 34 * out, 220),
        (248 + 17 * out, 178),
        (248 + 34 * out, 220),
    ],
    "squats": lambda _, out: [
        (240 - 15 * out, 135 + 30 * out),
        *[(240 + 25 * out, 178 + 8 * out), (240, 220)] * 2,
    ],
    "kicks": lambda _, out: [
        (240, 135),
        (240, 178),
        (240, 220),
        (240 + 22 * out, 176),
        (240 + 50 * out, 220 - 18 * out),
    ],
    "hops": hop,
}


@pytest.mark.parametrize("name", EXERCISES)
def test_other_rhythms_have_no_cadence(name):
    assert normalise_walk(exercise(EXERCISES[name])).measures() == Measures()


def test_noise_has_no_period():
    random = np.random.default_rng(0)
    for count in random.integers(1, 80, 30):
        times = random.choice([1e-6, 0.01, 0.04, 1, 300]) * (random.random(count) + 0.01).cumsum()
        walk = Walk(random.integers(0, 256, (count, 128, 100), np.uint8), times, np.arange(count))
        assert walk.period() is None and walk.weights().sum() == pytest.approx(1)


def test_leg_profiles_match_their_definition(crossing):
    rows = crossing.silhouettes[:5, 64::2].astype(float)
    for frame, found in zip(rows, leg_profiles(crossing.silhouettes[:5])[0], strict=True):
        edges = np.average(np.arange(100) + 0.5, weights=frame.sum(axis=0)) + np.arange(-46, 47, 4)
        running = np.pad(frame.reshape(8, 4, 100).sum(axis=1)[3:].cumsum(axis=1), ((0, 0), (1, 0)))
        expected = [
            np.interp(edges, range(101), band) - band[-1] * np.arange(0.5, 24) / 24 for band in running
        ]
        np.testing.assert_allclose(found, np.ravel(expected), atol=0.01)


def test_the_papers_estimators_can_be_asked_for(crossing):
    for name, estimate in (("minima", period_by_minima), ("burg", period_by_burg)):
        assert crossing.period(name) == estimate(crossing.times, crossing.signal) != crossing.period()
    with pytest.raises(FastgaitError, match="estimator"):
        crossing.weights("maxima")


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
def test_cadence_agrees_between_cameras():
    folders = (
        [DATA / "casia-b-all"]
        if (DATA / "casia-b-all").is_dir()
        else [DATA / "casia-b", DATA / "casia-b-oblique"]
    )
    found, published = cadences(folders, HELD_OUT), tables()["cadence"]
    for view in set(found) - {"090"}:
        hold(agreement(found, view), published[view][:2], len(found[view]))


@pytest.mark.realdata
def test_real_walks_at_any_pace():
    for _, walk in casia_walks(subjects=[64, 70]):
        for cadence in (35, 55, 180, 220):
            slower = walk.measures().cadence / cadence
            paced = replace(walk, times=slower * walk.times, interval=slower * walk.interval)
            assert paced.measures().cadence == pytest.approx(cadence, rel=0.02)


@pytest.mark.realdata
def test_quick_walks_are_faster():
    speeds = defaultdict(list)
    for result in measure(DATA / "casia-c.zip").results:
        speeds[result["clip"][-8:-2]].append(result["speed"] or np.nan)
    assert all(np.nanmin(speeds[f"{n:03d}/fq"]) > np.nanmax(speeds[f"{n:03d}/fs"]) for n in range(1, 11))
