"""All that naming knows of a pass: its vectors, and the qualities that say how far to trust them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..matchers import network
from ..matchers.algebra import Classes, Floats, bell, class_means, in_blocks, sharpener, unit
from ..matchers.bands import BANDS, POWER
from ..matchers.network import builtin
from ..threads import one_blas_thread

VERSION = 1  # raise it when `describe` changes, so that galleries describe their passes again
# The bands that no bag or coat reaches, the crown and the shins, and their weights in the outlines' distance.
OUTLINE_BANDS = {0: 0.28, 13: 0.24, 14: 0.29, 15: 0.19}
QUALITIES = (
    "duration",  # the logarithm of its seconds
    "length",  # of the model's vectors, which grows as a figure departs from the usual
    "ordinariness",  # how near it lies to simulated people on average
    "crowding",  # and to the nearest of them
    "strangeness",  # how much of its detail the context does not explain
    "steadiness",  # how little the crown changes from the walk's start to its end
    "blockiness",  # the share of its edges that are level or upright
    "misfit",  # above 0 if it is strange from head to foot and fits no view, as a squeezed figure does
    "sideness",  # 0 head-on, and 1 from the side
    "blur",  # this and the next two are the model's reading of the masks
    "resolution",
    "enlargement",
    "stillness",  # 1 if its template holds no motion
    "singleness",  # 1 over the number of passes that it is the mean of
)
_STRENGTHS = ((np.arange(256) / 255) ** (1 / POWER)).astype(np.float32)
_OUTLINE_POWER, _OUTLINE_BLUR, _OUTLINE_SHARPENING = 0.8, 0.7, 0.9  # so that slopes count, and bulk does not
_NEAREST_SHARE = 0.04  # of the simulated cohort
_LONGEST_SECONDS = 4  # a longer pass is no more telling
_USUAL_STEADINESS, _USUAL_MISFIT = 3.6, 0.75
_BROAD, _PLAINEST = 12, 6  # how many of each band's leading components, and of the bands, a misfit is seen in
_ROWS_AT_ONCE = 256


@dataclass
class Descriptions:
    """One row for each pass. `trained` holds a trained model's embedding, and has no columns without one."""

    embeddings: Floats
    outlines: Floats
    qualities: Floats
    trained: Floats

    def __len__(self) -> int:
        return len(self.embeddings)

    def __getitem__(self, rows: Any) -> "Descriptions":
        return Descriptions(*(column[rows] for column in vars(self).values()))

    @classmethod
    def joined(cls, parts: "list[Descriptions]") -> "Descriptions":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def means(self, labels: Classes) -> "Descriptions":
        means = Descriptions(*(class_means(column, labels) for column in vars(self).values()))
        means.quality("singleness")[:] = 1 / np.bincount(labels)
        return means

    def quality(self, name: str) -> Floats:
        return self.qualities[:, QUALITIES.index(name)]

    @property
    def views(self) -> Floats:
        """Degrees: 0 from the front, 90 from the side and 180 from behind."""
        return builtin().views(self.embeddings)


@one_blas_thread()
def describe(templates: NDArray[np.uint8], seconds: ArrayLike, model: Any = None) -> Descriptions:
    """From `anyview`'s templates. `model` is a trained one, if there is any."""
    blocks = zip(
        in_blocks(templates, _ROWS_AT_ONCE), in_blocks(np.asarray(seconds), _ROWS_AT_ONCE), strict=True
    )
    return Descriptions.joined([_described(*block, model) for block in blocks])


def _described(templates: NDArray[np.uint8], seconds: Floats, model: Any) -> Descriptions:
    embeddings = builtin().embed(templates)
    context, vectors, details = builtin().parts(embeddings)
    edges = _STRENGTHS[templates[:, :, :, :2]].mean(axis=3)
    by_direction = edges.sum(axis=(1, 2)) + 1e-6
    start, end = (_band(_STRENGTHS[templates[:, :2, :, channel]]) for channel in (2, 3))
    still = ~templates[:, :, :, 4:6].any(axis=(1, 2, 3, 4))
    to_cohort = np.sort(builtin().to_cohort(embeddings), axis=1)
    views, broad = builtin().views(embeddings), np.log(np.square(details[:, :, :_BROAD]).mean(axis=2))
    plainest = np.sort(broad)[:, :_PLAINEST].mean(axis=1)
    viewless = np.linalg.norm(
        context[:, : 2 * network.VIEW_HARMONICS] - network.view_harmonics(views), axis=1
    )
    qualities = {
        "duration": np.log(np.minimum(seconds, _LONGEST_SECONDS)),
        "length": np.log(np.linalg.norm(vectors, axis=2) + 1e-6).mean(axis=1),
        "ordinariness": -to_cohort.mean(axis=1),
        "crowding": -to_cohort[:, : round(_NEAREST_SHARE * to_cohort.shape[1])].mean(axis=1),
        "strangeness": np.log(np.square(details).mean(axis=2)).mean(axis=1),
        "steadiness": np.where(still, _USUAL_STEADINESS, -np.log(1.001 - (start * end).sum(axis=1))),
        "blockiness": by_direction[:, ::3].sum(axis=1) / by_direction.sum(axis=1),
        "misfit": np.maximum(plainest + viewless - _USUAL_MISFIT, 0),
        "sideness": np.sin(np.radians(views)) ** 2,
        "blur": context[:, network.BLUR],
        "resolution": context[:, network.RESOLUTION],
        "enlargement": context[:, network.BLOCKS],
        "stillness": still,
        "singleness": np.ones(len(templates)),
    }
    rows = edges.shape[1] // BANDS
    return Descriptions(
        embeddings,
        np.hstack([_band(edges[:, rows * band : rows * (band + 1)]) for band in OUTLINE_BANDS]),
        np.column_stack([qualities[name] for name in QUALITIES]).astype(np.float32),
        model.pairs.embed(templates) if model else embeddings[:, :0],
    )


def _band(edges: Floats) -> Floats:
    """Unit vectors from edge strengths (passes, rows, columns, directions)."""
    passes, rows, columns, directions = edges.shape
    blur = bell(np.arange(columns) - np.arange(columns)[:, None], _OUTLINE_BLUR)
    cells = blur @ edges**_OUTLINE_POWER @ sharpener(directions, _OUTLINE_SHARPENING)
    return unit(cells.reshape(passes, rows * columns * directions))
