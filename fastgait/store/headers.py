"""The JSON header of each kind of file. docs/formats.md describes them.

A key that is `NotRequired` is absent until it is needed, or from files of an earlier release.
"""

from typing import Any, NotRequired, TypedDict

from ..settings import SegmenterName


class CacheContents(TypedDict):
    """What a build was asked for."""

    dataset: dict[str, Any]  # the whole definition, as in datasets.toml
    named_layout: NotRequired[bool]
    settings: dict[str, Any]
    methods: list[str]
    segmenter: NotRequired[SegmenterName | None]
    views: list[str]  # empty for all
    dropped_views: NotRequired[list[str]]
    same_people: NotRequired[bool]
    roots: list[str]


class CacheHeader(CacheContents):
    state: str  # a digest of the above and of every source's stamp
    counts: dict[str, Any]
    incomplete: NotRequired[list[str]]  # templates that some sequences lack
    fastgait: NotRequired[str]  # the version that wrote the file, which the writer adds


class AboutModel(TypedDict):
    """A trained model's method, and what it was fitted on."""

    method: str
    signature: str
    id: str
    dataset: NotRequired[str]
    people: int
    subjects: NotRequired[list[str]]
    walks: int
    views: list[str]


class RuleThreshold(TypedDict):
    threshold: float | None
    rule: int  # the version of the naming rule that it was stored under


class GalleryHeader(TypedDict, total=False):
    settings: dict[str, Any]
    descriptions: str  # their signature
    model: AboutModel
    naming: RuleThreshold
    thresholds: dict[str, tuple[float | None, str]]  # by method, each with its templates' identity
    floors: dict[str, float]  # by person: the evidence that a rejected pass gave


def model_id(header: GalleryHeader) -> str | None:
    """None for the built-in model."""
    return header["model"]["id"] if "model" in header else None
