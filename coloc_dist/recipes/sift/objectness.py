"""Class-agnostic candidates: sliding windows, scored and tightened by a small network over cues."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from coloc_dist.boxes import Boxes, area, iou
from coloc_dist.nms import nms
from coloc_dist.recipes.sift.cues import Cues

LENGTHS = (1.0, 0.7, 0.48, 0.32, 0.21, 0.14)  # of a window's side, in shares of the image's
SHORTEST = 10  # cue pixels; a shorter window has too few to score
STRIDE = 0.6  # of a window's side; the network's shifts cover the gaps
ELONGATION = 4  # the largest ratio of a window's sides, relative to the image's
REFINED = 0.4  # the share of windows that is moved and scored again: more is varied, but slower
AREA_POWER = 0.1  # power of the area that divides a score, since large windows hit more by chance
NMS_IOU = 0.6  # IoU above which the lesser window goes: lower is more varied, higher more exact
VOTING_IOU = 0.55  # IoU above which windows are averaged: lower is steadier, higher sharper
VOTE_POWER = 0.3  # power of a box's votes in its score: higher trusts a lone window less


@dataclass(frozen=True)
class Objectness:
    layers: list[NDArray]
    """The network's matrices, each with its bias as the last row."""

    def score_and_regress(self, cues: Cues, windows: NDArray) -> tuple[NDArray, NDArray]:
        """Each window moved onto the object that it overlaps, and its score before the move."""
        values = cues.describe(windows)
        for layer in self.layers[:-1]:
            values = values @ layer[:-1]
            values += layer[-1]
            np.maximum(values, 0, out=values)
        values = values @ self.layers[-1][:-1] + self.layers[-1][-1]
        shifts = np.clip(values[:, 1:], -0.4, 0.4)  # under a half, so that sides never cross
        moved = np.clip(windows + shifts * sides(windows), 0, 1)
        return moved, np.maximum(expit(values[:, 0]), 1e-6) / area(moved) ** AREA_POWER

    def candidates(self, cues: Cues) -> Boxes:
        """Best first, with scores in (0, 1]. NMS, then box voting."""
        windows, scores = self.score_and_regress(cues, sliding_windows(*cues.saliency.shape))
        best = np.argsort(-scores, kind="stable")[: int(np.ceil(REFINED * len(windows)))]
        windows, scores = self.score_and_regress(cues, windows[best])
        kept = nms(windows.astype(np.float32), scores, NMS_IOU)
        votes = np.maximum(iou(windows[kept], windows) - VOTING_IOU, 0) * scores
        support = votes.sum(axis=1)
        boxes = (votes @ windows / support[:, None]).clip(0, 1)
        scores = scores[kept] * (support / len(windows)) ** VOTE_POWER
        order = np.argsort(-scores, kind="stable")
        return Boxes.of(boxes, np.minimum(scores, 1))[order]


def sides(boxes: NDArray) -> NDArray:
    """`(boxes, 4)`: width, height, width, height."""
    return np.tile(boxes[:, 2:] - boxes[:, :2], 2)


@lru_cache(maxsize=256)
def sliding_windows(height: int, width: int) -> NDArray:
    """`(windows, 4)`, the whole image first. A smaller image has fewer."""
    across, down = _intervals(width), _intervals(height)
    windows = np.stack(np.broadcast_arrays(across[:, None], down[None]), axis=-1).reshape(-1, 4)
    w, h = sides(windows)[:, :2].T
    return windows[np.maximum(w / h, h / w) < ELONGATION].astype(np.float32)


def _intervals(pixels: int) -> NDArray:
    return np.array(
        [
            (start, start + length)
            for length in LENGTHS
            if length == 1 or length * pixels >= SHORTEST
            for start in np.linspace(0, 1 - length, 1 + int(np.ceil((1 / length - 1) / STRIDE)))
        ]
    )
