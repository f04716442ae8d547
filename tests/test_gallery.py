import json
import pickle
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import h5py
import numpy as np
import pytest

from fastgait import FastgaitError, Gallery, normalise_walk, passes, read_walks, register_method
from fastgait.methods import anyview
from fastgait.methods.registry import METHODS
from fastgait.recognition.rule import default_rule
from fastgait.simulation import Walker
from fastgait.store.files import beside
from fastgait.store.gallery import GalleryFile

from .helpers import COMMAND, film, masks_of, refusal, run
from .kills import kill_while_writing


@pytest.fixture
def clip(walkers):
    return lambda person, take: walkers / f"{person:03d}" / take / "090" / "090.pkl"


@pytest.fixture
def gallery(clip, tmp_path):
    gallery = Gallery(tmp_path / "gallery.h5")
    for person in range(1, 6):
        gallery.enroll(f"person {person}", [clip(person, f"nm-0{take}") for take in (1, 2, 3)])
    return gallery


def test_enrolled_people_are_named_and_strangers_are_not(gallery, clip):
    results = gallery.identify([clip(person, "nm-05") for person in range(1, 9)])
    assert [result.match for result in results] == [f"person {person}" for person in range(1, 6)] + [None] * 3
    distances = [candidate.distance for candidate in results[0].candidates]
    assert len(distances) == 5 and distances == sorted(distances) and results[0].frames == (1, 36)


def test_one_person_with_one_pass(clip, tmp_path):
    gallery = Gallery(tmp_path / "g.h5")
    assert (gallery.enroll("ana", clip(1, "nm-01")), gallery.enroll("ana", clip(1, "nm-01"))) == (1, 0)
    assert [result.match for result in gallery.identify([clip(1, "nm-01"), clip(2, "nm-01")])] == [
        "ana",
        None,
    ]


def test_too_little_evidence_names_nobody(gallery, clip, tmp_path):
    short = tmp_path / "short.pkl"
    short.write_bytes(pickle.dumps(masks_of(1, frames=12)))
    (result,) = gallery.identify(short, threshold=10)
    assert result.match is None and "too short" in result.reason
    with pytest.raises(FastgaitError, match="too short"):
        gallery.enroll("ana", [clip(6, "nm-01"), short])
    assert "ana" not in gallery.people()
    gallery.enroll("twin", [clip(1, f"nm-0{take}") for take in (1, 2, 3)], force=True)
    assert "too close to call" in gallery.identify(clip(1, "nm-05"), threshold=10)[0].reason


def test_other_methods_rank_but_name_only_with_a_threshold(gallery, clip):
    (result,) = gallery.identify(clip(2, "nm-05"), method="flow")
    assert (result.match, result.candidates[0].name) == (None, "person 2")
    assert gallery.identify(clip(2, "nm-05"), method="flow", threshold=1)[0].match == "person 2"


def test_forget_leaves_no_bytes_behind(gallery, clip):
    first = gallery.clips("person 1")[0]
    with h5py.File(gallery.path) as file:
        chunks = [data.id.read_direct_chunk((0,) * data.ndim)[1] for data in file["templates"].values()]
        chunks += [
            data.id.read_direct_chunk((0,))[1]
            for key, data in file["walks"].items()
            if key.startswith(first.id)
        ]
        chunks += [file["descriptions"][name][0].tobytes() for name in ("embeddings", "outlines")]
    beside(gallery.path, "new").write_bytes(gallery.path.read_bytes())
    assert all(chunk in gallery.path.read_bytes() for chunk in chunks)
    gallery.identify(clip(1, "nm-05"))
    assert gallery.forget("person 1") == 3
    left = b"".join(path.read_bytes() for path in gallery.path.parent.iterdir())
    assert not any(chunk in left for chunk in chunks) and gallery.path.stat().st_mode & 0o077 == 0
    assert "person 1" not in dict(gallery.identify(clip(1, "nm-05"))[0].candidates)
    for name in gallery.people():
        gallery.forget(name)
    assert gallery.enroll("ana", clip(1, "nm-01")) == 1 and gallery.people() == {"ana": 1}


