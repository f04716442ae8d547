"""The manual's examples run, its reference is complete, and its links lead somewhere."""

import inspect
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

import fastgait
from bench import results
from docs import make_api, make_tables
from fastgait.simulation import TAKES, Walker

from .helpers import film, run, write_dataset, write_video
from .manual import ROOT, examples


def run_python(code, folder):
    result = subprocess.run(
        [sys.executable, "-c", code], cwd=folder, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_the_python_guide_runs(walkers, tmp_path):
    (tmp_path / "casia-b").symlink_to(walkers)
    assert "widths" in run_python("\n".join(examples("python.md")), tmp_path)


def words_and_numbers(line):
    return re.sub(r" *[*]?\d+\.\d+", " #", line).split(), list(map(float, re.findall(r"\d+\.\d+", line)))


def is_alike(shown, printed):
    """Encoders and BLAS round differently from machine to machine, so numbers need only be close."""
    frames = r"frames \d+-\d+"
    (words, numbers), (other_words, others) = (
        words_and_numbers(re.sub(frames, "", line)) for line in (shown, printed)
    )
    return words == other_words and np.allclose(numbers, others, rtol=0.1, atol=0.2)


@pytest.mark.parametrize("page", ["tutorial-naming.md", "tutorial-benchmark.md"])
def test_a_tutorial_prints_what_it_shows(page, tmp_path):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    for language, block in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            assert "legs" in run_python(block, tmp_path)
            continue
        for step in block.split("$ fastgait ")[1:]:
            command, *shown = step.splitlines()
            result = run(*command.split(), cwd=tmp_path)
            assert result.returncode == 0, result.stderr
            for line in shown:
                assert any(is_alike(line, printed) for printed in result.stdout.splitlines()), result.stdout


def test_the_references_examples_run(tmp_path):
    write_dataset(tmp_path / "casia-b", 12, ("nm-01", "nm-02", "nm-05"))
    for name, take in (("walk1", "nm-01"), ("walk2", "nm-02"), ("unknown", "nm-05")):
        frames = film(Walker(1, take).silhouettes(55, (120, 280), height=80))
        write_video(tmp_path / f"{name}.mp4", frames)
    np.save(tmp_path / "frames.npy", frames)
    person, take, view = np.indices((3, len(TAKES), 2)).reshape(3, -1)
    vectors = np.random.default_rng(0).normal(size=(len(person), 8))
    for name in ("mine", "baseline"):
        np.savez(
            tmp_path / name,
            embeddings=vectors,
            labels=75 + person,
            types=np.array(TAKES)[take],
            views=18 * view,
        )
    labels, types = np.where(take, person.astype(str), "probe"), np.where(take, "01", "03")
    np.savez(tmp_path / "grew", embeddings=vectors, labels=labels, types=types, views=np.arange(len(take)))
    start = "import fastgait, fastgait.estimators, numpy; frames = numpy.load('frames.npy')"
    code = [start, *(example for example in examples("api.md") if "install_models" not in example)]
    assert "\nana\n" in run_python("\n".join(code), tmp_path)


def test_the_reference_is_current_and_complete():
    assert make_api.PAGE.read_text(encoding="utf-8") == make_api.page(), "run python -m docs.make_api"
    assert set(fastgait.__all__) <= set(make_api.names())
    for name in make_api.names():
        item = make_api.found(name)
        text, sections = make_api.parts(item)
        keys = " ".join(re.findall(r"^(\w[\w, ]*):", sections.get("Args", ""), re.MULTILINE))
        described = set(re.findall(r"\w+", keys) + re.findall(r"`(\w+)`", text))
        assert {one.name for one in make_api.parameters(item) or ()} <= described, name
        assert "Example" in sections or not (inspect.isfunction(item) and "." not in name), name


@pytest.mark.parametrize("page", make_tables.PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text(encoding="utf-8")):
        name, _, anchor = target.partition("#")
        linked = page.parent / name if name else page
        assert linked.is_file(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles], (
                target
            )


@pytest.mark.parametrize("page", make_tables.PAGES, ids=lambda page: page.name)
def test_the_tables_show_the_results_file(page):
    text = page.read_text(encoding="utf-8")
    assert make_tables.filled(text) == text, "run python -m docs.make_tables"


def test_a_recorded_table_replaces_the_one_on_a_page(tmp_path, monkeypatch):
    monkeypatch.setattr(results, "FILE", shutil.copy(results.FILE, tmp_path / "results.json"))
    before = results.tables()
    results.record(
        "trial", ["Job", "Ratio", "Runs"], [("a", np.float32(2 / 3), None), ("b", 1.0, 4)], source="x"
    )
    assert results.tables().items() >= before.items() and results.tables()["trial"]["a"] == [0.7, None]
    table = "| Job | Ratio | Runs |\n|---|---|---|\n| a | 0.7 | |\n| b | 1.0 | 4 |\n"
    for old in ("", "| Job |\n|---|\n| c |\n"):
        assert make_tables.filled(f"<!-- trial -->\n{old}\nText") == f"<!-- trial -->\n{table}\nText"
