"""Descriptors to visual words, through a two-level vocabulary tree."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from coloc_dist.boxes import offsets_of
from coloc_dist.kernels import kernel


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
        branches = nearest(self.branches, points)
        words = np.empty(len(points), np.uint16)
        order = np.argsort(branches, kind="stable")
        members = np.split(order, offsets_of(np.bincount(branches))[1:-1])
        for branch, (leaves, own) in enumerate(zip(self.leaves, members, strict=False)):
            words[own] = branch * len(leaves) + nearest(leaves, points.take(own, axis=0))
        return words.reshape(descriptors.shape[:-1])

    def merged(self, size: int) -> NDArray:
        """For each word, the nearest of `size` words spread evenly over the tree."""
        centres = self.leaves.reshape(-1, self.leaves.shape[-1])
        return nearest(centres[np.arange(size) * len(centres) // size], centres)


def nearest(centres: NDArray, points: NDArray) -> NDArray:
    """The index of the centre nearest to each point."""
    return _highest(centres @ points.T, np.einsum("ij,ij->i", centres, centres) / 2)


@kernel()
def _highest(products: NDArray, offsets: NDArray) -> NDArray:
    """`(products.T - offsets).argmax(axis=1)`, in loops that run along the many points."""
    best = products[0] - offsets[0]
    chosen = np.zeros(len(best), np.uint16)
    for centre in range(1, len(products)):
        row, offset = products[centre], offsets[centre]
        for i in range(len(best)):
            chosen[i] = centre if row[i] - offset > best[i] else chosen[i]
            best[i] = max(best[i], row[i] - offset)
    return chosen
