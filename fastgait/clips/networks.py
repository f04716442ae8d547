"""The person segmenter's networks, ready to run."""

import functools
import hashlib
import zipfile
from contextlib import suppress
from dataclasses import fields
from pathlib import Path

import numpy as np

from ..errors import FastgaitError
from ..store import models
from ..store.files import saving
from ..video import graph, lean_model
from ..video.lean_model import LeanModel
from ..video.runtime import NO_RUNTIME, has_runtime, litert


def person_networks() -> tuple[LeanModel, bytes]:
    """The landmark network and the face detector."""
    if not has_runtime():
        raise FastgaitError(NO_RUNTIME)
    landmarks, detector = map(models.read_model, models.FILES)
    litert("interpreter")
    return _lean(landmarks, models.models_folder()), detector


@functools.lru_cache(maxsize=1)
def _lean(original: bytes, folder: Path) -> LeanModel:
    """Editing the network takes a fifth of a second, so the result is kept beside it if that is allowed."""
    recipe = b"".join(Path(str(module.__file__)).read_bytes() for module in (graph, lean_model))
    name = hashlib.sha256(recipe + models.FILES[0].sha256.encode()).hexdigest()[:16]
    path = folder / f"lean-{name}.npz"
    # A zip file's checksums tell when it is damaged.
    with suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile), path.open("rb") as file:
        stored = np.load(file)
        return LeanModel(*(stored[field.name] for field in fields(LeanModel)))
    lean = lean_model.made_lean(original)
    with suppress(FastgaitError), saving(path) as draft:
        np.savez(draft, **vars(lean))
    return lean
