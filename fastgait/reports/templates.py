"""Templates and vector fields as images."""

from typing import Any

import numpy as np
from matplotlib.colors import hsv_to_rgb
from numpy.typing import NDArray


def coloured(vectors: NDArray[np.complexfloating], full: float) -> NDArray[np.floating]:
    """Direction as hue, length as brightness."""
    hue = np.angle(vectors) / (2 * np.pi) % 1
    return hsv_to_rgb(np.stack([hue, np.full_like(hue, 0.8), np.minimum(np.abs(vectors) / full, 1)], axis=-1))


def as_image(template: NDArray[Any]) -> NDArray[Any]:
    """Any template as something to look at. A last axis of directions becomes colour."""
    template = template.mean(axis=2) if template.ndim == 4 else template
    if template.ndim == 3 and template.shape[0] > 4:
        vectors = template @ np.exp(2j * np.pi * np.arange(template.shape[2]) / template.shape[2])
        return coloured(vectors, max(float(np.abs(vectors).max()), 1e-9) / 2)
    return template.reshape(-1, template.shape[-1])
