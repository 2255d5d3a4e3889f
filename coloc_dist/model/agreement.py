"""How far each box agrees with the objects of the class's other images.

This takes the discriminative term A from one box an image to sets of boxes. A ridge regression
predicts, from a box's appearance and size, whether it is an object. Each photo or video is judged
by the regression without it, so that it cannot vouch for itself.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from coloc_dist.workers import Workers

RIDGE = 1.0  # in boxes; with more, more of them must agree
SIZE_WEIGHT = 0.3  # of log width and height, beside an appearance of length 1
MOST_TEACHERS = 100  # boxes of a photo or video, in one block; leaving them out takes cubic time


class Rows(NamedTuple):
    """What is known of boxes, besides their appearance."""

    sides: NDArray  # (boxes, 2): log width and height
    targets: NDArray  # in [0, 1]: the belief that it is an object
    weights: NDArray  # 0 for a box that is judged, and teaches nothing
    groups: NDArray


def agreement(
    appearances: Sequence[NDArray], sizes: Sequence[int], rows: Rows, workers: Workers
) -> NDArray:
    """`(boxes,)`: the predicted target, less the mean one. `appearances` has a handle a block."""
    sides, targets, weights, groups = rows
    typical = np.average(sides, axis=0, weights=weights * targets + 1e-9)
    centred = sides - typical, targets - np.average(targets, weights=weights + 1e-9)
    columns = (np.split(it, np.cumsum(sizes)[:-1]) for it in (*centred, weights, groups))
    parts = [_most_believed(Rows(*part)) for part in zip(*columns, strict=True)]
    moments = np.sum(workers.map(_moments, appearances, parts), axis=0)
    inverse = np.linalg.inv(moments[:, :-1] + RIDGE * np.eye(len(moments)))
    shared = {"inverse": inverse, "slopes": inverse @ moments[:, -1]}
    return np.concatenate(workers.map(_predict, appearances, parts, **shared))


def coherence(
    appearances: Sequence[NDArray], sizes: Sequence[int], among: NDArray, workers: Workers
) -> float:
    """The mean cosine between the appearances of some boxes, or 1 if there is no pair."""
    if (count := int(among.sum())) < 2:
        return 1.0
    total = np.sum(workers.map(_sum, appearances, np.split(among, np.cumsum(sizes)[:-1])), axis=0)
    return float(total @ total - count) / (count * (count - 1))


def _sum(appearances: NDArray, among: NDArray) -> NDArray:
    return appearances[among].sum(axis=0, dtype=float)


def _most_believed(rows: Rows) -> Rows:
    order = np.lexsort([-rows.targets, rows.groups])
    place = np.empty_like(order)
    place[order] = np.arange(len(order)) - np.searchsorted(rows.groups[order], rows.groups[order])
    return rows._replace(weights=rows.weights * (place < MOST_TEACHERS))


def _cues(appearances: NDArray, sides: NDArray) -> NDArray:
    sizes = SIZE_WEIGHT * np.hstack([sides.clip(-2, 2), abs(sides).clip(0, 2)])
    return np.hstack([appearances, sizes, np.ones((len(sides), 1))], dtype=float)


def _moments(appearances: NDArray, rows: Rows) -> NDArray:
    """X'W[X y]."""
    own = rows.weights > 0
    cues = _cues(appearances[own], rows.sides[own])
    return (rows.weights[own] * cues.T) @ np.column_stack([cues, rows.targets[own]])


def _predict(appearances: NDArray, rows: Rows, inverse: NDArray, slopes: NDArray) -> NDArray:
    """A group's rows are taken out of the regression by the Woodbury identity."""
    predicted = np.empty(len(appearances))
    for group in np.unique(rows.groups):
        own = rows.groups == group
        cues, weights = _cues(appearances[own], rows.sides[own]), rows.weights[own]
        taught, targets = cues[weights > 0], rows.targets[own][weights > 0]
        pull = inverse @ taught.T
        kernel = np.diag(1 / weights[weights > 0]) - taught @ pull
        predicted[own] = cues @ (slopes - pull @ np.linalg.solve(kernel, targets - taught @ slopes))
    return predicted
