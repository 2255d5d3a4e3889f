"""The cardinality constraint over stills and shots: Σ length × mass ≥ keep, each mass in [0, 1]."""

import numpy as np
from numpy.typing import NDArray

from coloc_dist.boxes import offsets_of


def lmo_masses(cost: NDArray, lengths: NDArray, keep: int) -> NDArray:
    """Minimise Σ cost × mass, a fractional knapsack: at most one mass is neither 0 nor 1.

    >>> lmo_masses(np.array([-1.0, 8.0, 3.0]), np.array([1, 4, 1]), keep=3)
    array([1. , 0.5, 0. ])
    """
    order = np.argsort(cost / lengths, kind="stable")
    missing = keep - offsets_of(lengths[order])[:-1]
    masses = np.empty(len(cost))
    masses[order] = np.clip(missing / lengths[order], 0, 1)
    masses[cost < 0] = 1
    return masses


def prox_masses(cost: NDArray, curvature: NDArray, lengths: NDArray, keep: int) -> NDArray:
    """Minimise Σ cost × mass + curvature × mass², by a search for the Lagrange multiplier."""

    def masses_at(multiplier: float) -> NDArray:
        return np.clip((multiplier * lengths - cost) / (2 * curvature), 0, 1)

    def deficit(masses: NDArray) -> float:
        return keep - float((masses * lengths).sum())

    if deficit(masses_at(0)) <= 0:
        return masses_at(0)
    # The masses are linear in the multiplier between the values at which one reaches 0 or 1.
    breakpoints = np.sort(np.r_[0, cost / lengths, (cost + 2 * curvature) / lengths])
    low, high = int(breakpoints.searchsorted(0)), len(breakpoints)
    below, above = masses_at(0), np.ones(len(cost))
    while high - low > 1:
        middle = (low + high) // 2
        masses = masses_at(breakpoints[middle])
        if deficit(masses) > 0:
            low, below = middle, masses
        else:
            high, above = middle, masses
    return below + (above - below) * deficit(below) / (deficit(below) - deficit(above))
