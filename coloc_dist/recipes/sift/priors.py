"""Belief in a box from a map of saliency or motion."""

import cv2
import numpy as np
from numpy.typing import NDArray

from coloc_dist.boxes import area

MOTION_CUTS = (0.25, 0.5)  # shares of the strongest motion at which moving regions are outlined


def agreement(weights: NDArray, boxes: NDArray) -> NDArray:
    """The soft IoU of each box with a map in [0, 1]: its mean there, weighted by the box's size."""
    height, width = weights.shape
    sums = cv2.integral(weights.astype(np.float32)) / weights.size
    corners = (boxes * [width, height, width, height]).reshape(-1, 2, 2)
    low = np.minimum(corners.astype(int), [width - 1, height - 1])
    # An integral image is bilinear between its samples.
    (x, y), (s, t) = low.transpose(2, 1, 0), (corners - low).transpose(2, 1, 0)
    x, s, y, t = x[None], s[None], y[:, None], t[:, None]
    at = (1 - t) * ((1 - s) * sums[y, x] + s * sums[y, x + 1])
    at += t * ((1 - s) * sums[y + 1, x] + s * sums[y + 1, x + 1])
    inside = at[1, 1] - at[0, 1] - at[1, 0] + at[0, 0]
    return inside / np.maximum(area(boxes) + sums[-1, -1] - inside, 1e-9)


def moving_boxes(motion: NDArray) -> NDArray:
    """The box of each moving region, and of all of them, for a map whose peak is 1."""
    found = []
    for cut in MOTION_CUTS:
        mask = (motion >= cut).astype(np.uint8)
        found += [*cv2.connectedComponentsWithStats(mask)[2][1:, :4], cv2.boundingRect(mask)]
    boxes = np.array(found, np.float32)
    boxes[:, 2:] += boxes[:, :2]
    return boxes / np.tile(motion.shape[::-1], 2)
