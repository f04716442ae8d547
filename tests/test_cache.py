import json
import os
import resource
import shutil
import signal
import stat

import h5py
import numpy as np
import pytest

from fastgait import FastgaitError, Settings, build_cache, register_method, score
from fastgait.methods.method import Template
from fastgait.settings import as_stored
from fastgait.store import journal
from fastgait.store.cache import Cache
from fastgait.store.files import beside, sole_writer

from .helpers import contents, refusal, run
from .kills import kill_builds


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cache.h5"


def fresh(root, folder, **options):
    build_cache(root, folder / "fresh.h5", **options)
    found = contents(folder / "fresh.h5")
    (folder / "fresh.h5").unlink()
    return found


def test_the_cache_is_small_private_and_plain_hdf5(walkers, path):
    build_cache(walkers, path)
    assert path.stat().st_size < 80 * 64_000 and stat.S_IMODE(path.stat().st_mode) == 0o600
    with h5py.File(path) as file:
        assert file.attrs["format_version"] == 2
        assert json.loads(file.attrs["header"])["settings"] == as_stored(Settings())
        assert file["templates/prw-gei"].shape == (80, 128, 100) and file["templates/mii"].shape == (
            80,
            128,
            88,
        )


def test_results_do_not_depend_on_jobs_or_order(tree, tmp_path):
    assert fresh([tree / "002", tree / "001"], tmp_path, jobs=3) == fresh(tree, tmp_path, jobs=1)


def test_only_new_or_changed_sequences_are_computed(tree, walkers, path, tmp_path):
    assert build_cache(tree, path).computed == 20
    assert build_cache(tree, path).computed == 0
    changed = tree / "001/nm-01/090/090.pkl"
    times = changed.stat()
    changed.write_bytes((walkers / "003/nm-01/090/090.pkl").read_bytes())
    os.utime(changed, ns=(times.st_atime_ns, times.st_mtime_ns))
    shutil.copytree(walkers / "004/nm-01", tree / "004/nm-01")
    shutil.rmtree(tree / "002/cl-02")
    assert build_cache(tree, path).computed == 2
    assert contents(path) == fresh(tree, tmp_path)
    assert build_cache(tree.rename(tmp_path / "moved"), path).computed == 0


def test_adding_a_method_computes_only_that_method(tree, path, tmp_path, monkeypatch):
    build_cache(tree, path, methods="prw-gei")
    computed, compute = set(), Template.compute
    monkeypatch.setattr(
        Template, "compute", lambda self, *given: computed.add(self.name) or compute(self, *given)
    )
    build_cache(tree, path, methods="geni")
    assert computed == {"geni"}
    assert contents(path) == fresh(tree, tmp_path, methods=["geni", "prw-gei"])


@pytest.mark.parametrize(
    "change",
    [
        {"centre": "body"},
        {"frames": "cycles"},
        {"psi_threshold": 140},
        {"flow_quality": "accurate"},
        {"still_below": 1},
    ],
)
def test_changed_settings_leave_nothing_stale(change, tree, path, tmp_path):
    root = tree / "001" / "bg-01"
    build_cache(root, path)
    before = contents(path)
    build_cache(root, path, methods="gei", settings=Settings(**change))
    assert before != contents(path) == fresh(root, tmp_path, settings=Settings(**change))


def test_earlier_roots_stay_and_are_kept_current(tree, path, tmp_path):
    build_cache(tree / "001", path, methods="gei")
    shutil.rmtree(tree / "001/nm-02")
    assert build_cache(tree / "002", path, methods="aei").sequences == 19
    assert contents(path) == fresh(tree, tmp_path, methods=["gei", "aei"])
    shutil.copytree(tree / "001/nm-01/090", tmp_path / "other/001/fn00")
    with pytest.raises(FastgaitError, match="holds casia-b.*casia-c"):
        build_cache(tmp_path / "other", path)


def test_views_are_chosen_and_added(tree, path):
    shutil.copytree(tree / "001/nm-01/090", tree / "001/nm-01/054")
    assert build_cache(tree, path, methods="gei", views="54").sequences == 1
    assert build_cache(tree, path, methods="gei", views="090").sequences == 21


