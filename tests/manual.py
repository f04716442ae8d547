"""The manual's examples, and checks against the figures in bench/results.json, which its tables show."""

import re
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[1]


def examples(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)


def hold(rates, published, totals, probes=2):
    """Percentages must be the published ones, to within rounding and so many of their `totals`."""
    assert np.shape(rates) == np.shape(published)
    slack = 100 * probes / np.asarray(totals) + 0.051
    assert (np.abs(np.subtract(rates, published)) <= slack).all(), f"measured {rates}, published {published}"


def hold_results(results, published, probes=2):
    hold([result.rank1 for result in results], published, [result.total for result in results], probes)
