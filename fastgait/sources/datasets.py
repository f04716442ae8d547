"""Data set layouts and protocols, read from `datasets.toml` and from users' files like it."""

import re
import tomllib
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field

from ..errors import FastgaitError
from .clips import Clip, Label
from .text import read_text

_FIELD = re.compile(r"\{(\w*)\}")


class Protocol(Struct, frozen=True, forbid_unknown_fields=True):
    """docs/data.md explains each key."""

    gallery: list[str] | dict[str, list[str]] | Literal["half", "first", "listed", "unlisted", "groups"]
    probes: dict[str, list[str]] = field(default_factory=lambda: {"probe": ["*"]})
    groups: list[list[str]] = field(default_factory=list)
    train: str = ""
    cross_view: bool = False
    pooled: bool = False
    match: Literal["mean", "nearest"] = "mean"
    by_probe_view: bool = False
    skip_unmatched: bool = False
    ignored_views: list[str] = field(default_factory=list)
    view_ends_at: str = ""
    unlabelled_probes: bool = False
    ranks: list[Annotated[int, Meta(ge=1, le=20)]] = field(default_factory=lambda: [5])
    official: dict[str, int] = field(default_factory=dict)
    published: dict[str, dict[str, float]] = field(default_factory=dict)
    published_for: dict[str, str | int] = field(default_factory=dict)

    @property
    def rule(self) -> tuple[Any, ...]:
        return self.gallery, self.probes, self.train, self.cross_view, self.match


class Layout(Struct, frozen=True, forbid_unknown_fields=True):
    """How a clip's path ends, and how its fields spell the label."""

    path: str
    subject: str = "{subject}"
    take: str = "{take}"
    view: str = "{view}"


class Dataset(Struct, frozen=True, forbid_unknown_fields=True, dict=True):
    name: str
    layouts: Annotated[list[str | Layout], Meta(min_length=1)]
    protocols: dict[str, Protocol] = field(default_factory=lambda: {"same-view": Protocol("half")})
    patterns: dict[str, str] = field(default_factory=dict)
    title: str = ""
    url: str = ""
    tried: str = ""
    automatic: bool = True
    side_view: str = ""
    keep_case: bool = False
    cropped: bool = False
    every_pass: bool = False
    frame_rate: Annotated[float, Meta(ge=5, le=1000)] = 25.0
    empty_scene: str = ""
    benchmark: str = "same-view"
    unlabelled: str = ""

    @property
    def reading(self) -> str:
        """Everything that decides how clips are labelled and read."""
        return ascii(
            [
                self.layouts,
                self.patterns,
                self.keep_case,
                self.cropped,
                self.every_pass,
                self.frame_rate,
                self.empty_scene,
            ]
        )

    def expression(self, layout: str) -> re.Pattern[str]:
        pieces = _FIELD.split(layout)
        pieces[::2] = map(re.escape, pieces[::2])
        pieces[1::2] = [f"(?P<{name}>{self.patterns.get(name, '[^/]+')})" for name in pieces[1::2]]
        return re.compile(f"/{''.join(pieces)}$", re.IGNORECASE)

    @cached_property
    def spelled_layouts(self) -> list[Layout]:
        return [Layout(layout) if isinstance(layout, str) else layout for layout in self.layouts]

    @cached_property
    def _expressions(self) -> list[re.Pattern[str]]:
        return [self.expression(layout.path) for layout in self.spelled_layouts]

    @property
    def paths(self) -> str:
        return " or ".join(layout.path for layout in self.spelled_layouts)

    def label(self, places: tuple[str, ...]) -> Label | None:
        """What the end of a clip's path says. Folders above it do not matter."""
        for place in places:
            for layout, expression in zip(self.spelled_layouts, self._expressions, strict=True):
                if match := expression.search(place):
                    lowered = () if self.keep_case else self.patterns
                    found = {"view": ""} | {
                        k: v.lower() if k in lowered else v for k, v in match.groupdict().items()
                    }
                    return Label(
                        *(_filled(text, found) for text in (layout.subject, layout.take, layout.view))
                    )
        return None

    def is_empty_scene(self, clip: Clip) -> bool:
        return bool(self.empty_scene) and any(map(self.expression(self.empty_scene).search, clip.places))

    def empty_scene_for(self, video: Path) -> Path | None:
        """The clip of the bare scene that lies beside a video, if the data set ships one."""
        label = self.label((video.with_suffix("").as_posix(),))
        if not (label and self.empty_scene):
            return None
        scene = video.with_stem(_filled(self.empty_scene, vars(label)))
        return scene if scene.is_file() else None


