"""The separable model of f that each block minimises by itself."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from coloc_dist.solver.domains import Blocks, Oracle, Vertex
from coloc_dist.solver.objective import Objective, dot
from coloc_dist.solver.quota import settle_masses

# The least steepness, as a share of the mean. Lower suits zero rows of H but loses digits.
FLATTEST = 1e-6


class ProximalModel:
    """Around a centre x: ∇f(x)'(y - x) + scale × q(y - x), where q stands in for H.

    q(s) = Σ_boxes d s² + Σ_images m (the image's Σ s)², and d + m is H's diagonal.
    """

    def __init__(self, objective: Objective, oracle: Oracle) -> None:
        domain = oracle.domain
        self.oracle = oracle
        typical = max(objective.diagonal.mean(), FLATTEST * np.abs(objective.c).mean()) or 1.0
        own = objective.diagonal - objective.image_diagonal.repeat(domain.counts)
        self.d = np.maximum(own, FLATTEST * typical)
        self.m = np.add.reduceat(objective.image_diagonal, domain.first_images)  # by block
        self.first_boxes = domain.starts[domain.first_images]
        self.block_sizes = np.add.reduceat(domain.counts, domain.first_images)
        self.masses = np.full(len(domain.lengths), domain.keep / len(domain.counts))
        self.states: tuple[Any, ...] = (None,) * len(domain.chunks)

    def q(self, step: NDArray) -> float:
        return dot(self.d, step**2) + dot(self.m, self._masses(step) ** 2)

    def minimize(self, centre: NDArray, scale: float, query: NDArray) -> tuple[NDArray, Vertex]:
        """The minimiser around `centre` (x above ∇f(x)), and the oracle's answer to `query`.

        Both come from one map. The workers settle each block's mixture at its last mass. The
        masses, which the quota couples, are then settled here for those mixtures.
        """
        oracle, domain = self.oracle, self.oracle.domain
        (x, gradient), d, m = centre, scale * self.d, scale * self.m
        cost, steepness = gradient - 2 * d * x, d
        if domain.may_drop:
            steepness = d * np.maximum(self.masses, FLATTEST).repeat(self.block_sizes)
        columns = map(oracle.split, (query, cost, steepness))
        choices, parts, self.states = zip(*oracle.map(_step, *columns, self.states), strict=True)
        y = oracle.join(parts)
        if domain.may_drop:
            self.masses = settle_masses(
                self._by_block(cost * y) - 2 * m * self._masses(x),
                self._by_block(d * y**2) + m,
                domain.lengths,
                domain.keep,
            )
            y *= self.masses.repeat(self.block_sizes)
        return y, oracle.vertex(query, choices)

    def _by_block(self, vector: NDArray) -> NDArray:
        return np.add.reduceat(vector, self.first_boxes)

    def _masses(self, vector: NDArray) -> NDArray:
        return self._by_block(vector) / self.oracle.domain.lengths


def _step(
    blocks: Blocks, query: NDArray, cost: NDArray, steepness: NDArray, state: Any
) -> tuple[NDArray, NDArray, Any]:
    return blocks.cheapest(query), *blocks.settle(cost, steepness, state)
