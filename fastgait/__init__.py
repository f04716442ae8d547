"""Recognise people by their walk. docs/python.md introduces the names below."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from .api.arrays import label_components, normalise_walk, optical_flow, poisson_field, segment, templates
    from .api.build import BuildSummary, build_cache
    from .api.enrolment import Gallery, Identification, read_walks
    from .api.scoring import score, sweep
    from .errors import FastgaitError, UnreadableError
    from .evaluation.results import Scores
    from .features.registry import register_method
    from .figures.walk import Walk
    from .pictures.report import report
    from .pictures.stages import inspect
    from .settings import Settings

# Imported on first use, so that the command line starts without NumPy, Numba or HDF5.
_HOMES = {
    "api.arrays": "label_components normalise_walk optical_flow poisson_field segment templates",
    "api.build": "BuildSummary build_cache",
    "api.enrolment": "Gallery Identification read_walks",
    "api.scoring": "score sweep",
    "errors": "FastgaitError UnreadableError",
    "evaluation.results": "Scores",
    "features.registry": "register_method",
    "figures.walk": "Walk",
    "pictures.report": "report",
    "pictures.stages": "inspect",
    "settings": "Settings",
}
__all__ = [
    "BuildSummary",
    "FastgaitError",
    "Gallery",
    "Identification",
    "Scores",
    "Settings",
    "UnreadableError",
    "Walk",
    "build_cache",
    "inspect",
    "label_components",
    "normalise_walk",
    "optical_flow",
    "poisson_field",
    "read_walks",
    "register_method",
    "report",
    "score",
    "segment",
    "sweep",
    "templates",
]


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names.split():
            globals()[name] = getattr(importlib.import_module(f".{home}", __name__), name)
            return globals()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
