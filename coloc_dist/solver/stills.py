"""A chunk of still images: a product of simplices."""

import numpy as np
from numpy.typing import NDArray

from coloc_dist.boxes import offsets_of


class Stills:
    def __init__(self, counts: NDArray) -> None:
        self.counts, self.starts = counts, offsets_of(counts)[:-1]

    def lmo(self, cost: NDArray) -> NDArray:
        """The first box of least cost in each image, `(images,)`."""
        ties = np.flatnonzero(cost == np.minimum.reduceat(cost, self.starts).repeat(self.counts))
        return ties[ties.searchsorted(self.starts)]

    def prox_step(self, cost: NDArray, curvature: NDArray, state: None) -> tuple[NDArray, None]:
        """Minimise Σ cost p + curvature p² over each image's simplex, exactly.

        The answer is p = max(level - cost, 0) / (2 curvature), at the level where it sums to 1.
        Michelot's method finds it: solve for the level, drop the boxes above it, repeat.
        """
        starts = self.starts
        cost = cost - np.minimum.reduceat(cost, starts).repeat(self.counts)
        width = 0.5 / curvature
        remaining = len(cost)
        while True:
            level = (1 + np.add.reduceat(width * cost, starts)) / np.add.reduceat(width, starts)
            depth = level.repeat(self.counts) - cost
            width *= depth > 0
            before, remaining = remaining, int(np.count_nonzero(width))
            if remaining == before:
                shares = width * np.abs(depth)
                return shares / np.add.reduceat(shares, starts).repeat(self.counts), None
