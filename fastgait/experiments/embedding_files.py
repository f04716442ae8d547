"""Which of a user's files are runs of one model, and what each model is called."""

import glob
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..errors import FastgaitError
from ..sources.clips import natural_order
from .embeddings import Given

Models = Given | Sequence[Given] | Mapping[str, Given | Sequence[Given]]

_SEED = re.compile(r"[-_. ]?seed[-_= ]?\d+", re.IGNORECASE)


def _is_path(given: object) -> bool:
    return isinstance(given, str | os.PathLike)


def unused(name: str, taken: Iterable[str]) -> str:
    taken = set(taken)
    while name in taken:
        name += " again"
    return name


def models(given: Models, name: str | None = None) -> dict[str, list[Given]]:
    """Each model's runs, by its name."""
    found: dict[str, list[Given]]
    if isinstance(given, Mapping) and given and all(map(_holds_runs, given.values())):
        found = {
            str(key): [run for item in _listed(runs) for run in _matching(item)]
            for key, runs in given.items()
        }
    else:
        found = _by_file_name(_listed(given))
    if not found:
        raise FastgaitError("Give at least one file of embeddings or distances.")
    if name:
        if len(found) > 1:
            raise FastgaitError(f"One name cannot serve {len(found)} models. Name each, as in NAME=FILE.npz.")
        found = {name: next(iter(found.values()))}
    for model, runs in found.items():
        for file, count in Counter(files(runs)).items():
            if count > 1:
                raise FastgaitError(f"{file} is given twice as a run of {model}.")
    return found


def runs_of(found: dict[str, list[Given]]) -> list[Given]:
    return [run for runs in found.values() for run in runs]


def files(runs: Iterable[Given]) -> list[Path]:
    return [Path(run).resolve() for run in runs if isinstance(run, str | os.PathLike)]


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def _holds_runs(value: Any) -> bool:
    """As opposed to being one of a model's arrays."""
    runs = _listed(value)
    return bool(runs) and all(_is_path(run) or isinstance(run, Mapping) for run in runs)


def _matching(given: Any) -> list[Any]:
    """A shell leaves the pattern in NAME=*.npz alone, so it is expanded here."""
    if not _is_path(given) or os.path.lexists(given):
        return [given]
    return _expanded(given) or [given]  # a missing file is reported when it is read


def _expanded(pattern: Any) -> list[str]:
    # Path.glob takes no absolute pattern.
    return sorted(glob.glob(os.path.expanduser(pattern)), key=natural_order)  # noqa: PTH111, PTH207


def _split_name(given: Any) -> tuple[str, Any]:
    """NAME=FILE, unless that is itself a file's name, as in seed=1/model.npz."""
    if isinstance(given, str) and not os.path.lexists(given) and not _expanded(given):
        name, _, file = given.partition("=")
        if name and file:
            return name, file
    return "", given


def _by_file_name(items: list[Any]) -> dict[str, list[Given]]:
    """Files are runs of one model if they are given one name, or if their paths differ in the seed alone."""
    groups: dict[tuple[str, str], list[Any]] = {}
    for index, item in enumerate(items, 1):
        name, item = _split_name(item)
        if not _is_path(item):
            name = "model" if len(items) == 1 else f"model {index}"
        for run in _matching(item):
            groups.setdefault((name, "" if name else _SEED.sub("#", str(Path(run)))), []).append(run)
    short = [name or _short_name(runs) for (name, _), runs in groups.items()]
    found: dict[str, list[Given]] = {}
    for label, ((name, _), runs) in zip(short, groups.items(), strict=True):
        if not name and short.count(label) > 1:
            label = _long_name(runs)
        found[unused(label, found)] = runs
    return found


def _long_name(runs: list[Any]) -> str:
    parts = (Path(runs[0]).parent / Path(runs[0]).stem).parts
    if len(runs) > 1:
        parts = tuple(_SEED.sub("", part).strip("-_ ") for part in parts)
    return Path(*parts).as_posix() if any(parts) else "model"


def _short_name(runs: list[Any]) -> str:
    return Path(runs[0]).stem if len(runs) == 1 else Path(_long_name(runs)).name
