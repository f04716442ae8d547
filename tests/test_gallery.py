import json
import pickle
import subprocess
import time

import h5py
import numpy as np
import pytest

from fastgait import FastgaitError, Gallery
from fastgait.store.files import beside

from .helpers import COMMAND, masks_of, refusal, run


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
    gallery.enroll("twin", [clip(1, f"nm-0{take}") for take in (1, 2, 3)])
    assert "too close to call" in gallery.identify(clip(1, "nm-05"), threshold=10)[0].reason


def test_other_methods_rank_but_name_only_with_a_threshold(gallery, clip):
    (result,) = gallery.identify(clip(2, "nm-05"), method="flow")
    assert (result.match, result.candidates[0].name) == (None, "person 2")
    assert gallery.identify(clip(2, "nm-05"), method="flow", threshold=1)[0].match == "person 2"


def test_forget_leaves_no_bytes_behind(gallery, clip):
    with h5py.File(gallery.path) as file:
        chunks = [data.id.read_direct_chunk((0,) * data.ndim)[1] for data in file["templates"].values()]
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
        names
    )
    listing = run("list", *option).stdout
    assert "[bold]x[/]" in listing and "\x1b" not in listing and len(listing.splitlines()) == 6
    assert gallery.forget(" Zoe\u0308 ") == 1
    assert "is not in" in refusal(run("forget", "nobody", *option))


def test_concurrent_and_killed_enrolments_lose_nothing(gallery, clip):
    def enrol(name, person):
        return subprocess.Popen([*COMMAND, "enroll", name, clip(person, "nm-01"), "--gallery", gallery.path])

    before, started = gallery.people(), time.monotonic()
    assert [process.wait() for process in [enrol(f"new {person}", person) for person in (6, 7, 8)]] == [
        0,
        0,
        0,
    ]
    for delay in np.linspace(0.3, 0.6, 3) * (time.monotonic() - started):
        process = enrol("killed", 6)
        time.sleep(delay)
        process.kill()
        process.wait()
        assert gallery.people().items() >= (before | {"new 6": 1, "new 7": 1, "new 8": 1}).items()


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
