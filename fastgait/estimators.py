"""fastgait's methods as scikit-learn estimators. Needs scikit-learn."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any, Self, get_args

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from .clips.arrays import normalise_walk
from .clips.reading import read_walks
from .errors import FastgaitError
from .matchers.algebra import nearest_per_label
from .methods.method import Method, Template, fused
from .methods.registry import METHODS, expand_methods
from .recognition.recogniser import Match, Recogniser
from .recognition.samples import Samples
from .simulation import Walker
from .walks.walk import Walk


class _InvalidError(FastgaitError, ValueError):
    """A bad parameter or input, as both fastgait's callers and scikit-learn's expect it."""


@contextmanager
def _checking() -> Iterator[None]:
    try:
        yield
    except (FastgaitError, ValueError) as error:
        raise _InvalidError(str(error)) from error


def _method(name: str) -> Method:
    if not isinstance(name, str):
        raise _InvalidError(f"method must be a name such as 'robust' or 'gei+flow', not {name!r}.")
    with _checking():
        method = fused([METHODS[part] for part in expand_methods([name])])
    if not all(part.matcher.has_means for part in method.parts):
        raise _InvalidError(f"{name} has a distance of your own, so its templates cannot be a table's rows.")
    return method


def _needed(method: Method) -> list[Template]:
    return list(dict.fromkeys(t for part in method.parts for t in (part.template, part.cycles) if t))


def _examples(method: Method) -> dict[str, NDArray[Any]]:
    """Each of the templates in a row, in order, for its shape and type."""
    walk = normalise_walk(Walker(0).silhouettes(30))
    return {template.name: template.compute(walk) for template in _needed(method)}


def _is_clip(item: Any) -> bool:
    return isinstance(item, str | os.PathLike | Walk) or np.ndim(item) > 2


def _clips(X: Any) -> list[Any] | None:
    """The clips in a sequence, or in a table's one column. None if `X` holds something else, such as rows."""
    if isinstance(X, str | os.PathLike | Walk):
        raise _InvalidError("X must hold a clip for each sample. Put a single clip in a list.")
    if hasattr(X, "__array__"):
        X = np.asarray(X)
    elif hasattr(X, "shape") or not isinstance(X, Iterable):
        return None
    items = [item[0] if _is_row_of_one(item) else item for item in X]
    return items if items and _is_clip(items[0]) else None


def _is_row_of_one(item: Any) -> bool:
    return (isinstance(item, list | tuple) or getattr(item, "ndim", 0) == 1) and len(item) == 1


def _rows(method: Method, clips: list[Any]) -> NDArray[Any]:
    walks = (clip if isinstance(clip, Walk) else max(read_walks(clip), key=len) for clip in clips)
    needed = _needed(method)
    return np.array([np.concatenate([one.compute(walk).ravel() for one in needed]) for walk in walks])


def _fit_in(rows: NDArray[Any], dtype: np.dtype[Any]) -> bool:
    """Whether these can be templates of this type, allowing for the rounding of a CSV file."""
    return rows.dtype == dtype or all(np.allclose(row, row.astype(dtype), 1e-6, 0) for row in rows)


class Templates(TransformerMixin, BaseEstimator):
    """From clips or `Walk`s to one flat row each: all that `method` matches on.

    They come in a sequence, or in a table's one column. A clip gives its longest pass.

    Args:
        method: a name, or a fusion such as "gei+flow".

    Example:
        rows = fastgait.estimators.Templates("gei").fit_transform(["walk1.mp4", "casia-b/002/nm-01"])
    """

    def __init__(self, method: str = "robust") -> None:
        self.method = method

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.two_d_array, tags.input_tags.string = False, True
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        _method(self.method)
        return self

    def transform(self, X: Any) -> NDArray[Any]:
        method, clips = _method(self.method), _clips(X)
        if clips is None:
            raise _InvalidError("Templates needs one or more clips or Walks, in a sequence or in one column.")
        return _rows(method, clips)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        examples = _examples(_method(self.method))
        return np.array([f"{name}_{i}" for name, one in examples.items() for i in range(one.size)], object)


