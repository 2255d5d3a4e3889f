"""From a region of patches to a box on the image's edges, by joint bilateral upsampling."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import NDArray

from coloc_dist.kernels import kernel
from coloc_dist.recipes.components import components
from coloc_dist.recipes.dino import constants as const
from coloc_dist.recipes.dino.extract import CELLS


def refined_box(heatmap: NDArray, patches: NDArray, weights: NDArray, level: float) -> NDArray:
    """The box where a `(rows, columns)` heatmap exceeds about `level` of its value on `patches`."""
    edge = const.EDGE_LEVEL * level
    strength = np.sort(heatmap.take(patches))[int(const.STRENGTH_QUANTILE * len(patches))]
    coarse = np.clip(heatmap / strength, 0, 1).astype(np.float32)
    smooth = cv2.resize(coarse, None, fx=CELLS, fy=CELLS, interpolation=cv2.INTER_LINEAR)
    fine = upsample(coarse, smooth, weights, edge / const.FILTER_RANGE)
    found = components(fine >= min(edge, fine.max()))
    boxes = found.xyxy[found.pixels >= const.MIN_COMPONENT * found.pixels.max()]
    return np.concatenate([boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)])


def _filter_kernels() -> tuple[Callable, Callable]:
    """Closures, as numba's disk cache notices a change in their values but not in imported ones."""
    cells, radius, taps = CELLS, const.FILTER_RADIUS, 2 * const.FILTER_RADIUS + 1
    spatial_sigma, colour_sigma = const.SPATIAL_SIGMA * CELLS, const.COLOUR_SIGMA
    cutoff, fallback, share = const.FILTER_CUTOFF, const.FILTER_FALLBACK, const.FILTER_SHARE

    @kernel(fastmath=True)
    def colour_weights(colours: NDArray) -> NDArray:
        """`(height, width, taps²)`: each cell's weights on the patches around it."""
        height, width, _ = colours.shape
        weights = np.zeros((height, width, taps * taps), np.float32)
        for y in range(height):
            for x in range(width):
                for i in range(taps):
                    v = (y // cells + i - radius) * cells + cells // 2
                    for j in range(taps):
                        u = (x // cells + j - radius) * cells + cells // 2
                        if 0 <= v < height and 0 <= u < width:
                            far = ((y + 0.5 - v) ** 2 + (x + 0.5 - u) ** 2) / spatial_sigma**2
                            for k in range(3):
                                far += (colours[y, x, k] - colours[v, u, k]) ** 2 / colour_sigma**2
                            if far < cutoff:
                                weights[y, x, i * taps + j] = np.exp(np.float32(-far / 2))
        return weights

    @kernel(fastmath=True)
    def upsample(coarse: NDArray, smooth: NDArray, weights: NDArray, floor: float) -> NDArray:
        """Where `smooth`, the bilinear upsampling, exceeds `floor`, blend in the filtered one."""
        rows, columns = coarse.shape
        padded = np.zeros((rows + 2 * radius, columns + 2 * radius), np.float32)
        padded[radius:-radius, radius:-radius] = coarse
        fine = smooth.copy()
        for row in range(rows):
            for column in range(columns):
                around = padded[row : row + taps, column : column + taps].flatten()
                for y in range(row * cells, (row + 1) * cells):
                    for x in range(column * cells, (column + 1) * cells):
                        if smooth[y, x] > floor:
                            weight = np.float32(fallback)
                            total = weight * smooth[y, x]
                            for tap in range(taps * taps):
                                total += weights[y, x, tap] * around[tap]
                                weight += weights[y, x, tap]
                            fine[y, x] += share * (total / weight - smooth[y, x])
        return fine

    return colour_weights, upsample


colour_weights, upsample = _filter_kernels()
