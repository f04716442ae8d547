"""Saving a sweep, and any result's table."""

import json

import pandas as pd
import pytest
from PIL import Image

from fastgait import FastgaitError, figure, save, score, sweep

from .helpers import run


@pytest.fixture(scope="module")
def swept(cache):
    return sweep("lambda", cache)


def test_a_sweeps_curve(swept, tmp_path):
    drawing = save(swept, "curve", tmp_path / "a.svg").read_text(encoding="utf-8")
    assert all(f">{text}<" in drawing for text in ("fusion weight λ", "flow", "mean", *swept.rank1))
    assert save(swept, "curve", tmp_path / "a.PDF").read_bytes().startswith(b"%PDF")
    with Image.open(save(swept, "curve", tmp_path / "a.png")) as picture:
        assert picture.format == "PNG"


def test_tables_take_their_format_from_the_suffix(swept, cache, tmp_path):
    table = pd.read_csv(save(swept, "table", tmp_path / "a.csv"))
    for probe, rates in swept.rank1.items():
        assert table[table.probe == probe].rank1.tolist() == pytest.approx(rates)
        assert table[table.probe == probe]["lambda"].tolist() == pytest.approx(swept.values)
    assert json.loads(save(swept, "table", tmp_path / "a.json").read_bytes())["rank1"] == swept.rank1
    assert b"tabular" in save(score(cache, "gei"), "table", tmp_path / "a.tex").read_bytes()


def test_a_part_that_the_result_lacks_is_refused(swept, cache, tmp_path):
    for result, what, name, advice in (
        (swept, "cmc", "a.pdf", "table, curve from a sweep"),
        (swept, "report", "a.html", "table, curve from a sweep"),
        (swept, "curve", "a.csv", "must end in .pdf"),
        (score(cache, "gei"), "curve", "a.pdf", "cmc, roc"),
        ("cache.h5", "cmc", "a.pdf", "result of score, evaluate or sweep"),
    ):
        with pytest.raises(FastgaitError, match=advice):
            save(result, what, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_the_command_saves_a_sweep(swept, cache, tmp_path):
    saves = f"--save=curve={tmp_path / 'a.pdf'}", f"--save=table={tmp_path / 'a.json'}"
    assert "Rank-1 of flow" in run("sweep", "lambda", "--cache", cache, *saves).stdout
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")
    assert json.loads((tmp_path / "a.json").read_bytes())["values"] == swept.values
    assert figure(swept).axes[0].lines[0].get_ydata().tolist() == swept.rank1["nm"]
