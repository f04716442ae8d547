"""Kill builds at random moments, and check that the cache stays whole and ends equal to a clean run's.

The test suite makes a few kills. For many: python -m tests.kills 200
"""

import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from fastgait.synthetic import write_dataset

from .helpers import COMMAND, contents


def kill_builds(root, folder, kills):
    cache, before = folder / "cache.h5", folder / "before.h5"
    build = [*COMMAND, "build-cache", root, "--cache"]

    def finish(*arguments):
        started = time.monotonic()
        subprocess.run([*build, *arguments], check=True, capture_output=True)
        return time.monotonic() - started

    finish(before, "--method", "gei")
    for _ in ("compile", "time"):
        shutil.copy(before, cache)
        seconds = finish(cache)
    old, new = contents(before), contents(cache)
    chance, made = random.Random(0), 0
    while made < kills:
        shutil.copy(before, cache)
        for _ in range(chance.randint(1, 3)):
            process = subprocess.Popen([*build, cache], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            time.sleep(chance.uniform(0.1, 1) * seconds)
            made += process.poll() is None
            process.send_signal(chance.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGINT]))
            process.wait(60)
            assert contents(cache) in (old, new)
        finish(cache)
        assert contents(cache) == new
        assert {path.name for path in folder.glob(".cache*")} <= {".cache.h5.lock"}
    return made


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_dataset(Path(scratch, "walks"), 20)
        print(
            kill_builds(Path(scratch, "walks"), Path(scratch), int(sys.argv[1])),
            "kills, every result equal to a clean run's",
        )
