"""From the network's logits to a figure: a mask with soft edges, at its place in the picture."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import kernels
from .background import is_coloured
from .causes import Cause
from .figure import HALF, Figure, find_figures, grown, iou
from .lean_model import SIDE
from .legs import are_legs_hidden, furniture_top
from .pose import Pose, window
from .working_frame import WorkingFrame

_STEEPNESS = 2.0  # of the matte against the logits. More gives a harder edge, with less to place it by.
_SMALL_SQUARE = 160  # pixels. In a larger one the network's edge is better than the background's.
_EDGE_BAND = 5  # of the square's pixels, on either side of the outline. A wider one lets in more shadow.
_BLOB_REACH = (
    10  # of those pixels, past that band. More counts farther shadows against the background's edge.
)
_SOFT_EDGE = 2  # of those pixels hold the grey half of the outline
_AGREEMENT = 0.6, 0.72  # the background's share of the edge grows over these IoUs
_SCRAP = 0.2  # of the square. A shorter mask is a piece of someone, or of something.
_COLOUR_ROWS = 32  # about so many are sampled for the colours of the clothes
_HEAD_AND_NECK = 7  # the top seventh is left out of those colours, since it changes as the head turns


class _Matte(NamedTuple):
    """A part of the network's square. Its corner and the size of its pixels are in the picture's pixels."""

    levels: NDArray[np.uint8]
    top: float
    left: float
    spacing: float


def figure_of(pose: Pose, working: WorkingFrame, legs_were_hidden: bool = False) -> Figure | None:
    """The pose's mask, if it is large enough to be a person."""
    matte = _matte(pose, working)
    if matte is None or (figure := _placed(matte, working)) is None:
        return None
    furniture = furniture_top(figure, pose, working)
    if furniture is not None:
        matte.levels[max(round((furniture - matte.top) / matte.spacing), 0) :] = 0
        if (figure := _placed(matte, working)) is None:
            return None
    _paint(figure, working.rgb_around(pose.square), working.fineness)
    figure.heading, figure.camera_moved = pose.heading, working.shot.camera_moved
    if furniture is not None or are_legs_hidden(figure, pose, working, legs_were_hidden):
        figure.flaw = Cause.HIDDEN
    return figure


def _matte(pose: Pose, working: WorkingFrame) -> _Matte | None:
    """The network blurs a small figure, so the background gives the edge if it sees much the same one.

    That takes colour: in grey, clothes too often match the ground.
    """
    square, width = pose.square, pose.logits.shape[1]
    is_small = square.side < _SMALL_SQUARE and working.detail == 1
    uses_background = is_small and not working.shot.camera_moved and is_coloured(working.shot.frame)
    box = _box_around(pose.logits > 0, _EDGE_BAND + _BLOB_REACH if uses_background else _SOFT_EDGE)
    if box is None:
        return None
    logits = pose.logits[box]
    levels = 127.5 + 127.5 * np.tanh(logits * np.float32(_STEEPNESS / 2))
    if uses_background:
        changed, inside = window(working.matte[None], square, SIDE, width)[0][box], logits > 0
        near, deep = grown(inside, _EDGE_BAND), ~grown(~inside, _EDGE_BAND)
        agreement = iou(inside, (changed > HALF) & grown(near, _BLOB_REACH))
        trust = np.float32(np.interp(agreement, _AGREEMENT, (0, 1)))
        levels += np.where(near & ~deep, trust * (changed - levels), np.float32(0))
    spacing = square.side / SIDE
    top, left = (
        square.y + (box[0].start - SIDE / 2) * spacing,
        square.x + (box[1].start - width / 2) * spacing,
    )
    return _Matte(levels.astype(np.uint8), top, left, spacing)


def _box_around(mask: NDArray[np.bool_], margin: int) -> tuple[slice, slice] | None:
    rows, columns = (np.flatnonzero(mask.any(axis=axis)).tolist() for axis in (1, 0))
    if not rows:
        return None
    return (
        slice(max(rows[0] - margin, 0), rows[-1] + 1 + margin),
        slice(max(columns[0] - margin, 0), columns[-1] + 1 + margin),
    )


def _placed(matte: _Matte, working: WorkingFrame) -> Figure | None:
    """The part of the matte that lies within the picture."""
    fineness, frame = working.fineness, working.shot.frame
    shape = working.size[0] * fineness, working.size[1] * fineness
    scale, corner = matte.spacing * fineness, (matte.top * fineness, matte.left * fineness)
    starts, sizes, origin = [], [], []
    for edge, length, limit in zip(corner, matte.levels.shape, shape, strict=True):
        starts.append(max(int(edge), 0))
        sizes.append(min(int(edge + length * scale) + 1, limit) - starts[-1])
        origin.append((starts[-1] + 0.5 - edge) / scale - 0.5)
    if min(sizes) <= _SOFT_EDGE:
        return None
    (figure,) = find_figures(kernels.redraw([matte.levels], np.array([[*origin, 1 / scale]]), *sizes))
    if figure.height < _SCRAP * SIDE * scale:
        return None
    figure.top, figure.left, figure.frame_shape = figure.top + starts[0], figure.left + starts[1], shape
    figure.number, figure.time, figure.zoom = frame.number, frame.time, frame.size[0] / shape[0]
    return figure


def _paint(figure: Figure, rgb: NDArray[np.uint8], fineness: int) -> None:
    """Give the figure its grey levels, and the mean colours of its upper and its lower half."""
    inside = figure.mask[1:-1, 1:-1]
    left, top, right, bottom = map(int, figure.box)
    behind = rgb[:, top // fineness : -(-bottom // fineness), left // fineness : -(-right // fineness)]
    if fineness > 1:
        behind = behind.repeat(fineness, axis=2).repeat(fineness, axis=1)
        behind = behind[:, top % fineness :, left % fineness :][:, : bottom - top, : right - left]
    figure.grey = np.zeros_like(figure.crop)
    np.copyto(figure.grey[1:-1, 1:-1], behind[1], where=inside)
    step = max(figure.height // _COLOUR_ROWS, 1)
    colours, weights = behind[:, ::step, ::step].astype(np.float32), inside[::step, ::step].astype(np.float32)
    halves = slice(len(weights) // _HEAD_AND_NECK, len(weights) // 2), slice(len(weights) // 2, None)
    figure.colours = np.array(
        [
            colours[:, half].reshape(3, -1) @ weights[half].ravel() / max(float(weights[half].sum()), 1)
            for half in halves
        ],
        np.float32,
    )
