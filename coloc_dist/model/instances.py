"""Further instances: other objects of the class, beside the chosen box."""

import numpy as np
from numpy.typing import NDArray

from coloc_dist.nms import nms

MAX_OVERLAP = 0.4  # of the smaller box; more admits parts and groups of an object already boxed


def further_instances(boxes: NDArray, scores: NDArray, eligible: NDArray, chosen: int) -> list[int]:
    """Of one image's eligible boxes, best first, those that overlap no better or chosen box.

    >>> boxes = np.array([[0, 0, 4, 4], [0, 0, 2, 2], [5, 0, 9, 4], [5, 0, 9, 3]])
    >>> further_instances(boxes, np.array([0.9, 0.8, 0.5, 0.6]), np.ones(4, bool), chosen=0)
    [3]
    """
    if not eligible.any():
        return []
    rows = np.r_[chosen, np.flatnonzero(eligible)]
    kept = nms(boxes[rows], np.r_[np.inf, scores[eligible]], MAX_OVERLAP, over_smaller=True)
    return rows[kept[1:]].tolist()
