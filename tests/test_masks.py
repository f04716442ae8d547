"""Masks of every style give the walk that they show, facing left."""

import pickle

import numpy as np
import pytest
from scipy import ndimage

from fastgait import FastgaitError, Gallery, normalise_walk, poisson_field, read_walks
from fastgait.simulation import Walker

from .helpers import encoded, film, likeness, shows, write_files, write_video


def crossing(person=1, start=0.86, frames=45, width=280):
    return Walker(person).silhouettes(frames, (120, width), height=80, start=start)


def folder(root, images, step=1):
    return write_files(root, {f"{index * step}.png": encoded(image) for index, image in enumerate(images)})


@pytest.mark.parametrize("view", [36, 90, 144])
@pytest.mark.parametrize("person", range(1, 5))
def test_cropped_walks_face_left_however_they_were_stored(person, view):
    cropped = normalise_walk(Walker(person, "bg-01", view).silhouettes(40)).silhouettes
    left, right = normalise_walk(cropped), normalise_walk(cropped[:, :, ::-1])
    assert (left.mirrored, right.mirrored) == (False, True) and likeness(left, right) > 0.99


def test_a_walk_toward_the_camera_is_never_mirrored():
    front = Walker(1, view=0).silhouettes(40)
    assert not (normalise_walk(front).mirrored or normalise_walk(front[:, :, ::-1]).mirrored)


def test_a_frame_of_another_size_changes_nothing(tmp_path):
    images = list(crossing()[:, :, ::-1])
    images[9] = images[9][::2, ::2]
    (walk,) = read_walks(folder(tmp_path, images))
    assert walk.mirrored and len(walk) == 44 and likeness(walk, normalise_walk(crossing())) > 0.97


@pytest.mark.parametrize("blur", [1, 2])
@pytest.mark.parametrize("scale", [1.0, 0.8, 255])
def test_soft_mattes_with_noise_before_the_walker_enters(blur, scale):
    masks = np.concatenate([np.zeros((70, 120, 280)), crossing() / 255])
    soft = ndimage.gaussian_filter(masks, (0, blur, blur)) * 0.9 + np.random.default_rng(0).uniform(
        0, 0.08, masks.shape
    )
    (walk,) = read_walks((soft * scale).astype(np.uint8 if scale == 255 else np.float32))
    assert walk.grey is None and walk.numbers[0] == 71 and shows(walk, crossing(), 1 - 0.11 * blur)


@pytest.mark.parametrize("step", [4, 1], ids=["numbered", "renumbered"])
def test_every_fourth_frame_keeps_the_clock(step, tmp_path):
    (walk,) = read_walks(folder(tmp_path, crossing(frames=64, width=400)[::4], step))
    assert walk.interval == pytest.approx(0.16) and walk.period() == pytest.approx(
        Walker(1).gait.cycle, rel=0.2
    )


@pytest.mark.parametrize("stored", ["frames", "array", "video"])
def test_several_people_and_passes_are_tracked(stored, tmp_path):
    first, second = crossing(1, 0.45, width=560), crossing(2, 0.9, width=560)
    masks = np.concatenate([first | second, 0 * first[:20], first[:, :, ::-1]])
    clip = {
        "frames": lambda: folder(tmp_path, masks),
        "array": lambda: masks,
        "video": lambda: write_video(tmp_path / "a.mp4", masks),
    }[stored]()
    walks, expected = read_walks(clip), [normalise_walk(first), normalise_walk(second)]
    assert [walk.mirrored for walk in walks] == [False, False, True] and walks[0].grey is None
    assert sorted(int(np.argmax([likeness(walk, e) for e in expected])) for walk in walks) == [0, 0, 1]
    assert all(max(likeness(walk, e) for e in expected) > 0.98 for walk in walks)
    with pytest.raises(FastgaitError, match="several people"):
        Gallery(tmp_path / "g.h5").enroll("ana", clip)


def test_a_bystander_in_a_video_of_masks_is_no_walker(tmp_path):
    bystander = Walker(2).silhouettes(1, (120, 280), height=100, start=0.1)
    (walk,) = read_walks(write_video(tmp_path / "a.mp4", crossing() | bystander))
    assert likeness(walk, normalise_walk(crossing())) > 0.98


def test_a_video_of_centred_masks(tmp_path):
    expected = normalise_walk(crossing())
    (walk,) = read_walks(write_video(tmp_path / "a.avi", expected.silhouettes[:, :, ::-1]))
    assert walk.mirrored and likeness(walk, expected) > 0.98


def test_a_folder_of_photographs_is_a_video(tmp_path):
    (walk,) = read_walks(folder(tmp_path, film(crossing())))
    assert walk.grey is not None and shows(walk, crossing(), 0.92)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.ones((60, 17, 3)), "poses"),
        (np.ones((60, 1, 33, 4)), "poses"),
        (np.ones(60), "shape"),
        (np.array([normalise_walk(crossing(p)).silhouettes.mean(axis=0) for p in (1, 2, 3)]), "GEI"),
        (normalise_walk(crossing()).silhouettes.mean(axis=0).astype(np.uint8), "GEI"),
    ],
)
def test_other_arrays_are_refused_by_what_they_are(array, cause, tmp_path):
    with pytest.raises(FastgaitError, match=f"walk.pkl.*{cause}"):
        read_walks(write_files(tmp_path, {"walk.pkl": pickle.dumps(array)}) / "walk.pkl")


def test_poisson_keeps_its_accuracy_on_a_large_solid_mask():
    from scipy.fft import dstn, idstn

    rows, columns = (2 - 2 * np.cos(np.pi * np.arange(1, n + 1) / (n + 1)) for n in (1080, 1920))
    exact = idstn(dstn(np.ones((1080, 1920)), 1) / (rows[:, None] + columns), 1)
    assert np.abs(poisson_field(np.ones((1, 1080, 1920), bool))[0] - exact).max() < 1e-3 * exact.max()
