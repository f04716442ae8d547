"""Each benchmark group is one job. The summary gives every contender's best time over fastgait's.

With real data and AVX2 kernels, the jobs that were run replace their rows in results.json.
"""

import compileall
import os
import platform

import cv2
import pytest
from threadpoolctl import threadpool_limits

import fastgait
from fastgait.kernels.simd import LANES
from tests.realdata import REAL

from . import speed_tables

ROWS = {}


def pytest_sessionstart():
    """An installed package has its bytecode, as the peers do. A checkout may be set never to write any."""
    compileall.compile_dir(fastgait.__path__[0], quiet=1)


@pytest.fixture
def race(benchmark):
    """Time `function` as one contender for `job`. Notes put in the returned dict appear in the summary."""

    def run(job, contender, function, *, per=1, rounds=5, warm=True, setup=None):
        benchmark.group = job
        result = benchmark.pedantic(function, setup=setup, rounds=rounds, warmup_rounds=int(warm))
        ROWS.setdefault(job, {})[contender] = benchmark.stats.stats.min / per, benchmark.extra_info
        return result, benchmark.extra_info

    return run


@pytest.fixture
def one_core():
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        yield
    cv2.setNumThreads(threads)


def pytest_terminal_summary(terminalreporter):
    write = terminalreporter.write_line
    terminalreporter.section("ratios: each contender's time over the first's")
    target = os.environ.get("NUMBA_CPU_NAME", "this CPU")
    data = "real" if REAL else "simulated"
    write(
        f"{data} data, {os.cpu_count()} {platform.machine()} cores, kernels for {target} with {LANES} lanes"
    )
    for job, contenders in ROWS.items():
        write(job)
        ours = next(iter(contenders.values()))[0]
        for name, (seconds, notes) in contenders.items():
            time = f"{seconds * 1e6:,.1f} µs" if seconds < 0.05 else f"{seconds:.3f} s"
            write(
                f"    {name:<26}{time:>13}{seconds / ours:9.2f}x  "
                + ", ".join(f"{k} {v}" for k, v in notes.items())
            )
    if ROWS and REAL and LANES == 8:
        speed_tables.update(ROWS)
