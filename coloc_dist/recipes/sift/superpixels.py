"""Graph-based superpixels (Felzenszwalb and Huttenlocher, 2004)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from coloc_dist.kernels import kernel

SCALES = (100.0, 400.0, 1200.0)  # k of each segmentation: a larger one gives larger segments
SMALLEST = 20  # pixels; smaller segments join a neighbour


class Segmentation(NamedTuple):
    labels: NDArray  # (height, width)
    segments: NDArray  # (segments, 5): a box and an area, in fractions of the image


def superpixels(lab: NDArray) -> list[Segmentation]:
    """A segmentation at each of `SCALES`."""
    height, width, _ = lab.shape
    pixels = np.arange(height * width, dtype=np.uint32).reshape(height, width)
    first = np.concatenate([pixels[:, :-1], pixels[:-1]], axis=None)
    second = np.concatenate([pixels[:, 1:], pixels[1:]], axis=None)
    steps = np.concatenate([lab[:, 1:] - lab[:, :-1], lab[1:] - lab[:-1]], axis=None)
    weights = np.sqrt(np.square(steps).reshape(-1, 3) @ np.ones(3, np.float32))
    order = np.argsort((weights * 4).astype(np.uint16), kind="stable")  # a radix sort
    edges = first[order], second[order], weights[order]
    unit = np.array([width, height, width, height, width * height], np.float32)
    found = (segment(*edges, height, width, scale) for scale in SCALES)
    return [Segmentation(labels, segments / unit) for labels, segments in found]


@kernel(inline="always")
def _root(parent: NDArray, pixel: int) -> int:
    while parent[pixel] != pixel:
        parent[pixel] = parent[parent[pixel]]
        pixel = parent[pixel]
    return pixel


@kernel()
def segment(
    first: NDArray, second: NDArray, weights: NDArray, height: int, width: int, scale: float
) -> tuple[NDArray, NDArray]:
    """Join pixels along edges in ascending order, then small segments along the refused edges."""
    pixels = height * width
    parent = np.arange(pixels, dtype=np.uint32)  # unsigned indices spare numba a check
    size, limit = np.ones(pixels, np.float32), np.full(pixels, scale, np.float32)
    waiting, edges = np.arange(len(weights), dtype=np.uint32), len(weights)
    for tidying in (False, True):
        refused = 0
        for edge in waiting[:edges]:
            a, b = _root(parent, first[edge]), _root(parent, second[edge])
            if a == b:
                continue
            small = min(size[a], size[b]) < SMALLEST
            if small if tidying else weights[edge] <= min(limit[a], limit[b]):
                a, b = min(a, b), max(a, b)
                parent[b] = a
                size[a] += size[b]
                limit[a] = weights[edge] + scale / size[a]
            elif small:
                waiting[refused] = edge
                refused += 1
        edges = refused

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
