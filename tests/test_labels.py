"""Whose each clip is, what a cache keeps, and which probes count."""

import os
import pickle
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

from fastgait import FastgaitError, Gallery, Settings, build_cache, register_method, score

from .helpers import contents, encoded, masks_of, refusal, run, write_files


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def lay_out(*patterns, people=(1, 2), shift=0):
    for person, take, pattern in ((p, t, pattern) for p in people for t in (1, 2) for pattern in patterns):
        masks, path = masks_of(person + shift, f"nm-0{take}", 6), pattern.format(s=person, t=take)
        other = (
            np.ones((6, 17, 3))
            if "Pose" in path
            else masks[:, ::2]
            if "unaligned" in path or "raw" in path
            else masks
        )
        files = (
            {path.replace("*", str(n)): encoded(mask) for n, mask in enumerate(masks)}
            if "*" in path
            else {path: pickle.dumps(other)}
        )
        write_files(Path(), files)


def labels():
    with h5py.File("fastgait-cache.h5") as cache:
        return [
            tuple(map(bytes.decode, row))
            for row in cache["sequences"].fields(["subject", "take", "view"])[:].tolist()
        ]


SUSTECH = (
    "Camera-Pose",
    "Camera-Sils_aligned",
    "Camera-Sils_raw",
    "LiDAR-PCDs_sils_raw",
    "sync-Camera-Sils_aligned_raw",
)


@pytest.mark.parametrize(
    ("dataset", "patterns", "first"),
    [
        (
            "sustech1k",
            [f"000{{s}}/0{{t}}-nm/000-far/0{n}-{m}.pkl" for n, m in enumerate(SUSTECH)],
            ("0001", "01-nm", "000-far"),
        ),
        (
            "ccpg",
            [f"00{{s}}/U{{t}}_D0/01_0/01_0-{m}.pkl" for m in ("aligned-sils", "sils-raw", "Pose")],
            ("001", "U1_D0", "01_0"),
        ),
        ("ccgr-mini", ["60{s}/CL{t}/180_1.avi/002-180_1.avi-sil.pkl"], ("601", "CL1", "180_1.avi")),
        ("ccgr-mini", ["60{s}/CL{t}/22_5_1.avi/002-22_5_1.avi-sil.pkl"], ("601", "CL1", "22_5_1.avi")),
        ("casia-e", ["00{s}/H/scene1/bg/000/{t}/*.png"], ("001", "H-scene1-bg-1", "000")),
        ("casia-e", ["00{s}/H-scene1-bg-{t}/000/000.pkl"], ("001", "H-scene1-bg-1", "000")),
        ("casia-b", ["00{s}/nm-0{t}/090/090-aligned-sils.pkl"], ("001", "nm-01", "090")),
        (
            "gait3d",
            [f"000{{s}}/camid{{t}}_videoid2/seq0/{m}-seq0.pkl" for m in ("sils", "smpls-Pose", "pars-raw")],
            ("0001", "camid1_videoid2/seq0", ""),
        ),
        ("grew", ["train/0000{s}/4XPn5Z2{t}/*.png"], ("00001train", "4XPn5Z21", "")),
        ("opengait", ["p{s}/walk{t}/side/anything.pkl"], ("p1", "walk1", "side")),
        ("folders", ["p{s}/walk{t}/masks.pkl"], ("p1", "walk1", "")),
        ("folders", ["p{s}/walk{t}-sils.pkl", "p{s}/walk{t}-Pose.pkl"], ("p1", "walk1-sils", "")),
        ("folders", ["p{s}/walk{t}_*.png"], ("p1", "walk1", "")),
    ],
)
def test_layouts(dataset, patterns, first):
    lay_out(*(f"set/{pattern}" for pattern in patterns))
    summary = build_cache("set", methods="gei")
    assert (summary.dataset, summary.sequences, summary.subjects, labels()[0]) == (dataset, 4, 2, first)
    assert not (summary.unreadable or summary.conflict or summary.unlabelled)
    with h5py.File("fastgait-cache.h5") as cache:
        assert not any(b"raw" in clip for clip in cache["sequences"]["clip"])


def test_deeper_clips_stay_with_their_person():
    lay_out("mine/p{s}/walk{t}.pkl")
    lay_out("mine/p{s}/june/walk{t}.pkl", people=[1], shift=4)
    assert build_cache("mine", methods="gei").subjects == 2 and ("p1", "june/walk1", "") in labels()


def test_letter_case_makes_no_second_person():
    lay_out("mine/ana/a{t}.pkl", people=[1])
    lay_out("mine/Ana/b{t}.pkl", people=[2])
    assert build_cache("mine", methods="gei").subjects == 1


def test_numbers_under_unrelated_roots_are_different_people_unless_told():
    lay_out("north/00{s}/a{t}.pkl", "north/ana/a{s}{t}.pkl")
    lay_out("south/00{s}/b{t}.pkl", "south/ana/b{s}{t}.pkl", people=[1], shift=4)
    build_cache("north", methods="gei")
    build_cache("south", methods="gei")
    assert sorted({label[0] for label in labels()}) == ["002", "ana", "north/001", "south/001"]
    assert build_cache(same_people=True).subjects == 3