def test_a_users_method_is_cached_scored_and_kept_current(tree, path):
    register_method("widths", lambda walk: walk.masks.sum(axis=2).mean(axis=0))
    build_cache(tree, path, methods="widths")
    assert score(path).results[0].correct == 4
    assert run("build-cache", tree, "--cache", path, "--method", "gei").returncode == 0
    assert "widths+gei" in run("score", "--cache", path, "--method", "widths+gei").stdout
    register_method("widths", lambda walk: walk.masks.sum(axis=2).std(axis=0))
    with pytest.raises(FastgaitError, match="has changed"):
        score(path)
    assert build_cache(tree, path, methods="widths").computed == 20
    register_method("widths", lambda walk: [np.nan])
    with pytest.raises(FastgaitError, match="finite"):
        build_cache(tree, path, methods="widths")
    with pytest.raises(FastgaitError, match="method name"):
        register_method("../gei", len)


def test_an_interrupted_build_resumes(walkers, path, tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "_COMMIT_SECONDS", 0)

    def interrupt(share):
        if share > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        build_cache(walkers, path, methods="gei", jobs=1, progress=interrupt)
    assert not path.exists() and stat.S_IMODE(beside(path, "journal").stat().st_mode) == 0o600
    assert build_cache(walkers, path, methods="gei").computed <= 40
    assert contents(path) == fresh(walkers, tmp_path, methods="gei")


def test_random_kills(walkers, tmp_path):
    assert min(kill_builds(walkers, tmp_path, 4)) >= 2


@pytest.mark.parametrize("stage", ["journal", "cache"])
def test_a_full_disk_loses_nothing(stage, walkers, cache, path, tmp_path):
    shutil.copy(cache, path)
    before, limit = contents(path), 200_000 if stage == "journal" else path.stat().st_size // 2

    def fill():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    command = "build-cache", walkers, "--cache", path, "--psi-threshold", 150
    result = run(*command, preexec_fn=fill)
    assert (
        result.returncode == 1 and "cannot be written" in result.stderr and "Traceback" not in result.stderr
    )
    assert contents(path) == before
    assert ("computed in this run: 0" in run(*command).stdout) == (stage == "cache")
    assert contents(path) == fresh(walkers, tmp_path, methods="all", settings=Settings(psi_threshold=150))


def test_a_second_writer_is_refused_and_readers_go_on(tree, path):
    build_cache(tree, path, methods="gei")
    with sole_writer(path, 0):
        assert "Another process" in refusal(run("build-cache", tree, "--cache", path))
        assert score(path).results
    with Cache(path) as reader:
        before = reader.templates("gei", [0])
        build_cache(tree, path, methods="gei", settings=Settings(centre="body"))
        np.testing.assert_array_equal(reader.templates("gei", [0]), before)


def test_other_files_are_never_overwritten(tree, tmp_path):
    (tmp_path / "notes.h5").write_text("mine")
    with h5py.File(tmp_path / "data.h5", "w") as file:
        file["values"] = [1]
    for name in ("notes.h5", "data.h5"):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(FastgaitError, match="not a fastgait cache"):
            build_cache(tree, tmp_path / name)
        assert (tmp_path / name).read_bytes() == before


def test_a_newer_format_is_explained(cache, path):
    with h5py.File(shutil.copy(cache, path), "r+") as file:
        file.attrs["format_version"] = 3
    with pytest.raises(FastgaitError, match="version 3.*Upgrade"):
        score(path)


def test_damage_is_found_and_templates_are_repaired(tree, path):
    build_cache(tree, path, methods="gei")
    whole, expected, good = path.read_bytes(), score(path), contents(path)
    found = 0
    for place in np.random.default_rng(0).integers(len(whole), size=150):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0xFF]) + whole[place + 1 :])
        try:
            assert score(path) == expected
        except FastgaitError as error:
            found += 1
            assert "damaged" in str(error)
            if "repair" in str(error) and found < 4:
                assert build_cache(tree, path, methods="gei").computed == 1 and contents(path) == good
    assert found > 50
