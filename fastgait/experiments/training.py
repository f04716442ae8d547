"""Fit a model on a cache, once, for other caches and for galleries of other people."""

import hashlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import FastgaitError
from ..evaluation.splits import among
from ..matchers.matcher import Training, fitted_rows
from ..matchers.network import Network, builtin
from ..matchers.trained import MOST_PEOPLE, MOST_WALKS, Trained
from ..matchers.view_pairs import LEAST_PEOPLE
from ..methods import anyview
from ..settings import BUILTIN, DEFAULT_CACHE, PathLike, Settings
from ..store.cache import Cache
from ..store.headers import AboutModel
from ..store.trained import StoredModel, check_replaceable, read_model, write_model

_MATCHER_VERSION = 1  # raise it when stored models can no longer be used


def train(
    cache: PathLike = DEFAULT_CACHE,
    out: PathLike = "fastgait-model.h5",
    *,
    subjects: str | None = None,
    simulated: bool = True,
) -> Path:
    """Fit `anyview` on real people and save the model. At views that they lack, it is the built-in one.

    Args:
        cache: holds "anyview" for 12 people or more.
        out: the model's file, which is returned.
        subjects: whom to train on, as in "001-074". Default: everyone.
        simulated: let simulated people join them, at the same views. It takes a few seconds a view.

    Example:
        fastgait.build_cache("casia-b", "casia.h5", methods="anyview")
        model = fastgait.train("casia.h5", "model.h5")
    """
    path, name = Path(out).resolve(), anyview.TEMPLATE.name
    check_replaceable(path)
    with Cache(cache) as file:
        require_templates(file)
        labels = file.labels()
        rows = np.flatnonzero(labels.usable & (among(labels.subjects, subjects) if subjects else True))
        people = np.unique(labels.subjects[rows], return_inverse=True)[1]
        if np.count_nonzero(np.bincount(people) > 1) < LEAST_PEOPLE:
            where = f" among {subjects}" if subjects else ""
            raise FastgaitError(
                f"Training needs {LEAST_PEOPLE} people with two walks or more each, "
                f"and {cache} has fewer{where}. The built-in model needs none: give `--model builtin`."
            )
        picked, people = fitted_rows(people, MOST_PEOPLE, MOST_WALKS)
        training = Training(file.templates(name, rows[picked]), people, views=labels.views[rows[picked]])
        dataset = file.dataset(None).name
    arrays = Trained(simulate=anyview.simulated_walks if simulated else None).fit(training).learned()
    about: AboutModel = {
        "method": anyview.METHOD.name,
        "signature": f"{anyview.TEMPLATE.signature(Settings())} {_MATCHER_VERSION}",
        "id": hashlib.sha256(arrays["explained_"].tobytes()).hexdigest()[:16],
        "dataset": dataset,
        "people": int(people.max()) + 1,
        "subjects": sorted(set(labels.subjects[rows[picked]].tolist())),
        "walks": len(picked),
        "views": sorted(set(labels.views[rows].tolist())),
    }
    write_model(path, StoredModel(about, arrays))
    return Path(out)


def _usable_signatures() -> list[str]:
    return [template.signature(Settings()) for template in (anyview.TEMPLATE, *anyview.TEMPLATE.stand_ins)]


def require_templates(cache: Cache) -> None:
    """Refuse a cache whose templates no model could read."""
    name = anyview.TEMPLATE.name
    if name not in cache.signatures or name in cache.incomplete:
        raise FastgaitError(
            f"{name} is not in {cache.path}. Add it with `fastgait build-cache --method {name}`."
        )
    if cache.signatures[name] not in _usable_signatures():
        raise FastgaitError(
            f"{cache.path} was built with other settings than models use. Build it again with the defaults."
        )


def restored(model: StoredModel, origin: Path) -> Trained:
    signatures = [f"{signature} {_MATCHER_VERSION}" for signature in _usable_signatures()]
    if model.about["method"] != anyview.METHOD.name or model.about["signature"] not in signatures:
        raise FastgaitError(
            f"The model in {origin} is of another version of its method. Train again, "
            "and give it with --model."
        )
    return Trained().restore(model.arrays)


class Model(NamedTuple):
    """`about` says what it was trained on, and is None for the built-in one."""

    matcher: Network | Trained
    about: AboutModel | None


def load_model(model: PathLike) -> Model:
    """The built-in one by its name, or a file from `train`."""
    if str(model) == BUILTIN:
        return Model(builtin(), None)
    stored = read_model(Path(model))
    return Model(restored(stored, Path(model)), stored.about)
