"""One walk at each stage, from the frame to the templates."""

import io
import logging
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from ..clips.arrays import optical_flow, poisson_field, templates
from ..clips.reading import one_reading
from ..clips.segmenters import WORDS, Choice, SegmenterChoice
from ..errors import FastgaitError, UnreadableError
from ..methods import flow, prw_gei
from ..settings import FRAME_RATE, PathLike, Settings
from ..store.files import check_name, save_privately
from ..text import counted, plain
from ..walks.cycles import step_minima
from ..walks.extract import Extraction, Preview
from ..walks.walk import Walk
from .body import draw_body
from .templates import as_image, coloured

_FRAMES_KEPT, _FRAMES_SHOWN = 128, 4
Seen = dict[int, tuple[NDArray[np.uint8], NDArray[np.bool_]]]


class _Sampler:
    """Keeps an even sample of what the segmenter saw, however long the clip."""

    def __init__(self) -> None:
        self.seen: Seen = {}
        self._count, self._every, self._attempt = 0, 1, 0

    def __call__(self, preview: Preview) -> None:
        if preview.attempt > self._attempt:
            # The picture has been turned or stretched, so the sample begins again.
            self.seen, self._count, self._every, self._attempt = {}, 0, 1, preview.attempt
        if self._count % self._every == 0:
            frame, mask = preview.draw()
            step = max(frame.shape) // 640 + 1
            self.seen[preview.number] = frame[::step, ::step].copy(), mask[::step, ::step].copy()
        self._count += 1
        if len(self.seen) > _FRAMES_KEPT:
            self.seen, self._every = dict(list(self.seen.items())[::2]), 2 * self._every


def inspect(
    clip: PathLike,
    out: PathLike = "fastgait-inspect.png",
    *,
    number: int = 1,
    empty_scene: PathLike | None = None,
    frame_rate: float = FRAME_RATE,
    segmenter: SegmenterChoice = None,
) -> Path:
    """Draw one pass at each stage. With no walk, draw what the segmenter saw and log why.

    Args:
        clip: a video, a folder of frames or an array file.
        out: a .png file. It is returned, and a notebook shows it.
        number: which pass, from 1.
        empty_scene, frame_rate, segmenter: as in `read_walks`.

    Example:
        fastgait.inspect("walk1.mp4", "stages.png")
    """
    check_name(Path(out), ".png")
    reading, sampler = one_reading(clip, empty_scene, frame_rate), _Sampler()
    assert not isinstance(reading.source, Walk)
    extraction = Extraction(
        reading.source,
        Settings(),
        frame_rate=frame_rate,
        make_segmenter=Choice(segmenter, for_drawing=True),
        watch=sampler,
    )
    walk, passes, failure = None, 0, ""
    try:
        for passes, found in enumerate(extraction, 1):
            if passes == number:
                walk = found
                break
    except UnreadableError as error:
        failure = f"{clip}: {error}."
    if not sampler.seen:
        raise UnreadableError(
            failure or "{}: {}.".format(*(extraction.problems or [(str(clip), "it has no frames")])[0])
        )
    reading.report(extraction)
    if passes and not walk and not failure:
        raise FastgaitError(f"{clip} has only {counted(passes, 'pass')}. Choose a lower --pass.")
    inches = 5.5
    if walk:
        inches = 13.6 if walk.is_side_view else 11
    figure = Figure(figsize=(13, inches), layout="constrained")
    if walk:
        title = f"{Path(clip).name}, pass {number}: frames {walk.numbers[0]}-{walk.numbers[-1]}"
        if walk.mirrored:
            title += ", mirrored"
        heights = [1, 1.15, 0.8, 0.85]
        if walk.is_side_view:
            heights.append(0.9)
        rows = figure.subfigures(len(heights), 1, squeeze=False, height_ratios=heights)[:, 0]
        within = {
            key: seen for key, seen in sampler.seen.items() if walk.numbers[0] <= key <= walk.numbers[-1]
        }
        _draw_frames(rows[0], within or sampler.seen, 1)
        _draw_images(rows[1], _stages(walk))
        _draw_signal(rows[2].subplots(), walk)
        _draw_images(
            rows[3],
            {
                name: as_image(t)
                for name, t in templates(walk, "gei", "geni", "prw-gei", "flow", "robust").items()
                if t.ndim < 4
            },
        )
        if walk.is_side_view:
            draw_body(rows[4], walk)
    else:
        title = failure or f"{clip}: {WORDS[extraction.why_none]}."
        logging.getLogger("fastgait").warning("%s", title)
        _draw_frames(figure, sampler.seen, 2)
    # The bundled font has no glyphs for most scripts.
    figure.suptitle(plain(title).encode("latin-1", "replace").decode("latin-1"), parse_math=False)
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=100)
    save_privately(Path(out), picture.getvalue())
    if failure:
        raise UnreadableError(f"{failure} {out} shows what was read.")
    return _Picture(out)


