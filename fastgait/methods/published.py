"""How methods are matched under the papers' procedure."""

from dataclasses import asdict, replace

from ..matchers.subspace import PublishedSubspace, Subspace
from ..settings import AS_PUBLISHED, Settings
from .method import Method, Part


class PublishedMatching:
    """Gives a method the papers' own PCA and LDA in place of ours. Other matchers stay."""

    def __init__(self) -> None:
        self._parts: dict[Part, Part] = {}  # methods that share a part must still share its fit

    def __call__(self, method: Method) -> Method:
        for part in method.parts:
            if type(part.matcher) is Subspace and part not in self._parts:
                self._parts[part] = replace(part, matcher=PublishedSubspace())
        return replace(method, parts=tuple(self._parts.get(part, part) for part in method.parts))


def departures(settings: Settings) -> dict[str, object]:
    """The settings that are not the papers'."""
    return {name: value for name, value in asdict(settings).items() if value != getattr(AS_PUBLISHED, name)}
