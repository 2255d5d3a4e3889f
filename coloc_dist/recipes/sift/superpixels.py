"""Graph-based superpixels (Felzenszwalb and Huttenlocher, 2004)."""

import numba
import numpy as np
from numpy.typing import NDArray

SCALES = (100.0, 400.0, 1200.0)  # k of each segmentation: a larger one gives larger segments
SMALLEST = 20  # pixels; smaller segments join a neighbour


Segmentation = tuple[NDArray, NDArray]
"""`(height, width)` labels, and `(segments, 5)`: a box and an area, in fractions of the image."""


def superpixels(lab: NDArray) -> list[Segmentation]:
    """A segmentation at each of `SCALES`."""
    height, width, _ = lab.shape
    # Edge 2p joins pixel p to its right neighbour, edge 2p + 1 to the one below.
    steps = np.zeros((height, width, 2, 3), np.float32)
    steps[:, :-1, 0] = lab[:, 1:] - lab[:, :-1]
    steps[:-1, :, 1] = lab[1:] - lab[:-1]
    weights = np.sqrt(np.square(steps).reshape(-1, 3) @ np.ones(3, np.float32))
    order = np.argsort((weights * 4).astype(np.uint16), kind="stable")  # a radix sort
    unit = np.float32([width, height, width, height, width * height])
    found = (segment(order, weights, height, width, scale) for scale in SCALES)
    return [(labels, segments / unit) for labels, segments in found]


@numba.njit(cache=True, nogil=True, inline="always")
def _root(parent: NDArray, pixel: int) -> int:
    while parent[pixel] != pixel:
        parent[pixel] = parent[parent[pixel]]
        pixel = parent[pixel]
    return pixel


@numba.njit(cache=True, nogil=True)
def segment(
    order: NDArray, weights: NDArray, height: int, width: int, scale: float
) -> tuple[NDArray, NDArray]:
    pixels = height * width
    parent, size, limit = np.arange(pixels), np.ones(pixels), np.full(pixels, scale)
    for smallest in (0, SMALLEST):
        for edge in order:
            p = edge >> 1
            q = p + (width if edge & 1 else 1)
            if q >= pixels or (not edge & 1 and q % width == 0):
                continue
            a, b = _root(parent, p), _root(parent, q)
            if a == b:
                continue
            if min(size[a], size[b]) < smallest or (
                not smallest and weights[edge] <= min(limit[a], limit[b])
            ):
                a, b = min(a, b), max(a, b)
                parent[b] = a
                size[a] += size[b]
                limit[a] = weights[edge] + scale / size[a]

    labels = np.empty(pixels, np.int32)
    segments = np.empty((pixels // SMALLEST + 1, 5), np.float32)
    count = 0
    for y in range(height):
        for x in range(width):
            p = y * width + x
            if parent[p] == p:  # a root is its segment's first pixel
                labels[p] = count
                row = segments[count]
                row[0], row[1], row[2], row[4] = x, y, x + 1, size[p]
                count += 1
            else:
                labels[p] = labels[parent[p]]
            row = segments[labels[p]]
            row[0], row[2], row[3] = min(row[0], x), max(row[2], x + 1), y + 1
    return labels.reshape(height, width), segments[:count]
