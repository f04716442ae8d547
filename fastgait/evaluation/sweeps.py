"""The papers' three sweeps. They show curves; no default is ever taken from them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ..errors import FastgaitError
from ..features.registry import PSI_SWEEP
from ..recognition.subspace import MOST_DIMENSIONS, Subspace, default_dimension
from .experiment import Comparisons, Experiment, Trial
from .splits import Rows

Parameter = Literal["lambda", "dimension", "psi"]
Points = Iterator[tuple[float, Iterator[Trial]]]


def over_lambda(experiment: Experiment, method: str) -> Points:
    if "flow" not in method.split("+"):
        raise FastgaitError(f"λ weights the parts of flow, and {method} has none. Leave out --method.")
    for step in range(11):
        yield step / 10, experiment.run(method, step / 10, keep=True)


def over_dimension(experiment: Experiment, method: str, fusion_lambda: float) -> Points:
    """130 to 300 for CASIA-B's 124 people, and in proportion for other galleries. PCA runs once."""
    split = experiment.split
    walks, people = len(split.train), len(set(split.subjects[split.train].tolist()))
    usual, most = default_dimension(walks, people), max(min(walks - 1, MOST_DIMENSIONS), 1)
    dimensions = sorted(
        {min(max(round(value * min(usual / 140, 1)), 1), most) for value in range(130, 301, 10)}
    )
    wide = Experiment(experiment.cache, split, experiment.asked_match, dimensions[-1])
    parts = [(weight, wide.fitted(*key)) for weight, key in wide.parts(method, fusion_lambda)]

    def narrowed(comparisons: Comparisons, dimension: int) -> Comparisons:
        matcher = next(iter(comparisons.values())).matcher
        if not isinstance(matcher, Subspace):
            raise FastgaitError(f"{method} has no single PCA step to sweep. Choose a method such as prw-gei.")
        narrow = matcher.narrowed(dimension)
        return {view: replace(comparison, matcher=narrow) for view, comparison in comparisons.items()}

    for dimension in dimensions:
        yield dimension, wide.trials([(weight, narrowed(part, dimension)) for weight, part in parts])


def over_psi(experiment: Experiment, method: str) -> Points:
    if method != "prw-gei":
        raise FastgaitError(f"The Ψ threshold belongs to prw-gei, not {method}. Leave out --method.")
    experiment.require("prw-sweep", ("prw-sweep",))
    stacks = {}

    def layer(rows: Rows, index: int) -> NDArray[np.uint8]:
        if rows.tobytes() not in stacks:
            stacks[rows.tobytes()] = experiment.cache.templates("prw-sweep", rows)
        return stacks[rows.tobytes()][:, index]

    for index, threshold in enumerate(PSI_SWEEP):
        yield threshold, experiment.trials([(1.0, experiment.fit(partial(layer, index=index), "lda"))])
