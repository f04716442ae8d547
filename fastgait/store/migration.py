"""Galleries of formats 1 and 2, as format 3. Nothing outside this file knows how they differ.

Format 1 kept templates alone, and format 2 went on holding such passes beside newer ones.
"""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..methods import anyview, robust
from ..settings import BACKGROUND, FRAME_RATE, GALLERY_SETTINGS
from ..walks.facing import energy_faces_right
from .container import FORMAT_VERSIONS, Packed, new_file, pack, unpack
from .gallery import GalleryFile, GalleryWriter, Pass
from .headers import GalleryHeader

_OPPOSITES = {"mdi-right": "mdi-left", "mdi-left": "mdi-right"}


def open_gallery(path: Path) -> GalleryFile:
    """An older one is converted in memory and marked `outdated`, so that its next write stores the result."""
    file = GalleryFile(path)
    if file.version == FORMAT_VERSIONS["gallery"]:
        return file
    if None in _intervals(file):
        with file as old:
            file = GalleryFile(path, _converted(old))
        file.stamp = old.stamp
    file.header, file.outdated = _header(file.header), True
    return file


def _header(old: Mapping[str, Any]) -> GalleryHeader:
    """The threshold of the gallery's own method becomes one of the naming rule, at version 0."""
    thresholds, own = dict(old.get("thresholds", {})), old.get("method", robust.METHOD.name)
    kept = thresholds.get(own, [None])[0]
    for method in (robust.METHOD, anyview.METHOD):
        thresholds.pop(method.name, None)
    header = GalleryHeader(thresholds=thresholds, naming={"threshold": kept, "rule": 0})
    if "model" in old:
        header["model"] = old["model"]
    return header


def _converted(old: GalleryFile) -> io.BytesIO:
    rows, content = zip(old.passes, _intervals(old), strict=True), io.BytesIO()
    passes = [_without_walk(entry, old.version) if interval is None else entry for entry, interval in rows]
    turned = [old.version == 1 and _faces_right(old, row) for row in range(len(passes))]

    def template(name: str, row: int) -> Packed | None:
        if name == anyview.TEMPLATE.name and not passes[row].has_walk:
            edges = template(robust.EDGES.name, row)
            return edges and pack(anyview.without_motion(robust.strengths(unpack(edges))))
        if name not in old.signatures:
            return None
        found = old.packed(_OPPOSITES.get(name, name) if turned[row] else name, row)
        return pack(_mirrored(unpack(found))) if found and turned[row] else found

    with new_file(content, "gallery", old.header) as writer:
        out = GalleryWriter(writer)
        out.passes(passes)
        for name in {*old.signatures, anyview.TEMPLATE.name}:
            signatures = _signatures(old, name, passes)
            found = {row: held for row, own in enumerate(signatures) if own and (held := template(name, row))}
            if found:
                signatures = [own if row in found else "" for row, own in enumerate(signatures)]
                out.templates(name, max(signatures), signatures, iter(found.items()))
        for entry in passes:
            if entry.has_walk:
                out.walk(entry, old)
        writer.arrays("model", old.arrays("model") or {})
    return content


def _intervals(old: GalleryFile) -> list[float | None]:
    """None for a pass without silhouettes. Format 1 lacks the column, and format 2 wrote 0 in it."""
    if old.version == 1:
        return [None] * len(old.passes)
    return [entry.interval if entry.interval > 0 else None for entry in old.passes]


def _without_walk(entry: Pass, version: int) -> Pass:
    segmenter = BACKGROUND if version == 1 and entry.grey else entry.segmenter
    return entry._replace(
        name=entry.name.strip(), interval=1 / FRAME_RATE, segmenter=segmenter, has_walk=False
    )


def _signatures(old: GalleryFile, name: str, passes: list[Pass]) -> list[str]:
    held = old.row_signatures(name) if old.version > 1 else [old.signatures.get(name, "")] * len(passes)
    if name != anyview.TEMPLATE.name:
        return held
    first = anyview.TEMPLATE.stand_ins[0].signature(GALLERY_SETTINGS)
    return [own if entry.has_walk else first for own, entry in zip(held, passes, strict=True)]


def _faces_right(old: GalleryFile, row: int) -> bool:
    """Format 1 never turned cropped frames."""
    images = [unpack(cue) for name in ("gei", *_OPPOSITES) if (cue := old.packed(name, row))]
    return not old.passes[row].grey and len(images) == 3 and energy_faces_right(*images)


def _mirrored(template: NDArray[Any]) -> NDArray[Any]:
    image = template[:, ::-1]
    if image.ndim == 3:
        # The last axis is of directions: 0 points right, and the next ones turn down.
        image = np.roll(image[..., ::-1], image.shape[2] // 2 + 1, axis=2)
    return np.ascontiguousarray(image)
