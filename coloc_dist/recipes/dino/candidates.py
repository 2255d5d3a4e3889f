"""From the boxes found in an image to its candidates, with their priors, scores and features."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from coloc_dist.boxes import iou
from coloc_dist.recipes.dino.search import Found
from coloc_dist.recipes.dino.view import View
from coloc_dist.recipes.interface import Candidates

SAME_BOX = 0.85  # IoU above which two candidates are one
PEAKS = 3  # patches whose response is an image's evidence: few, so that small objects count


def candidates(found: Found, response: NDArray, given: NDArray | None, most: int) -> Candidates:
    boxes = found.boxes[_distinct(found)[:most]] if given is None else given
    overlap = iou(boxes, found.boxes)
    prior = (overlap**4 * found.belief).max(axis=1) + 1e-4
    whole = np.minimum(expit(12 * (overlap - 0.65)) @ found.whole / 1.6, 1)
    strength = found.strength[overlap.argmax(axis=1)]
    score = whole * expit(6 * (strength - 0.6)) * np.sqrt(found.rank[overlap.argmax(axis=1)])
    return Candidates(
        counts=np.array([len(boxes)]),
        boxes=boxes,
        prior=prior / prior.max(),
        score=score,
        instance=score > 0.1,
        evidence=np.array([np.sort(response)[-PEAKS:].mean()]),
    )


def _distinct(found: Found) -> list[int]:
    same = iou(found.boxes, found.boxes) > SAME_BOX
    kept: list[int] = []
    for box in np.argsort(-found.belief, kind="stable").tolist():
        if not same[box, kept].any():
            kept.append(box)
    return kept


def box_vectors(view: View, boxes: NDArray) -> NDArray:
    pooled = view.covered(boxes) @ view.tokens
    return pooled / (np.linalg.norm(pooled, axis=1, keepdims=True) + 1e-9)


def image_vector(view: View) -> NDArray:
    pooled = view.attention @ view.tokens
    return pooled / np.linalg.norm(pooled)
