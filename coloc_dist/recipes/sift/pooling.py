"""Word maps to features: 1×1 and 3×3 spatial pyramid histograms (Lazebnik et al., 2006)."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from coloc_dist.boxes import Boxes
from coloc_dist.kernels import kernel
from coloc_dist.recipes.sift.weights import load_weights

GRID = 3
CELLS = 1 + GRID**2
SHAPES = np.linspace(-1.5, 1.5, 7, dtype=np.float32)  # log aspect ratios that a box is likened to
SHAPE_WEIGHT = 0.4  # of a box's shape beside its words; more makes a class's boxes more uniform


@cache
def vocabulary(size: int) -> tuple[NDArray, NDArray]:
    """A codebook of `size` words: the one that stands for each stored word, and its projection."""
    merged = load_weights().codebook.merged(size)
    members = (merged == np.arange(size)[:, None]).astype(np.float32)
    counts = np.maximum(members.sum(axis=1, keepdims=True), 1)
    return merged.astype(np.uint16), members @ load_weights().projection / counts


def pyramids(maps: list[NDArray], boxes: Boxes, size: int) -> NDArray:
    """`(boxes, CELLS, size)`: the words of each box, then of its cells, summing to 1 for a box.

    A cell has at least one descriptor, so in a very small box cells overlap.
    """
    counts = np.zeros((len(boxes), CELLS, size), np.float32)
    for image, words in enumerate(maps):
        xyxy = np.array(boxes.image(image).xyxy, float)
        _count(np.array(words, np.uint16), xyxy, counts[boxes.offsets[image] :])
    return counts


def histograms(maps: list[NDArray], boxes: Boxes, size: int) -> NDArray:
    """`(boxes, CELLS × size)`: the pyramids of stored word maps, in a codebook of `size` words."""
    merged, _ = vocabulary(size)
    return pyramids([merged.take(words) for words in maps], boxes, size).reshape(len(boxes), -1)


def describe(maps: list[NDArray], boxes: Boxes, size: int) -> NDArray:
    """Unit vectors of how each box's cells differ from a generic photo, and of its shape.

    Distances between histograms mostly measure how many descriptors a box has. A projection of
    word shares is unbiased at any size, and so are the angles between projections.
    """
    _, projection = vocabulary(size)
    cells = histograms(maps, boxes, size).reshape(-1, size) @ projection
    words = unit(cells.reshape(len(boxes), CELLS, -1)[:, 1:]).reshape(len(boxes), -1) / GRID
    x0, y0, x1, y1 = boxes.xyxy.T
    image_aspects = np.repeat([it.shape[1] / len(it) for it in maps], boxes.counts)
    aspects = image_aspects * (x1 - x0 + 1e-9) / (y1 - y0 + 1e-9)
    logs = np.log(aspects, dtype=np.float32).clip(SHAPES[0], SHAPES[-1])
    shape = unit(np.exp(-3 * (logs[:, None] - SHAPES) ** 2))
    return unit(np.hstack([words, SHAPE_WEIGHT * shape]))


def unit(rows: NDArray) -> NDArray:
    return rows / (np.linalg.norm(rows, axis=-1, keepdims=True) + 1e-12)


@kernel()
def _count(words: NDArray, boxes: NDArray, histograms: NDArray) -> None:
    rows, columns = words.shape
    for i in range(len(boxes)):
        x, y = boxes[i, 0] * columns, boxes[i, 1] * rows
        w, h = (boxes[i, 2] * columns - x) / GRID, (boxes[i, 3] * rows - y) / GRID
        for cell in range(GRID**2):
            row, column = cell // GRID, cell % GRID
            x0 = min(max(int(x + column * w + 0.5), 0), columns - 1)
            y0 = min(max(int(y + row * h + 0.5), 0), rows - 1)
            x1 = min(max(int(x + (column + 1) * w + 0.5), x0 + 1), columns)
            y1 = min(max(int(y + (row + 1) * h + 0.5), y0 + 1), rows)
            share = np.float32(1 / ((x1 - x0) * (y1 - y0) * CELLS))
            counts = histograms[i, 1 + cell]
            for v in range(y0, y1):
                for u in range(x0, x1):
                    counts[words[v, u]] += share
            for word in range(len(counts)):
                histograms[i, 0, word] += counts[word] * np.float32(1 / GRID**2)
