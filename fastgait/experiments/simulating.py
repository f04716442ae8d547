"""Write a simulated population as a labelled data set."""

import io
import json
import logging
import shutil
import zipfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import __version__
from ..errors import FastgaitError
from ..settings import PathLike
from ..simulation.population import Population
from ..store.files import beside, save_privately, sole_writer
from ..threads import side_by_side
from .sharing import Progress

log = logging.getLogger("fastgait")
RECORD = "population.json"
MOST_WALKS = 1_000_000
_MODELS_SEED = 0  # whose people the built-in model learned from
_MARGIN = 4  # blank pixels left round a walk, so that no figure seems cut by the frame's edge


def simulate(
    people: int,
    out: PathLike,
    *,
    seed: int = 1,
    views: int | Iterable[int] = (),
    conditions: str | Iterable[str] = (),
    sites: int | None = None,
    clean: bool = False,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Path:
    """Write the masks of made-up people, as a data set that `build_cache` and `export` read.

    The same arguments give the same files. A rerun, or a run with more people, writes only who is missing.

    Args:
        people: how many. A population has at most 1,000,000 walks.
        out: a new folder, or that of an earlier run with the same options. It is returned.
        seed: another seed gives other people. The built-in model learned from those of 0.
        views: degrees from 0 to 359, where 0 sees the face. Default: 0, 18, ... 180.
        conditions: beside six normal walks ("nm"), two for each of "bg" (a bag), "cl" (a coat), "sp"
            (another speed) and "dy" (another day). Default: "bg" and "cl".
        sites: film each take at one of so many random sites. Default: all in one studio.
        clean: exact masks, with none of a segmenter's faults.
        jobs, progress: as in `build_cache`.

    Example:
        fastgait.simulate(4, "simulated", views=[54, 90])
    """
    population, folder = Population.of(seed, views, conditions, sites, clean), Path(out)
    if people < 1 or (jobs is not None and jobs < 1):
        raise FastgaitError("people and jobs must be at least 1.")
    walks = people * len(population.takes) * len(population.views)
    if walks > MOST_WALKS:
        raise FastgaitError(
            f"That is {walks:,} walks, and the limit is {MOST_WALKS:,}. Ask for fewer people or views."
        )
    if seed == _MODELS_SEED:
        log.warning("The built-in model learned from the people of seed %d. Do not test it on them.", seed)
    record = {"fastgait": __version__} | vars(population)
    _check_folder(folder, record, people)
    folder.mkdir(parents=True, exist_ok=True)
    with sole_writer(folder / RECORD, wait=0):
        _check_folder(folder, record, people)  # another run may have ended since
        save_privately(folder / RECORD, json.dumps(record).encode() + b"\n")
        for person in range(1, people + 1):
            if not _folder_of(folder, person).exists():
                _write_person(folder, population, person, jobs)
            if progress:
                progress(person / people)
    return folder


def _folder_of(folder: Path, person: int) -> Path:
    return folder / f"{person:03d}"


def _check_folder(folder: Path, record: dict[str, Any], people: int) -> None:
    """Refuse a folder that holds anything but the start of this same population."""
    advice = "Choose a new folder with --out."
    if not (folder / RECORD).exists():
        if folder.is_file() or any(not path.name.startswith(".") for path in folder.glob("*")):
            raise FastgaitError(f"{folder} exists, and is not an empty folder. {advice}")
        return
    try:
        held = json.loads((folder / RECORD).read_bytes())
        changed = [key for key, value in record.items() if held[key] != value]
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise FastgaitError(f"{folder / RECORD} was not written by `simulate`. {advice}") from error
    if changed:
        earlier = ", ".join(f"{key} {json.dumps(held[key])}" for key in changed)
        raise FastgaitError(f"{folder} holds another population, made with {earlier}. {advice}")
    if _folder_of(folder, people + 1).exists():
        raise FastgaitError(f"{folder} already holds more people than {people:,}. {advice}")


def _write_person(folder: Path, population: Population, person: int, jobs: int | None) -> None:
    """The person's folder appears whole or not at all."""
    draft = beside(folder / RECORD, "person")
    shutil.rmtree(draft, ignore_errors=True)  # a kill leaves one
    try:
        side_by_side(partial(_write_take, draft, population, person), population.takes, jobs)
        draft.rename(_folder_of(folder, person))
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _write_take(folder: Path, population: Population, person: int, take: str) -> None:
    (folder / take).mkdir(parents=True)
    for view, masks in population.film(person, take):
        # The name keeps the walk from passing for CASIA-B's, or for that of another seed's person.
        (folder / take / f"{view:03d}-sim{population.seed}.npz").write_bytes(_packed(_trimmed(masks)))


def _trimmed(masks: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Without the rows and columns that the walker never comes near."""
    rows, columns = np.nonzero(masks.max(axis=0))
    if not rows.size:
        return masks
    top, left = max(rows.min() - _MARGIN, 0), max(columns.min() - _MARGIN, 0)
    return masks[:, top : rows.max() + 1 + _MARGIN, left : columns.max() + 1 + _MARGIN]


def _packed(masks: NDArray[np.uint8]) -> bytes:
    """As `np.savez_compressed`, which cannot choose zlib's quickest level."""
    array, packed = io.BytesIO(), io.BytesIO()
    np.save(array, np.ascontiguousarray(masks))
    with zipfile.ZipFile(packed, "w") as archive:
        # A ZipInfo has a fixed date, so the bytes do not depend on the clock.
        archive.writestr(zipfile.ZipInfo("masks.npy"), array.getbuffer(), zipfile.ZIP_DEFLATED, 1)
    return packed.getvalue()
