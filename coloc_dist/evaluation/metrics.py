"""Measures of a ranking."""

import math

import numpy as np
from numpy.typing import NDArray


def percent(part: float, whole: float) -> float:
    return 100 * float(part) / whole if whole else math.nan


def precision_recall(scores: NDArray, right: NDArray, positives: int) -> tuple[NDArray, NDArray]:
    """Precision and recall at each distinct score, from the highest down.

    Tied scores are taken together, so the order of the rows cannot flatter a ranking.
    """
    order = np.argsort(-scores, kind="stable")
    last_of_tie = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    found = np.cumsum(right[order])[last_of_tie]
    return found / (last_of_tie + 1), found / positives


def average_precision(
    scores: NDArray, right: NDArray, positives: int, *, envelope: bool = False
) -> float:
    """The area under that curve in percent; with `envelope`, under its hull as in VOC 2010.

    >>> average_precision(np.array([3.0, 2, 1, 0]), np.array([True, False, False, True]), 2)
    75.0
    """
    if not positives or np.isnan(scores).any():
        return math.nan
    precision, recall = precision_recall(scores, right, positives)
    if envelope:
        precision = np.maximum.accumulate(precision[::-1])[::-1]
    return 100 * float(precision @ np.diff(recall, prepend=0))


def found_instances(overlaps: NDArray, threshold: float) -> NDArray:
    """Which boxes are the first to find the true box that they overlap most.

    `overlaps` is `(boxes, true boxes)`, the best-scored box first.
    """
    found = np.zeros(len(overlaps), bool)
    if overlaps.size:
        hits = np.flatnonzero(overlaps.max(axis=1) > threshold)
        found[hits[np.unique(overlaps[hits].argmax(axis=1), return_index=True)[1]]] = True
    return found
