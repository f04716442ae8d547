"""Run whole commands, as a user would."""

import os
import subprocess
import sys
from pathlib import Path

from tests.helpers import COMMAND

CORES = min(os.cpu_count(), 2)
# A child inherits its parent's peak memory, so a small process in between does the measuring.
_MEASURE = """import os, sys
_, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print(usage.ru_maxrss // 1024)
sys.exit(status != 0)"""


def run(*command, **environment):
    """The command's output."""
    options = {"cwd": Path(__file__).parents[1], "env": os.environ | environment}
    return subprocess.run(
        list(map(str, command)), check=True, capture_output=True, text=True, **options
    ).stdout


def fastgait(*arguments, **environment):
    return run(*COMMAND, *arguments, **environment)


def peer(module, *arguments):
    return run(sys.executable, "-m", f"bench.{module}", *arguments)


def with_peak_memory(*command):
    """The command's output, and its peak resident memory in MiB."""
    output, _, peak = run(sys.executable, "-S", "-c", _MEASURE, *command).rstrip().rpartition("\n")
    return output, int(peak)
