import pickle
import shutil

import numpy as np
import pytest

from fastgait import FastgaitError, build_cache, export, read_walks, score
from fastgait.synthetic import Walker

from .helpers import film, likeness, run, write_files, write_video


def frames_in(path):
    return pickle.loads(path.read_bytes())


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
    assert export(tree, out, size=128).written == 20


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
    assert np.abs(left - right[:, ::-1]).sum() < 0.5 * np.abs(left - right).sum()


def test_other_peoples_files_are_never_overwritten(tree, tmp_path):
    write_files(tmp_path, {"mine/notes.txt": b"keep"})
    for out, cause in ((tmp_path / "mine", "holds other files"), (tree / "out", "lies inside")):
        with pytest.raises(FastgaitError, match=cause):
            export(tree, out)
