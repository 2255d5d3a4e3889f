"""Class-agnostic candidates: sliding windows, scored and tightened by a small network over cues."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from coloc_dist.boxes import area, iou
from coloc_dist.kernels import kernel
from coloc_dist.recipes.sift.cues import Cues

LENGTHS = (1.0, 0.7, 0.48, 0.32, 0.21, 0.14)  # of a window's side, in shares of the image's
SHORTEST = 10  # cue pixels; a shorter window has too few to judge
STRIDE = 0.6  # of a window's side; the network's shifts cover the gaps
ELONGATION = 4  # the largest ratio of a window's sides, relative to the image's
REFINED = 0.4  # the share of windows that is moved and judged again: variety against time
SMALLNESS = 0.1  # power of the area that divides a score, since large windows hit more by chance
OVERLAP = 0.6  # IoU above which the lesser window goes: lower is more varied, higher more exact
VOTING = 0.55  # IoU above which windows are averaged: lower is steadier, higher sharper
SUPPORT = 0.3  # power of a box's votes in its score: higher trusts a lone window less


@dataclass(frozen=True)
class Objectness:
    layers: list[NDArray]
    """The network's matrices, each with its bias as the last row."""

    def judge(self, cues: Cues, windows: NDArray) -> tuple[NDArray, NDArray]:
        """Each window moved onto the object that it overlaps, and its score before the move."""
        values = cues.describe(windows)
        for layer in self.layers[:-1]:
            values = values @ layer[:-1]
            values += layer[-1]
            np.maximum(values, 0, out=values)
        values = values @ self.layers[-1][:-1] + self.layers[-1][-1]
        shifts = np.clip(values[:, 1:], -0.4, 0.4)  # under a half, so that sides never cross
        moved = np.clip(windows + shifts * sides(windows), 0, 1)
        return moved, np.maximum(expit(values[:, 0]), 1e-6) / area(moved) ** SMALLNESS

    def candidates(self, cues: Cues) -> tuple[NDArray, NDArray]:
        """Boxes `(boxes, 4)` and their scores in (0, 1], best first."""
        windows, scores = self.judge(cues, sliding_windows(*cues.saliency.shape))
        best = np.argsort(-scores, kind="stable")[: int(np.ceil(REFINED * len(windows)))]
        windows, scores = self.judge(cues, windows[best])
        kept = suppress(windows, scores)
        votes = np.maximum(iou(windows[kept], windows) - VOTING, 0) * scores
        support = votes.sum(axis=1)
        boxes = (votes @ windows / support[:, None]).clip(0, 1)
        scores = scores[kept] * (support / len(windows)) ** SUPPORT
        order = np.argsort(-scores, kind="stable")
        return boxes[order], np.minimum(scores[order], 1)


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


def suppress(boxes: NDArray, scores: NDArray) -> NDArray:
    """The indices, best first, of the boxes that no better one that is kept overlaps much."""
    order = np.argsort(-scores, kind="stable")
    return order[_survivors(boxes[order].astype(np.float32))]


@kernel()
def _survivors(boxes: NDArray) -> NDArray:
    alive = np.ones(len(boxes), np.bool_)
    for i in range(len(boxes)):
        if alive[i]:
            x0, y0, x1, y1 = boxes[i, 0], boxes[i, 1], boxes[i, 2], boxes[i, 3]
            for j in range(i + 1, len(boxes)):
                u0, v0, u1, v1 = boxes[j, 0], boxes[j, 1], boxes[j, 2], boxes[j, 3]
                shared = max(min(x1, u1) - max(x0, u0), 0) * max(min(y1, v1) - max(y0, v0), 0)
                if shared > OVERLAP * ((x1 - x0) * (y1 - y0) + (u1 - u0) * (v1 - v0) - shared):
                    alive[j] = False
    return alive
