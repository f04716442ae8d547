"""Templates made by users' functions, which are versioned by what the function is made of."""

import json
import logging
import secrets
from dataclasses import asdict, dataclass, field

from ..settings import Settings
from .fingerprint import fingerprint
from .method import Template


@dataclass(frozen=True, eq=False)
class OwnTemplate(Template):
    label: str = ""
    # A function may change its own state as it runs, by counting calls or keeping results. That is no edit.
    _before_running: dict[str, str] = field(default_factory=dict)

    def _code(self) -> tuple[str, bool]:
        digest, complete = fingerprint(self.function)
        return self._before_running.get(digest, digest), complete

    def signature(self, settings: Settings) -> str:
        code, complete = self._code()
        unrepeatable = {} if complete or self.label else {"build": secrets.token_hex(8)}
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
