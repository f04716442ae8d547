"""Whose each row of a user's arrays is, and what part it plays."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import FastgaitError
from ..evaluation.spelling import bare, junk_labels, name_key, respelt, standard_roles, unified
from ..evaluation.splits import Labels, Mask, Rows, Texts
from ..sources.datasets import Dataset
from ..text import counted, one_spelling

_COLUMNS = "labels", "types", "views", "roles"
LABEL_KEYS = [side + column for side in ("", "probe_", "gallery_") for column in _COLUMNS]


class Labelled(NamedTuple):
    labels: Labels
    rows: Rows  # where each lies in the user's arrays. A matrix's columns are counted on from its rows.
    notices: list[str]


def labelled(
    arrays: Mapping[str, Any], sides: dict[str, int], usable: Mask, dataset: Dataset, origin: str
) -> Labelled:
    """`sides` gives the number of rows under each prefix of the arrays' names."""
    subjects, types, views, roles = (
        np.concatenate([_texts(arrays, side + column, count, origin) for side, count in sides.items()])
        for column in _COLUMNS
    )
    types, views, roles = unified(types, bare)[0], unified(views, bare)[0], standard_roles(roles)
    notices = _misnamed(arrays, [side + column for side in sides for column in _COLUMNS])
    if "probe_" in sides and not (dataset.url and (types != "").all() and (types != "mean").all()):
        sets = np.where(roles != "", roles, np.where((types != "") & (not dataset.url), types, "probe"))
        is_row = np.arange(len(roles)) < sides["probe_"]
        roles = np.where(is_row | (roles == "train"), sets, "gallery")
    elif not (types != "").any() and not (roles != "").any():
        raise FastgaitError(
            f"{origin} has no `types` or `roles`, so nothing tells its gallery from its probes."
        )
    if dataset.patterns and "{view}" not in dataset.paths:
        # OpenGait has three levels for every data set, and keeps a sequence's name in the third.
        types, views = np.where(views != "", types + "/" + views, types), np.full(len(views), "")
    if "take" in dataset.patterns and not dataset.keep_case:
        types = np.strings.lower(types)

    junk = junk_labels(subjects)
    rows = np.flatnonzero(~np.isin(subjects, junk))
    spelt = " or ".join(label or '""' for label in junk)
    if not rows.size:
        raise FastgaitError(f"{origin}: every row is labelled {spelt}, which names nobody.")
    if junk:
        notices.append(
            f"left out {counted(len(subjects) - len(rows), 'row')} labelled {spelt}, which names nobody. "
            "To keep distractors in the gallery, give each a label of its own."
        )
    subjects, merged = unified(subjects[rows], name_key)
    if merged:
        notices.append(
            f"labels that differ only in spelling, such as {merged[0][0]} and {merged[0][1]}, "
            f"are taken as one person ({counted(len(merged), 'person', 'people')})."
        )
    passes, digests = np.ones(len(rows), np.intp), np.full(len(rows), "")
    labels = Labels(origin, subjects, types[rows], views[rows], roles[rows], passes, usable[rows], digests)
    return Labelled(labels, rows, notices)


def named_array(arrays: Mapping[str, Any], key: str, origin: str) -> NDArray[Any]:
    try:
        return np.asarray(arrays[key])
    except (ValueError, TypeError, RuntimeError) as error:
        raise FastgaitError(f"{origin}: `{key}` is not an array: {error}") from error


def _misnamed(arrays: Mapping[str, Any], wanted: list[str]) -> list[str]:
    """Without `roles` or `views` the rates are still plausible, so a slip in their names would not show."""
    lacking = [key for key in wanted if key not in arrays]
    return [
        f"`{key}` was not read. If it holds the {meant[0].replace('_', ' ')}, name it `{meant[0]}`."
        for key in arrays
        if key not in wanted and (meant := get_close_matches(str(key).lower(), lacking, 1, 0.85))
    ]


def _texts(arrays: Mapping[str, Any], key: str, count: int, origin: str) -> Texts:
    if key not in arrays:
        if key.endswith("labels"):
            raise FastgaitError(f"{origin} has no `{key}`, which say whose each row is.")
        return np.full(count, "")
    values = named_array(arrays, key, origin)
    if values.shape not in ((count,), (count, 1)):
        raise FastgaitError(
            f"{origin}: `{key}` must have one value for each of {count:,} rows, not shape {values.shape}."
        )
    values = values.ravel()
    if values.dtype.kind == "S":
        texts = np.strings.decode(values, "utf-8", "backslashreplace")
    elif values.dtype.kind == "f":
        texts = np.array([str(int(value) if value.is_integer() else value) for value in values.tolist()])
    else:
        texts = values.astype(str)
    return respelt(texts, one_spelling)
