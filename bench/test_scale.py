"""Large simulated data sets. These take several minutes and a few GB of disk."""

import pickle
import re
import shutil
import sys
from functools import cache

import numpy as np
import pytest

from fastgait import build_cache, normalise_walk
from fastgait.simulation import Walker
from tests.helpers import COMMAND, write_files

from .processes import with_peak_memory


@cache
def bodies():
    return [
        [
            normalise_walk(Walker(person, take).silhouettes(26)).silhouettes[:, ::2, 6:94:2]
            for take in ("00", "01")
        ]
        for person in range(100)
    ]


def write_people(root, count):
    """Two walks a person, in OU-MVLP's layout. Each is one drawn walker's top on another's legs."""
    for person in range(count):
        upper, lower, margin = person % 100, person // 100 % 100, person // 10_000
        for take in range(2):
            frames = np.concatenate([bodies()[upper][take][:, :36], bodies()[lower][take][:, 36:]], axis=1)
            frames = np.pad(frames, ((0, 0), (0, 0), (0, margin)))
            write_files(root, {f"{person:05d}/0{take}/090/090.pkl": pickle.dumps(frames)})
    return root


@pytest.mark.parametrize("sequences", [1_000, 10_000, 100_000])
def test_build_scales(race, sequences, tmp_path):
    root = write_people(tmp_path / "people", sequences // 2)
    command = *COMMAND, "build-cache", root, "--cache", tmp_path / "out.h5", "--method", "gei"
    job = "build-cache of gei, time for a sequence"
    (_, peak), notes = race(
        job,
        f"{sequences:,} sequences",
        lambda: with_peak_memory(*command),
        per=sequences,
        rounds=1,
        warm=False,
    )
    notes["MiB"] = peak
    shutil.rmtree(tmp_path)


@pytest.fixture(scope="module")
def large_cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    build_cache(write_people(folder / "people", 10_000), folder / "large.h5")
    shutil.rmtree(folder / "people")
    return folder / "large.h5"


@pytest.mark.parametrize("contender", ["gei", "randomized", "arpack", "the four defaults"])
def test_score_10000_people(race, contender, large_cache):
    if contender in ("randomized", "arpack"):
        name, command = (
            f"scikit-learn {contender}",
            (sys.executable, "-m", "bench.peer_score", large_cache, contender, 300, "gei"),
        )
    else:
        name, command = (
            f"fastgait, {contender}",
            (*COMMAND, "score", "--cache", large_cache, *["--method", "gei"] * (contender == "gei")),
        )
    (output, peak), notes = race(
        "score of 20,000 templates", name, lambda: with_peak_memory(*command), rounds=1, warm=False
    )
    notes |= {"MiB": peak, "rank-1": "/".join(re.findall(r"/10000 +([\d.]+)", output)) or output}
