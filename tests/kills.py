"""Kill writers, and check that their files stay whole and end equal to a clean run's.

Every other kill of a build lands while the new file is being written. For many: python -m tests.kills 200
"""

import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from fastgait.store.files import beside

from .helpers import COMMAND, contents, write_dataset


def started(command):
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def kill_while_writing(command, path, delay=0.0):
    """Whether the kill left a part-written replacement of `path` behind, which proves that it landed then."""
    draft = beside(path, "new")
    draft.unlink(missing_ok=True)
    with started(command) as process:
        while process.poll() is None and not _size(draft):
            time.sleep(0.0002)
        time.sleep(delay)
        process.kill()
    return process.returncode != 0 and _size(draft) > 0


def _size(path):
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def kill_builds(root, folder, kills):
    """Go on until so many have landed, half of them during a write."""
    cache, before = folder / "cache.h5", folder / "before.h5"
    build = [*COMMAND, "build-cache", root, "--cache"]

    def finish(*arguments):
        start = time.monotonic()
        subprocess.run([*build, *arguments], check=True, capture_output=True)
        return time.monotonic() - start

    finish(before, "--method", "gei")
    for _ in ("compile", "time"):
        shutil.copy(before, cache)
        seconds = finish(cache)
    old, new = contents(before), contents(cache)
    chance, anywhere, writing = random.Random(0), 0, 0
    for _ in range(5 * kills):
        shutil.copy(before, cache)
        with started([*build, cache]) as process:
            time.sleep(chance.uniform(0.1, 0.9) * seconds)
            anywhere += process.poll() is None
            process.send_signal(chance.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGINT]))
        assert contents(cache) in (old, new)
        landed = contents(cache) == old and kill_while_writing(
            [*build, cache], cache, chance.uniform(0, 0.01)
        )
        writing += landed
        assert contents(cache) in ((old,) if landed else (old, new))
        finish(cache)
        assert contents(cache) == new
        assert {path.name for path in folder.glob(".cache*")} <= {".cache.h5.lock"}
        if 2 * min(anywhere, writing) >= kills:
            break
    return anywhere, writing


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_dataset(Path(scratch, "walks"), 20)
        landed = kill_builds(Path(scratch, "walks"), Path(scratch), int(sys.argv[1]))
        print("{} kills at random and {} during a write; every result equal to a clean run's".format(*landed))
