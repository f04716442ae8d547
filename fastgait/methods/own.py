"""Templates made by users' functions. Only a version says that such a function is still the same."""

import functools
import json
import logging
import secrets
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import FastgaitError
from ..matchers.own import as_objects
from ..settings import FRAME_RATE, Settings, as_stored
from ..sources.clips import Label
from ..walks.walk import Walk
from .method import Template

_THIS_RUN = secrets.token_hex(8)


def new_token() -> str:
    return f"{_THIS_RUN}-{secrets.token_hex(8)}"


@dataclass(frozen=True, eq=False)
class OwnTemplate(Template):
    label: str = ""  # the user's version
    sees_labels: bool = False
    matcher: str = ""  # a metric, or "own" for one that only the user's program has
    varying: bool = False  # whether each walk's template has a shape of its own
    # Without a version, these tell one function, and one call of `register_method`, from the next.
    function_token: str = field(default_factory=new_token)
    registration_token: str = field(default_factory=new_token)

    def _call(self, walk: Walk, label: Label | None) -> ArrayLike:
        if not self.sees_labels:
            return self.function(walk)
        if label is None:
            raise FastgaitError(
                f"The method {self.name} asks for labels, which only a data set's walks have."
            )
        return self.function(walk, label)  # type: ignore[call-arg]

    def stacked(self, templates: Sequence[NDArray[Any]]) -> NDArray[Any]:
        if self.varying:
            return as_objects(templates)
        if len({template.shape for template in templates}) > 1:
            raise FastgaitError(f"The method {self.name} must return one shape, or have a `distance`.")
        return np.array(templates)

    def signature(self, settings: Settings) -> str:
        made = {
            **as_stored(settings),
            "version": self.label,
            "matcher": self.matcher,
            "varying": self.varying,
        }
        if not self.label:
            made["function"] = self.function_token
        # Templates are stored by their clip's content, which a new label does not change.
        if not self.label or self.sees_labels:
            made["build"] = secrets.token_hex(8)
        return json.dumps(made)

    def changed_since(self, signature: str) -> bool:
        stored = json.loads(signature)
        if stored.get("version", self.label) != self.label or (stored.get("varying") and not self.varying):
            return True
        if self.label and "version" in stored:
            return False
        if stored.get("function", "").startswith(_THIS_RUN):
            return bool(stored["function"] != self.function_token)
        logging.getLogger("fastgait").warning(
            "%s is scored as an earlier run stored it, without a version. If it has changed, build again.",
            self.name,
        )
        return False

    def identity(self, settings: Settings) -> str:
        made = {"version": self.label, "matcher": self.matcher}
        if not self.label:
            made |= {"registration": self.registration_token, "sample": self._sample_checksum()}
        return json.dumps(made)

    def _sample_checksum(self) -> str:
        """A value or a file that the function reads can change while it stays registered."""
        try:
            return str(zlib.crc32(self.compute(_sample_walk()).data))
        except Exception:  # a function need only work on its user's walks
            return ""

    def takes_threshold_of(self, identity: str) -> bool:
        """Gallery format 2 stored the whole signature, with a digest of the function's `code`."""
        stored = json.loads(identity)
        same = (stored.get("version"), stored.get("matcher", "")) == (self.label, self.matcher)
        if not same or "code" not in stored or "build" in stored:
            return False
        if not self.label:
            _warn_of_unchecked_threshold(self.name)
        return True


@functools.cache
def _warn_of_unchecked_threshold(name: str) -> None:
    logging.getLogger("fastgait").warning(
        "%s has no version, so its stored threshold may be that of another function. "
        "Register it with a version, and calibrate again.",
        name,
    )


@functools.cache
def _sample_walk() -> Walk:
    from ..simulation import Walker
    from ..video.figure import find_figures
    from ..walks.normalise import normalise

    figures = find_figures(Walker(0).silhouettes())
    for number, figure in enumerate(figures):
        figure.number, figure.time = number + 1, number / FRAME_RATE
    walk = normalise(figures, Settings())
    assert walk
    return walk
