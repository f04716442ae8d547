"""The simulator's drawing, motion and mask faults, and the data sets that it writes."""

import json
import time
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import fastgait
from fastgait import FastgaitError, kernels
from fastgait.experiments import simulating
from fastgait.kernels.drawing import SKIP
from fastgait.simulation import Camera, Faults, Site, Walker
from fastgait.simulation.skeleton import BALL, HEEL, SIDES, joints, pose
from fastgait.store.files import sole_writer

from .helpers import contents, refusal, run, write_files

CAMERA = Camera(pixels=80, size=(120, 200))


def plain_coverage(points, inks, size):
    """Each pixel's share of its four samples that lie between the outermost edges of two joined rings."""
    canvas = np.zeros((2 * size[0], 2 * size[1]))
    rows, columns = (np.arange(length) + 0.5 for length in canvas.shape)
    rings = 2 * np.moveaxis(points.astype(float), 0, 2)
    for ring, following, ink in zip(rings, rings[1:], inks, strict=False):
        if ink == SKIP:
            continue
        starts = np.concatenate([ring, following, ring])
        ends = np.concatenate([np.roll(ring, 1, axis=0), np.roll(following, 1, axis=0), following])
        for line, y in zip(canvas, rows, strict=True):
            crossings = [
                x0 + (y - y0) * (x1 - x0) / (y1 - y0)
                for (x0, y0), (x1, y1) in zip(starts, ends, strict=True)
                if min(y0, y1) <= y < max(y0, y1)
            ]
            if crossings:
                line[(min(crossings) <= columns) & (columns < max(crossings))] = ink / 255
    return canvas.reshape(size[0], 2, size[1], 2).mean(axis=(1, 3))


