"""Detection and tracking, with a stand-in for the network that has the real one's habits."""

import threading

import numpy as np
import pytest
from scipy import ndimage

from fastgait.simulation import Walker
from fastgait.video import person
from fastgait.video.causes import Cause
from fastgait.video.crowds import split_by_heads
from fastgait.video.figure import find_figures, iou
from fastgait.video.lean_model import SIDE
from fastgait.video.pose import ANKLES, HIPS, NOSE, Pose, Square, window
from fastgait.video.segmenter import SegmentedFrame
from fastgait.video.tracks import Tracker

from .helpers import film
from .rooms import segmented_frames

SIZE, HEIGHT, RATE, FRAMES, EMPTY = (120, 240), 90, 10, 20, 42
BACK = Walker(1, view=180).silhouettes(FRAMES, SIZE, height=HEIGHT, frame_rate=RATE, start=0.5)
FEET = np.flatnonzero(BACK.any(axis=(0, 2)))[-1]


class FakeLandmarker:
    """Takes all the dark that is joined to the square's middle for one person, even two people or a sofa."""

    ankle_score = 1.0

    def __init__(self, model):
        pass

    def __call__(self, rgb, square, mirrored=False):
        pieces, _ = ndimage.label(window(rgb[1:2], square, SIDE)[0] < 80)
        middle = pieces[SIDE // 3 : SIDE // 2, SIDE * 2 // 5 : SIDE * 3 // 5]
        if not middle.any():
            return Pose(square, 0.0, np.full((SIDE, SIDE), -9, np.float32), np.zeros((33, 2)), square, 0.0)
        mask = pieces == np.bincount(middle[middle > 0]).argmax()
        rows, columns = ((axis / SIDE - 0.5) * square.side for axis in np.nonzero(mask))
        x, top, height = square.x + columns.mean(), square.y + rows.min(), np.ptp(rows)
        points = np.tile([x, top + 0.2 * height], (33, 1))
        for landmarks, share in ((NOSE, 0.08), (HIPS, 0.5), (ANKLES, 0.93)):
            points[landmarks, 1] = top + share * height
        body = Square(x, top + height / 2, 1.4 * height)
        return Pose(square, 1.0, np.where(mask, 9, -9).astype(np.float32), points, body, self.ankle_score)


@pytest.fixture
def seen(monkeypatch):
    """Segments some frames, which follow an empty scene."""
    monkeypatch.setattr(person, "Landmarker", FakeLandmarker)
    monkeypatch.setattr(person, "Detector", lambda model: lambda rgb, square: [])

    def segment(mattes, colours=(50, 40, 70), furniture=None, rate=RATE):
        mattes = np.concatenate([np.zeros((EMPTY, *SIZE), np.uint8), mattes])
        frames = film(mattes if furniture is None else np.maximum(mattes, furniture))
        frames[EMPTY:][mattes[EMPTY:] == 255] = np.broadcast_to(colours, (*BACK.shape, 3))[
            mattes[EMPTY:] == 255
        ]
        return segmented_frames(frames, rate, person.PersonSegmenter(None, b""))[EMPTY:]

    return segment


def placed(start, step=0):
    return np.array([np.roll(matte, start + step * index, axis=1) for index, matte in enumerate(BACK)])


def identities(seen, mattes):
    """In each frame, that of the figure which has this outline, or None."""
    found = []
    for segmented, matte in zip(seen, mattes, strict=True):
        own = [
            f.identity
            for f in segmented.figures
            if iou(SegmentedFrame(segmented.shot, [f]).mask(SIZE), matte > 127) > 0.8
        ]
        found.append(own[0] if own else None)
    return found


@pytest.mark.parametrize("rate", [RATE, 25], ids=["a frame at a time", "two frames at once"])
def test_one_walker_keeps_one_identity(seen, rate):
    mattes = placed(-50, 5)
    assert identities(seen(mattes, rate=rate), mattes) == [0] * FRAMES


def test_frames_that_overlap_are_each_shown_once_and_mirrored_in_turn(seen, monkeypatch):
    calls, call = [], FakeLandmarker.__call__

    def noted(self, rgb, square, mirrored=False):
        if threading.current_thread() is not threading.main_thread():
            calls.append((square.x, mirrored))
        return call(self, rgb, square, mirrored)

    monkeypatch.setattr(FakeLandmarker, "__call__", noted)
    seen(placed(-30, 3), rate=25)
    # The walker is detected in their first frame, and sought in the empty ones before it.
    assert FRAMES - 1 <= len(calls) <= FRAMES + 6
    assert [mirrored for _, mirrored in sorted(calls)[-10:]] == [False, True] * 5


def test_an_empty_scene_costs_no_call_even_if_the_camera_moves(monkeypatch):
    calls = []
    monkeypatch.setattr(person, "Landmarker", lambda model: lambda *given: calls.append("landmarks"))
    monkeypatch.setattr(person, "Detector", lambda model: lambda *given: calls.append("faces") or [])
    wide = film(np.zeros((1, 120, 300), np.uint8))[0]
    frames = np.array([wide[:, index : index + 240] for index in range(30)])
    found = segmented_frames(frames, 25, person.PersonSegmenter(None, b""))
    assert found[-1].shot.camera_moved and not calls


def test_someone_in_other_clothes_gets_a_new_identity(seen):
    colours = np.repeat([(50, 40, 70), (160, 40, 70)], FRAMES // 2, axis=0)[:, None, None]
    assert identities(seen(BACK, colours), BACK) == [0] * (FRAMES // 2) + [1] * (FRAMES // 2)


def test_someone_detected_late_is_followed_back(seen, monkeypatch):
    detect, late = person.PersonDetector.detect, (EMPTY + 4) / RATE
    monkeypatch.setattr(
        person.PersonDetector, "detect", lambda *given: detect(*given) if given[-1].time > late else None
    )
    mattes = placed(-50, 3)
    assert identities(seen(mattes), mattes) == [0] * FRAMES


def test_two_whose_arms_touch_are_tracked_apart(seen):
    left, right = placed(-40, 2), placed(-15, 2)
    both = np.maximum(left, right)
    assert all(ndimage.label(matte > 127)[1] == 1 for matte in both)
    found = seen(both)
    assert {tuple(identities(found, mattes)) for mattes in (left, right)} == {(0,) * FRAMES, (1,) * FRAMES}


def test_two_who_cross_are_too_close_there_and_found_again_after(seen):
    first, second = placed(-60, 6), placed(60, -6)
    found = seen(np.maximum(first, second))
    assert all(
        identities(found, mattes)[index] is not None for mattes in (first, second) for index in (0, -1)
    )
    assert any(figure.flaw == Cause.TOO_CLOSE for segmented in found for figure in segmented.figures)


def test_doubted_legs_are_cut_where_they_lie_on_furniture(seen, monkeypatch):
    monkeypatch.setattr(FakeLandmarker, "ankle_score", 0.6)
    assert [figure.flaw for segmented in seen(BACK) for figure in segmented.figures] == [None] * FRAMES
    stool, mattes, top = np.zeros(SIZE, np.uint8), BACK.copy(), FEET - 30
    stool[top:FEET, 108:132], mattes[:, top:] = 255, 0
    figures = [figure for segmented in seen(mattes, furniture=stool) for figure in segmented.figures]
    assert [figure.flaw for figure in figures] == [Cause.HIDDEN] * FRAMES
    np.testing.assert_allclose([figure.box[3] * figure.zoom for figure in figures], top, atol=3)


@pytest.mark.parametrize("people", [1, 2, 3])
def test_a_blob_is_split_at_its_heads(people):
    columns = [25 * index for index in range(people)]
    for blob in find_figures(np.max([placed(column) for column in columns], axis=0)):
        middles = [part.middle - SIZE[1] / 2 for part in split_by_heads(blob)]
        np.testing.assert_allclose(middles, columns, atol=5)


@pytest.mark.parametrize("take", ["nm-01", "bg-01", "cl-01"])
def test_a_swinging_arm_or_a_bag_is_no_second_head(take):
    for blob in find_figures(Walker(2, take).silhouettes(30)):
        assert len(split_by_heads(blob)) == 1


def tracked_lengths(gaps, close):
    """Of the tracks that hold one person, when two stand `gaps` pixels apart and are too `close` at times."""
    tracker, tracks = Tracker(), []
    for index, gap in enumerate(gaps):
        figures = find_figures(np.array([BACK[0], np.roll(BACK[0], gap, axis=1)]))
        for identity, figure in enumerate(figures):
            figure.identity, figure.time = identity, index / RATE
            figure.flaw = Cause.TOO_CLOSE if index in close else None
        tracks += tracker.see(figures, index / RATE)
    return sorted(len(track.figures) for track in [*tracks, *tracker.finish()] if not track.shared)


def test_a_track_outlasts_a_brush_but_not_a_long_touch_or_a_crossing():
    assert tracked_lengths([25] * 20, close=(8, 9)) == [18, 18]
    assert tracked_lengths([25] * 20, close=range(8, 14)) == [6, 6, 8, 8]
    assert tracked_lengths([25] * 8 + [8, -8] + [-25] * 10, close=(8, 9)) == [8, 8, 10, 10]


def test_blobs_without_identities_are_tracked_by_their_overlap():
    """Of two who approach each other, one is missed for two frames and one for longer than a track waits."""
    tracker, tracks = Tracker(), []
    for index, mattes in enumerate(zip(placed(-90, 3), placed(90, -3), strict=True)):
        shown = [index not in (5, 6), not 8 <= index < 14]
        figures = find_figures(np.array(mattes)[shown])
        for figure in figures:
            figure.number, figure.time = index, index / RATE
        tracks += tracker.see(figures[:: (-1) ** index], index / RATE)
    assert tracker.oldest_start == 0
    found = [
        (
            track.figures[0].number,
            len(track.figures),
            {figure.middle < SIZE[1] / 2 for figure in track.figures},
        )
        for track in [*tracks, *tracker.finish()]
    ]
    assert sorted(found, key=lambda track: track[1]) == [(14, 6, {False}), (0, 8, {False}), (0, 18, {True})]
