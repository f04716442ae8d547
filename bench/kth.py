"""Ranks and names on KTH's videos, enrolled outdoors and identified indoors, and the reverse.

Prints Markdown: python -m bench.kth [SEGMENTER [MODEL]]
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from fastgait import read_walks
from fastgait.gallery.roster import as_probes
from fastgait.methods import anyview
from fastgait.methods.robust import METHOD
from fastgait.recognition.recogniser import Recogniser
from fastgait.store.trained import read_trained
from tests.realdata import DATA

from .calibrate import row

HELD_OUT = "11", "18", "20", "22"
GALLERIES = 12


def read_passes(segmenter, method=METHOD):
    """Every pass in the scenes d1 and d4: their templates and people, their scenes and their seconds."""
    videos = sorted(DATA.glob("kth*/*_d[14]_*.avi"), key=lambda path: path.name)
    found = [(video.name, walk) for video in videos for walk in read_walks(video, segmenter=segmenter)]
    samples = as_probes(method, [walk for _, walk in found])
    samples.people = np.array([name[6:8] for name, _ in found])
    return (
        samples,
        np.array([name[17:19] for name, _ in found]),
        np.array([walk.seconds for _, walk in found]),
    )


def outcomes(passes, held_out, size, method=METHOD):
    """For each probe, whether it ranks first among everyone; and whether it is named in random galleries."""

    def enrolled(gallery):
        return Recogniser(method, "looks").fit(gallery).enrol(gallery)

    (samples, scenes, seconds), found = passes, defaultdict(list)
    counted = np.isin(samples.people, HELD_OUT) == held_out
    for home in (scenes == "d1", scenes == "d4"):
        everyone, probes = enrolled(samples[home]), samples[counted & ~home]
        found["first"] += list(everyone.people[everyone.distances(probes).argmin(axis=1)] == probes.people)
        for seed in range(GALLERIES):
            own = np.isin(samples.people, np.random.default_rng(seed).permutation(everyone.people)[:size])
            names = np.array(
                [verdict.match for verdict in enrolled(samples[own & home]).decide(samples, seconds)]
            )
            found["right"] += list((names == samples.people)[counted & own & ~home])
            found["strangers"] += list(np.not_equal(names, None)[counted & ~own & ~home])
            found["strangers at home"] += list(np.not_equal(names, None)[counted & ~own & home])
    return found


if __name__ == "__main__":
    method = anyview.METHOD.with_model(read_trained(Path(sys.argv[2])).arrays) if sys.argv[2:] else METHOD
    passes = read_passes(sys.argv[1] if sys.argv[1:] else "person", method)
    row(
        "held out",
        "people enrolled",
        "ranked first",
        "named rightly",
        "strangers named",
        "in the gallery's scene",
    )
    for held_out in (False, True):
        for size in (1, 3, 6):
            first, *shares = outcomes(passes, held_out, size, method).values()
            row(held_out, size, f"{sum(first)} of {len(first)}", *map(np.mean, shares))