def test_names_may_be_any_text(clip, tmp_path):
    names, option = (
        ["../a/b", ".", "李 🚶", "[bold]x[/]", "a\nb\x1b[0m", " Zoë "],
        ("--gallery", tmp_path / "g.h5"),
    )
    gallery = Gallery(tmp_path / "g.h5")
    for person, name in enumerate(names, 1):
        gallery.enroll(name, clip(person, "nm-01"))
    assert [entry["name"] for entry in json.loads(run("list", "--json", *option).stdout)["people"]] == sorted(
        map(str.strip, names)
    )
    listing = run("list", *option).stdout
    assert "[bold]x[/]" in listing and "\x1b" not in listing and len(listing.splitlines()) == 6
    assert gallery.forget(" Zoe\u0308 ") == 1
    assert "is not in" in refusal(run("forget", "nobody", *option))


def test_concurrent_enrolments_lose_nothing(gallery, clip):
    before, options = gallery.people(), ("--force", "--gallery", gallery.path)
    processes = [
        subprocess.Popen([*COMMAND, "enroll", f"new {p}", clip(p, "nm-01"), *options]) for p in (6, 7, 8)
    ]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert gallery.people() == before | {"new 6": 1, "new 7": 1, "new 8": 1}


@pytest.mark.parametrize("change", ["enroll", "forget"])
def test_a_kill_during_a_write_leaves_the_gallery_as_it_was(change, gallery, clip):
    before = gallery.path.read_bytes()
    arguments = ("new", clip(6, "nm-01")) if change == "enroll" else ("person 1",)
    command = [*COMMAND, change, *arguments, "--gallery", gallery.path]
    for _ in range(10):
        gallery.path.write_bytes(before)
        if landed := kill_while_writing(command, gallery.path):
            break
    assert landed and gallery.path.read_bytes() == before
    subprocess.run(command, check=True, capture_output=True)
    assert (arguments[0] in gallery.people()) == (change == "enroll")
    assert not list(gallery.path.parent.glob(".*.new"))


def test_identify_prints_json_and_goes_on_past_a_bad_clip(gallery, clip, tmp_path):
    (tmp_path / "bad.pkl").write_text("x")
    result = run("identify", tmp_path / "bad.pkl", clip(3, "nm-05"), "--gallery", gallery.path, "--json")
    (row,) = json.loads(result.stdout)["results"]
    assert result.returncode == 3 and "bad.pkl" in result.stderr
    assert (row["match"], row["frames"], set(row["candidates"][0])) == (
        "person 3",
        [1, 36],
        {"name", "distance"},
    )


def test_a_cache_is_not_a_gallery(cache, clip):
    with pytest.raises(FastgaitError, match="not a fastgait gallery"):
        Gallery(cache).enroll("ana", clip(1, "nm-01"))


def test_someone_who_alone_looks_different_captures_no_strangers(gallery):
    def narrowed(person, take):
        return np.ascontiguousarray(Walker(person, take).silhouettes(40, (120, 480), height=100)[:, :, ::2])

    gallery.enroll("odd", [narrowed(6, f"nm-0{take}") for take in (1, 2, 3)])
    results = gallery.identify([narrowed(person, "nm-05") for person in range(6, 17)])
    assert sum(result.candidates[0].name == "odd" for result in results) > 8
    assert [result.match for result in results] == ["odd"] + [None] * 10


def test_arrays_walks_and_folders_are_clips(walkers, tmp_path):
    gallery, mattes = Gallery(tmp_path / "g.h5"), Walker(3).silhouettes(55, (120, 280), height=80)
    assert gallery.enroll("folder", walkers / "001") == 10
    assert gallery.enroll("masks", list(masks_of(2, frames=30)), force=True) == 1
    assert gallery.enroll("frames", film(mattes)) == 1
    assert gallery.enroll("walk", normalise_walk(masks_of(4, frames=30)), force=True) == 1
    results = gallery.identify(
        [walkers / "001/nm-01", masks_of(2, frames=30), film(mattes)[..., 1], masks_of(4, frames=30)]
    )
    assert [result.candidates[0].name for result in results] == ["folder", "masks", "frames", "walk"]
    with pytest.raises(FastgaitError, match="not int"):
        gallery.identify([3])


