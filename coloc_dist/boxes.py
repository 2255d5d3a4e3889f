"""Box geometry. Boxes are `(boxes, 4)` arrays of half-open `x0, y0, x1, y1`."""

import numpy as np
from numpy.typing import NDArray


def area(boxes: NDArray) -> NDArray:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def intersection(a: NDArray, b: NDArray) -> NDArray:
    """The area that each box of `a` shares with each box of `b`, `(len(a), len(b))`."""
    low = np.maximum(a[:, None, :2], b[None, :, :2])
    high = np.minimum(a[:, None, 2:], b[None, :, 2:])
    return np.maximum(high - low, 0).prod(axis=-1)


def iou(a: NDArray, b: NDArray) -> NDArray:
    """Intersection over union, `(len(a), len(b))`.

    >>> iou(np.array([[0, 0, 2, 2]]), np.array([[0, 0, 2, 1], [2, 2, 3, 3]]))
    array([[0.5, 0. ]])
    """
    shared = intersection(a, b)
    return shared / np.maximum(area(a)[:, None] + area(b)[None, :] - shared, 1e-12)
