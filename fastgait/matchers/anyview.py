"""The matcher of `anyview`: across views if it has people to train on, and else as `robust` does."""

import copy
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .algebra import Floats, in_blocks
from .bands import POWER
from .matcher import Matcher, Training
from .strips import Strips
from .trained import Trained
from .view_pairs import LEAST_PEOPLE

_STRENGTHS = ((np.arange(256) / 255) ** (1 / POWER)).astype(np.float32)
_OUTLINE, _MOTION = ((255 * _STRENGTHS**power).astype(np.float32) for power in (0.8, 0.7))
_MEANS = (255 * ((_STRENGTHS[:, None] + _STRENGTHS) / 2) ** np.float32(0.8)).reshape(-1)


@dataclass(eq=False)
class AnyView(Matcher):
    across: Trained = field(default_factory=Trained)
    within: Strips = field(default_factory=Strips)

    def fit(self, training: Training) -> Self:
        views = 1 if training.views is None else len(set(training.views.tolist()))
        if training.apart or (views > 1 and training.people.max() + 1 >= LEAST_PEOPLE):
            self._parts: list[Matcher] = [copy.copy(self.across).fit(training)]
            return self
        templates = training.templates

        def stretches(rows: NDArray[np.intp]) -> Floats:
            return np.moveaxis(_OUTLINE[templates[rows][:, :, :, :4]], 3, 1)

        self._parts = [
            copy.copy(self.within).fit(Training(_outline(templates), training.people, stretches)),
            copy.copy(self.within).fit(Training(_motion(templates), training.people)),
        ]
        self._cut = self._parts[0].embed(_outline(templates[:1])).shape[1]
        return self

    def training_embedding(self) -> Floats | None:
        found = [rows for part in self._parts if (rows := part.training_embedding()) is not None]
        return np.hstack(found) if found else None

    def embed(self, templates: NDArray[Any]) -> Floats:
        if len(self._parts) == 1:
            return self._parts[0].embed(templates)
        blocks = in_blocks(templates, 256)
        return np.block(
            [
                [part.embed(shape(block)) for part, shape in zip(self._parts, _SHAPES, strict=True)]
                for block in blocks
            ]
        )

    def compare(self, probes: Floats, gallery: Floats) -> Floats:
        if len(self._parts) == 1:
            return self._parts[0].compare(probes, gallery)
        (outline, motion), cut = self._parts, self._cut
        return np.sqrt(
            outline.compare(probes[:, :cut], gallery[:, :cut])
            * motion.compare(probes[:, cut:], gallery[:, cut:])
        )


def _outline(templates: NDArray[Any]) -> Floats:
    """The whole walk's edges, from the two phases."""
    return _looked_up(_MEANS, templates[:, :, :, 0] * np.uint16(256) + templates[:, :, :, 1])


def _motion(templates: NDArray[Any]) -> Floats:
    return _looked_up(_MOTION, templates[:, :, :, 4:])


def _looked_up(table: Floats, levels: NDArray[Any]) -> Floats:
    """A walk at a time, since `take` first widens every index to 64 bits."""
    out = np.empty(levels.shape, np.float32)
    for found, walk in zip(out, levels, strict=True):
        table.take(walk, out=found, mode="clip")
    return out


_SHAPES = _outline, _motion
