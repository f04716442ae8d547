"""Shrinking and converting a video's pictures, following patches in them, and drawing on them."""

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from fastgait import Gallery, kernels
from fastgait.gallery import annotation
from fastgait.simulation import Walker
from fastgait.sources import frames
from fastgait.sources.frames import Scaler, Turn
from fastgait.video.camera import Shot
from fastgait.video.pose import Square, window
from fastgait.video.working_frame import WorkingFrame

from .helpers import film, scene, write_video
from .rooms import decoded


def shares(old, new):
    """How much of each new pixel is each old one."""
    edges, pixels = np.linspace(0, old, new + 1)[:, None], np.arange(old)
    return np.clip(np.minimum(edges[1:], pixels + 1) - np.maximum(edges[:-1], pixels), 0, 1) * new / old


@given(
    st.integers(1, 20),
    st.integers(1, 70),
    st.sampled_from([0.6, 1, 1.5, 2, 2.3, 3, 4, 6, 8]),
    st.integers(0, 9),
)
def test_shrinking_takes_the_mean_of_each_area(height, width, factor, padding):
    rows, columns = max(round(height * factor), 1), max(round(width * factor), 1)
    plane = np.random.default_rng(0).integers(0, 256, (rows, columns + padding), np.uint8)
    out = np.full((height, width + padding), 7, np.uint8)
    kernels.shrink_plane(plane, columns, out, width, 1.2, -20)
    means = shares(rows, height) @ plane[:, :columns] @ shares(columns, width).T
    np.testing.assert_allclose(out[:, :width], np.clip(1.2 * means - 20, 0, 255), atol=0.51)
    assert (out[:, width:] == 7).all()


@pytest.mark.parametrize(
    ("size", "form", "matrix"),
    [
        ((1080, 600), "yuv420p", "ITU709"),
        ((1100, 1084), "yuvj420p", "ITU601"),
        ((720, 730), "yuv422p", "ITU601"),
    ],
)
def test_large_pictures_come_out_as_from_ffmpeg(size, form, matrix, monkeypatch):
    image = np.clip(150 + 8 * (scene(size[0] // 20, size[1] // 20) - 150), 30, 225).astype(np.uint8)
    picture = av.VideoFrame.from_ndarray(image, "rgb24").reformat(*size[::-1], form, dst_colorspace=matrix)

    def forms():
        frame = Scaler(*size, Turn(True, -1, 1) if form == "yuv422p" else Turn()).frame(picture, 1, 0.0)
        assert frame.channels().shape == (3, *frame.detailed_size)
        return frame.planes, frame.channels(), np.moveaxis(frame.rgb(), 2, 0), *frame.video_planes()

    ours = forms()
    monkeypatch.setattr(frames, "_PLANAR_FORMATS", set())
    for own, ffmpegs in [*zip(ours, forms(), strict=True), ours[1:3]]:
        assert np.abs(own.astype(int) - ffmpegs).mean() < 1.2


@pytest.mark.parametrize("square", [Square(200, 180, 150), Square(5, 350, 333), Square(900, -300, 90)])
def test_the_network_is_shown_the_same_from_a_part_as_from_the_whole(square):
    image = np.random.default_rng(0).integers(0, 256, (361, 402, 3), np.uint8)
    picture = av.VideoFrame.from_ndarray(image, "rgb24").reformat(format="yuv420p", dst_colorspace="ITU709")
    shot = Shot(Scaler(361, 402, Turn()).frame(picture, 1, 0.0), np.zeros(2), False, False)
    working = WorkingFrame(shot, image[..., 0])
    part = working.rgb_around(square)
    assert np.count_nonzero(part) < 0.6 * np.count_nonzero(working.rgb)
    assert np.array_equal(window(part, square, 256), window(working.rgb, square, 256))


@pytest.mark.parametrize("shift", [(0.3, -0.45), (-1.2, 0.8)])
def test_patches_are_followed_through_a_change_of_brightness(shift):
    first = 4 * scene(40, 53)[..., 0] - 450
    second = ndimage.shift(first, shift[::-1], mode="nearest") + 9
    centres = np.float32([[10, 10], [26, 20], [44, 31]])
    found = kernels.follow_patches(first, second, centres, np.zeros((3, 2), np.float32))
    np.testing.assert_allclose(found[:, :2], [shift] * 3, atol=0.05)
    assert (found[:, 2] > 1).all() and (found[:, 3] < 0.03).all()
    assert not kernels.follow_patches(0 * first, second, centres, np.zeros((3, 2), np.float32))[:, 2].any()


def test_frames_that_wait_compressed_are_annotated_like_the_others(tmp_path, monkeypatch):
    mattes = Walker(1).silhouettes(50, (121, 281), height=80)
    pictures = film(np.concatenate([mattes, 0 * mattes]))
    gallery = Gallery(tmp_path / "g.h5")
    gallery.enroll("ana", pictures)
    gallery.identify(pictures, annotate=tmp_path / "plain.mp4")
    monkeypatch.setattr(annotation, "_PLAIN_BYTES", 500_000)
    (result,) = gallery.identify(
        write_video(tmp_path / "a.mp4", pictures[:, :120, :280]), annotate=tmp_path / "packed.mp4"
    )
    named = [number - 1 for number, *_ in result.boxes]
    for name in ("plain.mp4", "packed.mp4"):
        drawn = decoded(tmp_path / name).astype(int)
        labelled = np.flatnonzero((drawn[..., 1] - drawn[..., 0] > 70).sum(axis=(1, 2)) > 50)
        assert len(set(labelled) ^ set(named)) <= 2
        assert np.abs(drawn[60:] - pictures[60:, :120, :280]).mean() < 4
