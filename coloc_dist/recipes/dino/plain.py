"""Plain areas, such as sky or a white backdrop, whose tokens echo the object next to them."""

import cv2
import numpy as np
from numpy.typing import NDArray

PLAIN = 5  # 8-bit CIELAB levels between neighbouring cells; more crosses faint outlines


def plain_cells(colours: NDArray) -> NDArray:
    """`(height, width)`: a number shared by the cells of one edgeless area, and 0 at edges."""
    contrast = cv2.morphologyEx(colours, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
    strongest = np.maximum(np.maximum(contrast[..., 0], contrast[..., 1]), contrast[..., 2])
    return cv2.connectedComponents((strongest <= PLAIN).astype(np.uint8), connectivity=4)[1]


def plain_patches(cells: NDArray, side: int) -> NDArray:
    """`(patches,)`: the area that fills a patch of `side` cells, but for one cell, or 0."""
    rows, columns = cells.shape[0] // side, cells.shape[1] // side
    inside = cells.reshape(rows, side, columns, side).swapaxes(1, 2).reshape(rows * columns, -1)
    areas = inside.max(axis=1)
    return areas * ((inside != areas[:, None]).sum(axis=1) <= 1)


def without_echo(response: NDArray, areas: NDArray) -> NDArray:
    """An area without an edge is all object or all background: cap it at its mean response."""
    numbers = areas.ravel()
    totals = np.bincount(numbers, np.maximum(response.ravel(), 0))
    caps = (totals / np.maximum(np.bincount(numbers), 1)).astype(np.float32)
    caps[0] = np.inf
    return np.minimum(response, caps[areas])
