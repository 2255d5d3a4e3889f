"""Descriptors to visual words, through a two-level vocabulary tree."""

from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Codebook:
    axes: NDArray
    """`(128, d)`: the principal axes on which descriptors are compared."""
    branches: NDArray
    """`(branches, d)`: the centres of the first level."""
    leaves: NDArray
    """`(branches, leaves, d)`: the centres of the words."""

    def quantise(self, descriptors: NDArray) -> NDArray:
        """The nearest leaf of the nearest branch, for each of `(..., 128)` descriptors."""
        points = descriptors.reshape(-1, len(self.axes)) @ self.axes
        words = np.zeros(len(points), np.uint16)
        for centres, bias in self._levels:
            descend(points, centres, bias, words)
        return words.reshape(descriptors.shape[:-1])

    def merged(self, size: int) -> NDArray:
        """For each word, the nearest of `size` words spread evenly over the tree."""
        centres = self.leaves.reshape(-1, self.leaves.shape[-1])
        kept = centres[np.arange(size) * len(centres) // size]
        return ((kept**2).sum(axis=1) / 2 - centres @ kept.T).argmin(axis=1)

    @cached_property
    def _levels(self) -> list[tuple[NDArray, NDArray]]:
        return [
            (np.ascontiguousarray(centres), (centres**2).sum(axis=-1) / 2)
            for centres in (self.branches[None], self.leaves)
        ]


@numba.njit(cache=True, nogil=True, fastmath=True)
def descend(points: NDArray, centres: NDArray, bias: NDArray, nodes: NDArray) -> None:
    """Move each point from its node to that node's nearest child, in place."""
    _, children, d = centres.shape
    for i in range(len(points)):
        node, nearest, least = nodes[i], 0, np.float32(1e30)
        for child in range(children):
            cost = bias[node, child]
            for k in range(d):
                cost -= points[i, k] * centres[node, child, k]
            if cost < least:
                nearest, least = child, cost
        nodes[i] = node * children + nearest