def test_a_wrong_clip_is_refused_or_listed_and_removed(gallery, clip):
    option = "--gallery", gallery.path
    assert "clearly matches person 2" in refusal(run("enroll", "person 1", clip(2, "nm-05"), *option))
    assert run("enroll", "person 1", clip(2, "nm-05"), "--force", *option).returncode == 0
    (line,) = [line for line in run("list", "person 1", *option).stdout.splitlines() if "nm-05" in line]
    assert run("forget", "person 1", "--clip", line.split()[0], *option).returncode == 0
    assert gallery.forget("person 1", clip=clip(1, "nm-02")) == 1
    assert [enrolled.clip[:5] for enrolled in gallery.clips("person 1")] == ["nm-01", "nm-03"]
    with pytest.raises(FastgaitError, match="no clip called"):
        gallery.forget("person 1", clip=clip(1, "nm-02"))


def test_spaces_and_letter_case_make_no_second_person(gallery, clip):
    assert gallery.enroll(" person 1\t", clip(1, "nm-04")) == 1 and gallery.people()["person 1"] == 4
    with pytest.raises(FastgaitError, match="person 1 is already enrolled.*letter case"):
        gallery.enroll("Person 1", clip(1, "nm-05"))
    with pytest.raises(FastgaitError, match="Did you mean person 1"):
        gallery.forget("PERSON 1")


def test_identify_reads_no_template_and_a_damaged_description_is_made_again(gallery, clip, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(GalleryFile, "templates", None)
        expected = Gallery(gallery.path).identify(clip(2, "nm-05"))[0]
    with h5py.File(gallery.path, "r+") as file:
        file["descriptions/embeddings"][3] = 7
    found = Gallery(gallery.path).identify(clip(2, "nm-05"))[0]
    assert dict(found.candidates) == pytest.approx(dict(expected.candidates), rel=1e-3)


def test_a_new_version_of_a_template_is_made_from_the_silhouettes(gallery, clip, monkeypatch):
    expected = dict(gallery.identify(clip(2, "nm-05"), method="gei")[0].candidates)
    for template in (anyview.TEMPLATE, gei := METHODS["gei"].parts[0].template):
        monkeypatch.setitem(vars(template), "version", 99)
    monkeypatch.setitem(vars(gei), "function", lambda walk, old=gei.function: 255 - old(walk))
    for _ in ("made in memory", "stored"):
        found = Gallery(gallery.path).identify(clip(2, "nm-05"), method="gei")[0]
        assert dict(found.candidates) == pytest.approx(expected, rel=1e-2)
        assert Gallery(gallery.path).identify(clip(2, "nm-05"))[0].match == "person 2"
        gallery.calibrate(store="default")
    with h5py.File(gallery.path) as file:
        assert (
            all(b"99" in row[0] for row in file["signatures/gei"]) and file["templates/gei"][0, 0, 0] == 255
        )


def test_a_users_method_names_people_once_calibrated(gallery, clip):
    register_method("widths", lambda walk: walk.weights() @ walk.masks.sum(axis=2))
    (result,) = gallery.identify(clip(2, "nm-01"), method="widths")
    assert (result.match, result.candidates[0].name) == (None, "person 2")
    gallery.calibrate(method="widths", store=result.candidates[0].distance * 1.01)
    assert gallery.identify(clip(2, "nm-01"), method="widths")[0].match == "person 2"
    register_method("widths", lambda walk: walk.weights() @ walk.masks.sum(axis=1))
    with pytest.raises(FastgaitError, match="changed since its threshold"):
        gallery.identify(clip(2, "nm-05"), method="widths")


def test_calibrate_counts_what_identify_does_and_stores_a_choice(gallery, clip, walkers):
    option, before = ("--gallery", gallery.path), gallery.calibrate()
    assert (before.own_passes, before.stranger_passes, before.suggested) == (15, 15, 1)
    others = [walkers / "007", clip(1, "nm-05")]
    after = json.loads(run("calibrate", *others, "--json", *option).stdout)
    for old in before.rates:
        (new,) = [rates for rates in after["rates"] if rates["threshold"] == old.threshold]
        named = sum(bool(result.match) for result in gallery.identify(others, threshold=old.threshold))
        assert new["strangers_named"] == old.strangers_named + named
    assert named and before.rates[-1].named_rightly > 10
    assert "too little data" in refusal(run("calibrate", "--method", "gei", "--store", "suggested", *option))
    assert "default stands" in run("calibrate", "--store", 0.01, *option).stdout
    gallery.forget("person 5")
    assert [(r.match, r.threshold) for r in gallery.identify(clip(1, "nm-05"))] == [(None, 0.01)]
    gallery.calibrate(store="default")
    assert gallery.identify(clip(1, "nm-05"))[0].match == "person 1"


def test_a_household_may_tighten_the_default_and_another_rules_threshold_never_loosens_it(clip, tmp_path):
    gallery = Gallery(tmp_path / "g.h5")
    gallery.enroll("ana", clip(1, "nm-01"))
    twin = clip(1, "nm-05")
    assert gallery.identify(twin)[0].match == "ana"
    assert gallery.calibrate(twin, store="suggested").stored < 1
    assert gallery.identify(twin)[0].match is None
    for stored, used in ((0.7, 0.7), (3, 1)):
        gallery.calibrate(store=stored)
        assert gallery.identify(twin)[0].threshold == stored
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(default_rule(), "version", 99)
            assert gallery.identify(twin)[0].threshold == used


def test_threads_may_share_a_gallery(gallery, clip):
    walks = [read_walks(clip(person, "nm-05"))[0] for person in (1, 2, 3)]

    def work(index):
        if index == 5:
            gallery.enroll("person 6", clip(6, "nm-01"))
        return (
            gallery.identify(replace(walks[index % 3]), method="gei" if index % 2 else None)[0]
            .candidates[0]
            .name
        )

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(24))) == ["person 1", "person 2", "person 3"] * 8


