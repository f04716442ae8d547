"""Both papers' whole pipelines in plain NumPy and SciPy, from masks at 25 fps to distances.

They follow the table in docs/methods.md, and share no code with fastgait.
"""

import numpy as np
from scipy import linalg, ndimage

from . import references

HEIGHT, WIDTH, FLOW_WIDTH = 128, 100, 88


def normalised(masks):
    """Each frame's box at 128 rows, with its centroid on the middle column. Figures are only enlarged."""
    frames = []
    for mask in masks:
        rows, columns = np.nonzero(mask)
        step = (np.ptp(rows) + 1) / HEIGHT
        down = rows.min() - 0.5 + (np.arange(HEIGHT) + 0.5) * step
        across = columns.mean() + (np.arange(WIDTH) - (WIDTH - 1) / 2) * step
        frames.append(
            ndimage.map_coordinates(255.0 * mask, np.meshgrid(down, across, indexing="ij"), order=1)
        )
    return np.floor(np.array(frames) + 0.5).astype(np.uint8)


def lower_half(frames):
    counts = frames[:, HEIGHT // 2 :].sum(axis=(1, 2)) / 255
    return counts - counts.mean()


def period_by_minima(signal):
    """In frames: twice the median distance between minima, each at the foot of a parabola."""
    smooth = ndimage.convolve1d(signal, np.array([1, 4, 6, 4, 1]) / 16, mode="nearest")
    minima = []
    for frame in range(1, len(smooth) - 1):
        before, own, after = smooth[frame - 1 : frame + 2]
        if own < min(before, after, 0):
            minima.append(frame + (before - after) / (2 * (before - 2 * own + after)))
    return 2 * np.median(np.diff(minima))


def period_by_maximum_entropy(signal, order=10):
    """In frames: two steps, at the peak of Burg's spectrum."""
    forward, backward, taps = signal[1:], signal[:-1], np.ones(1)
    for _ in range(order):
        reflection = -2 * forward @ backward / (forward @ forward + backward @ backward)
        taps = np.r_[taps, 0] + reflection * np.r_[0, taps[::-1]]
        forward, backward = (forward + reflection * backward)[1:], (backward + reflection * forward)[:-1]
    frequencies = np.linspace(1 / 25, 1 / 8, 256)
    return 2 / frequencies[np.abs(np.polyval(taps, np.exp(2j * np.pi * frequencies))).argmin()]


def whole_cycles(count, period):
    """The frames of as many whole cycles as fit, from the middle of the walk."""
    length = (count + 0.5) // period * period
    start = (count - 1 - length) / 2
    return np.array([frame for frame in range(count) if start <= frame < start + length])


def prw_gei(masks):
    """The PRW paper's section III. Each pixel counts the frames of one cycle in which it is kept."""
    frames = normalised(masks)
    period = period_by_minima(lower_half(frames))
    silhouettes = frames[whole_cycles(len(frames), period)] > 127
    steps = 4 * np.array([references.poisson(silhouette) for silhouette in silhouettes])  # equation 1
    return (silhouettes & (references.psi(steps) <= 160)).mean(axis=0) * period


def on_the_box(frame):
    columns = np.nonzero(frame > 127)[1]
    shift = (WIDTH - 1 - columns.min() - columns.max()) / 2
    return np.floor(ndimage.shift(frame.astype(float), (0, shift), order=1) + 0.5).astype(np.uint8)


def motion_descriptors(masks, optical_flow):
    """The flow paper's section 2: the MII, and the MDIs for right, left and up."""
    frames = normalised(masks)
    used = whole_cycles(len(frames), period_by_maximum_entropy(lower_half(frames)))
    margin = (WIDTH - FLOW_WIDTH) // 2
    figures = np.array([on_the_box(frame) for frame in frames[used[0] : used[-1] + 2]])[:, :, margin:-margin]
    inside, pairs = (figures[:-1] > 127) | (figures[1:] > 127), len(figures) - 1
    return references.histograms(optical_flow(figures), inside, np.full(pairs, 1 / pairs), np.ones(pairs))[:4]


def brox_flow(frames, smoothness=0.1, slope_weight=2.0):
    """Brox et al. (ECCV 2004): constant grey levels and slopes, and a smooth field, under L1 penalties."""
    pyramid = [frames / 255]
    for _ in range(3):
        pyramid.append(ndimage.gaussian_filter(pyramid[-1], (0, 1, 1))[:, ::2, ::2])
    flow = np.zeros((2, len(frames) - 1, *pyramid[-1].shape[1:]))
    for level in reversed(pyramid):
        grid = np.indices(level[1:].shape, float)
        if flow.shape != (2, *level[1:].shape):
            flow = np.array([2 * _sampled(part, [grid[0], grid[1] / 2, grid[2] / 2]) for part in flow])
        for _ in range(5):
            warped = _sampled(level[1:], [grid[0], grid[1] + flow[0], grid[2] + flow[1]])
            flow = _refined(flow, level[:-1], warped, smoothness, slope_weight)
    return np.stack([flow[1], flow[0]], axis=-1)


def _sampled(images, places):
    return ndimage.map_coordinates(images, places, order=1, mode="nearest")


def _slopes(images):
    return np.array(np.gradient(images, axis=(-2, -1)))


def _refined(start, first, warped, smoothness, slope_weight):
    """Jacobi sweeps on the Euler-Lagrange equations, linearised about the flow `start`."""
    grey = np.array([[*_slopes(warped), warped - first]])
    slope = np.array([[*_slopes(b), b - a] for a, b in zip(_slopes(first), _slopes(warped), strict=True)])
    terms = np.concatenate([grey, np.sqrt(slope_weight) * slope])
    tensor = np.einsum("ti...,tj...->ij...", terms, terms)
    flow, cross = start.copy(), np.array([[[0.0, 1, 0], [1, 0, 1], [0, 1, 0]]])
    for _ in range(3):
        change = np.concatenate([flow - start, np.ones_like(flow[:1])])
        data = tensor / np.sqrt(np.einsum("i...,ij...,j...->...", change, tensor, change) + 1e-4)
        stiffness = smoothness / np.sqrt(np.square(_slopes(flow)).sum(axis=(0, 1)) + 1e-2)
        around = ndimage.convolve(stiffness, cross, mode="nearest")
        for _ in range(8):
            for own, other in (0, 1), (1, 0):
                pull = stiffness * ndimage.convolve(flow[own], cross, mode="nearest")
                pull += ndimage.convolve(stiffness * flow[own], cross, mode="nearest")
                push = data[own, own] * start[own] - data[own, other] * (flow - start)[other] - data[own, 2]
                flow[own] = (pull / 2 + push) / ((4 * stiffness + around) / 2 + data[own, own])
    return flow


def discriminant_space(gallery, people, dimension):
    """The PRW paper's equations 6 to 10: a function that takes templates into LDA's space."""
    rows = gallery.reshape(len(gallery), -1).astype(float)
    components = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)[2][:dimension].T
    y = rows @ components
    own_means = np.array([y[people == person].mean(axis=0) for person in people])
    between, within = own_means - y.mean(axis=0), y - own_means
    vectors = linalg.eigh(between.T @ between, within.T @ within)[1][:, 1 - len(set(people)) :]
    vectors /= np.linalg.norm(vectors, axis=0)
    return lambda templates: templates.reshape(len(templates), -1) @ (components @ vectors)


def distances(gallery, people, probes, dimension):
    """Equation 11: from each probe to each person's mean."""
    project = discriminant_space(gallery, people, dimension)
    means = np.array([gallery[people == person].mean(axis=0) for person in np.unique(people)])
    return np.linalg.norm(project(probes)[:, None] - project(means), axis=2)


def fused_distances(gallery, people, probes, dimension, fusion_lambda=0.5):
    """The flow paper's section 3 and equation 1, for descriptors of shape (walks, 4, H, W)."""
    total, walks = 0, np.concatenate([gallery, probes])
    for part, weight in enumerate([fusion_lambda, *[1 - fusion_lambda] * 3]):
        found = distances(gallery[:, part], people, walks[:, part], dimension)
        between_people = found[: len(gallery)][people[:, None] != np.unique(people)].mean()
        total += weight * found[len(gallery) :] / between_people
    return total
