"""Draw the `wagg-nixon` body over a walk's frames, beside its hip and knee curves."""

from typing import Any

import numpy as np

from ..kernels.body import limbs_of
from ..methods.wagg_nixon import fit_body
from ..walks.walk import Walk

_FRAMES = 4
_COLOURS = ["#ff5a36"] * 3 + ["#1f8fe8"] * 3 + ["#2e9e50"] * 3  # one leg, the other, and the rest


def draw_body(row: Any, walk: Walk) -> None:
    body = walk.shared(fit_body)
    *pictures, curves = row.subplots(1, _FRAMES + 1, width_ratios=[1] * _FRAMES + [3.5])
    times, limbs, turn = walk.times[body.frames], limbs_of(body.poses), np.linspace(-0.5, 0.5, 12) * np.pi
    for number, axes in enumerate(pictures):
        index = np.abs(times - times.mean() - (number - 2) * body.cycle / 8).argmin()
        axes.imshow(walk.silhouettes[body.frames[index]], cmap="gray_r", vmin=0, vmax=900)
        for (ax, ay, bx, by, first, second), colour in zip(limbs[index], _COLOURS, strict=True):
            cap = np.exp(1j * (turn + np.arctan2(by - ay, bx - ax)))
            outline = np.r_[complex(ax, ay) - first * cap, complex(bx, by) + second * cap]
            axes.fill(outline.real, outline.imag, fill=False, color=colour, linewidth=1)
        axes.set_title(f"model, frame {walk.numbers[body.frames[index]]}", fontsize=10)
        axes.axis("off")
    for angles, name, dashes in zip(body.angles(), ("hip", "knee"), ("-", "--"), strict=True):
        for leg in range(2):
            curves.plot(times, angles[:, leg], dashes, color=_COLOURS[3 * leg], label=None if leg else name)
    curves.set(xlabel="seconds", ylabel="flexion (degrees)")
    curves.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False)
