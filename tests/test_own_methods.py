"""A changed method must never reuse old templates, and an unchanged one must."""

import functools
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

from fastgait import build_cache, register_method, score
from fastgait.methods.fingerprint import fingerprint


def band(walk, top=0):
    return walk.average(walk.masks)[top : top + 20]


def decorated(top):
    @functools.wraps(band)
    def wrapper(walk):
        return band(walk, top)

    return wrapper


class Band:
    def __init__(self, top):
        self.options = {"top": top}

    def __call__(self, walk):
        return band(walk, **self.options)


def defined(source):
    scope = {"__name__": "__main__", "np": np, "functools": functools}
    exec(source, scope)
    return scope["f"]


KINDS = {
    "partial": lambda n: functools.partial(band, top=n),
    "decorator": decorated,
    "callable object": Band,
    "bound method": lambda n: Band(n).__call__,
    "captured array": lambda n: (lambda gains: lambda walk: gains)(np.eye(2000)[1000 + n]),
    "captured list": lambda n: (lambda rows: lambda walk: walk.masks[:, rows])([n]),
    "keyword-only default": lambda n: defined(f"def f(walk, *, top={n}): return top"),
    "global": lambda n: defined(f"TOP = {{'a', '{n}'}}\ndef f(walk): return [TOP for _ in walk]"),
    "helper": lambda n: defined(f"def g(): return {n}\ndef f(walk): return g()"),
    "library decorator": lambda n: defined(f"@functools.cache\ndef g(): return {n}\ndef f(walk): return g()"),
    "class body": lambda n: defined(f"class C:\n  def __call__(self, walk): return {n}\nf = C()"),
    "library function": lambda n: defined(f"g = np.{['sin', 'mean'][n]}\ndef f(walk): return g(walk)"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_change_is_seen(kind):
    first, again, changed = (fingerprint(KINDS[kind](n)) for n in (0, 0, 1))
    assert first == again != changed and first[1]


def test_fingerprints_are_the_same_in_another_process():
    code = "from tests.test_own_methods import *; print([fingerprint(make(0)) for make in KINDS.values()])"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parents[1], text=True)
    assert printed.strip() == str([fingerprint(make(0)) for make in KINDS.values()])


@pytest.mark.parametrize("unseen", ["file", "lock"])
def test_what_cannot_be_seen_into_is_computed_again_unless_versioned(unseen, tree, tmp_path):
    np.save(file := str(tmp_path / "top.npy"), 3)
    lock = threading.Lock()
    function = {
        "file": lambda walk: band(walk, np.load(file)),
        "lock": lambda walk: band(walk, lock.locked()),
    }[unseen]
    for version, computed in (("", 20), ("1", 0)):
        register_method("band", function, version=version)
        builds = [build_cache(tree, tmp_path / "c.h5", methods="band").computed for _ in range(2)]
        assert builds == [20, computed] and score(tmp_path / "c.h5").results


def test_a_captured_array_changed_in_place_counts_but_the_methods_own_bookkeeping_does_not(tree, tmp_path):
    gains, calls = np.ones(100), []
    register_method("band", lambda walk: calls.append(1) or band(walk) * gains)
    assert [build_cache(tree, tmp_path / "c.h5", methods="band").computed for _ in range(2)] == [20, 0]
    assert score(tmp_path / "c.h5").results
    gains[50] = 2
    assert build_cache(tree, tmp_path / "c.h5", methods="band").computed == 20
