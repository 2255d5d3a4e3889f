"""Box features: what a box shows, and how that changes across it.

Whole objects of a class agree in the second, their layout, with the head above the feet and the
body between the sides. Parts and groups do not. Mirroring changes nothing.
"""

import numpy as np
from numpy.typing import NDArray

from coloc_dist.recipes.dino import background
from coloc_dist.recipes.dino.constants import MIN_VARIANCE
from coloc_dist.recipes.dino.tokens import PatchFeatures


def box_features(features: PatchFeatures, boxes: NDArray) -> NDArray:
    """`(boxes, 4, 384)`: the middle's mean token, and the tokens' covariance with y, x² and y²."""
    x, y = features.positions(boxes).transpose(2, 0, 1)
    weights = features.coverage(boxes)[:, None] + np.float32(1e-9)
    weights /= weights.sum(axis=2, keepdims=True)
    middle = weights * np.exp(-x * x - y * y)[:, None]
    profiles = np.stack([y, x * x, y * y], axis=1)
    profiles -= (weights * profiles).sum(axis=2, keepdims=True)
    profiles /= np.sqrt((weights * profiles**2).sum(axis=2, keepdims=True) + MIN_VARIANCE)
    rows = np.hstack([middle / middle.sum(axis=2, keepdims=True), weights * profiles])
    pooled = rows.reshape(-1, x.shape[1]) @ features.tokens
    return pooled.reshape(len(boxes), 4, -1).astype(np.float16)


def appearances(features: NDArray) -> NDArray:
    """`(boxes, 384)`: whitened, and at unit length."""
    rows = (features[:, 0] - background.load().mean) @ background.generic_whitening()
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float16)


def layouts(features: NDArray) -> NDArray:
    """`(boxes, 1152)`, in units of how much tokens vary in generic photos."""
    rows = features[:, 1:].reshape(-1, features.shape[2]) @ background.generic_whitening()
    return rows.reshape(len(features), -1).astype(np.float16)
