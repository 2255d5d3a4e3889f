"""Measures of a ranking."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

HIT, TIGHT = 0.5, 0.75
"""The IoU above which a box is right, and that for the figures named 75."""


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


@dataclass(frozen=True)
class Ranking:
    """A class's boxes in some images, judged against the objects there."""

    scores: NDArray
    found: NDArray
    """`(boxes, 2)`: whether each finds an object at `HIT`, and at `TIGHT`."""
    objects: int

    @staticmethod
    def of(scores: NDArray, overlaps: NDArray) -> "Ranking":
        """Of one image. `overlaps` is `(boxes, true boxes)`."""
        order = np.argsort(-scores, kind="stable")
        found = [found_instances(overlaps[order], least) for least in (HIT, TIGHT)]
        return Ranking(scores[order], np.column_stack(found), overlaps.shape[1])

    @staticmethod
    def concatenate(parts: Sequence["Ranking"]) -> "Ranking":
        return Ranking(
            np.concatenate([np.empty(0), *(part.scores for part in parts)]),
            np.concatenate([np.empty((0, 2), bool), *(part.found for part in parts)]),
            sum(part.objects for part in parts),
        )

    def average_precision(self, tight: bool = False) -> float:
        found = self.found[:, int(tight)]
        return average_precision(self.scores, found, self.objects, envelope=True)
