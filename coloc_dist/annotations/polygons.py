"""Masks as polygons. Points are `(points, 2)` of x and y, on the corners of pixels."""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from coloc_dist.masks import Mask

SPECK = 0.005
"""Parts and holes under this share of the largest part's area are left out."""
MOST_RINGS = 32
"""Parts and holes of a mask. It bounds the cost of a speckled one."""
ROUGHNESS = 0.005
"""The share of a ring's length by which simplifying may move it, so small ones keep their shape."""


def rings(mask: Mask, tolerance: float = 1.0) -> list[NDArray]:
    """The outlines of a mask's parts and holes, the largest first, within `tolerance` pixels.

    >>> rings(Mask(np.ones((1, 2), bool), x0=5, y0=3))[0].tolist()
    [[5, 3], [5, 4], [7, 4], [7, 3]]
    """
    # OpenCV traces through the cells of a grid, so it is given the grid of the pixels' corners.
    padded = np.pad(mask.pixels, 1)
    corners = padded[1:, 1:] | padded[1:, :-1] | padded[:-1, 1:] | padded[:-1, :-1]
    contours, _ = cv2.findContours(
        corners.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=(mask.x0, mask.y0)
    )
    largest = sorted(contours, key=cv2.contourArea, reverse=True)[:MOST_RINGS]
    return [
        _simplified(contour, tolerance).reshape(-1, 2)
        for contour in largest
        if cv2.contourArea(contour) >= SPECK * cv2.contourArea(largest[0])
    ]


def _simplified(contour: NDArray, tolerance: float) -> NDArray:
    tolerance = min(tolerance, ROUGHNESS * cv2.arcLength(contour, closed=True))
    simple = cv2.approxPolyDP(contour, tolerance, closed=True)
    return simple if len(simple) >= 4 else contour


def polygon(mask: Mask) -> NDArray:
    """One polygon for a mask that is not empty.

    Each further ring is joined in at the nearest point, by a path there and back that has no area.
    """
    joined, *others = rings(mask)
    for ring in others:
        distances, nearest = KDTree(joined).query(ring)
        start = distances.argmin()
        at = nearest[start]
        joined = np.concatenate([joined[: at + 1], ring[start:], ring[: start + 1], joined[at:]])
    return joined
