"""How often one CASIA-B walk's cadence agrees between view 090 and each other view.

    python -m bench.cadence [FOLDER]

The folder holds the views in any form that `build-cache` reads, by default `casia-b-all` among the real data.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from fastgait.settings import Settings
from fastgait.sources.datasets import load_datasets
from fastgait.sources.discover import discover
from fastgait.walks.extract import Extraction
from tests.realdata import DATA

from .results import record

TOLERANCE = 0.04
CHOSEN_ON, HELD_OUT = range(1, 63), range(63, 125)


def cadences(folders, subjects):
    """For each view, each walk's cadence, or NaN."""
    dataset, found = load_datasets()["casia-b"], defaultdict(dict)
    for source in (source for folder in folders for source in discover(folder)):
        for clip in source.clips():
            label = dataset.label(clip.places)
            if clip.files and int(label.subject) in subjects:
                periods = [walk.period() if walk.timed else None for walk in Extraction(clip, Settings())]
                found[label.view][label.subject, label.take] = 120 / ((periods and periods[0]) or np.nan)
    return found


def agreement(found, view):
    """Of the walks filmed from both this view and 090: the percentages that agree, and that have none."""
    ratios = np.array([own / found["090"][walk] for walk, own in found[view].items() if walk in found["090"]])
    return 100 * np.mean(np.abs(ratios - 1) < TOLERANCE), 100 * np.mean(np.isnan(ratios))


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else DATA / "casia-b-all"
    held_out, chosen_on = cadences([folder], HELD_OUT), cadences([folder], CHOSEN_ON)
    views = sorted(set(held_out) - {"090"})
    rows = [(view, *agreement(held_out, view), agreement(chosen_on, view)[0]) for view in views]
    record("cadence", ["View", "Agree, 063-124", "Null, 063-124", "Agree, 001-062"], rows)
