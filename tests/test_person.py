"""The person segmenter. Drawn figures are not people, so most of this needs the public clips."""

import av
import numpy as np
import pytest

from fastgait import FastgaitError, Gallery, read_walks, segment

from .helpers import film
from .realdata import DATA, frames_and_truth

pytestmark = pytest.mark.usefixtures("with_model")


@pytest.mark.parametrize(("height", "width"), [(90, 14), (40, 90)], ids=["post", "car"])
def test_a_moving_thing_is_no_walker(height, width):
    mattes = np.zeros((50, 144, 320), np.uint8)
    for index, matte in enumerate(mattes):
        matte[120 - height : 120, 10 + 4 * index :][:, :width] = 255
    with pytest.raises(FastgaitError, match="no walker"):
        read_walks(film(mattes))


def decoded(path):
    with av.open(str(path)) as video:
        return np.array([frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)])


def mean_overlap(found, truth, scored=True):
    both, either = (found & truth & scored).sum(axis=(1, 2)), ((found | truth) & scored).sum(axis=(1, 2))
    return np.mean(both[either > 0] / either[either > 0])


@pytest.mark.realdata
def test_masks_from_a_following_camera():
    frames, truth = frames_and_truth("lucia")
    assert mean_overlap(segment(frames), truth > 0) >= 0.91
    assert [(len(walk), walk.mirrored) for walk in read_walks(frames)] == [(70, True)]


@pytest.mark.realdata
def test_masks_from_fixed_cameras():
    frames, truth = frames_and_truth("pedestrians")
    found, truth = segment(frames, frame_rate=30)[299:], truth[299:]
    assert (found & (truth == 255)).sum() / ((found | (truth == 255)) & (truth != 170)).sum() >= 0.85
    masks = np.load(DATA / "weizmann" / "masks.npz")
    overlaps = [
        mean_overlap(segment(decoded(DATA / "weizmann" / f"{n}.avi"))[: len(t)], t) for n, t in masks.items()
    ]
    assert np.mean(overlaps) >= 0.87


@pytest.mark.realdata
def test_phone_clips_give_whole_passes_without_reflections(tmp_path):
    spans = {"shiny-floor": [(28, 84)], "outdoors": [(41, 105), (125, 181)], "hand-held": [(30, 113)]}
    walks = {name: read_walks(DATA / "phone" / f"{name}.mp4") for name in spans}
    for name, expected in spans.items():
        np.testing.assert_allclose([walk.numbers[[0, -1]] for walk in walks[name]], expected, atol=8)
    # The walker's feet are near row 940, and the reflection's head at row 1200.
    assert walks["shiny-floor"][0].boxes[:, 3].max() < 960
    with pytest.raises(FastgaitError, match="two people"):
        Gallery(tmp_path / "g.h5").enroll("ana", DATA / "phone" / "outdoors.mp4")


@pytest.mark.realdata
def test_a_spoiled_pass_is_left_out_with_its_cause():
    frames = decoded(DATA / "weizmann" / "daria_walk.avi")
    rows = np.flatnonzero(np.load(DATA / "weizmann" / "masks.npz")["daria_walk"].any(axis=(0, 2)))
    with pytest.raises(FastgaitError, match="edge of the picture cuts"):
        read_walks(frames[:, : rows[-1] - 16])
    with pytest.raises(FastgaitError, match="no walker|not walking"):
        read_walks(frames[40:41].repeat(50, axis=0))


@pytest.mark.realdata
def test_a_gallery_keeps_its_segmenter_and_a_mixed_one_gives_no_wrong_name(tmp_path):
    gallery, clips = Gallery(tmp_path / "g.h5"), sorted((DATA / "weizmann").glob("*.avi"))[:6]
    gallery.enroll("0", clips[0], segmenter="background")
    assert gallery.identify(clips[0])[0].candidates[0].distance < 0.1
    for index in (1, 2):
        gallery.enroll(str(index), clips[index], segmenter="person")
    for segmenter in ("person", "background"):
        for index, clip in enumerate(clips):
            assert {result.match for result in gallery.identify(clip, segmenter=segmenter)} <= {
                None,
                str(index),
            }


@pytest.mark.realdata
def test_people_enrolled_outdoors_rank_first_indoors(tmp_path):
    gallery, people = Gallery(tmp_path / "g.h5"), ("01", "04")
    for person in people:
        gallery.enroll(person, DATA / "kth" / f"person{person}_walking_d1_uncomp.avi")
    results = gallery.identify(DATA / "kth" / "person04_walking_d4_uncomp.avi")
    assert [result.candidates[0].name for result in results] == ["04"] * 4
    assert "01" not in [result.match for result in results]
