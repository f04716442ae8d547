"""Put names to one source's passes as they end."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from ..clips.cameras import Pass
from ..errors import FastgaitError
from ..methods.method import Method
from ..recognition.descriptions import Descriptions
from ..recognition.naming import Verdict
from ..store.headers import model_id
from ..walks.walk import Walk
from .index import Index
from .results import Identification, direction_of
from .roster import describe_walks

_POOLED_PASSES = 4  # of one track
_TRACKS_REMEMBERED = 32


@dataclass
class Identifier:
    """`index` gives the gallery as it is now. Without a `method`, the naming rule decides."""

    index: Callable[[], Index]
    method: Method | None = None
    threshold: float | None = None
    top: int = 5
    _tracks: OrderedDict[Hashable, Descriptions] = field(default_factory=OrderedDict, init=False)
    _model: str | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        if self.top < 1 or not (self.threshold is None or self.threshold >= 0):
            raise FastgaitError("top must be at least 1, and the threshold at least 0.")

    def __call__(self, clip: str, walk: Walk, track: Hashable) -> Identification:
        """Passes with one `track` are of someone who was never out of sight, and pool their evidence."""
        index = self.index()
        described = describe_walks([walk], index.model)
        if self.method:
            verdict = index.by_method(self.method, walk, self.threshold, self.top)
        else:
            verdict = self._by_rule(described, track, index)
        return Identification.of(clip, walk, direction=direction_of(described.views[0]), **verdict._asdict())

    def of_pass(self, seen: Pass) -> Identification:
        """For the passes of one `Watch`."""
        result = self(seen.source, seen.walk, seen.track)
        if seen.time:
            result.camera, result.time = seen.source, seen.time
        return result

    def verdict(self, described: Descriptions, track: Hashable) -> Verdict:
        """The naming rule's answer for a pass that is described already."""
        return self._by_rule(described, track, self.index())

    def _by_rule(self, described: Descriptions, track: Hashable, index: Index) -> Verdict:
        model = model_id(index.header)
        if model != self._model:
            self._model, self._tracks = model, OrderedDict()
        if earlier := self._tracks.pop(track, None):
            described = Descriptions.joined([earlier, described])[-_POOLED_PASSES:]
        self._tracks[track] = described
        if len(self._tracks) > _TRACKS_REMEMBERED:
            self._tracks.popitem(last=False)
        return index.by_rule(described, self.threshold, self.top)
