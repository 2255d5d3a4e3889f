"""Further instances: other objects of the class, beside the chosen box."""

import numpy as np
from numpy.typing import NDArray

from coloc_dist.boxes import area, intersection

MOST_OVERLAP = 0.4  # of the smaller box; more admits parts and groups of an object already boxed


def further_instances(boxes: NDArray, scores: NDArray, eligible: NDArray, chosen: int) -> list[int]:
    """Of one image's eligible boxes, best first, those clear of the chosen box and each other.

    >>> boxes = np.array([[0, 0, 4, 4], [0, 0, 2, 2], [5, 0, 9, 4], [5, 0, 9, 3]])
    >>> further_instances(boxes, np.array([0.9, 0.8, 0.5, 0.6]), np.ones(4, bool), chosen=0)
    [3]
    """
    if not eligible.any():
        return []
    clear = intersection(boxes, boxes) < MOST_OVERLAP * np.minimum.outer(area(boxes), area(boxes))
    taken = [chosen]
    for box in np.argsort(-scores, kind="stable").tolist():
        if eligible[box] and clear[box, taken].all():
            taken.append(box)
    return taken[1:]
