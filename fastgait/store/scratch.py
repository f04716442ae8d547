"""A private temporary folder that does not outlive its process, however that ends."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

# Its input closes when the last process that shares the pipe has ended, even by a kill.
_CLEAN_UP = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], ignore_errors=True)"


class ScratchFolder:
    """For silhouettes, which are biometric data: a scheduler's kill must not leave them on a shared disk."""

    def __init__(self, prefix: str) -> None:
        self.path, self._owner = Path(tempfile.mkdtemp(prefix=prefix)), os.getpid()
        self._cleaner = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _CLEAN_UP, self.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # out of reach of signals to our process group
        )

    def delete(self) -> None:
        """A forked worker leaves the folder to its parent."""
        if os.getpid() == self._owner:
            shutil.rmtree(self.path, ignore_errors=True)
            self._cleaner.kill()
            self._cleaner.communicate()