@pytest.mark.parametrize("root", ["usb", "usb.csv", "linked"])
@pytest.mark.parametrize("mount_point_stays", [True, False])
def test_what_is_out_of_sight_stays_until_it_is_dropped(root, mount_point_stays):
    lay_out("usb/p{s}/w{t}.pkl")
    lay_out("local/p{s}/w{t}.pkl", people=[3])
    Path("usb.csv").write_text(
        "path,subject\n" + "".join(f"usb/p{s}/w{t}.pkl,p{s}\n" for s in (1, 2) for t in (1, 2))
    )
    lay_out("linked/p{s}/w{t}.pkl", people=[4])
    Path("linked/p1").symlink_to("../usb/p1")
    before = contents(build_cache([root, "local"], methods="gei").cache)
    Path("usb").rename("away")
    if mount_point_stays:
        Path("usb").mkdir()
    assert contents(build_cache("local").cache).items() >= before.items()
    build_cache([root, "local"], methods="aei")
    assert {result.method for result in score().results} == {"gei"}
    with pytest.raises(FastgaitError, match="cannot be seen.*unchanged"):
        build_cache("local", settings=Settings(centre="body"))
    shutil.copy("fastgait-cache.h5", "copy.h5")
    assert build_cache(cache="copy.h5", drop_roots=root).sequences == 2
    Path("away").replace("usb")
    assert build_cache("local", methods="aei").sequences == len(before) and score(methods="aei").results


def test_a_build_keeps_settings_views_and_users_methods_until_they_are_dropped():
    lay_out("set/00{s}/nm-0{t}/090/090.pkl", "set/00{s}/nm-0{t}/054/054.pkl", "set/00{s}/nm-0{t}/018/018.pkl")
    register_method("widths", lambda walk: walk.masks.sum(axis=(0, 2)))
    before = contents(
        build_cache("set", methods="widths", views=["090", "054"], settings=Settings(centre="body")).cache
    )
    lay_out("set/00{s}/nm-0{t}/090/090.pkl", people=[3])
    result = run("build-cache", "set", "--method", "gei", "--frames", "all")
    assert "widths lacks the new sequences" in result.stderr and "10 sequences" in result.stdout
    assert contents("fastgait-cache.h5").items() >= before.items()
    assert run("build-cache", "--drop-method", "widths", "--drop-view", "54").returncode == 0
    assert {(key[0], key[3]) for key in contents("fastgait-cache.h5")} == {("gei", b"090")}
    with h5py.File("fastgait-cache.h5") as cache:
        assert b'"body", "frames": "all"' in cache.attrs["header"]
    assert "has no method flow" in refusal(run("build-cache", "--drop-method", "flow"))


def test_copies_are_no_probes_and_training_rows_are_fitted_on():
    lay_out("c/{s}-{t}.pkl", people=(1, 2, 3, 4))
    shutil.copy("c/1-1.pkl", "c/copy.pkl")
    rows = [
        f"c/{s}-{t}.pkl,p{s},{'train' if s > 2 else ('gallery', 'late')[t - 1]}\n"
        for s in range(1, 5)
        for t in (1, 2)
    ]
    Path("list.csv").write_text("".join(["path,subject,role\n", *rows, "c/copy.pkl,p1,late"]))
    build_cache("list.csv", methods="gei")
    scores = score()
    assert [(result.probe, result.total) for result in scores.results] == [("late", 2)]
    assert "copies of other walks, left out: 1" in str(scores)


def test_probe_sets_may_overlap(cache):
    Path("own.toml").write_text(
        '[casia-b.protocols.own]\ngallery = ["nm-0[1-4]"]\nprobes = {bg = ["bg*"], all = ["*"]}'
    )
    bags, everything = score(cache, "gei", protocol="own", datasets_file="own.toml").results
    assert (bags.total, everything.total) == (16, 48)
    assert everything.correct == sum(result.correct for result in score(cache, "gei").results)


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="lists open files as Linux does")
def test_no_file_is_replaced_while_it_is_open(monkeypatch):
    def replace_as_windows_does(source, target):
        held = {os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()}
        assert not held & {str(source), str(target)}
        replaced.append(os.rename(source, target))  # noqa: PTH104

    replaced = []
    monkeypatch.setattr(Path, "replace", replace_as_windows_does)
    lay_out("mine/p{s}/w{t}.pkl")
    for method in ("gei", "aei"):
        build_cache("mine", methods=method)
    gallery = Gallery()
    for person in (1, 2):
        gallery.enroll(f"p{person}", masks_of(person, frames=30))
        gallery.identify(masks_of(person, frames=30))
    gallery.forget("p1")
    assert len(replaced) == 5


def test_a_cache_that_is_open_in_h5py_is_not_called_damaged(cache):
    with h5py.File(cache):
        assert score(cache, "gei").results
