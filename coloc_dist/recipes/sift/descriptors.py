"""Dense SIFT from orientation maps that all descriptors share."""

import cv2
import numpy as np
from numpy.typing import NDArray

from coloc_dist.kernels import kernel

ORIENTATIONS = 8
BINS = 4  # along each side of a descriptor
BIN_PIXELS = 4  # larger bins see more shape and blur a box's outline more
FLAT_GRADIENT = 1.0  # grey levels a pixel; weaker patches fade instead of amplifying their noise


def dense_sift(image: NDArray, step: int) -> NDArray:
    """Upright RootSIFT of an RGB image, `(rows, columns, 128)`, one every `step` pixels.

    The grid covers the whole image: descriptors at its border see mirrored gradients.
    """
    grey = cv2.GaussianBlur(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32), (3, 3), 0)
    dx, dy = (cv2.Sobel(grey, cv2.CV_32F, d, 1 - d, ksize=1) for d in (1, 0))
    cells = orientation_cells(*cv2.cartToPolar(dx, dy), step) / (2 * step**2)
    rows, columns, _ = cells.shape

    # A bin is `stride` cells wide and shares its votes with the next, under a triangular window.
    stride = max(1, round(BIN_PIXELS / step))
    window = np.bartlett(2 * stride + 2)[1:-1].astype(np.float32)
    window /= window.sum()
    reach = (BINS - 1) * stride // 2 + 1
    padded = cv2.copyMakeBorder(cells, reach, reach, reach, reach, cv2.BORDER_REFLECT)
    return root_descriptors(
        np.sqrt(cv2.sepFilter2D(padded, -1, window, window)), rows, columns, stride
    )


@kernel(fastmath=True)
def root_descriptors(bins: NDArray, rows: int, columns: int, stride: int) -> NDArray:
    """At each point, the 4 × 4 `bins` that start one cell down and right, at about unit length."""
    roots = np.empty((rows, columns, BINS * BINS * ORIENTATIONS), np.float32)
    flat, width = bins.ravel(), bins.shape[1]
    for y in range(rows):
        for x in range(columns):
            own = roots[y, x]
            for b in range(BINS * BINS):
                cell = (1 + y + b // BINS * stride) * width + 1 + x + b % BINS * stride
                start = np.uint64(cell * ORIENTATIONS)  # unsigned indices spare numba a check
                for o in range(ORIENTATIONS):
                    own[b * ORIENTATIONS + o] = flat[start + np.uint64(o)]
            mass = np.float32(BINS**2 * FLAT_GRADIENT)
            for k in range(len(own)):
                mass += own[k] * own[k]
            scale = np.float32(1) / np.sqrt(mass)
            for k in range(len(own)):
                own[k] *= scale
    return roots


@kernel()
def orientation_cells(magnitude: NDArray, angle: NDArray, step: int) -> NDArray:
    """Gradient summed over square cells, each pixel's split between its two nearest directions."""
    height, width = magnitude.shape
    cells = np.zeros((-(-height // step), -(-width // step), ORIENTATIONS), np.float32)
    for y in range(height):
        for column in range(cells.shape[1]):
            cell = cells[y // step, column]
            for x in range(column * step, min(column * step + step, width)):
                position = angle[y, x] * np.float32(ORIENTATIONS / (2 * np.pi))
                below = int(position)
                upper = magnitude[y, x] * (position - np.float32(below))
                cell[below % ORIENTATIONS] += magnitude[y, x] - upper
                cell[(below + 1) % ORIENTATIONS] += upper
    return cells
