"""Fit a method on a cache, once, for galleries of other people."""

import copy
import hashlib
from pathlib import Path

import numpy as np

from ..errors import FastgaitError
from ..evaluation.splits import among
from ..matchers.matcher import Training, fitted_rows
from ..matchers.view_pairs import LEAST_PEOPLE, MOST_PEOPLE, MOST_WALKS
from ..methods import anyview
from ..methods.method import Method
from ..methods.registry import METHODS
from ..settings import DEFAULT_CACHE, PathLike, Settings
from ..store.cache import Cache
from ..store.trained import Trained, check_replaceable, write_trained


def train(
    cache: PathLike = DEFAULT_CACHE, out: PathLike = "fastgait-model.h5", *, subjects: str | None = None
) -> Path:
    """Fit `anyview` and save the model, with which a gallery names people across views.

    Args:
        cache: holds "anyview" for 12 people or more.
        out: the model's file, which is returned.
        subjects: whom to train on, as in "001-074". Default: everyone.

    Example:
        fastgait.build_cache("casia-b", "casia.h5", methods="anyview")
        model = fastgait.train("casia.h5", "model.h5")
    """
    (part,), path = anyview.METHOD.parts, Path(out).resolve()
    name, matcher = part.template.name, copy.copy(part.matcher.trained())
    assert matcher
    check_replaceable(path)
    with Cache(cache) as file:
        if name not in file.signatures or name in file.incomplete:
            raise FastgaitError(
                f"{name} is not in {cache}. Add it with `fastgait build-cache --method {name}`."
            )
        if file.signatures[name] != part.template.signature(Settings()):
            raise FastgaitError(
                f"{cache} was built with other settings than galleries use. Build it again with the defaults."
            )
        labels = file.labels()
        rows = np.flatnonzero(labels.usable & (among(labels.subjects, subjects) if subjects else True))
        people = np.unique(labels.subjects[rows], return_inverse=True)[1]
        if np.count_nonzero(np.bincount(people) > 1) < LEAST_PEOPLE:
            raise FastgaitError(
                f"Training needs {LEAST_PEOPLE} people with two walks or more each, "
                f"and {cache} has fewer{f' among {subjects}' * bool(subjects)}."
            )
        picked, people = fitted_rows(people, MOST_PEOPLE, MOST_WALKS)
        matcher.fit(
            Training(file.templates(name, rows[picked]), people, views=labels.views[rows[picked]], apart=True)
        )
    arrays = matcher.learned()
    about = {
        "method": anyview.METHOD.name,
        "signature": _signatures(anyview.METHOD)[0],
        "id": hashlib.sha256(arrays["explained_"].tobytes()).hexdigest()[:16],
        "people": int(people.max()) + 1,
        "walks": len(picked),
        "views": sorted(set(labels.views[rows].tolist())),
    }
    write_trained(path, Trained(about, arrays))
    return Path(out)


def _signatures(method: Method) -> list[str]:
    """That of a model trained today, then those of earlier ones that still serve."""
    (part,) = method.parts
    templates = part.template, *part.template.stand_ins
    return [f"{template.signature(Settings())} {part.matcher.version}" for template in templates]


def method_of(trained: Trained, origin: Path) -> Method:
    method = METHODS.get(trained.about["method"])
    if method is None or trained.about["signature"] not in _signatures(method):
        raise FastgaitError(
            f"The model in {origin} is of another version of its method. Train again, "
            "and give it with --model."
        )
    return method.with_model(trained.arrays)
