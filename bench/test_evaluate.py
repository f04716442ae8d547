"""`evaluate` and `export`, as whole processes."""

import json
import shutil
import sys

import numpy as np
import pytest

from tests.helpers import COMMAND

from . import inputs
from .processes import CORES, fastgait, peer, with_peak_memory

# People, views, the gallery's types and each probe set's.
SIZES = {
    "casia-b": (range(75, 125), 11, "nm-01,nm-02,nm-03,nm-04", "nm-05,nm-06", "bg-01,bg-02", "cl-01,cl-02"),
    "ou-mvlp": ([*range(2, 10307, 2), 10307], 14, "01", "00"),
}


@pytest.fixture(scope="module", params=SIZES)
def embeddings(request, tmp_path_factory):
    """256 x 16 numbers a sequence. A tenth of OU-MVLP's are missing, as in the real set."""
    (people, views, *sets), random = SIZES[request.param], np.random.default_rng(0)
    types = ",".join(sets).split(",")
    rows = np.array(list(np.ndindex(len(people), len(types), views)))
    rows = rows[random.random(len(rows)) < (0.9 if len(people) > 50 else 1)]
    vectors, own = (
        random.standard_normal((count, 256, 16), np.float32) for count in (len(rows), len(people))
    )
    for vector, person in zip(vectors, rows[:, 0], strict=True):
        vector += 0.2 * own[person]
    path = tmp_path_factory.mktemp("embeddings") / f"{request.param}.npz"
    np.savez(
        path,
        embeddings=vectors,
        labels=np.array(people)[rows[:, 0]],
        types=np.array(types)[rows[:, 1]],
        views=rows[:, 2],
    )
    yield path
    path.unlink()


@pytest.mark.parametrize("ours", [True, False])
def test_evaluate(race, ours, embeddings):
    name, small = embeddings.stem, embeddings.stem == "casia-b"
    command = (
        (*COMMAND, "evaluate", embeddings, "--dataset", name, "--json")
        if ours
        else (sys.executable, "-m", "bench.peer_evaluate", embeddings, *SIZES[name][2:])
    )
    job, contender = (
        f"evaluate, cross-view at the size of {name}",
        "fastgait" if ours else "PyTorch, rank-1 alone",
    )
    (output, peak), notes = race(
        job, contender, lambda: with_peak_memory(*command), rounds=3 if small else 1, warm=False
    )
    rates = [f"{r['rank1']:.2f}" for r in json.loads(output)["results"]] if ours else output.split()
    notes |= {"MiB": peak, "rank-1": "/".join(rates)}


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frames")
    for archive in inputs.casia_b(tmp_path_factory.mktemp("raw"), raw=True).glob("*.tar.gz"):
        shutil.unpack_archive(archive, folder, filter="data")
    return folder


@pytest.mark.parametrize("ours", [True, False])
def test_export(race, ours, frames, tmp_path):
    out = tmp_path / "out"
    work = (
        (lambda: fastgait("export", frames, "--out", out, "--jobs", CORES))
        if ours
        else (lambda: peer("peer_export", frames, out, CORES))
    )
    _, notes = race(
        "export from PNGs",
        "fastgait" if ours else "OpenCV",
        work,
        rounds=2,
        warm=False,
        setup=lambda: shutil.rmtree(out, ignore_errors=True),
    )
    notes["sequences"] = len(list(out.rglob("*.pkl")))
