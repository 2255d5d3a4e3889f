"""Box geometry. Boxes are `(boxes, 4)` arrays of half-open `x0, y0, x1, y1`."""

import numpy as np
from numpy.typing import NDArray


def area(boxes: NDArray) -> NDArray:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def intersection(a: NDArray, b: NDArray) -> NDArray:
    """The area that each box of `a` shares with each box of `b`, `(len(a), len(b))`."""
    width = np.minimum(a[:, 2, None], b[:, 2]) - np.maximum(a[:, 0, None], b[:, 0])
    height = np.minimum(a[:, 3, None], b[:, 3]) - np.maximum(a[:, 1, None], b[:, 1])
    return np.maximum(width, 0) * np.maximum(height, 0)


def iou(a: NDArray, b: NDArray) -> NDArray:
    """Intersection over union, `(len(a), len(b))`.

    >>> iou(np.array([[0, 0, 2, 2]]), np.array([[0, 0, 2, 1], [2, 2, 3, 3]]))
    array([[0.5, 0. ]])
    """
    shared = intersection(a, b)
    return shared / np.maximum(area(a)[:, None] + area(b)[None, :] - shared, 1e-12)