class GaitClassifier(ClassifierMixin, BaseEstimator):
    """The recogniser behind `score`. It takes clips, `Walk`s, or the rows of `Templates` for the same method.

    It always chooses someone. Use a `Gallery` where strangers may pass.

    Args:
        method, match, fusion_lambda, dimension: as in `score`.

    Example:
        fastgait.estimators.GaitClassifier("gei").fit(rows, ["ana", "ben"]).predict(["walk2.mp4"])
    """

    def __init__(
        self,
        method: str = "robust",
        match: Match | None = None,
        fusion_lambda: float = 0.5,
        dimension: int | None = None,
    ) -> None:
        self.method, self.match, self.fusion_lambda, self.dimension = method, match, fusion_lambda, dimension

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "recogniser_")

    def fit(self, X: Any, y: Any) -> Self:
        self._check_parameters()
        method = _method(self.method)
        with _checking():
            y = column_or_1d(y, warn=True)
            if y.dtype == object and not all(isinstance(label, str) for label in y):
                raise ValueError("Unknown label type: y has missing labels, or mixes text with other things.")
            check_classification_targets(y)
        rows = self._checked_rows(X, method, reset=True)
        with _checking():
            check_consistent_length(rows, y)
        classes, people = np.unique(y, return_inverse=True)
        gallery = self._samples(rows, method, people)
        recogniser = Recogniser(method, self.match, self.fusion_lambda, self.dimension)
        self.classes_, self.recogniser_ = classes, recogniser.fit(gallery).enrol(gallery)
        return self

    def decision_function(self, X: Any) -> NDArray[Any]:
        """Minus the distance to each of `classes_`; with two classes, how much nearer the second is."""
        scores = -self._distances(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> NDArray[Any]:
        nearest = self._distances(X).argmin(axis=1)
        return np.asarray(self.classes_[nearest])

    def _distances(self, X: Any) -> NDArray[Any]:
        check_is_fitted(self)
        method = self.recogniser_.method
        probes = self._samples(self._checked_rows(X, method, reset=False), method)
        return nearest_per_label(self.recogniser_.compare(probes), self.recogniser_.owners)

    def _check_parameters(self) -> None:
        if self.match not in (None, *get_args(Match)):
            raise _InvalidError(f"match must be 'mean', 'nearest' or None, not {self.match!r}.")
        if not (isinstance(self.fusion_lambda, Real) and 0 <= self.fusion_lambda <= 1):
            raise _InvalidError(f"fusion_lambda must lie between 0 and 1, not {self.fusion_lambda!r}.")
        if not (self.dimension is None or (isinstance(self.dimension, Integral) and self.dimension >= 1)):
            raise _InvalidError(f"dimension must be a whole number from 1, or None, not {self.dimension!r}.")

    def _checked_rows(self, X: Any, method: Method, reset: bool) -> NDArray[Any]:
        if isinstance(X, Iterator):
            X = list(X)
        if clips := _clips(X):
            X = _rows(method, clips)
            if not reset:  # Clips have no column names to compare with those of `fit`.
                return X
        with _checking():
            return validate_data(self, X, reset=reset)

    def _samples(self, rows: NDArray[Any], method: Method, people: Any = None) -> Samples:
        examples = _examples(method)
        ends = np.cumsum([example.size for example in examples.values()])
        if rows.shape[1] != ends[-1] or not _fit_in(rows, np.result_type(*examples.values())):
            raise _InvalidError(
                f"GaitClassifier needs clips, Walks, or the rows of Templates({method.name!r}) unchanged."
            )
        pieces = zip(examples.items(), np.split(rows, ends[:-1], axis=1), strict=True)
        return Samples.of(
            {name: piece.reshape(-1, *e.shape).astype(e.dtype) for (name, e), piece in pieces}, people
        )
