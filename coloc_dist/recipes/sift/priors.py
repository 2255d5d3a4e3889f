"""Boxes and beliefs in them, from a map of saliency or motion or from other boxes."""

import cv2
import numpy as np
from numpy.typing import NDArray

from coloc_dist.boxes import area, iou

CUTS = (0.25, 0.5)  # shares of a map's peak at which its regions are outlined
MOST_REGIONS = 32  # the heaviest regions of a cut; a noisy map has thousands


def agreement(weights: NDArray, boxes: NDArray) -> NDArray:
    """The soft IoU of each box with a map in [0, 1]: its mean there, weighted by the box's size."""
    height, width = weights.shape
    covered = _cover(boxes[:, 1::2], height) @ weights * _cover(boxes[:, ::2], width)
    inside = covered.sum(axis=1)
    return inside / np.maximum(area(boxes) + weights.mean() - inside, 1e-9)


def _cover(intervals: NDArray, pixels: int) -> NDArray:
    """`(intervals, pixels)`: the length that each interval shares with each pixel."""
    return np.diff(np.clip(np.arange(pixels + 1) / pixels, intervals[:, :1], intervals[:, 1:]))


def regions(weights: NDArray) -> tuple[NDArray, NDArray]:
    """The boxes of a map's bright regions, and each one's share of the map. Never none."""
    boxes, shares = [], []
    for cut in CUTS:
        mask = (weights >= cut * weights.max()).astype(np.uint8)
        _, labels, found, _ = cv2.connectedComponentsWithStats(mask)
        mass = np.bincount(labels.ravel(), weights.ravel() + 1e-9)
        heaviest = 1 + np.argsort(-mass[1:], kind="stable")[:MOST_REGIONS]
        boxes.append(found[heaviest, :4])
        shares.append(mass[heaviest] / mass.sum())
    corners = np.vstack(boxes).reshape(-1, 2, 2).cumsum(axis=1)
    return (corners / weights.shape[::-1]).reshape(-1, 4), np.concatenate(shares)


def support(boxes: NDArray, others: NDArray, beliefs: NDArray) -> NDArray:
    """The belief that each box takes over from the others that it overlaps."""
    return (iou(boxes, others) * beliefs).max(axis=1)
