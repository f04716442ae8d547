"""A protocol's walks by index."""

import multiprocessing
import operator
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import fields, replace

import numpy as np
import pytest

from fastgait import (
    FastgaitError,
    Settings,
    build_cache,
    evaluate,
    protocol_walks,
    read_walks,
    register_method,
    score,
    templates,
)
from fastgait.store.walks import as_bytes, from_bytes


def are_equal(walk, other):
    return all(np.array_equal(getattr(walk, f.name), getattr(other, f.name)) for f in fields(walk) if f.init)


def test_the_parts_are_those_that_score_uses(tree, tmp_path):
    walks = protocol_walks(tree, "same-view")
    assert [len(part) for part in (walks.train, walks.gallery, walks.probe, walks.test)] == [8, 8, 12, 20]
    assert walks.probe[-1][1:] == (1, "002", "nm-06", "090")
    for item in walks.test:
        assert are_equal(item.walk, read_walks(tree / item.subject / item.take)[0])
    with pytest.raises(IndexError):
        walks.gallery[8]
    geis = np.array([templates(item.walk, "gei")["gei"].ravel() for item in walks.test], float)
    ours = evaluate({"embeddings": geis, **walks.test.labels}, walks.dataset, protocol="same-view")
    register_method("plain", lambda walk: templates(walk, "gei")["gei"], matcher="euclidean")
    theirs = score(build_cache(tree, tmp_path / "c.h5", methods="plain").cache, match="nearest")
    assert [(r.correct, r.total) for r in ours.results] == [(r.correct, r.total) for r in theirs.results]


def test_a_benchmark_trains_on_other_people_also_from_an_archive(tree, tmp_path, caplog):
    (tree / "002").rename(tree / "080")
    for folder in list(tree.glob("*/*/090")):
        shutil.copytree(folder, folder.with_name("054"))
    (tree / "001/nm-07/090").mkdir(parents=True)
    (tree / "001/nm-07/090/090.pkl").write_bytes(b"damaged")
    walks = protocol_walks(shutil.make_archive(tmp_path / "set", "gztar", tree), settings={"centre": "body"})
    assert [item.subject for item in walks.train] == ["001"] * 20
    assert set(walks.test.labels["labels"]) == {"080"} and len(walks.gallery) == 8
    assert walks.train[0].walk.settings.centre == "body" and "nm-07" in caplog.text


def test_other_processes_read_the_walks_and_the_last_part_deletes_them(tree, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    probes = protocol_walks(tree, "same-view").probe
    first = probes[3]
    assert len(pickle.dumps(probes)) < 5000
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert are_equal(
            pool.apply(operator.itemgetter(3), [pickle.loads(pickle.dumps(probes))]).walk, first.walk
        )
    assert list(tmp_path.glob("fastgait-walks-*"))
    del probes
    assert not list(tmp_path.glob("fastgait-walks-*"))


def test_a_killed_process_leaves_no_walks(tree, tmp_path):
    script = (
        "import sys, fastgait; parts = fastgait.protocol_walks(sys.argv[1], 'same-view'); input('read\\n')"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script, tree],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(tmp_path)},
    ) as process:
        process.stdout.readline()
        (folder,) = tmp_path.glob("fastgait-walks-*")
        process.kill()
    deadline = time.monotonic() + 30
    while folder.exists() and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not folder.exists()


def test_kept_walks_follow_the_data_and_never_replace_a_cache(tree, tmp_path):
    keep = tmp_path / "walks.h5"
    before, stamp = protocol_walks(tree, "same-view", keep=keep), keep.stat().st_mtime_ns
    assert len(protocol_walks(tree, "same-view", keep=keep).test) == 20 and keep.stat().st_mtime_ns == stamp
    shutil.rmtree(tree / "001/bg-01")
    after = protocol_walks(tree, "same-view", keep=keep).test
    assert len(after) == 19 and are_equal(after[0].walk, read_walks(tree / "001/bg-02")[0])
    with pytest.raises(FastgaitError, match="has changed"):
        before.test[0]
    with pytest.raises(FastgaitError, match="cache of templates"):
        protocol_walks(tree, keep=build_cache(tree, tmp_path / "c.h5", methods="gei").cache)


def test_a_wrong_protocol_is_refused_before_any_reading(tree, tmp_path):
    with pytest.raises(FastgaitError, match="no protocol 'cross'"):
        protocol_walks(tree, "cross", keep=tmp_path / "walks.h5")
    assert not (tmp_path / "walks.h5").exists()


def test_a_manifests_roles_give_the_parts(tree):
    roles = {"nm-01": "gallery", "nm-02": "gallery", "bg-01": "bag"}
    rows = [f"002/{take},ben,{role}" for take, role in roles.items()]
    (tree / "list.csv").write_text("\n".join(["path,subject,role", "001/nm-01,ana,train", *rows]))
    walks = protocol_walks(tree / "list.csv")
    assert [item.subject for item in walks.train] == ["ana"] and len(walks.gallery) == 2
    assert walks.probe.labels["roles"].tolist() == ["bag"]


def test_any_walk_comes_back_from_its_bytes(tree):
    (walk,) = read_walks(tree / "001/nm-01")
    noise = np.random.default_rng(0).choice(
        np.uint8([0, 1, 255]), walk.silhouettes.shape, p=[0.2, 0.05, 0.75]
    )
    for changes in ({"grey": noise[:, ::-1], "timed": np.False_}, {"silhouettes": 0 * noise, "boxes": None}):
        changed = replace(walk, **changes)
        assert are_equal(from_bytes(as_bytes(changed), Settings()), changed)