def _filled(text: str, fields: dict[str, str]) -> str:
    return _FIELD.sub(lambda match: fields.get(match[1], ""), text)


def load_datasets(own: Path | None = None) -> dict[str, Dataset]:
    """The built-in data sets. Those in the file `own` come first, and add to any of the same name."""
    from importlib import resources

    shipped = resources.files("fastgait") / "datasets.toml"
    tables = tomllib.loads(shipped.read_text(encoding="utf-8"))
    if own:
        added = _read(own)
        if not added:
            raise FastgaitError(f"{own} defines no data set.")
        tables = {name: _merged(tables.get(name), table) for name, table in added.items()} | {
            name: table for name, table in tables.items() if name not in added
        }
    return {name: parse_dataset(name, table, str(own or shipped)) for name, table in tables.items()}


def choose_dataset(datasets: dict[str, Dataset], name: str) -> Dataset:
    name = {re.sub("[-_]", "", key): key for key in datasets if name not in datasets}.get(
        re.sub("[-_]", "", name).lower(), name
    )
    if name not in datasets:
        raise FastgaitError(f"There is no data set {name!r}. Choose from: {', '.join(datasets)}.")
    return datasets[name]


def _merged(base: Any, added: Any) -> Any:
    if not (base and isinstance(added, dict) and isinstance(added.get("protocols", {}), dict)):
        return added
    return base | added | {"protocols": base["protocols"] | added.get("protocols", {})}


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise FastgaitError(f"{path} is not valid TOML: {error}.") from error


def parse_dataset(name: str, table: Any, origin: str) -> Dataset:
    where = f"{origin}: [{name}]"
    if not isinstance(table, dict):
        raise FastgaitError(f"{origin}: {name} must be a table such as [{name}].")
    for key, protocol in table["protocols"].items() if isinstance(table.get("protocols"), dict) else ():
        place = f"{origin}: [{name}.protocols.{key}]"
        rule = _checked(Protocol, protocol, place)
        if (rule.gallery == "groups") != bool(rule.groups):
            raise FastgaitError(f'{place} needs both `groups` and gallery = "groups", or neither.')
        if isinstance(rule.gallery, dict) and set(rule.gallery) != set(rule.probes):
            raise FastgaitError(f"{place} needs a gallery for each probe set, under the same name.")
    dataset: Dataset = _checked(Dataset, table | {"name": name}, where)
    for layout in dataset.spelled_layouts:
        fields, used = (
            set(_FIELD.findall(text)) for text in (layout.path, layout.subject + layout.take + layout.view)
        )
        if not used - {"view"} <= fields <= used | {"_"}:
            raise FastgaitError(
                f"{where} the layout {layout.path!r} needs {{subject}} and {{take}}, "
                f"and may have {{view}} and {{_}}."
            )
    try:
        for path in (*(layout.path for layout in dataset.spelled_layouts), dataset.empty_scene):
            dataset.expression(path)
    except re.error as error:
        raise FastgaitError(f"{where} has a layout or pattern that is not valid: {error.msg}.") from error
    return dataset


def _checked(kind: type[Struct], table: Any, where: str) -> Any:
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        known = f" Known keys: {', '.join(kind.__struct_fields__)}." if "unknown" in str(error) else ""
        raise FastgaitError(f"{where}: {str(error).replace('$.', '')}.{known}") from error
