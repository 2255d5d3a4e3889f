"""From a region of patches to a box whose sides follow the image's edges."""

import cv2
import numba
import numpy as np
from numpy.typing import NDArray

from coloc_dist.recipes.dino.plain import without_echo
from coloc_dist.recipes.dino.view import CELLS, View

FINE = 1
REACH = 3  # patches, each way, that a cell consults
NEARNESS = 1.5  # standard deviation of their weights, in patches
LIKENESS = 12.0  # and in 8-bit CIELAB: less follows fainter edges, and more texture
BY_COLOUR = 0.7  # share of a cell's value that comes from like colours, the rest being bilinear
TYPICAL = 0.75  # quantile of a region's response that counts as its full strength
LEAST_PIECE = 0.1  # of the largest piece of a mask; smaller ones do not stretch the box
HALO = 0.1  # patches by which the response overshoots an object


def colour_weights(view: View) -> NDArray:
    """`(height, width, taps, taps)`: joint bilateral weights of each cell on the patches near."""
    return _colour_weights(view.colours.astype(np.float32))


def outline(
    view: View, weights: NDArray, response: NDArray, patches: NDArray, level: float
) -> NDArray:
    """The box where `response`, 0 on other objects, exceeds `level` of the patches' strength."""
    strength = np.sort(response[patches])[int(TYPICAL * len(patches))]
    coarse = np.clip(response / strength, 0, 1).astype(np.float32).reshape(view.grid)
    fine = upsample(coarse, weights)
    if FINE:
        fine = without_echo(fine, view.plain)
    mask = (fine >= min(level, fine.max())).astype(np.uint8)
    pieces = cv2.connectedComponentsWithStats(mask)[2][1:]
    pieces = pieces[pieces[:, 4] >= LEAST_PIECE * pieces[:, 4].max()]
    low, high = pieces[:, :2].min(axis=0), (pieces[:, :2] + pieces[:, 2:4]).max(axis=0)
    size = np.array(mask.shape[::-1])
    halo = HALO * CELLS
    return np.concatenate([low + halo * (low > 0), high - halo * (high < size)]) / np.tile(size, 2)


def upsample(coarse: NDArray, weights: NDArray) -> NDArray:
    smooth = cv2.resize(coarse, None, fx=CELLS, fy=CELLS, interpolation=cv2.INTER_LINEAR)
    return _blend(smooth, np.pad(coarse, REACH), weights)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _colour_weights(colours: NDArray) -> NDArray:
    height, width, _ = colours.shape
    taps = 2 * REACH + 1
    weights = np.zeros((height, width, taps, taps), np.float32)
    for y in range(height):
        for x in range(width):
            for i in range(taps):
                v = (y // CELLS + i - REACH) * CELLS + CELLS // 2
                for j in range(taps):
                    u = (x // CELLS + j - REACH) * CELLS + CELLS // 2
                    if 0 <= v < height and 0 <= u < width:
                        far = ((y + 0.5 - v) ** 2 + (x + 0.5 - u) ** 2) / (NEARNESS * CELLS) ** 2
                        for k in range(3):
                            far += (colours[y, x, k] - colours[v, u, k]) ** 2 / LIKENESS**2
                        if far < 16:
                            weights[y, x, i, j] = np.exp(np.float32(-far / 2))
    return weights


@numba.njit(cache=True, nogil=True, fastmath=True)
def _blend(smooth: NDArray, padded: NDArray, weights: NDArray) -> NDArray:
    height, width, taps, _ = weights.shape
    fine = np.zeros_like(smooth)
    for y in range(height):
        for x in range(width):
            if smooth[y, x] > 0:
                # A cell whose colour matches no patch keeps its bilinear value.
                total, weight = 0.01 * smooth[y, x], 0.01
                for i in range(taps):
                    for j in range(taps):
                        total += weights[y, x, i, j] * padded[y // CELLS + i, x // CELLS + j]
                        weight += weights[y, x, i, j]
                fine[y, x] = BY_COLOUR * total / weight + (1 - BY_COLOUR) * smooth[y, x]
    return fine
