"""Plain NumPy and SciPy versions of the kernels: oracles for the tests, and peers for the benchmarks."""

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import spsolve


def neighbour_pairs(mask):
    """The indices, among the mask's pixels in reading order, of each pair that shares a side."""
    index = np.cumsum(mask, dtype=np.int32).reshape(mask.shape) - 1
    across, down = mask[:, :-1] & mask[:, 1:], mask[:-1] & mask[1:]
    return np.r_[index[:, :-1][across], index[:-1][down]], np.r_[index[:, 1:][across], index[1:][down]]


def laplacian(mask):
    first, second = neighbour_pairs(mask)
    size = int(mask.sum())
    links = sparse.coo_matrix((np.ones(len(first)), (first, second)), (size, size))
    return (4 * sparse.eye(size) - links - links.T).tocsc()


def poisson(mask):
    field = np.zeros(mask.shape)
    if mask.any():
        field[mask] = spsolve(laplacian(mask), np.ones(mask.sum()))
    return field


def psi(fields):
    padded = np.pad(fields, ((0, 0), (1, 1), (1, 1)))
    across, down = padded[:, 1:-1, 2:] - padded[:, 1:-1, :-2], padded[:, 2:, 1:-1] - padded[:, :-2, 1:-1]
    inside = fields > 0
    logs = np.log(np.where(inside, fields + 0.25 * (across * across + down * down), 1))
    low = np.where(inside, logs, 99).min(axis=(1, 2), keepdims=True)
    high = np.where(inside, logs, -99).max(axis=(1, 2), keepdims=True)
    return (logs - low) * (255 / np.maximum(high - low, 1e-3)) * inside


def histograms(flow, inside, weights, floors):
    padded = np.pad(np.moveaxis(flow, 3, 0), ((0, 0), (0, 0), (1, 1), (1, 1)), mode="edge")
    rows = padded[:, :, :-2] + padded[:, :, 2:] + 2 * padded[:, :, 1:-1]
    dx, dy = (rows[..., :-2] + rows[..., 2:] + 2 * rows[..., 1:-1]) / 16
    moving = inside & (dx * dx + dy * dy >= floors[:, None, None] ** 2)
    bins = inside & ~moving, moving & (dx > 0), moving & (dx < 0), moving & (dy < 0), moving & (dy > 0)
    return np.array([np.tensordot(weights, hits, 1) for hits in bins])


def edge_histograms(frames, weights, directions):
    count, height, width = frames.shape
    small = np.pad(
        frames.reshape(count, height // 2, 2, width // 2, 2).mean(axis=(2, 4)) / 255, ((0, 0), (2, 2), (2, 2))
    )
    smooth = ndimage.convolve(small, np.outer([1, 2, 1], [1, 2, 1])[None] / 16, mode="constant")
    down, across = (2 * slope[:, 2:-2, 2:-2] for slope in np.gradient(smooth, axis=(1, 2)))
    place = np.arctan2(down, across)[..., None] / (2 * np.pi) * directions - np.arange(directions)
    shares = np.maximum(1 - np.abs((place + directions / 2) % directions - directions / 2), 0)
    return np.tensordot(weights, np.hypot(down, across)[..., None] * shares, 1)


def warped_pair(image, flow):
    """Two frames between which `flow` is exact."""
    rows, columns = np.indices(image.shape)
    first = ndimage.map_coordinates(
        image.astype(float), [rows + flow[..., 1], columns + flow[..., 0]], order=1, mode="nearest"
    )
    return np.array([first.round(), image], np.uint8)
