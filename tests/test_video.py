import json
import select
import subprocess

import av
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import fastgait
from fastgait import (
    FastgaitError,
    Gallery,
    UnreadableError,
    build_cache,
    normalise_walk,
    read_walks,
    score,
    segment,
    templates,
)
from fastgait.simulation import Walker
from fastgait.video.causes import Cause
from fastgait.video.figure import find_figures
from fastgait.video.passes import passes
from fastgait.video.tracks import Track

from .helpers import COMMAND, film, refusal, run, scene, shows, write_files, write_video, wrong_masks


def crossing(person=1, take="nm-01", rate=25):
    return Walker(person, take).silhouettes(round(2.2 * rate), (120, 280), height=80, frame_rate=rate)


@pytest.fixture(scope="module")
def mattes():
    return crossing()


def overlap(found, mattes):
    truth = mattes > 127
    return (found & truth).sum(axis=(1, 2)) / (found | truth).sum(axis=(1, 2))


def gei_difference(a, b):
    return np.abs(templates(a, "gei")["gei"].astype(float) - templates(b, "gei")["gei"]).mean()


def test_the_checks_here_refuse_wrong_masks(mattes):
    for wrong in (*wrong_masks(mattes), crossing(2), crossing(3)):
        assert not shows(normalise_walk(wrong), mattes)
    for wrong in (*wrong_masks(mattes)[:2], np.roll(mattes, 1, axis=2), np.roll(mattes, 1, axis=0)):
        assert overlap(wrong > 127, mattes).mean() < 0.9


@pytest.mark.parametrize("colour", [True, False])
def test_a_walker_in_the_first_frame_leaves_no_ghost(mattes, colour):
    frames = film(mattes)
    assert overlap(segment(frames if colour else frames[..., 1]), mattes).min() > 0.9


def test_shadows_and_exposure_drift_are_not_figures(mattes):
    shadow = ndimage.gaussian_filter(np.roll(mattes, 25, axis=2) / 255, (0, 9, 9))
    frames = film(mattes, scene(120, 280) * (0.7, 1.1, 0.4) * (1 - 0.5 * shadow[..., None]))
    drifting = (frames * np.linspace(0.8, 1.2, len(frames))[:, None, None, None]).astype(np.uint8)
    overlaps = overlap(segment(drifting), mattes)
    assert overlaps.mean() > 0.92 and overlaps.min() > 0.85


