import pickle
import pickletools
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastgait import FastgaitError, build_cache, export, kernels, read_walks, score
from fastgait.simulation import Walker

from .helpers import encoded, film, likeness, masks_of, run, write_files, write_video


def frames_in(path):
    return pickle.loads(path.read_bytes())


def write_walks(root, walks):
    """Each is given as frames, or as a person's number."""
    frames = {name: masks_of(walk) if isinstance(walk, int) else walk for name, walk in walks.items()}
    return write_files(root, {f"{name}.pkl": pickle.dumps(walk) for name, walk in frames.items()})


def held(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.pkl")}


def cubic(old, new):
    """The matrix that resizes a line with Keys' kernel at a = -0.75, repeating the ends."""
    places = (np.arange(new) + 0.5) * old / new - 0.5
    gaps = np.abs(places[:, None] - np.arange(-2, old + 2))
    near, far = np.polyval([1.25, -2.25, 0, 1], gaps), np.polyval([-0.75, 3.75, -6, 3], gaps)
    return np.select([gaps < 1, gaps < 2], [near, far]) @ np.eye(old)[np.arange(-2, old + 2).clip(0, old - 1)]


def pretreated(frame, size):
    lit = np.flatnonzero(frame.any(axis=1))
    figure = frame[lit[0] : lit[-1] + 1]
    height, width = figure.shape
    scaled = (
        (cubic(height, size) @ figure @ cubic(width, int(size * (width / height))).T).round().clip(0, 255)
    )
    median = np.searchsorted(scaled.sum(axis=0).cumsum(), scaled.sum() / 2, side="right")
    return np.pad(scaled, ((0, 0), (size // 2, size // 2)))[:, median : median + size]


@given(st.integers(0, 999), st.sampled_from([64, 128]))
def test_the_kernel_matches_a_plain_pretreatment(seed, size):
    random = np.random.default_rng(seed)
    shape = random.integers(12, 200, 2)
    frames = np.zeros((3, *(shape + random.integers(0, 30, 2))), np.uint8)
    for frame in frames[::2]:
        top, left = random.integers(0, frame.shape - shape + 1)
        frame[top:, left:][: shape[0], : shape[1]] = 255 * (random.random(shape) < 0.7)
    expected = [pretreated(frame, size) for frame in frames[::2]]
    np.testing.assert_allclose(kernels.pretreat(frames, size), expected, atol=1)


def test_specks_slivers_and_haze_make_no_figure():
    frames = np.zeros((3, 300, 400), np.uint8)
    frames[0, 5:11, 5:11] = frames[1, :, 0] = 255
    frames[2] = 90
    assert not len(kernels.pretreat(frames, 64)) and not len(kernels.pretreat(frames[1:2, :, :2], 64))
    clean = 255 * masks_of(1).astype(np.uint8)
    hazy = kernels.pretreat(np.maximum(clean, 1), 64)
    assert np.mean((hazy > 127) == (kernels.pretreat(clean, 64) > 127)) > 0.99


@pytest.mark.parametrize("size", [64, 128])
def test_every_frame_is_pretreated_once_and_loads_in_numpy_1(tmp_path, size):
    masks = 255 * masks_of(1).astype(np.uint8)
    masks = masks[:, :, np.flatnonzero(masks.any(axis=(0, 1)))[5] :]  # the edge cuts the last frames
    write_files(tmp_path / "raw", {f"ana/walk/{n}.png": encoded(mask) for n, mask in enumerate(masks)})
    export(tmp_path / "raw", tmp_path / "once", size=size)
    (content,) = held(tmp_path / "once").values()
    frames = pickle.loads(content)
    np.testing.assert_allclose(frames, [pretreated(mask, size) for mask in masks], atol=1)
    names = [name for code, name, _ in pickletools.genops(content) if "GLOBAL" in code.name]
    assert names == ["numpy.core.multiarray _reconstruct", "numpy ndarray", "numpy dtype"]

    frames[3] = np.roll(frames[3], 4, axis=(0, 1))
    frames[0], frames[:, :, :10], frames[:, :, -10:] = 0, 0, 0
    write_walks(tmp_path / "ready", {"ana/whole": frames, "ana/trimmed": frames[:, :, 10:-10]})
    export(tmp_path / "ready", tmp_path / "twice", size=size)
    assert [np.array_equal(pickle.loads(c), frames) for c in held(tmp_path / "twice").values()] == [True] * 2
    export(tmp_path / "once", tmp_path / "other", size=192 - size)
    assert pickle.loads(*held(tmp_path / "other").values()).shape == (12, 192 - size, 192 - size)


def test_masks_of_two_passes_give_two_sequences(tmp_path):
    masks = np.uint8(255) * (Walker(1).silhouettes(55, (120, 280), height=80) > 127)
    there_and_back = np.concatenate([masks, np.zeros_like(masks[:20]), masks[:, :, ::-1]])
    root = write_walks(tmp_path / "in", {"ana/walk": there_and_back, "ana/walk#2": 2})
    summary = export(root, tmp_path / "out")
    assert summary.written == len(held(tmp_path / "out")) and "holds another walk" in summary.skipped[0][1]
    (root / "ana/walk#2.pkl").unlink()
    export(root, tmp_path / "new")
    assert sorted(held(tmp_path / "new")) == ["ana/walk#2/any/any.pkl", "ana/walk/any/any.pkl"]
    for name, source in (("walk", masks), ("walk#2", masks[:, :, ::-1])):
        frames, whole = frames_in(tmp_path / f"new/ana/{name}/any/any.pkl"), kernels.pretreat(source, 64)
        assert len(frames) > 30 and {frame.tobytes() for frame in frames} <= {one.tobytes() for one in whole}


@pytest.mark.parametrize(
    ("first", "second", "options", "cause"),
    [
        ("001/walk", "001/walk", {}, "both hold a subject 001"),
        ("001/walk", "001/run", {}, "both hold a subject 001"),
        ("ana/walk", "Ana/walk", {}, "another walk"),
        ("001/nm-01/090/090", "001/nm-01/090/090", {}, "another walk"),
        ("001/nm-01/090/090", "001/fn00", {}, "holds casia-b"),
        ("ana/walk", "ben/walk", {"size": 128}, "Give --size 64"),
    ],
)
@pytest.mark.parametrize("source_stays", [True, False])
def test_a_second_export_mixes_no_people_or_sizes(tmp_path, first, second, options, cause, source_stays):
    export(write_walks(tmp_path / "north", {first: 1}), tmp_path / "out")
    before = held(tmp_path / "out")
    if not source_stays:
        shutil.rmtree(tmp_path / "north")
    with pytest.raises(FastgaitError, match=cause):
        export(write_walks(tmp_path / "south", {second: 2}), tmp_path / "out", **options)
    assert held(tmp_path / "out") == before


def test_a_folder_takes_more_people_more_walks_and_a_moved_root(tmp_path):
    def counts(root, walks, **options):
        summary = export(write_walks(tmp_path / root, walks), tmp_path / "out", **options)
        return summary.written, summary.kept, len(summary.skipped)

    assert counts("north", {"001/a": 1, "002/a": 2, "ana/a": 3}) == (3, 0, 0)
    first = held(tmp_path / "out")
    assert counts("south", {"003/a": 4, "ANA/b": 3}) == (2, 0, 0)
    assert counts("east", {"001/a": 5, "001/b": 1}, same_people=True) == (1, 0, 1)
    assert counts("north", {}) == (0, 3, 0) and first.items() < held(tmp_path / "out").items()
    shutil.copytree(tmp_path / "north", tmp_path / "copy")
    assert counts("copy", {"002/b": 2}) == (1, 3, 0) and counts("copy", {}) == (0, 4, 0)
    (tmp_path / "north").rename(tmp_path / "moved")
    assert counts("moved", {"001/a": 6}) == (1, 2, 0) and counts("moved", {}) == (0, 3, 0)
    assert {name.partition("/")[0] for name in held(tmp_path / "out")} == {"001", "002", "003", "ana"}


def test_an_export_with_the_earlier_frames_is_not_added_to(tree, tmp_path):
    write_files(tmp_path, {"out/.fastgait-export": b'[["1", "a", "any"], "", ["1/a/any/any.pkl"]]'})
    with pytest.raises(FastgaitError, match="earlier fastgait"):
        export(tree, tmp_path / "out")


def test_exported_walks_are_opengaits_pickles_and_score_alike(tree, tmp_path):
    summary = export(tree, tmp_path / "out")
    file = tmp_path / "out/001/nm-01/090/090.pkl"
    frames = frames_in(file)
    assert summary.written == 20 and frames.dtype == np.uint8 and frames.shape[1:] == (64, 64)
    assert frames[:, [0, -1]].any(axis=2).all() and file.stat().st_mode & 0o077 == 0
    assert likeness(*read_walks(file), *read_walks(tree / "001/nm-01")) > 0.93
    assert (
        score(build_cache(tmp_path / "out", tmp_path / "c.h5", methods="robust").cache).mean("robust") == 100
    )


def test_a_rerun_writes_only_what_is_missing_or_changed(tree, tmp_path):
    out = tmp_path / "out"
    export(tree, out)
    (out / "001/nm-01/090/090.pkl").unlink()
    shutil.copytree(tree / "001/nm-02", tree / "002/nm-02", dirs_exist_ok=True)
    with (out / ".fastgait-export").open("a") as record:
        record.write('[["002", "cut sh')
    again = export(tree, out)
    assert (again.written, again.kept, export(tree, out).written) == (2, 18, 0)


def test_videos_keep_their_direction_and_names_stay_inside_the_folder(tmp_path):
    masks = Walker(1).silhouettes(55, (120, 280), height=80)
    write_video(tmp_path / "left.avi", film(masks))
    write_video(tmp_path / "right.avi", film(masks[:, :, ::-1]))
    write_files(
        tmp_path,
        {"bad.avi": b"no", "m.csv": b"path,subject,take\nleft.avi,../x,a\nright.avi,..,a\nbad.avi,z,a\n"},
    )
    result = run("export", tmp_path / "m.csv", "--out", tmp_path / "out")
    assert result.returncode == 3 and "bad.avi" in result.stderr
    left, right = (
        frames_in(path).mean(axis=0) for path in sorted((tmp_path / "out").glob("*/a/any/any.pkl"))
    )
    left, right = left[:, 1:], right[:, 1:]  # the median, column 32, is now in the middle
    assert np.abs(left - right[:, ::-1]).sum() < 0.5 * np.abs(left - right).sum()


def test_other_peoples_files_are_never_overwritten(tree, tmp_path):
    write_files(tmp_path, {"mine/notes.txt": b"keep"})
    for out, cause in ((tmp_path / "mine", "holds other files"), (tree / "out", "lies inside")):
        with pytest.raises(FastgaitError, match=cause):
            export(tree, out)