class _Picture(type(Path())):  # type: ignore[misc]
    """A path that a notebook shows as its picture."""

    def _repr_png_(self) -> bytes | None:
        return self.read_bytes() if self.suffix.lower() == ".png" and self.is_file() else None


def _stages(walk: Walk) -> dict[str, NDArray[Any]]:
    index = int(np.argsort(walk.signal)[len(walk) * 2 // 3])
    stages: dict[str, NDArray[Any]] = {} if walk.grey is None else {"grey figure": walk.grey[index]}
    (thickness,) = prw_gei.psi(walk.masks[index : index + 1])
    stages |= {
        f"silhouette, frame {walk.numbers[index]}": walk.silhouettes[index],
        "U": poisson_field(walk.masks[index : index + 1])[0],
        "Ψ": thickness,
        "PRW silhouette": walk.masks[index] & (thickness <= walk.settings.psi_threshold),
    }
    if index and walk.linked[index - 1]:
        (field,) = optical_flow(flow.figures(walk, index - 1, index))
        stages["flow (red right, cyan left)"] = coloured(
            (field[..., 0] + 1j * field[..., 1]) * walk.masks[index, :, flow.COLUMNS], 3
        )
    return stages


def _draw_images(row: Any, images: dict[str, NDArray[Any]]) -> None:
    for axes, (name, image) in zip(
        row.subplots(1, len(images), squeeze=False).flat, images.items(), strict=True
    ):
        axes.imshow(image, cmap="magma" if name in ("U", "Ψ") else "gray")
        axes.set_title(name, fontsize=10)
        axes.axis("off")


def _draw_frames(row: Any, seen: Seen, lines: int) -> None:
    numbers = list(seen)
    panels = row.subplots(lines, _FRAMES_SHOWN, squeeze=False).ravel()
    for axes, place in zip(
        panels, np.linspace(0, len(numbers) - 1, len(panels)).round().astype(int), strict=True
    ):
        frame, mask = seen[numbers[place]]
        axes.imshow(frame, cmap="gray", vmin=0, vmax=255)
        if mask.any() and not mask.all() and min(mask.shape) > 1:
            axes.contour(mask, [0.5], colors="#ff5a36", linewidths=1)
        axes.set_title(f"frame {numbers[place]}, with the mask's outline", fontsize=10)
        axes.axis("off")


def _draw_signal(axes: Any, walk: Walk) -> None:
    axes.plot(walk.times, walk.signal, ".-", color="#1f5fa8")
    for minimum in step_minima(walk.times, walk.signal, walk.period()):
        axes.axvline(minimum, color="grey", linestyle=":")
    for cycle in walk.cycles[::2] if walk.whole_cycles and walk.cycles != [slice(0, len(walk))] else ():
        axes.axvspan(walk.times[cycle][0], walk.times[cycle][-1], alpha=0.12, color="#1f5fa8")
    period = walk.period()
    found = f"{period:.2f} s" if period else "none"
    axes.set_title(f"Period: {found}. Steps are dotted, and cycles shaded.", fontsize=10)
    axes.set(xlabel="seconds", ylabel="pixels in the lower half")
