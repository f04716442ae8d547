"""The camera's view of a walk: which views training has, how they are related, and which a new walk shows."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .algebra import Classes, Floats, class_means, euclidean
from .matcher import Training

_NEIGHBOUR, _MIRROR = 0.15, 0.15  # the weights with which other views join a view's own fit
_NEAR_DEGREES = 23
_MOST_CLUSTERS, _WALKS_A_CLUSTER = 11, 5  # of each person


def training_views(training: Training) -> tuple[Classes, Floats | None]:
    """Each walk's view, by its label or else by clustering, and the views' angles if the labels give them."""
    if training.views is not None and len(set(training.views.tolist())) > 1:
        return _labelled_views(training.views)
    # The moving edges of the legs, by column and direction, turn most with the view.
    legs = training.templates[:, 20:, :, -3:].sum(axis=1, dtype=np.float32)
    return _clustered_views(legs.reshape(len(legs), -1), training.people), None


def _labelled_views(names: NDArray[Any]) -> tuple[Classes, Floats | None]:
    unique, views = np.unique(names, return_inverse=True)
    numeric = all(re.fullmatch(r"\d{1,3}", str(name)) for name in unique)
    return views, unique.astype(float) if numeric else None


def _clustered_views(features: Floats, people: Classes) -> Classes:
    """Views for walks that have no labels: k-means on how each differs from its person's mean."""
    count = int(np.clip(np.median(np.bincount(people)) // _WALKS_A_CLUSTER, 1, _MOST_CLUSTERS))
    rows = features - class_means(features, people)[people]
    # Quantiles along the widest direction, which is the turn from head-on to the side, make the start.
    along = rows @ np.linalg.eigh(rows.T @ rows)[1][:, -1]
    views = np.argsort(np.argsort(along)) * count // len(rows)
    for _ in range(30):
        views = np.unique(euclidean(rows, class_means(rows, views)).argmin(axis=1), return_inverse=True)[1]
    return views


def sharing(means: Floats, angles: Floats | None) -> Floats:
    """Row v holds the weight of each view's walks in the fit for view v.

    From opposite sides of the side view, at θ and 180° - θ, a silhouette is nearly the same.
    """
    weights = np.eye(len(means))
    if angles is None:
        nearest = np.argsort(euclidean(means, means), axis=1)[:, 1:3]
        np.put_along_axis(weights, nearest, _NEIGHBOUR, axis=1)
    else:
        gaps = np.abs(angles[:, None] - angles)
        weights[(gaps > 0) & (gaps < _NEAR_DEGREES)] += _NEIGHBOUR
        weights += np.where(np.abs(angles[:, None] + angles - 180) < 1, _MIRROR, 0) @ weights
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


def view_axes(features: Floats, views: Classes) -> Floats:
    """LDA's directions, along which each view's walks have unit spread."""
    means = class_means(features, views)
    residuals = (features - means[views]).astype(np.float64)
    within = residuals.T @ residuals / len(residuals)
    shrinkage = 0.01 + len(within) / len(residuals)
    within[np.diag_indices_from(within)] += shrinkage * np.trace(within) / len(within) + 1e-9
    whitening = np.linalg.inv(np.linalg.cholesky(within)).T
    return np.asarray(whitening @ np.linalg.qr(((means[1:] - means[0]) @ whitening).T)[0], np.float32)


def view_shares(placed: Floats, centres: Floats) -> Floats:
    """Shape (walks, views): where each walk lies between the two views nearest to it."""
    shares, rows = np.zeros((len(placed), len(centres)), np.float32), np.arange(len(placed))
    if len(centres) == 1:
        return shares + 1
    first, second = np.argsort(euclidean(placed, centres), axis=1)[:, :2].T
    line = centres[second] - centres[first]
    along = np.einsum("ij,ij->i", placed - centres[first], line) / np.maximum(
        np.einsum("ij,ij->i", line, line), 1e-9
    )
    shares[rows, second] = np.clip(along, 0, 0.499)
    shares[rows, first] = 1 - shares[rows, second]
    return shares
