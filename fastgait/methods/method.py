"""What a method is: its templates and their versions, its matchers, and its fusion."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import FastgaitError
from ..matchers.matcher import Matcher
from ..matchers.subspace import Subspace
from ..settings import Settings, as_stored
from ..sources.clips import Label
from ..threads import one_blas_thread
from ..walks.walk import Walk


@dataclass(frozen=True, eq=False)
class Template:
    """One array for each walk. Raise `version` whenever its values change, so stored ones are made again.

    `stand_ins` are earlier versions, oldest first, near enough to serve in a gallery that cannot make one
    again, and for what was fitted on them.
    """

    name: str
    function: Callable[[Walk], ArrayLike]
    depends_on: tuple[str, ...] = ()  # settings, besides those that shape every walk
    version: int = 1
    uses_grey: bool = False
    stand_ins: tuple["Template", ...] = ()
    compressed: bool = True  # in a cache

    def revised(self, **changes: Any) -> "Template":
        """The next version, for which this one and its own stand-ins serve."""
        return replace(self, version=self.version + 1, stand_ins=(*self.stand_ins, self), **changes)

    def signature(self, settings: Settings) -> str:
        """Equal for templates that were made in the same way."""
        shaping = "centre", "frames", "procedure", *self.depends_on
        used = {name: value for name, value in as_stored(settings).items() if name in shaping}
        return json.dumps({"algorithms": self.version, **used})

    def changed_since(self, signature: str) -> bool:
        """Whether templates stored under this signature must not be scored under this name."""
        return False

    def identity(self, settings: Settings) -> str:
        """Equal for as long as a gallery's fit and its threshold hold."""
        return self.signature(settings)

    def takes_threshold_of(self, identity: str) -> bool:
        """Whether a threshold serves although it was stored under this other identity."""
        return False

    def stacked(self, templates: Sequence[NDArray[Any]]) -> NDArray[Any]:
        return np.array(templates)

    @one_blas_thread()
    def _call(self, walk: Walk, label: Label | None) -> ArrayLike:
        return self.function(walk)

    def compute(self, walk: Walk, label: Label | None = None) -> NDArray[Any]:
        template = np.atleast_1d(self._call(walk, label))
        if template.dtype.kind not in "biuf" or not template.size or not np.isfinite(template).all():
            raise FastgaitError(f"The method {self.name} must return an array of finite numbers.")
        return np.ascontiguousarray(template, np.uint8 if template.dtype == np.uint8 else "<f4")


@dataclass(frozen=True, eq=False)
class Part:
    """One template under one matcher. `cycles` holds the same template for single gait cycles."""

    template: Template
    matcher: Matcher = field(default_factory=Subspace)
    cycles: Template | None = None


@dataclass(frozen=True, eq=False)
class Method:
    """Each part gives distances, and their weighted mean ranks the people.

    extra: templates that are stored but not matched.
    fusion: the parts' weights for a fusion weight λ. Without it they weigh the same.
    psi_stack: the first part's template at each of several Ψ thresholds.
    """

    name: str
    parts: tuple[Part, ...]
    extra: tuple[Template, ...] = ()
    fusion: Callable[[float], Sequence[float]] | None = None
    psi_stack: Template | None = None

    @classmethod
    def of(cls, template: Template) -> "Method":
        """The template under PCA and LDA, as both papers match theirs."""
        return cls(template.name, (Part(template),))

    @property
    def matched(self) -> set[str]:
        """The templates without which it cannot be scored."""
        return {part.template.name for part in self.parts}

    @property
    def templates(self) -> list[Template]:
        stored = [template for part in self.parts for template in (part.template, part.cycles) if template]
        return [*stored, *self.extra]

    @property
    def uses_grey(self) -> bool:
        return any(part.template.uses_grey for part in self.parts)

    @property
    def uses_lambda(self) -> bool:
        return self.weights(0) != self.weights(1)

    def weights(self, fusion_lambda: float) -> list[float]:
        weights = self.fusion(fusion_lambda) if self.fusion else [1.0] * len(self.parts)
        return [weight / sum(weights) for weight in weights]


def fused(methods: Sequence[Method]) -> Method:
    """Several methods as one, each with equal weight."""
    if len(methods) == 1:
        return methods[0]
    name, parts = (
        "+".join(method.name for method in methods),
        [part for method in methods for part in method.parts],
    )
    return Method(name, tuple(parts), fusion=partial(_weights_of_each, methods))


def _weights_of_each(methods: Sequence[Method], fusion_lambda: float) -> list[float]:
    return [weight for method in methods for weight in method.weights(fusion_lambda)]
