"""From a region of patches to a box whose sides follow the image's edges."""

import cv2
import numpy as np
from numpy.typing import NDArray

from coloc_dist.kernels import kernel
from coloc_dist.recipes.dino.view import CELLS, View

REACH = 3  # patches, each way, that a cell consults
NEARNESS = 1.5  # standard deviation of their weights, in patches
LIKENESS = 12.0  # and in 8-bit CIELAB: less follows fainter edges, and more texture
BY_COLOUR = 0.7  # share of a cell's value that comes from like colours, the rest being bilinear
TYPICAL = 0.75  # quantile of a region's response that counts as its full strength
LEAST_PIECE = 0.1  # of the largest piece of a mask; smaller ones do not stretch the box
TAPS = 2 * REACH + 1


def outline(
    view: View, weights: NDArray, response: NDArray, patches: NDArray, level: float
) -> NDArray:
    """The box where `response`, 0 on other objects, exceeds `level` of the patches' strength."""
    strength = np.sort(response[patches])[int(TYPICAL * len(patches))]
    coarse = np.clip(response / strength, 0, 1).astype(np.float32).reshape(view.grid)
    smooth = cv2.resize(coarse, None, fx=CELLS, fy=CELLS, interpolation=cv2.INTER_LINEAR)
    # Colour alone cannot lift a cell to the level from far below it.
    fine = upsample(coarse, smooth, weights, level / 3)
    mask = (fine >= min(level, fine.max())).view(np.uint8)
    pieces = cv2.connectedComponentsWithStats(mask)[2][1:]
    x, y, across, down, _ = pieces[pieces[:, 4] >= LEAST_PIECE * pieces[:, 4].max()].T
    height, width = mask.shape
    box = np.array([x.min(), y.min(), (x + across).max(), (y + down).max()])
    return box / [width, height, width, height]


@kernel(fastmath=True)
def colour_weights(colours: NDArray) -> NDArray:
    """`(height, width, TAPS²)`: each cell's joint bilateral weights on the patches around it."""
    height, width, _ = colours.shape
    weights = np.zeros((height, width, TAPS * TAPS), np.float32)
    for y in range(height):
        for x in range(width):
            for i in range(TAPS):
                v = (y // CELLS + i - REACH) * CELLS + CELLS // 2
                for j in range(TAPS):
                    u = (x // CELLS + j - REACH) * CELLS + CELLS // 2
                    if 0 <= v < height and 0 <= u < width:
                        far = ((y + 0.5 - v) ** 2 + (x + 0.5 - u) ** 2) / (NEARNESS * CELLS) ** 2
                        for k in range(3):
                            far += (colours[y, x, k] - colours[v, u, k]) ** 2 / LIKENESS**2
                        if far < 16:
                            weights[y, x, i * TAPS + j] = np.exp(np.float32(-far / 2))
    return weights


@kernel(fastmath=True)
def upsample(coarse: NDArray, smooth: NDArray, weights: NDArray, floor: float) -> NDArray:
    """Where `smooth`, the bilinear upsampling, exceeds `floor`, blend in the joint bilateral."""
    rows, columns = coarse.shape
    padded = np.zeros((rows + 2 * REACH, columns + 2 * REACH), np.float32)
    padded[REACH:-REACH, REACH:-REACH] = coarse
    fine = smooth.copy()
    for row in range(rows):
        for column in range(columns):
            around = padded[row : row + TAPS, column : column + TAPS].flatten()
            for y in range(row * CELLS, (row + 1) * CELLS):
                for x in range(column * CELLS, (column + 1) * CELLS):
                    if smooth[y, x] > floor:
                        # A cell whose colour matches no patch keeps its bilinear value.
                        total, weight = np.float32(0.01) * smooth[y, x], np.float32(0.01)
                        for tap in range(TAPS * TAPS):
                            total += weights[y, x, tap] * around[tap]
                            weight += weights[y, x, tap]
                        fine[y, x] += BY_COLOUR * (total / weight - smooth[y, x])
    return fine
