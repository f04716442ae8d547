import json
import os
import re

import pytest

import fastgait
from fastgait.methods.registry import DEFAULT_METHODS

from .helpers import refusal, run


def test_demo_ranks_and_names_and_its_next_commands_run(tmp_path):
    (tmp_path / "fastgait-demo").write_text("the user's own")
    printed = run("demo", "--people", 3, cwd=tmp_path).stdout
    assert re.search(r"robust +100%", printed)
    assert "in a coat: named walker-1" in printed and "not enrolled: unknown" in printed
    assert (tmp_path / "fastgait-demo").read_text() == "the user's own"
    assert (tmp_path / "fastgait-demo-2/named.mp4").stat().st_size
    commands = re.findall(r"^ +fastgait (.*)", printed, re.MULTILINE)
    assert [run(*command.split(), cwd=tmp_path).returncode for command in commands] == [0, 0, 0]


def test_score_prints_the_fixed_json(cache):
    rows = json.loads(
        run("score", "--cache", cache, "--method", "prw-gei", "--fusion-lambda", 0.5, "--json").stdout
    )["results"]
    assert [(row["method"], row["probe"], row["total"]) for row in rows] == [
        ("prw-gei", probe, 16) for probe in ("nm", "bg", "cl")
    ]


def test_help_and_the_default_methods_score_without_numba(cache):
    for arguments, unwanted in (
        (["--help"], "numpy"),
        (["score", "--cache", cache, "--method", "+".join(DEFAULT_METHODS)], "numba"),
    ):
        result = run(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
        assert result.returncode == 0 and " typer" in result.stderr and f" {unwanted}" not in result.stderr


def test_only_the_first_run_compiles(tree, tmp_path):
    def compiles(root, numba_cache):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(numba_cache)}
        result = run("build-cache", root, "--cache", tmp_path / "c.h5", "--method", "gei", env=environment)
        assert result.returncode == 0
        return "Compiling" in result.stderr

    assert compiles(tree / "001", tmp_path / "compiled") and not compiles(tree / "002", tmp_path / "compiled")
    assert not list((tmp_path / "compiled").rglob("*poisson*"))
    for index in (tmp_path / "compiled").rglob("*.nbi"):
        index.write_bytes(b"")
    (tmp_path / "c.h5").unlink()
    assert compiles(tree / "001", tmp_path / "compiled") and not compiles(tree / "002", tmp_path / "compiled")
    (tmp_path / "c.h5").unlink()
    assert compiles(tree / "001", tree / "001/nm-01/090/090.pkl" / "not writable")


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("build-cache nowhere", "nowhere does not exist"),
        ("build-cache empty", "No usable sequences"),
        ("build-cache tree --method nope", "Choose from: tm, gei"),
        ("build-cache tree --dataset casia-c --cache new.h5", "does not end in {subject}/{take}"),
        ("build-cache tree --view 018", "Leave out --view"),
        ("build-cache tree --jobs 0", "at least 1"),
        ("build-cache tree --cache tree", "not a fastgait cache"),
        ("score", "Make one with `fastgait build-cache"),
        ("score --cache gei.h5 --method flow", "--method flow"),
        ("score --cache gei.h5 --fusion-lambda 1.5", "between 0 and 1"),
        ("score --cache gei.h5 --fusion-lambda nan", "between 0 and 1"),
        ("score --cache gei.h5 --protocol cross-view", "two views"),
        ("score --cache gei.h5 --subjects 900-999", "No probe"),
        ("score --cache probes.h5", "gallery is empty"),
        ("sweep psi --cache gei.h5", "--method prw-sweep"),
        ("report --cache gei.h5 --out gei.h5", "must end in .html"),
        ("identify tree/001/nm-01", "no gallery"),
        ("enroll ana tree", "name 2 subjects"),
        ("inspect tree", "several clips"),
        ("inspect nowhere.mp4", "does not exist"),
    ],
)
def test_mistakes_get_one_line_of_advice(arguments, advice, tree, tmp_path):
    (tmp_path / "empty").mkdir()
    fastgait.build_cache(tree, tmp_path / "gei.h5", methods="gei")
    fastgait.build_cache(tree / "001/bg-01", tmp_path / "probes.h5", methods="gei")
    assert advice in refusal(run(*arguments.split(), cwd=tmp_path))


def test_version_and_datasets():
    assert run("--version").stdout == f"fastgait {fastgait.__version__}\n"
    assert re.search(r"soton-large.*\n(  .*\n)*  tried on +no real files", run("datasets").stdout)


def test_every_exported_name_exists():
    assert all(getattr(fastgait, name).__name__ == name for name in fastgait.__all__)