def test_different_people_are_not_enrolled_as_one(clip, tmp_path):
    gallery, mixed = Gallery(tmp_path / "g.h5"), [clip(person, "nm-01") for person in (1, 2, 3, 4)]
    with pytest.raises(FastgaitError, match="show different people"):
        gallery.enroll("ana", [read_walks(one)[0] for one in mixed])
    assert not gallery.path.exists()
    assert gallery.enroll("ana", [clip(1, take) for take in ("nm-01", "bg-01", "cl-01")]) == 3


def test_a_stored_walk_is_whole(tmp_path):
    walk = normalise_walk(Walker(1, view=270).silhouettes(start=0.2))
    Gallery(tmp_path / "g.h5").enroll("ana", walk)
    with GalleryFile(tmp_path / "g.h5") as file:
        stored = file.walk(file.passes[0])
    assert (
        walk.mirrored and stored.mirrored and stored.measures() == walk.measures() and walk.measures().speed
    )
    for name in ("silhouettes", "times", "numbers", "boxes", "scales", "places"):
        np.testing.assert_array_equal(getattr(stored, name), getattr(walk, name))


def test_enroll_says_which_directions_are_missing_and_a_head_on_probe_gets_an_answer(gallery, tmp_path):
    def filmed(take, view):
        return Walker(1, take, view).silhouettes(36, (72, 152), height=64)

    (result,) = gallery.identify(filmed("nm-05", 0))
    assert result.direction == "toward" and len(result.candidates) == 5
    assert gallery.identify(filmed("nm-05", 72))[0].match == "person 1"
    np.save(tmp_path / "front.npy", filmed("nm-01", 0))
    said = run("enroll", "person 1", tmp_path / "front.npy", "--gallery", gallery.path).stderr
    assert "walk diagonally toward, diagonally away, away from the camera." in said
    assert gallery.identify(filmed("nm-05", 0))[0].match == "person 1"


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """People 1, 2, 1 and 3 one after another, and then 2 and 3 at once."""

    def crossing(person, take, start=0.9):
        return Walker(person, take).silhouettes(40, (90, 260), height=70, start=start)

    gap = np.zeros((30, 90, 260), np.uint8)
    walks = [crossing(1, "nm-01"), crossing(2, "nm-01"), crossing(1, "nm-02"), crossing(3, "nm-01")]
    walks.append(np.maximum(crossing(2, "nm-02"), crossing(3, "nm-02", 0.55)))
    path = tmp_path_factory.mktemp("recording") / "hall.npy"
    np.save(path, np.concatenate([part for walk in walks for part in (walk, gap)]))
    return path


