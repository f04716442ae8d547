"""Match across views: in each strip, an LDA for each pair of views, with a projection for each side.

Let m hold the training people's sums at a view, and S the scatter of its walks. LDA on [x, 0] and [0, x]
has a block-diagonal total scatter, so its directions lie in the span of S⁻¹m for each view alone. A walk is
therefore embedded once, as its ridge regression onto the training people, and a pair of views then needs
only an eigenproblem as small as the number of those people.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement, product
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..threads import side_by_side
from .algebra import Classes, Floats, class_means, in_blocks, unit
from .bands import BANDS, band_of, principal_axes
from .matcher import Matcher, Training
from .views import sharing, training_views, view_axes, view_shares

_VIEW_COMPONENTS = 40
_LEAST_SPREAD = 0.15  # a cell that varies by less than this share of the average is not used
_ROWS_AT_ONCE = 512
_THREADS = 4  # each holds a band of every walk
LEAST_PEOPLE = 12  # with fewer, none can be spared to measure what a stranger's distance is
_SPARED = 4  # one person in this many
# A training person's share of their own walk is over this many times the next; a stranger's seldom reaches 3.
_OWN_WALK = 3.5
_COHORT, _NEAREST_SHARE = 200, 0.15  # training walks kept at each view, and how many of them count as near


class Walks(NamedTuple):
    """Coordinates (bands, walks, components) about each view's mean, with each walk's weight in the fit."""

    coordinates: Floats
    views: Classes
    people: Classes
    weights: Floats

    def only(self, kept: NDArray[np.bool_]) -> "Walks":
        return Walks(self.coordinates[:, kept], self.views[kept], self.people[kept], self.weights[kept])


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
    simulated_weight: float = 0.4  # of a simulated walk against a real one
    # A gallery walk that lies near many training people would attract strangers. It loses this much of that.
    hubness: float = 0.5

    def fit(self, training: Training, simulated: Training | None = None) -> Self:
        """`simulated` people join the real ones, at the views that `training_views` numbers."""
        templates, people = training.templates, training.people
        views, angles = training_views(training)

        def fit_band(band: int) -> tuple[Any, Floats, Floats]:
            cells = band_of(templates, band, self.channels)
            return principal_axes(cells, views, self.components, self.sharpening, _LEAST_SPREAD)

        bands = side_by_side(fit_band, range(BANDS), _THREADS)
        self.lit_, self.axes_, coordinates = map(np.array, zip(*bands, strict=True))
        leading = _leading(coordinates)
        self.view_axes_ = view_axes(leading, views)
        self.view_centres_ = class_means(leading @ self.view_axes_, views)
        self.means_ = np.array([class_means(band, views) for band in coordinates])
        real = Walks(coordinates - self.means_[:, views], views, people, np.ones(len(people), np.float32))
        extra = self._simulated(simulated, int(people.max()) + 1) if simulated else real.only(people < 0)
        shares = (
            sharing(self.view_centres_, angles) if self.shared else np.eye(views.max() + 1, dtype=np.float32)
        )
        classes = people.max() + 1 + len(np.unique(extra.people))
        self.directions_ = np.array(min(self.most_directions, max(round(0.7 * classes), 1)))

        # Strangers' distances are measured on people whom a first fit has not seen.
        spared = (people % _SPARED == 0) & (people.max() + 1 >= LEAST_PEOPLE)
        self._fit_people(real.only(~spared), extra, shares)
        self._measure_strangers(real.only(spared if spared.any() else ~spared))
        self._fit_people(real, extra, shares)
        return self

    def _simulated(self, simulated: Training, first_person: int) -> Walks:
        """About their own means: how simulated people differ from real ones says nothing of anyone."""
        views, coordinates = np.asarray(simulated.views), self._coordinates(simulated.templates)
        coordinates -= np.array([class_means(band, views) for band in coordinates])[:, views]
        weights = np.full(len(views), self.simulated_weight, np.float32)
        return Walks(coordinates, views, simulated.people + first_person, weights)

    def _fit_people(self, real: Walks, simulated: Walks, shares: Floats) -> None:
        self._fit_strips(Walks(*(np.hstack(both) for both in zip(real, simulated, strict=True))), shares)
        order = np.random.default_rng(0).permutation(len(real.views))
        kept = np.zeros(len(order), bool)
        for view in range(len(shares)):
            kept[order[real.views[order] == view][:_COHORT]] = True
        self.cohort_, self.cohort_views_ = self._at_known_views(real.only(kept)), real.views[kept]

    def _strips(self) -> list[slice]:
        return [slice(max(top, 0), min(top + self.bands, BANDS)) for top in range(1 - self.bands, BANDS)]

    def _fit_strips(self, walks: Walks, shares: Floats) -> None:
        """Row v of `shares` holds the weight of each view's walks in the fit for view v."""
        people, roots = np.unique(walks.people, return_inverse=True)[1], np.sqrt(walks.weights)[:, None]
        at_views = [walks.views == view for view in range(len(shares))]
        members = [np.eye(people.max() + 1, dtype=np.float32)[people[own]] * roots[own] for own in at_views]
        self.counts_ = shares @ np.array([np.square(member).sum(axis=0) for member in members])

        def fit(strip: slice) -> tuple[Floats, Floats]:
            joined = [np.hstack(list(walks.coordinates[strip][:, own])) * roots[own] for own in at_views]
            scatters = np.tensordot(shares, np.array([rows.T @ rows for rows in joined]), 1)
            sums = np.tensordot(
                shares, np.array([rows.T @ member for rows, member in zip(joined, members, strict=True)]), 1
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

    def _at_known_views(self, walks: Walks) -> Floats:
        shares = np.eye(len(self.view_centres_), dtype=np.float32)[walks.views]
        return self._regressed(walks.coordinates + self.means_[:, walks.views], shares)

    def _measure_strangers(self, walks: Walks) -> None:
        count, rows, views, people = (
            len(self.view_centres_),
            self._at_known_views(walks),
            walks.views,
            walks.people,
        )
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

    def _coordinates(self, templates: NDArray[Any]) -> Floats:
        found = np.empty((BANDS, len(templates), self.components), np.float32)
        for band, (lit, axes) in enumerate(zip(self.lit_, self.axes_, strict=True)):
            onto = axes[lit].reshape(-1, self.components)
            cells = band_of(templates, band, self.channels)[:, lit].reshape(len(templates), len(onto))
            found[band] = cells.astype(np.float32) @ onto
        return found

    def embed(self, templates: NDArray[Any]) -> Floats:
        """Each walk's share of each view, then its strips' regressions."""
        rows = []
        for block in in_blocks(templates, _ROWS_AT_ONCE):
            coordinates = self._coordinates(block)
            shares = view_shares(_leading(coordinates) @ self.view_axes_, self.view_centres_)
            rows.append(np.hstack([shares, self._regressed(coordinates, shares).reshape(len(block), -1)]))
        return np.concatenate(rows)

    def was_trained_on(self, embedded: Floats) -> NDArray[np.bool_]:
        """Whether each walk regresses onto one training person, as their own walks do."""
        rows = embedded[:, len(self.view_centres_) :].reshape(len(embedded), len(self.regressions_), -1)
        shares = rows.mean(axis=1)
        second, first = np.sort(shares)[:, -2:].T
        return np.asarray(first > _OWN_WALK * np.maximum(second, 0))

    def _views(self, embedded: Floats) -> Classes:
        return np.asarray(embedded[:, : len(self.view_centres_)].argmax(axis=1))

    def compare(self, probes: Floats, gallery: Floats) -> Floats:
        distances, count = np.empty((len(probes), len(gallery)), np.float32), len(self.view_centres_)
        sides = [
            (rows[:, count:].reshape(len(rows), len(self.regressions_), -1), self._views(rows))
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
        """From walks at view a to walks at view b, less the second's nearness to the cohort at view a."""
        cohort = self.cohort_[self.cohort_views_ == a]
        logs, to_cohort = np.split(
            self._raw_logs(np.concatenate([first, cohort]), second, a, b), [len(first)]
        )
        if len(cohort):
            nearest = max(round(_NEAREST_SHARE * len(cohort)), 1)
            logs -= self.hubness * np.partition(to_cohort, nearest - 1, axis=0)[:nearest].mean(axis=0)
        return logs

    def _raw_logs(self, first: Floats, second: Floats, a: int, b: int) -> Floats:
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
