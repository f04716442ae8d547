"""The figures that the manual gives, so that tests hold those and not copies of them."""

import re
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[1]


def examples(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)


def rows(page, header):
    """The table whose header line holds this text: each row's first cell, and the numbers in each other."""
    tables = re.findall(r"(?:^\|.*\n)+", (ROOT / page).read_text(), re.MULTILINE)
    (lines,) = [table.splitlines() for table in tables if header in table.splitlines()[0]]
    cells = [[cell.strip() for cell in line.strip("|").split("|")] for line in lines[2:]]
    return {
        first.replace("`", ""): [list(map(float, re.findall(r"\d+(?:\.\d+)?", cell))) for cell in others]
        for first, *others in cells
    }


def hold(rates, published, totals, probes=2):
    """Percentages must be the published ones, to within rounding and so many of their `totals`."""
    assert np.shape(rates) == np.shape(published)
    slack = 100 * probes / np.asarray(totals) + 0.051
    assert (np.abs(np.subtract(rates, published)) <= slack).all(), f"measured {rates}, published {published}"


def hold_results(scores, published, probes=2):
    results = scores.results
    hold([result.rank1 for result in results], published, [result.total for result in results], probes)
