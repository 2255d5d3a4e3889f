"""Box features: how the object's tokens change across a box.

Whole objects of a class agree in this, with the head above the feet and the body between the
sides. Parts and groups do not. Mirroring changes nothing.
"""

import numpy as np
from numpy.typing import NDArray

from coloc_dist.recipes.dino import background
from coloc_dist.recipes.dino.constants import FEATURE_LEVEL, MIN_VARIANCE, OFF_OBJECT_WEIGHT, RIDGE
from coloc_dist.recipes.dino.tokens import PatchFeatures
from coloc_dist.recipes.interface import Arrays


def layout_features(features: PatchFeatures, class_model: Arrays, boxes: NDArray) -> NDArray:
    """`(boxes, 3, 384)`: the tokens' covariance with y, x² and y², from the middle of the box."""
    _, extent = features.heatmaps(class_model["directions"], class_model["origin"])
    on_object = extent > FEATURE_LEVEL * extent.max()
    weights = features.coverage(boxes) * (on_object + OFF_OBJECT_WEIGHT) + 1e-9
    weights = (weights / weights.sum(axis=1, keepdims=True))[:, None]
    rows, columns = features.grid
    centres = (np.indices(features.grid).reshape(2, -1)[::-1] + 0.5) / [[columns], [rows]]
    low, high = boxes[:, :2, None], boxes[:, 2:, None]
    x, y = ((centres - low) / np.maximum(high - low, 1e-6) - 0.5).swapaxes(0, 1)
    profiles = np.stack([y, x * x, y * y], axis=1)
    profiles -= (weights * profiles).sum(axis=2, keepdims=True)
    profiles /= np.sqrt((weights * profiles**2).sum(axis=2, keepdims=True) + MIN_VARIANCE)
    return (weights * profiles).astype(np.float32) @ features.tokens


def whitened(layouts: NDArray) -> NDArray:
    """`(boxes, 1152)`, in units of how much tokens vary in generic photos."""
    width = layouts.shape[-1]
    covariance = background.load().covariance + RIDGE * np.eye(width, dtype=np.float32)
    rows = layouts.reshape(-1, width) @ background.whitening(covariance)
    return rows.reshape(len(layouts), -1).astype(np.float16)
