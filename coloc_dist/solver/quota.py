"""The one constraint that couples blocks: Σ length × mass ≥ keep, with each mass in [0, 1]."""

import numpy as np
from numpy.typing import NDArray


def cheapest_masses(cost: NDArray, lengths: NDArray, keep: int) -> NDArray:
    """Minimise Σ cost × mass, a fractional knapsack: at most one mass is neither 0 nor 1.

    >>> cheapest_masses(np.array([-1.0, 8.0, 3.0]), np.array([1, 4, 1]), keep=3)
    array([1. , 0.5, 0. ])
    """
    order = np.argsort(cost / lengths, kind="stable")
    missing = keep - (lengths[order].cumsum() - lengths[order])
    masses = np.empty(len(cost))
    masses[order] = np.clip(missing / lengths[order], 0, 1)
    masses[cost < 0] = 1
    return masses


def settle_masses(cost: NDArray, steepness: NDArray, lengths: NDArray, keep: int) -> NDArray:
    """Minimise Σ cost × mass + steepness × mass², through the quota's multiplier."""

    def masses_at(price: float) -> NDArray:
        return np.clip((price * lengths - cost) / (2 * steepness), 0, 1)

    def shortfall(masses: NDArray) -> float:
        return keep - float((masses * lengths).sum())

    if shortfall(masses_at(0)) <= 0:
        return masses_at(0)
    # The masses are linear in the price between the prices at which one of them reaches a bound.
    prices = np.sort(np.r_[0, cost / lengths, (cost + 2 * steepness) / lengths])
    low, high = int(prices.searchsorted(0)), len(prices)
    below, above = masses_at(0), np.ones(len(cost))
    while high - low > 1:
        middle = (low + high) // 2
        masses = masses_at(prices[middle])
        if shortfall(masses) > 0:
            low, below = middle, masses
        else:
            high, above = middle, masses
    return below + (above - below) * shortfall(below) / (shortfall(below) - shortfall(above))
