"""Greedy non-maximum suppression."""

import numpy as np
from numpy.typing import NDArray

from coloc_dist.kernels import kernel


def nms(xyxy: NDArray, scores: NDArray, threshold: float, over_smaller: bool = False) -> NDArray:
    """The indices of the boxes kept, best first. Of equal scores, the earlier box counts as better.

    A box is dropped if its IoU with a better, kept box exceeds `threshold`. With `over_smaller`,
    it is dropped if they share at least that fraction of the smaller box's area.
    """
    order = np.argsort(-scores, kind="stable")
    return order[_kept(xyxy[order], threshold, over_smaller)]


@kernel(error_model="numpy")
def _kept(xyxy: NDArray, threshold: float, over_smaller: bool) -> NDArray:
    kept = np.ones(len(xyxy), np.bool_)
    for i in range(len(xyxy)):
        if kept[i]:
            x0, y0, x1, y1 = xyxy[i, 0], xyxy[i, 1], xyxy[i, 2], xyxy[i, 3]
            for j in range(i + 1, len(xyxy)):
                u0, v0, u1, v1 = xyxy[j, 0], xyxy[j, 1], xyxy[j, 2], xyxy[j, 3]
                shared = max(min(x1, u1) - max(x0, u0), 0) * max(min(y1, v1) - max(y0, v0), 0)
                area, other = (x1 - x0) * (y1 - y0), (u1 - u0) * (v1 - v0)
                if over_smaller:
                    kept[j] &= shared < threshold * min(area, other)
                else:
                    kept[j] &= shared / max(area + other - shared, 1e-12) <= threshold
    return kept