@pytest.mark.parametrize("size", [(1, 1), (5, 17), (33, 15), (16, 32), (21, 67)])
@pytest.mark.parametrize("taps", [1, 5, 15])
def test_drawing_matches_a_plain_reference_on_and_off_the_frame(size, taps):
    random, (height, width) = np.random.default_rng([*size, taps]), size
    # In the middle, over each edge and two corners, and far outside on either side.
    places = [(0.5, 0.5), (0, 0.5), (1, 0.5), (0.5, 0), (0.5, 1), (0, 0), (1, 1), (-40, 0.5), (0.5, 40)]
    shapes = random.normal(0, 0.15, (len(places), 2, 5, 1)) + random.normal(0, 0.2, (len(places), 2, 5, 3))
    points = np.float32((np.array(places)[..., None, None] + shapes) * np.reshape([width, height], (2, 1, 1)))
    inks = np.int16([random.permutation([255, 255, 255, 0, SKIP]) for _ in places])
    blur, noise = random.dirichlet(np.ones(taps)), np.float32(random.normal(0, 0.1, (7, 7)))
    corners = random.integers(100, size=(len(places), 2))
    frames = kernels.draw_rings(points, inks, size, blur, noise, corners, 0.4, 1.5)
    for frame, own, ink, corner in zip(frames, points, inks, corners, strict=True):
        value = ndimage.correlate(plain_coverage(own, ink, size), np.outer(blur, blur), mode="constant")
        # The texture is laid from the corner of the figure's box.
        left, top = np.maximum(own.min(axis=(1, 2)) - (taps // 2 + 1), 0).astype(int)
        texture = noise[
            np.ix_((np.arange(height) - top + corner[0]) % 7, (np.arange(width) - left + corner[1]) % 7)
        ]
        value += np.minimum(8 * np.minimum(value, 1 - value), 1) * texture
        np.testing.assert_allclose(frame, 255 * np.clip(0.5 + (value - 0.4) * 1.5, 0, 1), atol=0.6)
    assert frames.any() or size == (1, 1)


@pytest.mark.parametrize(("value", "taps"), [(np.nan, 1), (1e9, 1), (1, 2), (1, 17)])
def test_drawing_refuses_what_would_leave_its_arrays(value, taps):
    points, inks = np.full((1, 2, 2, 3), value, np.float32), np.zeros((1, 2), np.int16)
    with pytest.raises(FastgaitError, match="Drawing needs"):
        kernels.draw_rings(points, inks, (9, 9), np.ones(taps), np.float32([[0]]), np.int64([[0, 0]]), 0.5, 1)


def test_a_walk_depends_on_its_arguments_alone():
    def filmed(walker):
        return Site.random(np.random.default_rng(3)).film(walker)

    walker = Walker(4, "dy-01", seed=2)
    first = filmed(walker)
    for other in (replace(walker, person=5), replace(walker, take="dy-02"), replace(walker, seed=3)):
        assert not np.array_equal(filmed(other), first)
    assert np.array_equal(filmed(walker), first) and np.array_equal(filmed(replace(walker)), first)
    assert replace(walker, take="cl-01").traits["stature"] == walker.traits["stature"]


def stance_of(walker, side):
    """In the step after a heel strikes: how far the sole slides, in strides, and its height, in statures."""
    times = np.linspace(0, 1.5 * walker.gait.cycle, 151)
    angles, pelvis = walker.motion(times)
    foot, traits = pose(joints(walker.traits), angles, pelvis)[:, :, side.foot], walker.traits
    sole = np.array(
        [foot @ [x * traits["foot_length"], side.sign * traits["hip_width"], 0, 1] for x in (HEEL, BALL)]
    )
    stance = (sole[0, :100, 0] - pelvis[:100, 0]).argmax() + np.arange(50)
    lower = sole[:, stance, 2].argmin(axis=0)
    return np.diff(sole[:, :, 0])[lower, stance].sum() / walker.gait.stride, np.median(sole[lower, stance, 2])


def test_the_standing_foot_stays_on_its_spot_of_the_floor():
    slides, lifts = np.abs([stance_of(Walker(person), side) for person in range(40) for side in SIDES]).T
    # Meanwhile the body covers half a stride.
    assert np.median(slides) < 0.025 and slides.max() < 0.08 and lifts.max() < 0.015


def middles(masks):
    return np.array([np.nonzero(mask > 127)[1].mean() for mask in masks])


def heights(masks):
    return (masks > 127).any(axis=2).sum(axis=1)


def overlap(first, second):
    return np.minimum(first, second).sum() / np.maximum(first, second).sum()


def test_views_are_numbered_as_in_casia_b():
    walker = Walker(2)
    front, left, back, right = (walker.film(replace(CAMERA, view=view), 40) for view in (0, 90, 180, 270))
    pixels = 80 * walker.traits["stature"] / 1.7
    for masks, direction in ((left, -1), (right, 1)):
        speed = np.polyfit(np.arange(40) / 25, middles(masks), 1)[0]
        assert speed == pytest.approx(direction * walker.speed * pixels, rel=0.05)
        assert heights(masks).max() == pytest.approx(pixels, rel=0.05)
    for masks in (front, back[::-1]):
        assert heights(masks)[-1] > 1.25 * heights(masks)[0] and np.ptp(middles(masks)) < 0.1 * pixels


@pytest.mark.parametrize("view", [0, 54, 90])
def test_from_far_away_the_opposite_view_is_the_mirror_image(view):
    near, far, turned = (
        Walker(3, "bg-01", degrees).silhouettes(12, start=0.5) for degrees in (view, view + 180, view + 140)
    )
    assert overlap(near, far[:, :, ::-1]) > 0.95 > 0.85 > overlap(near, turned[:, :, ::-1])


@pytest.mark.parametrize("take", ["bg-01", "cl-01"])
def test_bags_and_coats_enlarge_the_figure(take):
    def area(take):
        return sum(Walker(person, take).film(CAMERA, 26).sum() for person in range(6))

    assert area(take) > 1.04 * area("nm-01")


def spoiled(**faults):
    return Walker(1).film(CAMERA, 30, faults=Faults(**faults))


def greys(masks):
    return np.count_nonzero((masks > 0) & (masks < 255))


def test_faults_of_the_outline():
    exact = spoiled()
    assert greys(spoiled(hard=True, blur=1, roughness=0.1)) < 0.02 * greys(exact)
    assert greys(spoiled(blur=3)) > 1.2 * greys(exact)
    thin, usual, thick = (spoiled(blur=1, thickness=thickness) for thickness in (-1, 0, 1))
    assert (thin <= usual).all() and (usual <= thick).all()
    assert 1.1 * thin.sum() < usual.sum() < thick.sum() / 1.1
    inside, near = (grow(exact, (1, 7, 7)) for grow in (ndimage.grey_erosion, ndimage.grey_dilation))
    for changed in (spoiled(roughness=0.3), spoiled(swelling=0.006)):
        assert (
            overlap(changed, exact) < 0.97 and changed[inside == 255].all() and not changed[near == 0].any()
        )
    assert not np.array_equal(spoiled(roughness=0.3), spoiled(roughness=0.3, grain=4))
    assert np.array_equal(spoiled(blocks=3), np.kron(exact, np.ones((1, 3, 3), np.uint8)))


def test_faults_that_take_parts_away():
    exact, lost, specked, cut = spoiled(), spoiled(losses=5), spoiled(specks=30), spoiled(cut=0.3)
    assert (lost <= exact).all() and 0.7 < overlap(lost, exact) < 0.99
    assert (specked < exact).any() and (specked > exact).any() and overlap(specked, exact) > 0.8
    kept = cut.sum(axis=(1, 2)) / exact.sum(axis=(1, 2))
    kept = kept if kept[0] < kept[-1] else kept[::-1]
    assert 0.3 < kept[0] < 0.7 and kept[3] < 1 and (kept[9:] == 1).all()


def test_faults_on_the_floor():
    exact = spoiled()
    lowest = np.flatnonzero(exact.any(axis=(0, 2)))[-1]
    ahead, behind = (spoiled(shadow=0.2, light=(fall, 0)) for fall in (2, -2))
    mirrored = spoiled(reflection=0.2)
    for masks in (ahead, behind, mirrored):
        assert (masks >= exact).all() and np.array_equal(masks[:, : lowest - 10], exact[:, : lowest - 10])
    assert (middles(ahead) < middles(behind)).all()
    assert (heights(mirrored) > heights(exact) + 4).all()


def test_random_sites_give_usable_walks():
    random = np.random.default_rng(0)
    sites = [Site.random(random) for _ in range(30)]
    kept = [
        len(site.walk(Walker(n)) or ()) / (site.seconds * site.frame_rate) for n, site in enumerate(sites)
    ]
    assert np.median(kept) > 0.9 and min(kept) > 0.3


def files_in(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and path.suffix != ".lock"
    }


def few(people, out, **options):
    return fastgait.simulate(people, out, **{"views": 90, "conditions": "nm"} | options)


def test_the_command_writes_what_the_other_jobs_read(tmp_path):
    options = "--view", "054", "--view", 90, "--condition", "dy"
    result = run("simulate", "--people", 12, "--out", "sim", *options, cwd=tmp_path)
    assert result.stdout == "sim: 12 simulated people of seed 1\n"
    built = fastgait.build_cache(tmp_path / "sim", tmp_path / "c.h5", methods=["gei", "anyview"])
    assert (built.dataset, built.subjects, built.sequences, built.empty) == ("simulated", 12, 12 * 8 * 2, 0)
    assert built.skipped_frames < 0.02 * built.frames and not built.unlabelled + built.unreadable
    same, across = (fastgait.score(built.cache, "gei", protocol=name) for name in ("same-view", "cross-view"))
    assert [(row.probe, row.total) for row in same.results] == [("nm", 24), ("dy", 24)]
    assert same.results[0].correct >= 22
    assert {int(name[-3:]) for name in across.distances()["gallery_labels"]} == {2, 4, 6, 8, 10, 12}
    assert "casia" not in f"{same}{across}".lower()
    assert fastgait.train(built.cache, tmp_path / "model.h5").is_file()
    assert "another population, made with seed 1" in refusal(
        run("simulate", "--people", 12, "--out", "sim", "--seed", 2, *options, cwd=tmp_path)
    )


def test_people_keep_their_seed_and_number_in_caches_and_exports(tmp_path):
    roots = [few(1, tmp_path / "a"), few(1, tmp_path / "b", seed=20)]
    (roots[1] / "001").rename(roots[1] / "1000")
    fastgait.export(roots, tmp_path / "pkl")
    for name, source in (("direct.h5", roots), ("exported.h5", tmp_path / "pkl")):
        built = fastgait.build_cache(source, tmp_path / name, methods="gei")
        assert (built.dataset, built.sequences) == ("simulated", 12)
        assert {key[1] for key in contents(built.cache)} == {b"sim1-001", b"sim20-1000"}


def test_simulated_people_never_join_casia_b(tree, tmp_path):
    built = fastgait.build_cache([tree, few(3, tmp_path / "z")], tmp_path / "c.h5", methods="gei")
    assert (built.dataset, built.subjects, len(built.unlabelled)) == ("casia-b", 2, 18)


def test_the_same_options_give_the_same_bytes_and_each_option_others(tmp_path, monkeypatch):
    first = files_in(few(1, tmp_path / "first", jobs=1))
    monkeypatch.setattr(time, "time", lambda: 1e9)
    assert files_in(few(1, tmp_path / "again", jobs=2)) == first
    walks = [data for name, data in first.items() if name.endswith(".npz")]
    assert len(set(walks)) == 6 and max(map(len, walks)) < 30_000
    for name, value in {"seed": 2, "views": 91, "sites": 3, "clean": True}.items():
        assert not set(files_in(few(1, tmp_path / name, **{name: value})).values()) & set(first.values())
    assert json.loads(first["population.json"])["seed"] != 0


def test_a_file_holds_the_whole_walk(tmp_path):
    stored = np.load(few(1, tmp_path, clean=True) / "001/nm-02/090-sim1.npz")["masks"]
    whole = Walker(1, "nm-02", seed=1).film(Camera(distance=7, pixels=90, size=(300, 400)), 50)
    assert stored.sum(axis=(1, 2)) == pytest.approx(whole.sum(axis=(1, 2)), rel=0.002)


def test_an_interrupted_run_leaves_whole_people_and_resumes(tmp_path, monkeypatch):
    write, written = simulating._write_take, []

    def interrupted(folder, population, person, take):
        written.append((person, take))
        if written == [*written[:9], (2, "nm-04")]:
            raise KeyboardInterrupt
        write(folder, population, person, take)

    whole = files_in(few(3, tmp_path / "whole"))
    monkeypatch.setattr(simulating, "_write_take", interrupted)
    with pytest.raises(KeyboardInterrupt):
        few(2, tmp_path / "cut", jobs=1)
    assert files_in(tmp_path / "cut").keys() == {name for name in whole if name[:3] not in ("002", "003")}
    shares = []
    assert files_in(few(3, tmp_path / "cut", progress=shares.append)) == whole
    assert shares == [1 / 3, 2 / 3, 1] and written.count((1, "nm-01")) == 1


def test_nothing_is_overwritten_or_mixed(tmp_path):
    write_files(tmp_path, {"mine/notes.txt": b"mine", "file": b"mine", "census/population.json": b"[1]"})
    few(2, tmp_path / "sim")
    before = files_in(tmp_path)
    for people, name, options, advice in (
        (2, "mine", {}, "not an empty folder"),
        (2, "file", {}, "not an empty folder"),
        (2, "census", {}, "not written by `simulate`"),
        (1, "sim", {}, "already holds more"),
        (3, "sim", {"views": 54}, r"views \[90\]"),
        (3, "sim", {"conditions": "bg"}, "another population"),
        (3, "sim", {"sites": 2}, "another population"),
        (3, "sim", {"clean": True}, "another population"),
    ):
        with pytest.raises(FastgaitError, match=advice):
            few(people, tmp_path / name, **options)
    with (
        sole_writer(tmp_path / "sim/population.json", 0),
        pytest.raises(FastgaitError, match="Another process"),
    ):
        few(3, tmp_path / "sim")
    assert files_in(tmp_path) == before


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"people": 0}, "at least 1"),
        ({"jobs": 0}, "at least 1"),
        ({"people": 9091}, "limit is 1,000,000"),
        ({"seed": -1}, "seed must be"),
        ({"views": [90, 360]}, "0 to 359"),
        ({"views": 22.5}, "whole number"),
        ({"conditions": "coat"}, "Choose from: nm, bg"),
        ({"sites": 0}, "sites must be"),
    ],
)
def test_wrong_options_are_refused_before_anything_is_written(options, advice, tmp_path):
    with pytest.raises(FastgaitError, match=advice):
        fastgait.simulate(**{"people": 1, "out": tmp_path / "sim"} | options)
    assert not list(tmp_path.iterdir())
