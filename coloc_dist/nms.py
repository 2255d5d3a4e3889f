"""Greedy non-maximum suppression, and its softer relatives."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from coloc_dist.boxes import Boxes
from coloc_dist.kernels import kernel


def nms(xyxy: NDArray, scores: NDArray, threshold: float) -> NDArray:
    """The indices of the boxes kept, best first. Of equal scores, the earlier box counts as better.

    A box is dropped if its IoU with a better, kept box exceeds `threshold`.
    """
    order = np.argsort(-scores, kind="stable")
    return order[_kept(xyxy[order], threshold)]


@kernel(error_model="numpy")
def _kept(xyxy: NDArray, threshold: float) -> NDArray:
    kept = np.ones(len(xyxy), np.bool_)
    for i in range(len(xyxy)):
        if kept[i]:
            for j in range(i + 1, len(xyxy)):
                shared, area, other = _areas(xyxy, i, j)
                kept[j] &= shared / max(area + other - shared, 1e-12) <= threshold
    return kept


def vote(boxes: Boxes, threshold: float, voters: float) -> Boxes:
    """Box voting: NMS, and then each kept box is the mean of those within an IoU of `voters`."""
    kept = nms(boxes.xyxy, boxes.score, threshold)
    means = _means(boxes.xyxy, boxes.score.astype(float) ** 2 + 1e-12, kept, voters)
    return replace(boxes[kept], xyxy=means)


@kernel(error_model="numpy")
def _means(xyxy: NDArray, weights: NDArray, kept: NDArray, voters: float) -> NDArray:
    means = np.zeros((len(kept), 4))
    for row, i in enumerate(kept):
        total = 0.0
        for j in range(len(xyxy)):
            shared, area, other = _areas(xyxy, i, j)
            if i == j or shared > voters * (area + other - shared):
                means[row] += weights[j] * xyxy[j]
                total += weights[j]
        means[row] /= total
    return means


@kernel(error_model="numpy")
def discount_nested(xyxy: NDArray, scores: NDArray) -> NDArray:
    """For boxes in falling order of score: a part or a group of a better box is less likely right.

    It keeps 1 - that box's score × (their overlap / the smaller area)³ of its own.
    """
    discounted = np.empty(len(scores))
    for i in range(len(xyxy)):
        doubt = 0.0
        for j in range(i):
            shared, area, other = _areas(xyxy, i, j)
            doubt = max(doubt, scores[j] * (shared / max(min(area, other), 1e-12)) ** 3)
        discounted[i] = scores[i] * (1 - doubt)
    return discounted


@kernel(error_model="numpy")
def discount_rivals(
    xyxy: NDArray, scores: NDArray, classes: NDArray, offsets: NDArray, threshold: float
) -> NDArray:
    """An object has one class. A box that overlaps a better one of another class falls under 0.5.

    It gets the probability that it is right, given that not both are. `offsets` part the images.
    """
    left = scores.copy()
    for image in range(len(offsets) - 1):
        start, end = offsets[image], offsets[image + 1]
        order = start + np.argsort(-scores[start:end], kind="mergesort")
        for place, i in enumerate(order):
            for j in order[:place]:
                shared, area, other = _areas(xyxy, i, j)
                if classes[i] != classes[j] and shared > threshold * (area + other - shared):
                    alone = scores[i] * (1 - left[j]) / (1 + 1e-6 - scores[i] * left[j])
                    left[i] = min(left[i], alone)
    return left


@kernel(error_model="numpy")
def crowding(xyxy: NDArray, scores: NDArray, offsets: NDArray) -> NDArray:
    """For each box, the highest score × IoU of another box in its image."""
    found = np.zeros(len(scores))
    for image in range(len(offsets) - 1):
        for i in range(offsets[image], offsets[image + 1]):
            for j in range(offsets[image], i):
                shared, area, other = _areas(xyxy, i, j)
                overlap = shared / max(area + other - shared, 1e-12)
                found[i] = max(found[i], scores[j] * overlap)
                found[j] = max(found[j], scores[i] * overlap)
    return found


@kernel(inline="always")
def _areas(xyxy: NDArray, i: int, j: int) -> tuple[float, float, float]:
    """Of the overlap of two boxes, and of each."""
    x0, y0, x1, y1 = xyxy[i, 0], xyxy[i, 1], xyxy[i, 2], xyxy[i, 3]
    u0, v0, u1, v1 = xyxy[j, 0], xyxy[j, 1], xyxy[j, 2], xyxy[j, 3]
    shared = max(min(x1, u1) - max(x0, u0), 0) * max(min(y1, v1) - max(y0, v0), 0)
    return shared, (x1 - x0) * (y1 - y0), (u1 - u0) * (v1 - v0)
