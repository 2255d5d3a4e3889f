"""Splits the responding patches into objects, by recursive normalised cuts (Shi and Malik)."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import ssyevr
from scipy.special import expit

from coloc_dist.kernels import kernel
from coloc_dist.recipes.dino import constants as const
from coloc_dist.recipes.dino.tokens import PatchFeatures


class Region(NamedTuple):
    patches: NDArray
    objectness: float  # the probability that they are one whole object, not a part or a group


def region_tree(features: PatchFeatures, heatmap: NDArray, level: float) -> list[Region]:
    """Nested regions of the patches that reach `level`. Along a branch, objectness sums to ≤ 1."""
    patches = np.flatnonzero(heatmap >= level)
    affinity = features.affinity[patches][:, patches] ** const.AFFINITY_POWER
    np.fill_diagonal(affinity, 0)
    tokens, mass = features.tokens[patches], heatmap[patches]
    min_mass = min(const.MIN_REGION_MASS * mass.sum(), mass.max())

    def descend(members: NDArray, probability: float) -> Iterator[Region]:
        if probability < const.MIN_OBJECTNESS or mass[members].sum() < min_mass:
            return
        if len(members) < const.MIN_SPLIT_PATCHES:
            yield Region(patches[members], probability)
            return
        side, cut = normalised_cut(affinity[members][:, members])
        halves = members[side], members[~side]
        split = _split_probability(cut, *(tokens[half] for half in halves))
        if probability * (1 - split) >= const.MIN_OBJECTNESS:
            yield Region(patches[members], probability * (1 - split))
        for half in halves:
            yield from descend(half, probability * split)

    return list(descend(np.arange(len(patches)), 1.0)) or [Region(patches, const.MIN_OBJECTNESS)]


def normalised_cut(affinity: NDArray) -> tuple[NDArray, float]:
    """One side of the best cut along the second eigenvector, and cut / vol(A) + cut / vol(B)."""
    count = len(affinity)
    affinity = affinity + np.float32(1e-6 / count)  # connects the graph, for a unique vector
    scale = affinity.sum(axis=1) ** -0.5
    # LAPACK is called directly: on matrices this small, `eigh` spends as long on its checks.
    vector = ssyevr(affinity * scale * scale[:, None], range="I", il=count - 1, iu=count - 1)[1]
    order = np.argsort(vector[:, 0] * scale, kind="stable")
    cuts = _sweep(affinity, order)
    side = np.zeros(count, bool)
    side[order[: cuts.argmin() + 1]] = True
    return side, float(cuts.min())


@kernel()
def _sweep(affinity: NDArray, order: NDArray) -> NDArray:
    """The normalised cut after each patch in `order` but the last."""
    degrees = affinity.astype(np.float64).sum(axis=1)
    cuts = np.empty(len(order) - 1)
    cut, volume, total = 0.0, 0.0, degrees.sum()
    for step, patch in enumerate(order[:-1]):
        volume += degrees[patch]
        cut += degrees[patch] - affinity[patch, patch]
        for earlier in order[:step]:
            cut -= 2 * affinity[patch, earlier]
        cuts[step] = max(cut, 0) * (1 / volume + 1 / (total - volume))
    return cuts


def _split_probability(cut: float, first: NDArray, second: NDArray) -> float:
    """Affinity is local, so any cut of a large region is cheap. The factor √patches undoes that."""
    a, b = first.sum(axis=0), second.sum(axis=0)
    dissimilarity = 1 - a @ b / np.sqrt((a @ a) * (b @ b) + 1e-12)
    cost = np.log((cut + const.MIN_CUT) * np.sqrt(len(first) + len(second)) / const.EVEN_CUT)
    cost += const.PART_DISSIMILARITY_WEIGHT * dissimilarity
    return float(expit(-const.SPLIT_SLOPE * cost))