def test_large_frames_are_segmented_at_their_own_size():
    mattes = Walker(1).silhouettes(30, (482, 701), height=300)
    assert overlap(segment(film(mattes)), mattes).mean() > 0.92


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.avi", {}),
        ("a.MP4", {"codec": "libx264", "options": {"crf": "10"}}),
        ("a.avi", {"codec": "libx264", "options": {"crf": "10"}}),
        ("a.mov", {"rotation": 90}),
        ("a.mp4", {"rotation": -90}),
    ],
)
def test_containers_and_rotation(name, options, mattes, tmp_path):
    frames = np.rot90(film(mattes), -options.get("rotation", 0) // 90, (1, 2))
    (walk,) = read_walks(write_video(tmp_path / name, frames, **options))
    assert len(walk) > 50 and walk.linked.all() and shows(walk, mattes)
    assert walk.grey is not None and 30 < np.median(walk.grey[walk.masks]) < 80


def test_frame_rate_changes_neither_the_period_nor_the_motion(tmp_path):
    # One walk's motion varies with how its edges fall on the pixels, so several are summed.
    periods, moving = np.zeros((4, 3)), np.zeros(3)
    for person in range(4):
        for column, rate in enumerate((25, 30, 60)):
            (walk,) = read_walks(write_video(tmp_path / "a.mp4", film(crossing(person, rate=rate)), rate))
            images = templates(walk, "flow")
            periods[person, column] = walk.period()
            moving[column] += images["mdi-left"].mean() + images["mdi-right"].mean()
            assert walk.numbers[-1] > 2.08 * rate
    assert np.ptp(periods, axis=1).max() < 0.04 and np.ptp(moving) < 0.04 * moving[0]


@pytest.mark.parametrize("pause", [0, 30])
def test_passes_are_split_and_faced_one_way(pause, mattes, tmp_path):
    back = np.roll(
        mattes[:, :, ::-1],
        mattes[-1, :30].any(axis=0).argmax() - mattes[0, :30, ::-1].any(axis=0).argmax(),
        axis=2,
    )
    there_and_back = np.concatenate([mattes, np.zeros_like(mattes[:pause]), back])
    first, second = read_walks(write_video(tmp_path / "a.avi", film(there_and_back)))
    assert first.numbers[-1] <= 57 and second.numbers[0] >= 54 + pause
    assert (first.mirrored, second.mirrored) == (False, True) and gei_difference(first, second) < 3
    assert shows(first, mattes)


def test_people_who_cross_are_never_blended(tmp_path):
    left, right = (Walker(person).silhouettes(120, (120, 330), height=80, start=0.93) for person in (1, 2))
    right = right[:, :, ::-1]
    clip = write_video(tmp_path / "two.avi", film(np.maximum(left, right)))
    touching = np.flatnonzero((left.any(axis=1) & right.any(axis=1)).any(axis=1)) + 1
    walks = read_walks(clip)
    assert sorted(walk.mirrored for walk in walks) == [False, False, True, True]
    assert not any(set(walk.numbers) & set(touching) for walk in walks)
    with pytest.raises(FastgaitError, match="several people"):
        Gallery(tmp_path / "g.h5").enroll("ana", clip)


@pytest.mark.parametrize("abreast", [True, False])
def test_people_side_by_side_give_no_template(abreast, mattes, tmp_path):
    rate = 25 * Walker(2).speed / Walker(1).speed if abreast else 25
    other = Walker(2).silhouettes(len(mattes), mattes.shape[1:], height=80, frame_rate=rate)
    with pytest.raises(FastgaitError, match="too close together"):
        read_walks(write_video(tmp_path / "two.avi", film(np.maximum(mattes, np.roll(other, 16, axis=2)))))


def test_no_pass_runs_through_an_overtaking():
    slow = Walker(7).silhouettes(130, (120, 560), height=80, start=0.8)
    fast = Walker(8).silhouettes(130, (120, 560), height=86, start=0.9, frame_rate=15)
    level = 1 + np.argmax(((slow > 127) & (fast > 127)).sum(axis=(1, 2)))
    walks = read_walks(film(np.maximum(slow, fast)))
    assert walks and not any(walk.numbers[0] <= level <= walk.numbers[-1] for walk in walks)


@pytest.mark.parametrize("walks", [True, False])
def test_someone_who_shrinks_is_walking_away_only_if_their_legs_move(walks):
    masks = Walker(1, view=180).silhouettes(50, (220, 120), height=180, start=0.5)
    figures = []
    for index, mask in enumerate(masks if walks else masks[[0] * 50]):
        (figure,) = find_figures(ndimage.zoom(mask, 1 - index / 200, order=1)[None])
        figure.time, figure.identity = index / 25, 0
        figures.append(figure)
    (found,) = passes(Track(1, figures), trusted=True)
    assert found is Cause.STANDING if not walks else len(found) == 50


def test_an_empty_scene_removes_someone_who_stood_still(mattes, tmp_path):
    clip = write_video(tmp_path / "a.avi", film(np.concatenate([mattes[:1].repeat(90, axis=0), mattes])))
    (walk,) = read_walks(clip, empty_scene=write_video(tmp_path / "empty.avi", film(0 * mattes[:10])))
    assert 82 <= walk.numbers[0] <= 95 and shows(walk, mattes)


def approaching(frames=60):
    mattes = np.zeros((frames, 160, 200), np.uint8)
    for index, matte in enumerate(mattes):
        unit = 4 + 3 * index / frames
        for top, bottom, left, right in (
            (-10, -7, -1, 1),
            (-7, 1, -2.5, 2.5),
            (1, 10, -2.2, -0.3),
            (1, 10, 0.3, 2.2),
        ):
            matte[
                round(80 + top * unit) : round(80 + bottom * unit),
                round(100 + left * unit) : round(100 + right * unit),
            ] = 255
    return mattes


def test_a_walk_toward_the_camera_is_not_matched_to_side_views(mattes, tmp_path):
    gallery = Gallery(tmp_path / "g.h5")
    gallery.enroll("ana", write_video(tmp_path / "side.avi", film(mattes)))
    front = write_video(tmp_path / "front.avi", film(np.concatenate([0 * approaching(70), approaching()])))
    assert [result.match for result in gallery.identify(front)] == [None]
    with pytest.raises(FastgaitError, match="toward the camera"):
        gallery.identify(write_video(tmp_path / "always-there.avi", film(approaching())))


@pytest.mark.parametrize("cause", ["no walker", "camera is moving", "too short"])
def test_causes_are_named_and_inspect_shows_them(cause, mattes, tmp_path):
    wide = (scene(120, 600) - 150) * 4 + 150
    frames = {
        "no walker": lambda: film(0 * mattes),
        "camera is moving": lambda: film(
            mattes, np.array([wide[:, 3 * index : 3 * index + 280] for index in range(len(mattes))])
        ),
        "too short": lambda: film(mattes * (np.arange(len(mattes)) < 9)[:, None, None]),
    }[cause]()
    clip = write_video(tmp_path / "clip.avi", frames)
    with pytest.raises(FastgaitError, match=f"clip.avi.*{cause}"):
        read_walks(clip)
    assert np.asarray(Image.open(fastgait.inspect(clip, tmp_path / "seen.png"))).std() > 20


@pytest.mark.parametrize("suffix", ["avi", "mp4"])
def test_damaged_videos_are_named(suffix, mattes, tmp_path):
    whole = write_video(tmp_path / f"whole.{suffix}", film(mattes)).read_bytes()
    for content in (whole[: len(whole) // 5], b"", b"ffconcat version 1.0\nfile whole." + suffix.encode()):
        with pytest.raises(UnreadableError, match=f"bad.{suffix}.*damaged"):
            read_walks(write_files(tmp_path, {f"bad.{suffix}": content}) / f"bad.{suffix}")


def test_video_data_sets_build_and_grey_never_meets_silhouette(walkers, mattes, tmp_path):
    root = tmp_path / "videos"
    root.mkdir()
    for person in (1, 2):
        write_video(root / f"00{person}-bkgrd-090.avi", film(0 * mattes[:5]))
        for take in ("nm-01", "nm-05"):
            write_video(root / f"00{person}-{take}-090.avi", film(crossing(person, take)))
    summary = build_cache(root, tmp_path / "c.h5")
    assert (summary.dataset, summary.sequences, summary.unlabelled) == ("casia-b", 4, [])
    assert [result.correct for result in score(tmp_path / "c.h5", "robust").results] == [2]
    assert score(tmp_path / "c.h5", "flow").results[0].total == 2
    build_cache(walkers / "003", tmp_path / "c.h5")
    with pytest.raises(FastgaitError, match="grey figures"):
        score(tmp_path / "c.h5", "flow")
    gallery = Gallery(tmp_path / "g.h5")
    gallery.enroll("ana", root / "001-nm-01-090.avi")
    with pytest.raises(FastgaitError, match="grey figures"):
        gallery.identify(walkers / "001/nm-05/090", method="flow")
    assert run("inspect", root / "001-nm-01-090.avi", "--out", tmp_path / "a.png").returncode == 0


@pytest.mark.parametrize("drift", [0.05, 0.2])
def test_a_drifting_camera_is_followed(drift, mattes):
    wide = (scene(140, 320) - 150) * 4 + 150
    mattes = np.concatenate([0 * mattes, mattes])
    views = [
        ndimage.shift(wide, (-drift * t / 3, -drift * t, 0), order=3)[:120, :280] for t in range(len(mattes))
    ]
    frames = film(mattes, np.array(views))
    (walk,) = read_walks(frames)
    assert len(walk) > 50 and overlap(segment(frames)[55:], mattes[55:]).mean() > 0.9


def test_a_users_own_segmenter(mattes, tmp_path):
    def dark(frame):
        return frame[..., 1] < 95

    (tmp_path / "mine/ana").mkdir(parents=True)
    clip = write_video(tmp_path / "mine/ana/a.mp4", film(mattes))
    (walk,) = read_walks(clip, segmenter=dark)
    assert walk.segmenter == "own" and shows(walk, mattes, 0.97)
    sharp = film(np.uint8(255) * (mattes > 127))
    assert overlap(segment(sharp, segmenter=dark), mattes).min() > 0.99
    for segmenter, computed in ((None, 1), ("background", 0), (dark, 1), (dark, 1)):
        assert (
            build_cache(tmp_path / "mine", tmp_path / "c.h5", methods="gei", segmenter=segmenter).computed
            == computed
        )
    with pytest.raises(FastgaitError, match="must return"):
        read_walks(clip, segmenter=lambda frame: frame)


def test_without_the_model_one_line_says_how_to_do_better(mattes, tmp_path):
    clip, option = write_video(tmp_path / "a.mp4", film(mattes)), ("--gallery", tmp_path / "g.h5")
    assert run("enroll", "ana", clip, clip, *option).stderr.count("fastgait models install") == 1
    assert "models install" in refusal(run("identify", clip, "--segmenter", "person", *option))


def test_two_people_one_after_the_other_are_not_enrolled_as_one(mattes, tmp_path):
    second = film(crossing(2))
    second[:, :62][crossing(2)[:, :62] > 127] = 250
    with pytest.raises(FastgaitError, match="dressed differently"):
        Gallery(tmp_path / "g.h5").enroll(
            "ana", np.concatenate([film(mattes), film(0 * mattes[:20]), second])
        )


def test_a_stream_is_answered_before_it_ends_and_annotated(mattes, tmp_path):
    gallery, out = Gallery(tmp_path / "g.h5"), tmp_path / "out.mp4"
    gallery.enroll("Zoë", film(mattes))
    frames = np.concatenate([film(mattes), *[film(0 * mattes)] * 4])
    stream = write_video(tmp_path / "a.nut", frames, container="nut").read_bytes()
    command = [*COMMAND, "identify", "-", "--json", "--gallery", gallery.path, "--annotate", out]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(stream)
        process.stdin.flush()
        assert select.select([process.stdout], [], [], 60)[0]
        result = json.loads(process.stdout.readline())
    number, left, top, right, bottom = result["boxes"][20]
    rows, columns = np.nonzero(mattes[number - 1] > 127)
    assert process.returncode == 0 and result["match"] == "Zoë" and 2 < result["seconds"][1] < 2.2
    assert [left, top, right, bottom] == pytest.approx(
        [columns.min(), rows.min(), columns.max(), rows.max()], abs=4
    )
    with av.open(str(out)) as video:
        drawn = np.array([frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)], int)
    green, yellow = (drawn[..., 1] - drawn[..., 0] > 70), (drawn[..., 0] - drawn[..., 2] > 70)
    assert len(drawn) == len(frames) and not (green | yellow)[100].any() and out.stat().st_mode & 0o077 == 0
    assert green[number - 1, : top + 2].sum() > 50 and yellow[number - 1, top:bottom, left:right].sum() > 50
    with pytest.raises(FastgaitError, match="is no annotated clip"):
        gallery.identify(out, annotate=write_video(tmp_path / "precious.mp4", frames[:3]))
