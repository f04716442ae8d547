"""Run a TensorFlow Lite model through LiteRT."""

import importlib.util
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

import numpy as np
from numpy.typing import NDArray

from .. import kernels
from ..errors import FastgaitError

Floats = NDArray[np.float32]

NO_RUNTIME = (
    "The person segmenter runs on LiteRT, which is not installed. It has no wheel for Intel Macs, musl Linux "
    "or the very newest Pythons; anywhere else, run `pip install ai-edge-litert`."
)
_FIRST_NETWORK, _ANNOUNCED = threading.Lock(), threading.Event()


def has_runtime() -> bool:
    return importlib.util.find_spec("ai_edge_litert") is not None


def litert(module: str) -> ModuleType:
    """One of LiteRT's modules, or a clear error."""
    try:
        return importlib.import_module(f"ai_edge_litert.{module}")
    except (ImportError, OSError) as error:
        raise FastgaitError(
            f"The person segmenter runs on LiteRT, which does not load here ({error}). "
            "Install ai-edge-litert again, or use the background segmenter."
        ) from error


class Network:
    """A model that takes one RGB picture. It runs on the caller's thread, for one caller at a time."""

    def __init__(self, model: bytes) -> None:
        self._interpreter = litert("interpreter").Interpreter(model_content=model, num_threads=1)
        with _without_banner():
            self._interpreter.allocate_tensors()
        self._input = self._interpreter.tensor(self._interpreter.get_input_details()[0]["index"])
        self._outputs = [details["index"] for details in self._interpreter.get_output_details()]

    def __call__(
        self, channels: NDArray[np.uint8], black: float = 0.0, mirrored: bool = False
    ) -> list[Floats]:
        """Each output for a (3, H, W) picture, whose levels are scaled to lie between `black` and 1."""
        kernels.interleave_channels(channels, black, mirrored, self._input()[0])
        self._interpreter.invoke()
        return [self._interpreter.get_tensor(index)[0] for index in self._outputs]


@contextmanager
def _without_banner() -> Iterator[None]:
    """LiteRT announces its CPU delegate on the process's standard error, once, and has no switch for that."""
    with _FIRST_NETWORK, Path(os.devnull).open("wb") as nowhere:
        if _ANNOUNCED.is_set():
            yield
            return
        kept = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(kept, 2)
            os.close(kept)
        _ANNOUNCED.set()
