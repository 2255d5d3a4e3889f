"""The separable model of f that each still or shot minimises by itself."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from coloc_dist.solver.cardinality import prox_masses
from coloc_dist.solver.domains import Oracle, Polytope, Vertex
from coloc_dist.solver.objective import Objective, dot

# As a fraction of the mean curvature. A lower floor suits zero rows of H, but loses precision.
MIN_CURVATURE = 1e-6


class ProximalModel:
    """Around a centre x: ∇f(x)'(y - x) + scale × q(y - x), where q stands in for H.

    q(s) = Σ_boxes d s² + Σ_images m (the image's Σ s)², and d + m is H's diagonal.
    """

    def __init__(self, objective: Objective, oracle: Oracle) -> None:
        domain = oracle.domain
        self.oracle = oracle
        typical = max(objective.diagonal.mean(), MIN_CURVATURE * np.abs(objective.c).mean()) or 1.0
        own = objective.diagonal - objective.image_diagonal.repeat(domain.counts)
        self.d = np.maximum(own, MIN_CURVATURE * typical)
        self.m = np.add.reduceat(objective.image_diagonal, domain.first_images)  # by component
        self.first_boxes = domain.starts[domain.first_images]
        self.component_sizes = np.add.reduceat(domain.counts, domain.first_images)
        self.masses = np.full(len(domain.lengths), domain.keep / len(domain.counts))
        self.states: tuple[Any, ...] = (None,) * len(domain.chunks)

    def q(self, step: NDArray) -> float:
        return dot(self.d, step**2) + dot(self.m, self._masses(step) ** 2)

    def minimize(self, centre: NDArray, scale: float, query: NDArray) -> tuple[NDArray, Vertex]:
        """The minimiser around `centre` (x and ∇f(x)), and the oracle's answer to `query`.

        Both come from one map. The workers minimise within each component, at its last mass.
        The masses, which `keep` couples, are then minimised here with the rest held fixed.
        """
        oracle, domain = self.oracle, self.oracle.domain
        (x, gradient), d, m = centre, scale * self.d, scale * self.m
        cost, curvature = gradient - 2 * d * x, d
        if domain.may_drop:
            curvature = d * np.maximum(self.masses, MIN_CURVATURE).repeat(self.component_sizes)
        columns = map(oracle.split, (query, cost, curvature))
        choices, parts, self.states = zip(*oracle.map(_step, *columns, self.states), strict=True)
        y = oracle.join(parts)
        if domain.may_drop:
            self.masses = prox_masses(
                self._by_component(cost * y) - 2 * m * self._masses(x),
                self._by_component(d * y**2) + m,
                domain.lengths,
                domain.keep,
            )
            y *= self.masses.repeat(self.component_sizes)
        return y, oracle.vertex(query, choices)

    def _by_component(self, vector: NDArray) -> NDArray:
        return np.add.reduceat(vector, self.first_boxes)

    def _masses(self, vector: NDArray) -> NDArray:
        return self._by_component(vector) / self.oracle.domain.lengths


def _step(
    polytope: Polytope, query: NDArray, cost: NDArray, curvature: NDArray, state: Any
) -> tuple[NDArray, NDArray, Any]:
    return polytope.lmo(query), *polytope.prox_step(cost, curvature, state)
