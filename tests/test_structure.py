"""What holds for the package as a whole: its imports, and the safety of its public arrays."""

import ast
import os
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import fastgait
from fastgait import FastgaitError, Walk, normalise_walk

from .helpers import masks_of

LAYERS = [
    "kernels",
    "sources",
    "video",
    "walks",
    "simulation",
    "matchers",
    "methods",
    "recognition",
    "evaluation",
    "store",
    "clips",
    "experiments",
    "gallery",
    "web",
    "reports",
    "cli",
]


def test_imports_go_one_way():
    for place, layer in enumerate(LAYERS):
        for path in (Path(fastgait.__file__).parent / layer).glob("*.py"):
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.ImportFrom) and node.level == 2:
                    assert (node.module or node.names[0].name).split(".")[0] not in LAYERS[place + 1 :], path


def python(code, folder):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "compiled")}
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)


def test_importing_has_no_side_effects(tmp_path):
    code = """
import importlib, pkgutil, tracemalloc, fastgait, numba.core.event
tracemalloc.start()
import fastgait.kernels.poisson
assert tracemalloc.get_traced_memory()[1] < 20 << 20
tracemalloc.stop()
for module in pkgutil.walk_packages(fastgait.__path__, "fastgait."):
    "__main__" in module.name or importlib.import_module(module.name)
assert not any(numba.core.event._registered.values())"""
    python(code, tmp_path)
    assert not list(tmp_path.iterdir())


def test_kernels_run_when_numbas_private_names_have_moved(tmp_path):
    code = """
import numpy, fastgait
from numba.core import caching, cpu
moved = caching.Cache._load_overload
del caching.Cache._load_overload
caching.Cache.load_overload = lambda self, *a: a[1].refresh() or moved(self, *a)
cpu.CPUTarget, options = None, cpu.CPUTargetOptions
del cpu.CPUTargetOptions
import fastgait.kernels.components, fastgait.kernels.jit as jit
jit._options = lambda found=jit._options(): found
cpu.CPUTargetOptions = options
assert fastgait.label_components(numpy.eye(3, dtype=bool)[None]).sum() == 3"""
    python(code, tmp_path)


def test_a_walk_is_checked_and_keeps_its_place_in_the_source():
    masks = masks_of(1, frames=20)
    walk = normalise_walk(masks)
    rows, columns = np.nonzero(masks[7])
    assert walk.boxes[7].tolist() == [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    assert walk.scales[7] * 128 == pytest.approx(np.ptp(rows) + 1)
    for wrong in (
        {"silhouettes": walk.masks},
        {"silhouettes": walk.silhouettes[:, :64]},
        {"grey": walk.silhouettes[1:]},
        {"times": walk.times[::-1]},
        {"times": walk.times * np.nan},
        {"numbers": walk.numbers[1:]},
        {"interval": 0},
    ):
        with pytest.raises(FastgaitError, match="Walk"):
            replace(walk, **wrong)
    for images in (walk.masks[1:], walk.masks.astype(float), walk.masks[0, 0, 0]):
        with pytest.raises(FastgaitError, match="The images"):
            walk.average(images)


def test_any_array_gives_a_result_or_a_clear_error(tmp_path):
    random, walk, results = np.random.default_rng(0), normalise_walk(masks_of(1, frames=3)), 0
    functions = [
        *(
            getattr(fastgait, name)
            for name in ("poisson_field", "optical_flow", "label_components", "segment")
        ),
        walk.average,
        fastgait.read_walks,
        lambda array: fastgait.templates(normalise_walk(array), "all"),
        lambda array: fastgait.templates(Walk(array, np.arange(3) / 9, np.arange(3)), "all"),
    ]
    for _ in range(250):
        sizes = random.choice([0, 1, 2, 3, 17, 40, 65], random.choice([0, 1, 2, 3, 3, 3, 3, 4]))
        shape = (3, 128, 100) if random.random() < 0.1 else (*sizes[:1] % 7, *sizes[1:])
        values = (random.random(shape) < random.choice([0, 0.02, 0.5, 1])) * random.choice([1, 255])
        array = np.asarray(values).astype(random.choice(["?", "u1", "u1", ">i2", "f4", "c8", "U1", "O"]))
        for function in functions:
            with suppress(FastgaitError):
                function(array)
                results += 1
    assert results > 200
