"""Match across views: in each strip, an LDA for each pair of views, with a projection for each side.

Let m hold the training people's sums at a view, and S the scatter of its walks. LDA on [x, 0] and [0, x]
has a block-diagonal total scatter, so its directions lie in the span of S⁻¹m for each view alone. A walk is
therefore embedded once, as its ridge regression onto the training people, and a pair of views then needs
only an eigenproblem as small as the number of those people.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement, product
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..threads import side_by_side
from .algebra import Floats, Labels, class_means, in_blocks, leading_eigenvectors, sharpener, unit
from .matcher import Matcher, Training, fitted_rows
from .views import clustered_views, labelled_views, sharing, view_axes, view_shares

MOST_PEOPLE, MOST_WALKS = 200, 16_000
_BANDS, _VIEW_COMPONENTS = 16, 40
_ROWS_AT_ONCE = 512
_THREADS = 4  # each holds a band of every walk
LEAST_PEOPLE = 12  # with fewer, none can be spared to measure what a stranger's distance is
_SPARED = 4  # one person in this many


@dataclass(eq=False)
class ViewPairs(Matcher):
    """Takes templates (32, columns, channels, directions). `python -m bench.anyview` varies the settings.

    Distances are e to the power of a standard score among strangers' distances for that pair of views.
    """

    channels: tuple[int, ...] = tuple(range(7))
    components: int = 240  # of each band of two rows
    bands: int = 3  # in a strip
    sharpening: float = 0.5
    shrinkage: float = 0.09
    shared: bool = True  # whether neighbouring and mirrored views join a view's fit
    most_directions: int = 50
    torso_weight: float = 0.75
    feet_weight: float = 2.5
    floor: float = 0.02

    def fit(self, training: Training) -> Self:
        picked, people = fitted_rows(training.people, MOST_PEOPLE, MOST_WALKS)
        templates = training.templates if len(picked) == len(training.people) else training.templates[picked]
        labelled = training.views is not None and len(set(training.views.tolist())) > 1
        if labelled and training.views is not None:
            views, angles = labelled_views(training.views[picked])
        else:
            views, angles = clustered_views(_coarse(templates), people), None
        bands = side_by_side(lambda band: self._fit_band(templates, band, views), range(_BANDS), _THREADS)
        self.lit_, self.axes_, coordinates = map(np.array, zip(*bands, strict=True))
        leading = _leading(coordinates)
        self.view_axes_ = view_axes(leading, views)
        self.view_centres_ = class_means(leading @ self.view_axes_, views)
        self.means_ = np.array([class_means(band, views) for band in coordinates])
        coordinates -= self.means_[:, views]
        weights = (
            sharing(self.view_centres_, angles) if self.shared else np.eye(views.max() + 1, dtype=np.float32)
        )

        # Strangers' distances are measured on people whom a first fit has not seen.
        spared = (people % _SPARED == 0) & (people.max() + 1 >= LEAST_PEOPLE)
        self.directions_ = np.array(min(self.most_directions, max(round(0.7 * (people.max() + 1)), 1)))
        self._fit_strips(
            coordinates[:, ~spared],
            views[~spared],
            np.unique(people[~spared], return_inverse=True)[1],
            weights,
        )
        tried = spared if spared.any() else ~spared
        self._measure_strangers(coordinates[:, tried], views[tried], people[tried])
        self._fit_strips(coordinates, views, people, weights)
        return self

    def _band(self, templates: NDArray[Any], band: int) -> Floats:
        rows = templates[:, 2 * band : 2 * band + 2]
        rows = rows if len(self.channels) == rows.shape[3] else rows[:, :, :, list(self.channels)]
        return rows.reshape(len(rows), -1, rows.shape[-1])

    def _fit_band(self, templates: NDArray[Any], band: int, views: Labels) -> tuple[Any, Floats, Floats]:
        """Which cells are ever lit, the principal axes about each view's mean, and the walks' coordinates."""
        cells, sharpen = self._band(templates, band), sharpener(templates.shape[-1], self.sharpening)
        spread = cells[:: len(cells) // 500 + 1].std(axis=0, dtype=np.float32).mean(axis=1)
        lit = spread >= 0.15 * spread.mean()
        rows = (cells[:, lit].reshape(-1, len(sharpen)).astype(np.float32) @ sharpen).reshape(len(cells), -1)
        means = class_means(rows, views)
        rows -= means[views]
        # Subspace iteration from a fixed start (Halko, Martinsson and Tropp).
        basis: Floats = np.random.default_rng(0).standard_normal(
            (len(rows), self.components + 20), np.float32
        )
        for _ in range(2):
            basis = rows.T @ basis
            values, vectors = leading_eigenvectors(
                (basis.T @ basis).astype(np.float64), basis.shape[1], 1e-10
            )
            spanned = basis @ (vectors / np.sqrt(values)).astype(np.float32)
            basis = rows @ spanned
        turn = leading_eigenvectors(basis.T @ basis, self.components)[1]
        axes = np.zeros((*cells.shape[1:], self.components), np.float32)
        coordinates = np.zeros((len(rows), self.components), np.float32)
        axes[lit, :, : turn.shape[1]] = sharpen @ (spanned @ turn).reshape(
            int(lit.sum()), len(sharpen), turn.shape[1]
        )
        coordinates[:, : turn.shape[1]] = basis @ turn + (means @ spanned @ turn)[views]
        return lit, axes, coordinates

    def _strips(self) -> list[slice]:
        return [slice(max(top, 0), min(top + self.bands, _BANDS)) for top in range(1 - self.bands, _BANDS)]

    def _fit_strips(self, coordinates: Floats, views: Labels, people: Labels, weights: Floats) -> None:
        members = [
            np.eye(people.max() + 1, dtype=np.float32)[people[views == view]] for view in range(len(weights))
        ]
        self.counts_ = weights @ np.array([member.sum(axis=0) for member in members])

        def fit(strip: slice) -> tuple[Floats, Floats]:
            walks = [np.hstack(list(coordinates[strip][:, views == view])) for view in range(len(weights))]
            scatters = np.tensordot(weights, np.array([rows.T @ rows for rows in walks]), 1)
            sums = np.tensordot(
                weights, np.array([rows.T @ member for rows, member in zip(walks, members, strict=True)]), 1
            )
            size = scatters.shape[1]
            ridges = self.shrinkage * np.trace(scatters, axis1=1, axis2=2) / size + 1e-6
            scatters[:, range(size), range(size)] += ridges[:, None]
            regressions = np.linalg.solve(scatters, sums)
            return np.pad(
                regressions, ((0, 0), (0, self.bands * self.components - size), (0, 0))
            ), sums.swapaxes(1, 2) @ regressions

        self.regressions_, self.explained_ = map(
            np.array, zip(*side_by_side(fit, self._strips(), _THREADS), strict=True)
        )
        vars(self).pop("_pair_axes", None)

    def _measure_strangers(self, coordinates: Floats, views: Labels, people: Labels) -> None:
        count = len(self.view_centres_)
        rows = self._regressed(coordinates + self.means_[:, views], np.eye(count, dtype=np.float32)[views])
        self.strangers_ = np.full((count, count, 2), np.nan, np.float32)
        for a, b in combinations_with_replacement(range(count), 2):
            first, second = (np.flatnonzero(views == view)[:200] for view in (a, b))
            logs = self._logs(rows[first], rows[second], a, b)[people[first, None] != people[second]]
            if logs.size > 1:
                self.strangers_[a, b] = self.strangers_[b, a] = logs.mean(), logs.std() + 1e-6
        known = self.strangers_[~np.isnan(self.strangers_[..., 0])]
        np.copyto(
            self.strangers_, known.mean(axis=0) if known.size else (0, 1), where=np.isnan(self.strangers_)
        )

    def _regressed(self, coordinates: Floats, shares: Floats) -> Floats:
        """Shape (walks, strips, training people)."""
        rows = np.zeros((len(shares), len(self.regressions_), self.regressions_.shape[3]), np.float32)
        for view, share in enumerate(shares.T):
            own = np.flatnonzero(share)
            centred = (coordinates[:, own] - self.means_[:, view, None]) * share[own, None]
            for index, strip in enumerate(self._strips() if own.size else ()):
                joined = np.hstack(list(centred[strip]))
                rows[own, index] += joined @ self.regressions_[index, view, : joined.shape[1]]
        return rows

    def embed(self, templates: NDArray[Any]) -> Floats:
        """Each walk's share of each view, then its strips' regressions."""
        axes = [
            band[lit].reshape(-1, self.components) for band, lit in zip(self.axes_, self.lit_, strict=True)
        ]
        rows = []
        for block in in_blocks(templates, _ROWS_AT_ONCE):
            cells = (
                self._band(block, band)[:, lit].reshape(len(block), -1) for band, lit in enumerate(self.lit_)
            )
            coordinates = np.array(
                [band.astype(np.float32) @ onto for band, onto in zip(cells, axes, strict=True)]
            )
            shares = view_shares(_leading(coordinates) @ self.view_axes_, self.view_centres_)
            rows.append(np.hstack([shares, self._regressed(coordinates, shares).reshape(len(block), -1)]))
        return np.concatenate(rows)

    def looks(self, embedded: Floats) -> Labels:
        return np.asarray(embedded[:, : len(self.view_centres_)].argmax(axis=1))

    def compare(self, probes: Floats, gallery: Floats) -> Floats:
        distances, count = np.empty((len(probes), len(gallery)), np.float32), len(self.view_centres_)
        sides = [
            (rows[:, count:].reshape(len(rows), len(self.regressions_), -1), self.looks(rows))
            for rows in (probes, gallery)
        ]
        (probes, probe_views), (gallery, gallery_views) = sides
        for a, b in product(set(probe_views.tolist()), set(gallery_views.tolist())):
            mean, spread = self.strangers_[a, b]
            logs = self._logs(probes[probe_views == a], gallery[gallery_views == b], a, b)
            distances[np.ix_(probe_views == a, gallery_views == b)] = np.exp(
                np.clip((logs - mean) / spread, -60, 60)
            )
        return distances

    def _logs(self, first: Floats, second: Floats, a: int, b: int) -> Floats:
        """The weighted mean over the strips of the log cosine distance, in the LDA of views a and b."""
        logs = np.zeros((len(first), len(second)), np.float32)
        middles = np.array([(strip.start + strip.stop) / 2 for strip in self._strips()])
        weights = np.where((middles > 2.2) & (middles < 10.5), self.torso_weight, 1.0)
        weights[-1] = self.feet_weight
        for index, (axes, weight) in enumerate(
            zip(self._axes(min(a, b), max(a, b)), (weights / weights.sum()).tolist(), strict=True)
        ):
            logs += weight * np.log(
                1 + self.floor - unit(first[:, index] @ axes) @ unit(second[:, index] @ axes).T
            )
        return logs

    def _axes(self, a: int, b: int) -> Floats:
        known = vars(self).setdefault("_pair_axes", {})
        if (a, b) not in known:
            scale = 1 / np.sqrt(self.counts_[a] + self.counts_[b] + 1e-6)
            values, vectors = np.linalg.eigh(
                (self.explained_[:, a] + self.explained_[:, b]) * scale * scale[:, None]
            )
            kept = slice(-int(self.directions_), None)
            explained = np.clip(values[:, None, kept], 1e-4, 0.999)
            known[a, b] = scale[:, None] * vectors[:, :, kept] / np.sqrt(explained * (1 - explained))
        return np.asarray(known[a, b])


def _leading(coordinates: Floats) -> Floats:
    return np.hstack(list(coordinates[:, :, :_VIEW_COMPONENTS]))


def _coarse(templates: NDArray[Any]) -> Floats:
    """The moving edges of the legs, by column and direction, which turn most with the view."""
    legs = templates[:, 20:, :, -3:].sum(axis=1, dtype=np.float32)
    return legs.reshape(len(legs), -1)
