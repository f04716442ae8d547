"""Templates made by users' functions, which are versioned by what the function is made of."""

import json
import logging
import secrets
from dataclasses import asdict, dataclass, field

from numpy.typing import ArrayLike

from ..errors import FastgaitError
from ..settings import Settings
from ..sources.clips import Label
from ..walks.walk import Walk
from .fingerprint import fingerprint
from .method import Template


@dataclass(frozen=True, eq=False)
class OwnTemplate(Template):
    label: str = ""
    sees_labels: bool = False
    matcher: str = ""  # a metric, or "own" for a transformer, which only the user's program has
    # A function may change its own state as it runs, by counting calls or keeping results. That is no edit.
    _before_running: dict[str, str] = field(default_factory=dict)

    def _call(self, walk: Walk, label: Label | None) -> ArrayLike:
        if self.sees_labels and label is None:
            raise FastgaitError(
                f"The method {self.name} asks for labels, which only a data set's walks have."
            )
        return self.function(walk, *[label] * self.sees_labels)

    def _code(self) -> tuple[str, bool]:
        digest, complete = fingerprint(self.function)
        return self._before_running.get(digest, digest), complete

    def signature(self, settings: Settings) -> str:
        code, complete = self._code()
        # Templates are stored by their clip's content, which a new label does not change.
        repeatable = (complete or self.label) and not self.sees_labels
        unrepeatable = ({} if repeatable else {"build": secrets.token_hex(8)}) | (
            {"matcher": self.matcher} if self.matcher else {}
        )
        return json.dumps({**asdict(settings), "version": self.label, "code": code, **unrepeatable})

    def changed_since(self, signature: str) -> bool:
        stored = json.loads(signature)
        if "code" not in stored:
            logging.getLogger("fastgait").warning(
                "The cache is too old to tell whether %s has changed. Build again to be sure.", self.name
            )
            return False
        return (stored["code"], stored["version"]) != (self._code()[0], self.label)

    def settle(self, signature: str) -> None:
        self._before_running[fingerprint(self.function)[0]] = json.loads(signature)["code"]
