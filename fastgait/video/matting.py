"""From the network's logits to a figure: a mask with soft edges, at its place in the picture."""

import numpy as np
from numpy.typing import NDArray

from .. import kernels
from .causes import Cause
from .figure import Figure, find_figures, grown, iou
from .legs import are_legs_hidden, furniture_top
from .pose import SIDE, Pose, Square, window
from .working_frame import WorkingFrame

_STEEPNESS = 2.0  # of the matte against the logits. More gives a harder edge, with less to place it by.
_SMALL_SQUARE = 160  # pixels. In a larger one the network's edge is better than the background's.
_EDGE_BAND = 5  # of the square's pixels, on either side of the outline. A wider one lets in more shadow.
_AGREEMENT = 0.6, 0.72  # the background's share of the edge grows over these IoUs
_SCRAP = 0.2  # of the square. A shorter mask is a piece of someone, or of something.
_COLOUR_ROWS = 32  # about so many are sampled for the colours of the clothes
_HEAD_SHARE = 7  # the top seventh is left out of those colours, since it changes as the head turns


def figure_of(pose: Pose, working: WorkingFrame, legs_were_hidden: bool = False) -> Figure | None:
    """The pose's mask, if it is large enough to be a person."""
    matte, square = _matte(pose, working), pose.square
    figure = _placed(matte, square, working)
    furniture = furniture_top(figure, pose, working) if figure else None
    if furniture is not None:
        matte[round(SIDE * (0.5 + (furniture - square.y) / square.side)) :] = 0
        figure = _placed(matte, square, working)
    if figure is None:
        return None
    _paint(figure, working)
    figure.heading, figure.camera_moved = pose.heading, working.shot.camera_moved
    if furniture is not None or are_legs_hidden(figure, pose, working, legs_were_hidden):
        figure.flaw = Cause.HIDDEN
    return figure


def _matte(pose: Pose, working: WorkingFrame) -> NDArray[np.uint8]:
    """The network blurs a small figure, so the background gives the edge if it sees much the same one.

    That takes colour: in grey, clothes too often match the ground.
    """
    matte = 127.5 + 127.5 * np.tanh(pose.logits * np.float32(_STEEPNESS / 2))
    is_small = pose.square.side < _SMALL_SQUARE and working.detail == 1
    if is_small and not working.shot.camera_moved and working.coloured:
        (changed,) = window(working.matte[None], pose.square, SIDE)
        inside = pose.logits > 0
        near, deep = grown(inside, _EDGE_BAND), ~grown(~inside, _EDGE_BAND)
        agreement = iou(inside, (changed > 127) & grown(near, 2 * _EDGE_BAND))
        trust = np.float32(np.interp(agreement, _AGREEMENT, (0, 1)))
        matte += np.where(near & ~deep, trust * (changed - matte), np.float32(0))
    return np.asarray(matte, np.uint8)


def _placed(matte: NDArray[np.uint8], square: Square, working: WorkingFrame) -> Figure | None:
    """The part of the square's matte that lies within the picture."""
    fineness, frame = working.fineness, working.shot.frame
    x, y, side = (value * fineness for value in square)
    shape = working.rgb.shape[1] * fineness, working.rgb.shape[2] * fineness
    rows, columns = (np.flatnonzero((matte > 127).any(axis=axis)) for axis in (1, 0))
    if not rows.size:
        return None
    # Two more of the matte's pixels on each side hold the soft edge.
    scale, corner = side / SIDE, np.array([y, x]) - side / 2
    start = np.maximum(corner + (np.array([rows[0], columns[0]]) - 2) * scale, 0).astype(int)
    size = np.minimum(corner + (np.array([rows[-1], columns[-1]]) + 3) * scale + 1, shape).astype(int) - start
    if size.min() < 3:
        return None
    placement = [[*((start + 0.5 - corner) / scale - 0.5), 1 / scale]]
    (figure,) = find_figures(kernels.redraw([matte], np.array(placement), *size.tolist()))
    if figure.height < _SCRAP * side:
        return None
    figure.top, figure.left, figure.frame_shape = figure.top + start[0], figure.left + start[1], shape
    figure.number, figure.time, figure.zoom = frame.number, frame.time, frame.size[0] / shape[0]
    return figure


def _paint(figure: Figure, working: WorkingFrame) -> None:
    """Give the figure its grey levels, and the mean colours of its upper and its lower half."""
    inside, fineness = figure.crop > 127, working.fineness
    top, left = int(figure.top), int(figure.left)
    rows, columns = (
        np.arange(start, start + length) // fineness
        for start, length in zip((top, left), inside.shape, strict=True)
    )
    rows, columns = rows.clip(0, working.rgb.shape[1] - 1), columns.clip(0, working.rgb.shape[2] - 1)
    figure.grey = (
        working.rgb[1, rows[0] : rows[-1] + 1].take(columns, axis=1).take(rows - rows[0], axis=0) * inside
    )
    step = max(figure.height // _COLOUR_ROWS, 1)
    colours, weights = working.rgb[:, rows[::step, None], columns[::step]], inside[::step, ::step]
    halves = slice(len(weights) // _HEAD_SHARE, len(weights) // 2), slice(len(weights) // 2, None)
    sums = [
        (colours[:, half] * weights[half]).sum(axis=(1, 2)) / np.maximum(weights[half].sum(), 1)
        for half in halves
    ]
    figure.colours = np.array(sums, np.float32)
