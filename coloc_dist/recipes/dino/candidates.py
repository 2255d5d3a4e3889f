"""From the boxes found in an image to its candidates, with their priors and scores."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from coloc_dist.boxes import iou
from coloc_dist.recipes.dino.search import Found

SAME_BOX = 0.85  # IoU above which two candidates are one
SUPPORT = 6  # power of IoU by which one box's belief supports another
# The log-odds that a box is right, from log(belief that it is whole), strength and log(patches).
# More weight on strength sorts outsiders later, and whole objects less well among the rest.
SCORE_WEIGHTS, SCORE_OFFSET = (1.6, 4.0, 1.0), -6.0
LEAST_INSTANCE = 0.25  # score of a further instance; less finds more, and more of them wrong


class Rated(NamedTuple):
    """One image's share of `Candidates`, and its boxes' features."""

    boxes: NDArray
    prior: NDArray
    score: NDArray
    instance: NDArray
    moments: NDArray


def shortlist(found: Found, most: int) -> Rated:
    """The most believed of the distinct boxes, best first."""
    overlap = iou(found.boxes, found.boxes)
    kept: list[int] = []
    for box in np.argsort(-_prior(found, overlap), kind="stable").tolist():
        if len(kept) < most and not (overlap[box, kept] > SAME_BOX).any():
            kept.append(box)
    return rate(found, found.boxes[kept], found.moments[kept])


def _prior(found: Found, overlap: NDArray) -> NDArray:
    support = overlap**SUPPORT @ (found.belief / found.belief.max()) + 1e-9
    return support / support.max()


def rate(found: Found, boxes: NDArray, moments: NDArray) -> Rated:
    """Any boxes, the user's too, by how well they agree with those found."""
    overlap = iou(boxes, found.boxes)
    nearest = overlap.argmax(axis=1)
    whole = expit(12 * (overlap - 0.65)) @ found.whole
    cues = np.log(whole + 0.01), found.strength[nearest], np.log(found.size[nearest])
    score = expit(np.dot(SCORE_WEIGHTS, cues) + SCORE_OFFSET)
    return Rated(boxes, _prior(found, overlap), score, score > LEAST_INSTANCE, moments)
