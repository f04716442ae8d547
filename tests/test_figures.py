import numpy as np
import pytest

from fastgait import FastgaitError, Settings, Walk, normalise_walk, poisson_field, templates
from fastgait.simulation import Walker
from fastgait.walks import cycles

from . import references


@pytest.fixture(scope="module")
def frames():
    return Walker(3).silhouettes(45, (120, 280))


def difference(a, b):
    return np.abs(a.astype(float) - b).mean()


def test_figures_fill_the_height_with_the_head_in_the_middle(frames):
    walk = normalise_walk(frames)
    assert walk.silhouettes.shape == (45, 128, 100)
    assert walk.masks[:, 1].any(axis=1).all() and walk.masks[:, -2].any(axis=1).all()
    head = walk.silhouettes[:, :16].sum(axis=1)
    assert np.abs(head @ np.arange(100) / head.sum(axis=1) - 49.5).max() < 0.2


def test_body_centring_follows_the_centroid():
    walk = normalise_walk(Walker(3, "bg-01").silhouettes(10), settings=Settings(centre="body"))
    body = walk.silhouettes.sum(axis=1)
    assert np.abs(body @ np.arange(100) / body.sum(axis=1) - 49.5).max() < 0.2


def test_direction_and_size_do_not_matter(frames):
    expected = normalise_walk(frames)
    mirrored = normalise_walk(frames[:, :, ::-1])
    assert mirrored.mirrored and not expected.mirrored
    assert difference(mirrored.silhouettes, expected.silhouettes) < 0.01
    assert (
        difference(
            normalise_walk(Walker(3).silhouettes(45, (480, 1120), height=360)).silhouettes,
            expected.silhouettes,
        )
        < 4
    )


def test_detached_head_is_kept_and_noise_is_dropped(frames):
    broken = frames.copy()
    broken[:, 31:36] = 0
    noisy = broken.copy()
    noisy[:, 2:4, 100:102] = noisy[:, 60:70, 2:10] = 255
    walk = normalise_walk(noisy)
    np.testing.assert_array_equal(walk.silhouettes, normalise_walk(broken).silhouettes)
    assert difference(walk.silhouettes[:, :14], normalise_walk(frames).silhouettes[:, :14]) < 0.01


def test_a_lost_head_does_not_stretch_the_frame(frames):
    headless = frames.copy()
    headless[20, :32] = 0
    assert not normalise_walk(headless).masks[20, :10].any()


def test_empty_and_cut_frames_are_skipped_and_leave_gaps(frames):
    spoiled = frames.copy()
    spoiled[10] = 0
    spoiled[20] = np.roll(frames[20], -frames[20].any(axis=0).argmax() - 12, axis=1) * (np.arange(280) < 100)
    walk = normalise_walk(spoiled)
    assert set(range(1, 46)) - set(walk.numbers) == {11, 21}
    assert walk.numbers[:-1][walk.pair_weights() == 0].tolist() == [10, 20]
    with pytest.raises(FastgaitError, match="No frame"):
        normalise_walk(np.zeros_like(frames))


def test_no_motion_is_measured_across_a_gap(frames):
    still = np.array([frames[0], frames[0], 0 * frames[0], frames[6], frames[6]])
    found = templates(normalise_walk(still), "flow", "aei")
    assert found["mii"].any() and not any(found[name].any() for name in found if name != "mii")


@pytest.mark.parametrize("estimate", [cycles.period_by_minima, cycles.period_by_burg])
@pytest.mark.parametrize("rate", [25, 30, 60])
@pytest.mark.parametrize("period", [0.85, 1.1, 1.5])
def test_periods_are_recovered(estimate, rate, period):
    times = np.arange(0, 2.6, 1 / rate)
    signal = (
        900 - 100 * np.cos(4 * np.pi * times / period + 1) + np.random.default_rng(0).normal(0, 8, times.size)
    )
    assert estimate(times, signal) == pytest.approx(period, abs=0.04)
    assert estimate(times, np.ones_like(times)) is None


@pytest.mark.parametrize(("frames", "bias"), [("balanced", 0.03), ("cycles", 0.03)])
def test_weights_cancel_a_part_cycle(frames, bias):
    times = np.arange(32) / 25
    wave = np.exp(4j * np.pi * times)
    assert abs(cycles.frame_weights(times, 0.04, 1.0, frames) @ wave) < bias < abs(wave.mean()) / 3


@pytest.mark.parametrize("count", [1, 2, 3, 12])
@pytest.mark.parametrize("weighting", ["balanced", "all", "cycles"])
def test_a_walk_with_no_whole_cycle_uses_what_it_has(frames, count, weighting):
    walk = normalise_walk(frames[:count], settings=Settings(frames=weighting))
    assert walk.whole_cycles == 0
    assert difference(templates(walk, "all")["gei"], walk.silhouettes.mean(axis=0)) < 0.1


def test_templates_follow_their_definitions(frames):
    walk = normalise_walk(frames, settings=Settings(frames="all"))
    found, lit = templates(walk, "all"), walk.masks.mean(axis=0)
    entropy = -sum(p * np.log2(p, where=p > 0, out=np.zeros_like(p)) for p in (lit, 1 - lit))
    assert np.abs(found["geni"] - 255 * entropy).max() < 0.6
    assert np.abs(found["aei"] - 255 * np.abs(np.diff(walk.masks * 1.0, axis=0)).mean(axis=0)).max() < 0.6
    torso = np.s_[42:62, 52:60]
    assert not found["prw-gei"][torso].any() and found["sst"][torso].min() == 255
    thin = walk.masks & (references.psi(poisson_field(walk.masks)) <= 160)
    assert difference(found["prw-gei"], 255 * thin.mean(axis=0)) < 0.5
    assert thin[:, 100:120].sum() > 0.7 * walk.masks[:, 100:120].sum()
    np.testing.assert_array_equal(found["prw-sweep"][6], found["prw-gei"])
    fading = []
    for cycle in walk.cycles:
        image = np.zeros(lit.shape)
        for mask in walk.masks[cycle]:
            image = np.where(mask, 255, np.maximum(image - 1, 0))
        fading.append(image)
    assert np.abs(found["msi"] - np.mean(fading, axis=0)).max() < 0.6
    assert (
        difference(
            found["frieze"][0, :128], np.mean([walk.masks[c][0].sum(axis=1) for c in walk.cycles], axis=0)
        )
        < 0.5
    )
    assert found["svb-frieze"].sum(axis=1).argmin() % 8 in range(2, 7)


def test_motion_directions_are_named_rightly():
    frames = np.zeros((6, 160, 200), np.uint8)
    frames[:, 16:144, 95:105] = 255
    for index, frame in enumerate(frames):
        frame[110 - 2 * index : 126 - 2 * index, 110 + 2 * index : 122 + 2 * index] = 255
    found = {
        name: image[85:110, 62:78].mean()
        for name, image in templates(
            Walk(frames[:, 16:144, 50:150], np.arange(6) / 25, np.arange(6)), "flow"
        ).items()
    }
    assert found["mdi-right"] > 20 * found["mdi-left"] and found["mdi-up"] > 20 * found["mdi-down"]
