"""fastgait's methods as scikit-learn estimators. Needs scikit-learn."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .clips.arrays import normalise_walk
from .clips.reading import read_walks
from .errors import FastgaitError
from .matchers.algebra import nearest_per_label
from .methods.method import Method, Template, fused
from .methods.registry import METHODS, expand_methods
from .recognition.recogniser import Match, Recogniser
from .recognition.samples import Samples
from .synthetic import Walker
from .walks.walk import Walk


def _method(name: str) -> Method:
    return fused([METHODS[part] for part in expand_methods([name])])


def _needed(method: Method) -> list[Template]:
    return list(dict.fromkeys(t for part in method.parts for t in (part.template, part.cycles) if t))


class Templates(TransformerMixin, BaseEstimator):
    """From clips or `Walk`s to one flat row each: all that `method` matches on.

    A clip gives its longest pass.

    Args:
        method: a name, or a fusion such as "gei+flow".

    Example:
        rows = fastgait.estimators.Templates("gei").fit_transform(["walk1.mp4", "casia-b/002/nm-01"])
    """

    def __init__(self, method: str = "robust") -> None:
        self.method = method

    def fit(self, X: Any, y: Any = None) -> Self:
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def transform(self, X: Iterable[Any]) -> NDArray[Any]:
        walks = (clip if isinstance(clip, Walk) else max(read_walks(clip), key=len) for clip in X)
        needed = _needed(_method(self.method))
        return np.array(
            [np.concatenate([template.compute(walk).ravel() for template in needed]) for walk in walks]
        )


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

    def _samples(self, X: Any, people: Any = None) -> Samples:
        rows = X if isinstance(X, np.ndarray) and X.ndim == 2 else Templates(self.method).transform(X)
        walk = normalise_walk(Walker(0).silhouettes(30))
        examples = {template.name: template.compute(walk) for template in _needed(_method(self.method))}
        ends = np.cumsum([example.size for example in examples.values()])
        if rows.shape[1:] != (ends[-1],) or not np.array_equal(
            rows, rows.astype(np.result_type(*examples.values()))
        ):
            raise FastgaitError(
                f"GaitClassifier needs clips, Walks, or the rows of Templates({self.method!r}) unchanged."
            )
        pieces = zip(examples.items(), np.split(rows, ends[:-1], axis=1), strict=True)
        return Samples.of(
            {name: piece.reshape(-1, *e.shape).astype(e.dtype) for (name, e), piece in pieces}, people
        )

    def fit(self, X: Any, y: Any) -> Self:
        self.classes_, people = np.unique(y, return_inverse=True)
        gallery = self._samples(X, people)
        self.recogniser_ = (
            Recogniser(_method(self.method), self.match, self.fusion_lambda, self.dimension)
            .fit(gallery)
            .enrol(gallery)
        )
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
        return nearest_per_label(self.recogniser_.compare(self._samples(X)), self.recogniser_.person_of)
