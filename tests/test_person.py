"""The person segmenter with its real network, on simulated walkers in clothes and on the public clips."""

import numpy as np
import pytest

from bench.results import tables
from bench.segmenters import CLIPS, SEGMENTERS, mean_overlap
from fastgait import FastgaitError, Gallery, read_walks, segment
from fastgait.simulation import Walker
from fastgait.video.orientation import PosePoll
from fastgait.video.pose import Landmarker

from . import rooms
from .helpers import film
from .realdata import DATA, frames_and_truth
from .rooms import Scene, across, away, decoded

pytestmark = pytest.mark.usefixtures("with_model")


@pytest.mark.parametrize(("height", "width"), [(90, 14), (40, 90)], ids=["post", "car"])
def test_a_moving_thing_is_no_walker(height, width):
    mattes = np.zeros((50, 144, 320), np.uint8)
    for index, matte in enumerate(mattes):
        matte[120 - height : 120, 10 + 4 * index :][:, :width] = 255
    with pytest.raises(FastgaitError, match="no walker"):
        read_walks(film(mattes))


def test_a_lone_walker_is_outlined_for_little_more_than_one_call_a_frame(monkeypatch):
    calls, call = [], Landmarker.__call__
    monkeypatch.setattr(Landmarker, "__call__", lambda *given: calls.append(1) or call(*given))
    # Finding which way is up takes about a dozen more, once in a clip.
    monkeypatch.setattr(PosePoll, "is_due", lambda *_: False)
    frames, truth = rooms.composed(Scene([across(Walker(1, view=270))]))
    masks = segment(frames, frame_rate=rooms.FRAME_RATE)
    assert not masks[: rooms.EMPTY_FRAMES].any()
    outlines = np.array([people[0][0] for people in truth[rooms.EMPTY_FRAMES :]])
    assert mean_overlap(masks[rooms.EMPTY_FRAMES :], outlines) > 0.85
    assert len(calls) < 1.2 * len(outlines)


def test_two_who_walk_away_shoulder_to_shoulder_give_a_pass_each():
    routes = [
        away(200, -0.14, actor=Walker(1, view=160)),
        away(200, 0.14, coat=rooms.RED, actor=Walker(2, view=160)),
    ]
    walks = read_walks(rooms.composed(Scene(routes))[0], frame_rate=rooms.FRAME_RATE)
    assert len(walks) == 2 and walks[0].track != walks[1].track
    assert min(map(len, walks)) >= 24


def test_legs_behind_a_sofa_are_refused_and_legs_before_it_are_not():
    def count(top, bottom):
        sofa = "sofa", 130, 350, top, bottom, rooms.DENIM
        return rooms.measured(Scene([across(Walker(3, view=270))], (sofa,)))

    behind, before = count(250, 330), count(200, 285)
    assert behind.hidden > 12 and behind.accepted == 0 and behind.outlined > 0.8 * behind.hidden
    assert before.usable == before.outlines == 30


@pytest.mark.realdata
@pytest.mark.parametrize("name", ["away, shoulder to shoulder", "away, three abreast", "black before black"])
def test_the_outlines_in_a_room_are_found(name):
    count = rooms.measured(rooms.SCENES[name])
    assert count.outlines >= 30 and count.found > 0.93 * count.outlines
    assert count.usable > 0.7 * count.outlines and count.wrong <= 3


@pytest.mark.realdata
def test_a_sofa_is_not_taken_for_the_legs_that_it_hides():
    count = rooms.measured(rooms.SCENES["behind a sofa"])
    assert count.outlined == count.hidden > 12 and count.accepted == 0


@pytest.mark.realdata
@pytest.mark.parametrize("clips", CLIPS)
def test_masks_overlap_the_makers_as_published(clips):
    overlaps = [CLIPS[clips](segmenter) for segmenter in SEGMENTERS]
    np.testing.assert_allclose(overlaps, tables()["segmenters"][clips], atol=0.007)


@pytest.mark.realdata
def test_a_following_camera_gives_one_whole_pass():
    assert [(len(walk), walk.mirrored) for walk in read_walks(frames_and_truth("lucia")[0])] == [(70, True)]


@pytest.mark.realdata
def test_phone_clips_give_whole_passes_without_reflections(tmp_path):
    spans = {"shiny-floor": [(28, 84)], "outdoors": [(41, 105), (125, 181)], "hand-held": [(30, 113)]}
    walks = {name: read_walks(DATA / "phone" / f"{name}.mp4") for name in spans}
    for name, expected in spans.items():
        np.testing.assert_allclose([walk.numbers[[0, -1]] for walk in walks[name]], expected, atol=8)
    # The walker's feet are near row 940, and the reflection's head at row 1200.
    assert 900 < walks["shiny-floor"][0].boxes[:, 3].max() < 960
    for walk in (*walks["shiny-floor"], *walks["outdoors"]):
        assert walk.is_side_view and 90 < walk.measures().cadence < 135
    with pytest.raises(FastgaitError, match="two people"):
        Gallery(tmp_path / "g.h5").enroll("ana", DATA / "phone" / "outdoors.mp4")


@pytest.mark.realdata
def test_a_spoiled_pass_is_left_out_with_its_cause():
    frames = decoded(DATA / "weizmann" / "daria_walk.avi")
    lit = np.flatnonzero(np.load(DATA / "weizmann" / "masks.npz")["daria_walk"].any(axis=(0, 2)))
    with pytest.raises(FastgaitError, match="edge of the picture cuts"):
        read_walks(frames[:, : lit[-1] - 16])
    with pytest.raises(FastgaitError, match="no walker|not walking"):
        read_walks(frames[40:41].repeat(50, axis=0))


@pytest.mark.realdata
def test_a_gallery_keeps_its_segmenter_and_a_mixed_one_gives_no_wrong_name(tmp_path):
    gallery, clips = Gallery(tmp_path / "g.h5"), sorted((DATA / "weizmann").glob("*.avi"))[:6]
    gallery.enroll("0", clips[0], segmenter="background")
    (result,) = gallery.identify(clips[0])
    assert result.match == "0"
    assert result.candidates == gallery.identify(clips[0], segmenter="background")[0].candidates
    for index in (1, 2):
        gallery.enroll(str(index), clips[index], segmenter="person")
    assert [gallery.identify(clips[index], segmenter="person")[0].match for index in (1, 2)] == ["1", "2"]
    for segmenter in ("person", "background"):
        for index, clip in enumerate(clips):
            assert {result.match for result in gallery.identify(clip, segmenter=segmenter)} <= {
                None,
                str(index),
            }