def test_passes_are_listed_and_grouped(recording):
    rows = json.loads(run("passes", recording, "--json").stdout)["results"]
    assert [row["pass"] for row in rows] == [1, 2, 3, 4, 5, 6] and rows[1]["frames"] == [71, 110]
    assert [row["group"] for row in rows[:4]] == [1, 2, 1, 3] and {row["group"] for row in rows[4:]} == {2, 3}


def test_passes_are_enrolled_by_number_time_group_or_result(recording, tmp_path):
    gallery = Gallery(tmp_path / "g.h5")
    for choice, cause in (
        ((), "several people"),
        (7, "no pass 7"),
        ("2.2s", "no pass at"),
        ("12s", "5, 6"),
        ("x", "number"),
    ):
        with pytest.raises(FastgaitError, match=cause):
            gallery.enroll("ana", recording, passes=choice)
    assert (
        run("enroll", "ana", recording, "--pass", 1, "--pass", "0:06", "--gallery", gallery.path).returncode
        == 0
    )
    assert gallery.enroll("bo", recording, groups=2) == 2
    assert gallery.enroll("cy", gallery.identify(recording)[3]) == 1
    assert gallery.clips("ana")[0].passes == [(1, 40), (141, 180)]
    names = [result.match for result in gallery.identify(recording)]
    assert names[:4] == ["ana", "bo", "ana", "cy"] and set(names[4:]) == {"bo", "cy"}
    assert gallery.enroll("cy", recording, groups=3) == 2
    assert sorted(result.match for result in gallery.identify(recording)[4:]) == ["bo", "cy"]
    assert Gallery(tmp_path / "other.h5").enroll("ana", passes(recording).results[0]) == 1


def test_rename_and_merge(gallery, clip):
    assert run("rename", "person 1", "ana", "--gallery", gallery.path).returncode == 0
    assert (
        gallery.identify(clip(1, "nm-05"))[0].match == "ana" and b"person 1" not in gallery.path.read_bytes()
    )
    gallery.enroll("twin", [clip(1, "nm-03"), clip(1, "nm-04")], force=True)
    for new in ("ana", "ANA"):
        with pytest.raises(FastgaitError, match="ana is already enrolled"):
            gallery.rename("twin", new)
    gallery.rename("twin", "ana", force=True)
    assert gallery.people()["ana"] == 4 and gallery.identify(clip(1, "nm-05"))[0].match == "ana"


def test_a_rejected_pass_is_never_given_that_name_again(gallery, clip):
    (wrong,) = gallery.identify(clip(1, "bg-01"))
    assert wrong.match == "person 1"
    gallery.reject("person 1", wrong)
    gallery.rename("person 1", "ana")
    gallery.forget("person 2")
    (result,) = gallery.identify(clip(1, "bg-01"), threshold=100)
    assert result.match is None and "rejected" in result.reason
    assert gallery.identify(clip(1, "nm-05"))[0].match == "ana"
    with GalleryFile(gallery.path) as file:
        assert len(file.file["walks"]) == 12 and list(file.header["floors"]) == ["ana"]
    assert run("reject", "ana", "--undo", "--gallery", gallery.path).returncode == 0
    assert gallery.identify(clip(1, "bg-01"))[0].match == "ana"
