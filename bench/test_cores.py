"""What a second core gives a whole command, and the share of the work that no worker can take."""

import shutil
import sys

import pytest

from tests.realdata import DATA, REAL

from . import inputs
from .processes import CORES, run

pytestmark = pytest.mark.skipif(CORES < 2, reason="it needs two cores")

# The command, with the CPU time of its own process and of its workers. Imports are not counted.
_PROGRAM = """import atexit, os, fastgait.cli, fastgait.experiments.export
start = sum(os.times()[:2])
atexit.register(lambda: print(sum(os.times()[:2]) - start, sum(os.times()[2:4])))
fastgait.cli.main()"""
COPIES = 7


@pytest.fixture(scope="module")
def roots(tmp_path_factory):
    one_view = inputs.casia_b(tmp_path_factory.mktemp("pickles"))
    frames, copies = tmp_path_factory.mktemp("frames"), tmp_path_factory.mktemp("copies")
    for archive in inputs.casia_b(tmp_path_factory.mktemp("raw"), raw=True).glob("*.tar.gz"):
        shutil.unpack_archive(archive, frames, filter="data")
    for number, subject in enumerate(sorted(frames.iterdir())[:3] * COPIES, 1):
        (copies / f"{number:03d}").symlink_to(subject)
    return {
        "one view": [one_view],
        "three views": [one_view, DATA / "casia-b-oblique"] if REAL else [],
        "11 views": [DATA / "casia-b-all"] if (DATA / "casia-b-all").exists() else [],
        "folders of PNGs": [copies],
    }


@pytest.mark.parametrize("jobs", [2, 1])
@pytest.mark.parametrize(
    ("work", "data"),
    [
        ("gei", "one view"),
        ("gei", "11 views"),
        ("gei", "folders of PNGs"),
        ("prw-gei", "three views"),
        ("flow", "three views"),
        ("robust", "three views"),
        ("anyview", "three views"),
        ("wagg-nixon", "three views"),
        ("export", "folders of PNGs"),
    ],
)
def test_second_core(race, work, data, jobs, roots, tmp_path):
    if not roots[data]:
        pytest.skip(f"no data with {data}")
    out = tmp_path / "out"
    command = (
        ("export", "--out", out)
        if work == "export"
        else ("build-cache", "--method", work, "--cache", out / "c.h5")
    )

    def empty():
        shutil.rmtree(out, ignore_errors=True)
        if work != "export":
            out.mkdir()

    output, notes = race(
        f"second core, {work} of {data}",
        f"--jobs {jobs}",
        lambda: run(sys.executable, "-c", _PROGRAM, *command, *roots[data], "--jobs", jobs),
        rounds=2,
        warm=False,
        setup=empty,
    )
    own, workers = map(float, output.splitlines()[-1].split())
    if jobs > 1:
        notes["percent outside the workers"] = round(100 * own / (own + workers), 1)
