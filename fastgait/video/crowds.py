"""People who stand close together: part their blob, show the network one at a time, and say who touches."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np
from numpy.typing import NDArray

from .causes import Cause
from .figure import HALF, HEAD_SHARE, Figure, are_in_line, find_figures, grown, overlap
from .pose import Square
from .working_frame import WorkingFrame

# A head, in shares of the blob's height. Lower values part more blobs, also at a raised arm or a shadow.
_NECK_DEPTH = 0.08  # how far the outline must dip between two heads
_BODY_BELOW = 0.45  # how much of a head's column must be filled
_HEAD_WIDTHS = 0.07, 0.3  # of a part's own height. A wider range costs calls on scraps.
_SHORTEST_PART = 0.6  # a shorter one is likelier a bag or a shadow than a child

_COMPANY = 0.8  # heights between two people, which leaves room for a third. More costs calls in a crowd.
_SAME_PLACE = 0.08  # of the square. A nearer neighbour is left in, or two tracks could halve one person.
_BLUR = 0.01  # of the square. A neighbour is painted out this far past their mask, or their edge would stay.
_COLUMNS_SAMPLED = 64  # for the colour that they are painted in. More cost time.
_BOXES_APART = 0.18  # boxes that overlap less have only a hand or a foot in common
_GAP = 0.02  # of the height. Masks that are nearer than twice this may hide part of each other.
_TOUCHING = 0.12  # of the smaller mask. More keeps more frames of companions, with more of them bitten off.
_TOUCHING_IN_LINE = 0.02  # there, a head hides a pair of legs along a short border


def are_companions(a: Figure, b: Figure) -> bool:
    return max(abs(a.middle - b.middle), abs(a.top - b.top)) < _COMPANY * a.height


def split_by_heads(blob: Figure) -> list[Figure]:
    """One part for each head, cut where the top of the outline dips lowest between two.

    After Haritaoglu, Harwood and Davis, "Hydra", ICIAP 1999.
    """
    inside = blob.mask
    skyline = np.where(inside.any(axis=0), inside.argmax(axis=0), len(inside))
    over_a_body = np.flatnonzero(np.count_nonzero(inside, axis=0) > _BODY_BELOW * blob.height)
    # A peak has a dip between it and everything higher.
    heads: list[int] = []
    for column in over_a_body[np.argsort(skyline[over_a_body], kind="stable")].tolist():
        dips = (skyline[min(column, head) : max(column, head)].max() - skyline[column] for head in heads)
        if all(dip > _NECK_DEPTH * blob.height for dip in dips):
            heads.append(column)
    if len(heads) < 2 or blob.touches.side:
        return [blob]
    cuts = [left + int(skyline[left:right].argmax()) for left, right in pairwise(sorted(heads))]
    parts = []
    for start, end in pairwise([0, *cuts, len(skyline)]):
        (part,) = find_figures(blob.crop[None, :, start:end])
        top, left = blob.top + part.top, blob.left + start + part.left
        parts.append(replace(part, top=top, left=left, frame_shape=blob.frame_shape, zoom=blob.zoom))
    people = [part for part in parts if part.height >= _SHORTEST_PART * blob.height and _has_a_head(part)]
    return people if len(people) > 1 else [blob]


def _has_a_head(part: Figure) -> bool:
    top = part.crop[1 : 1 + round(part.height / HEAD_SHARE)] > HALF
    narrowest, widest = (share * part.height for share in _HEAD_WIDTHS)
    return bool(narrowest < np.count_nonzero(top) / max(len(top), 1) and top.any(axis=0).sum() < widest)


def without_neighbours(
    working: WorkingFrame, square: Square, neighbours: Sequence[Figure]
) -> NDArray[np.uint8]:
    """The picture with the others in this square painted out, each as far as halfway to its middle.

    The network was made for one person. Given two, it outlines parts of both, or goes over to the plainer.
    """
    rgb = working.rgb
    neighbours = [neighbour for neighbour in neighbours if is_beside(square, neighbour, working)]
    if not neighbours:
        return rgb
    rows = slice(max(int(square.y - square.side / 2), 0), max(int(square.y + square.side / 2), 0))
    columns = slice(max(int(square.x - square.side), 0), max(int(square.x + square.side), 0))
    places = np.arange(rgb.shape[2])[columns]
    painted = np.zeros(rgb[0, rows, columns].shape, bool)
    for neighbour in neighbours:
        middle = neighbour.middle * working.scale_of(neighbour)
        mask = grown(working.mask(neighbour, working.size)[rows, columns], round(_BLUR * square.side))
        painted |= mask & (np.abs(places - middle) < np.abs(places - square.x))
    if not painted.any():
        return rgb
    # Walls and floors run across the picture, so a row's usual colour passes for what lies behind.
    behind = np.median(
        rgb[:, rows, columns][:, :, :: len(places) // _COLUMNS_SAMPLED + 1], axis=2, keepdims=True
    )
    rgb = rgb.copy()
    np.copyto(rgb[:, rows, columns], behind.astype(np.uint8), where=painted)
    return rgb


def is_beside(square: Square, neighbour: Figure, working: WorkingFrame) -> bool:
    scale = working.scale_of(neighbour)
    across = abs(neighbour.middle * scale - square.x)
    down = abs((neighbour.top + neighbour.height / 2) * scale - square.y)
    return _SAME_PLACE * square.side < across < square.side and down < square.side / 2


def mark_those_too_close(working: WorkingFrame) -> None:
    for first, second in combinations(working.figures, 2):
        if overlap(first, second) <= _BOXES_APART:
            continue
        allowed = _TOUCHING_IN_LINE if are_in_line(first, second) else _TOUCHING
        if _contact(first, second, working) > allowed:
            first.flaw = second.flaw = Cause.TOO_CLOSE


def _contact(first: Figure, second: Figure, working: WorkingFrame) -> float:
    """What two slightly grown masks have in common, as a share of the smaller.

    Their boxes say little: those of two companions overlap at every stride.
    """
    gap = max(round(_GAP * min(first.height, second.height) * working.scale_of(first)), 1)
    a, b = (grown(working.mask(figure, working.size), gap) for figure in (first, second))
    return int(np.count_nonzero(a & b)) / max(int(min(np.count_nonzero(a), np.count_nonzero(b))), 1)
