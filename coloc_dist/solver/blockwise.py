"""The default method: every block takes its own step, and one line search joins them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coloc_dist.solver.domains import Blocks, Oracle, Vertex
from coloc_dist.solver.iterate import Iterate
from coloc_dist.solver.objective import Objective
from coloc_dist.solver.quota import settle_masses

# The least steepness, as a share of the mean. Lower suits zero rows of H but loses digits.
FLATTEST = 1e-6
# Oracle answers kept for the final rounding, each a column of its pass over H.
ROUNDINGS = 3


def blockwise(objective: Objective, oracle: Oracle) -> Iterator[Iterate]:
    """Yield an iterate for each pass over H."""
    model = ProximalModel(objective, oracle)
    _, z = model.minimize(np.zeros(oracle.domain.size), objective.c)
    gradient = 2 * objective.times(z) + objective.c
    roundings: list[NDArray] = []
    while True:
        vertex, target = model.minimize(z, gradient)
        if len(roundings) < ROUNDINGS:
            roundings = [*roundings, vertex.selected]
        yield Iterate(z, gradient, vertex, roundings)
        direction = target - z
        product = objective.times(direction)
        step = objective.line_search(gradient, direction, product, 1.0)
        z, gradient = z + step * direction, gradient + 2 * step * product


class ProximalModel:
    """g'(y - z) + Σ_boxes d (y - z)² + Σ_images m (Σy - Σz)², with d and m from H's diagonal."""

    def __init__(self, objective: Objective, oracle: Oracle) -> None:
        domain = self.domain = oracle.domain
        self.oracle = oracle
        scale = max(objective.diagonal.mean(), FLATTEST * np.abs(objective.c).mean()) or 1.0
        own = objective.diagonal - objective.image_diagonal.repeat(domain.counts)
        self.d = np.maximum(own, FLATTEST * scale)
        self.m = np.add.reduceat(objective.image_diagonal, domain.first_images)
        self.first_boxes = domain.starts[domain.first_images]
        self.block_sizes = np.add.reduceat(domain.counts, domain.first_images)
        self.masses = np.full(len(domain.lengths), domain.keep / len(domain.counts))
        self.states: tuple[Any, ...] = (None,) * len(domain.chunks)

    def minimize(self, z: NDArray, gradient: NDArray) -> tuple[Vertex, NDArray]:
        """Return the oracle's vertex and the model's minimiser, both from one map.

        The workers settle each block's mixture at its last mass. The masses, which the quota
        couples, are then settled here for those mixtures.
        """
        oracle, domain = self.oracle, self.domain
        cost, steepness = gradient - 2 * self.d * z, self.d
        if domain.may_drop:
            steepness = self.d * np.maximum(self.masses, FLATTEST).repeat(self.block_sizes)
        columns = map(oracle.split, (gradient, cost, steepness))
        choices, parts, self.states = zip(*oracle.map(_step, *columns, self.states), strict=True)
        target = oracle.join(parts)
        if domain.may_drop:
            self.masses = settle_masses(
                self._by_block(cost * target) - 2 * self.m * self._by_block(z) / domain.lengths,
                self._by_block(self.d * target**2) + self.m,
                domain.lengths,
                domain.keep,
            )
            target *= self.masses.repeat(self.block_sizes)
        return oracle.vertex(gradient, choices), target

    def _by_block(self, vector: NDArray) -> NDArray:
        return np.add.reduceat(vector, self.first_boxes)


def _step(
    blocks: Blocks, gradient: NDArray, cost: NDArray, steepness: NDArray, state: Any
) -> tuple[NDArray, NDArray, Any]:
    return blocks.cheapest(gradient), *blocks.settle(cost, steepness, state)
