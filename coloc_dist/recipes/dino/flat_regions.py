"""Flat regions, such as sky or a white backdrop, whose tokens resemble the object next to them."""

import cv2
import numpy as np
from numpy.typing import NDArray

from coloc_dist.recipes.dino.constants import FLAT_CONTRAST


def flat_regions(colours: NDArray, side: int) -> NDArray:
    """`(patches,)`: the edgeless region that fills all, or all but one, of a patch's cells, or 0.

    `colours` has `side` × `side` cells for each patch.
    """
    contrast = cv2.morphologyEx(colours, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
    strongest = np.maximum(np.maximum(contrast[..., 0], contrast[..., 1]), contrast[..., 2])
    _, cells = cv2.connectedComponents((strongest <= FLAT_CONTRAST).view(np.uint8), connectivity=4)
    rows, columns = cells.shape[0] // side, cells.shape[1] // side
    inside = cells.reshape(rows, side, columns, side).swapaxes(1, 2).reshape(rows * columns, -1)
    labels = inside.max(axis=1)
    return labels * ((inside != labels[:, None]).sum(axis=1) <= 1)


def suppress_halo(heatmap: NDArray, labels: NDArray) -> NDArray:
    """A flat region is all object or all background, so cap it at its mean response."""
    totals = np.bincount(labels, np.maximum(heatmap, 0))
    caps = (totals / np.maximum(np.bincount(labels), 1)).astype(np.float32)
    caps[0] = np.inf
    return np.minimum(heatmap, caps[labels])
