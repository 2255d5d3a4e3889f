"""Word maps to features: 1×1 and 3×3 spatial pyramid histograms (Lazebnik et al., 2006)."""

import numba
import numpy as np
from numpy.typing import NDArray

GRID = 3
CELLS = 1 + GRID**2


def pyramids(words: NDArray, boxes: NDArray, size: int) -> NDArray:
    """`(boxes, CELLS, size)`: the share of each word in the whole box, then in each of its cells.

    A cell has at least one descriptor, so in a very small box cells overlap.
    """
    histograms = np.zeros((len(boxes), CELLS, size), np.float32)
    _count(np.ascontiguousarray(words, np.uint16), boxes.astype(np.float64), histograms)
    return histograms


@numba.njit(cache=True, nogil=True)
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
            share = np.float32(1 / ((x1 - x0) * (y1 - y0)))
            counts = histograms[i, 1 + cell]
            for v in range(y0, y1):
                for u in range(x0, x1):
                    counts[words[v, u]] += share
            for word in range(len(counts)):
                histograms[i, 0, word] += counts[word] * np.float32(1 / GRID**2)
