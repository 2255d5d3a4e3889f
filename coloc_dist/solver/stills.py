"""A chunk of still images: a product of simplices."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Stills:
    counts: NDArray
    """`(images,)`: boxes in each."""

    def cheapest(self, cost: NDArray) -> NDArray:
        """The first box of least cost in each image, `(images,)`."""
        starts = self.counts.cumsum() - self.counts
        ties = np.flatnonzero(cost == np.minimum.reduceat(cost, starts).repeat(self.counts))
        return ties[ties.searchsorted(starts)]

    def settle(self, cost: NDArray, steepness: NDArray, state: None) -> tuple[NDArray, None]:
        """Minimise Σ cost p + steepness p² over each image's simplex, exactly.

        The answer is p = max(level - cost, 0) / (2 steepness), at the level where it sums to 1.
        Michelot's method finds it: solve for the level, drop the boxes above it, repeat.
        """
        starts = self.counts.cumsum() - self.counts
        cost = cost - np.minimum.reduceat(cost, starts).repeat(self.counts)
        width = 0.5 / steepness
        remaining = len(cost)
        while True:
            level = (1 + np.add.reduceat(width * cost, starts)) / np.add.reduceat(width, starts)
            depth = level.repeat(self.counts) - cost
            width *= depth > 0
            before, remaining = remaining, int(np.count_nonzero(width))
            if remaining == before:
                shares = width * np.abs(depth)
                return shares / np.add.reduceat(shares, starts).repeat(self.counts), None
