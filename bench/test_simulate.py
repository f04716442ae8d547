"""`simulate` on one core, writing included. Its target is 5,000 frames a second."""

import shutil
import time

import numpy as np
import pytest

import fastgait

PEOPLE = 10


@pytest.mark.parametrize(
    ("name", "options"),
    [("studio", {}), ("clean", {"clean": True}), ("one view", {"views": 90}), ("100 sites", {"sites": 100})],
)
def test_simulate(race, name, options, tmp_path):
    out, seconds = tmp_path / "people", []

    def write():
        start = time.process_time()
        fastgait.simulate(PEOPLE, out, jobs=1, **options)
        seconds.append(time.process_time() - start)

    _, notes = race(
        f"simulate, {PEOPLE} people",
        name,
        write,
        rounds=2,
        setup=lambda: shutil.rmtree(out, ignore_errors=True),
    )
    files = list(out.rglob("*.npz"))
    frames = sum(len(np.load(file)["masks"]) for file in files)
    notes["frames a CPU second"] = round(frames / min(seconds))
    notes["bytes a frame"] = sum(file.stat().st_size for file in files) // frames
