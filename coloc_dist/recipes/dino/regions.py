"""Splits the responding patches into objects, by normalised cuts of their links."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import ssyevr
from scipy.special import expit

from coloc_dist.kernels import kernel
from coloc_dist.recipes.dino.view import View

SHARPEN = 1.5  # power of the links; it mutes the weak ones that leak between objects
UNLIKE = 2.8  # how strongly unlike halves are held together: they are parts, not two objects
DECISIVE = 4.0  # steepness of the belief in a split; less leaves more to the joint choice
LEAST_BELIEF = 0.015  # under which a region is not worth a candidate
LEAST_SHARE = 0.04  # of the responding mass, under which a region is a speck
EVEN_CUT = 1.3  # cut × √patches at which two like halves are as likely one object as two


class Region(NamedTuple):
    patches: NDArray
    belief: float
    """That these patches are one whole object, and not a part or a group."""


def regions(view: View, response: NDArray, level: float) -> list[Region]:
    """Nested regions of the patches that reach `level`; a patch's beliefs sum to at most 1."""
    patches = np.flatnonzero(response >= level)
    links = view.links[patches][:, patches] ** SHARPEN
    np.fill_diagonal(links, 0)
    tokens, mass = view.tokens[patches], response[patches]
    least = min(LEAST_SHARE * mass.sum(), mass.max())

    def descend(members: NDArray, reached: float) -> Iterator[Region]:
        if reached < LEAST_BELIEF or mass[members].sum() < least:
            return
        if len(members) < 4:
            yield Region(patches[members], reached)
            return
        side, cut = normalised_cut(links[members][:, members])
        halves = members[side], members[~side]
        split = _belief_in_split(cut, *(tokens[half] for half in halves))
        if reached * (1 - split) >= LEAST_BELIEF:
            yield Region(patches[members], reached * (1 - split))
        for half in halves:
            yield from descend(half, reached * split)

    return list(descend(np.arange(len(patches)), 1.0)) or [Region(patches, LEAST_BELIEF)]


def normalised_cut(links: NDArray) -> tuple[NDArray, float]:
    """One side of the best cut along the second eigenvector, and cut / vol(A) + cut / vol(B)."""
    count = len(links)
    links = links + np.float32(1e-6 / count)  # so that the eigenvector is defined for islands too
    scale = links.sum(axis=1) ** -0.5
    # Straight to LAPACK: on matrices this small, `eigh` spends as long on its checks.
    vector = ssyevr(links * scale * scale[:, None], range="I", il=count - 1, iu=count - 1)[1]
    order = np.argsort(vector[:, 0] * scale, kind="stable")
    cuts = _sweep(links, order)
    side = np.zeros(count, bool)
    side[order[: cuts.argmin() + 1]] = True
    return side, float(cuts.min())


@kernel()
def _sweep(links: NDArray, order: NDArray) -> NDArray:
    """The normalised cut after each patch in `order` but the last."""
    degrees = links.astype(np.float64).sum(axis=1)
    cuts = np.empty(len(order) - 1)
    cut, volume, total = 0.0, 0.0, degrees.sum()
    for step, patch in enumerate(order[:-1]):
        volume += degrees[patch]
        cut += degrees[patch] - links[patch, patch]
        for earlier in order[:step]:
            cut -= 2 * links[patch, earlier]
        cuts[step] = max(cut, 0) * (1 / volume + 1 / (total - volume))
    return cuts


def _belief_in_split(cut: float, first: NDArray, second: NDArray) -> float:
    """Links are short, so any cut of a large region is cheap: hence the √patches."""
    a, b = first.sum(axis=0), second.sum(axis=0)
    unlike = 1 - a @ b / np.sqrt((a @ a) * (b @ b) + 1e-12)
    cost = (cut + 1e-4) * np.sqrt(len(first) + len(second)) / EVEN_CUT
    return float(expit(-DECISIVE * (np.log(cost) + UNLIKE * unlike)))
