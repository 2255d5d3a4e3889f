"""A chunk of shots: a product of path polytopes."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from coloc_dist.solver.trellis import Trellis, pairwise_steps, shortest_path

# A shot's steps end at this share of its first gap. Less saves rounds, more saves steps.
SHARE_OF_GAP = 0.05
# The same in the first round, which starts from a single path, far from the answer.
FIRST_SHARE_OF_GAP = 0.01

Flow = tuple[NDArray, NDArray]
"""A unit flow through one shot: `(boxes,)` through each box, `(edges,)` along each edge."""


def trellis(counts: NDArray, edges: sparse.csr_array) -> Trellis:
    """One shot's graph, from its boxes per frame and its `(boxes, boxes)` edges."""
    tails, heads = edges.nonzero()
    into = np.r_[0, np.bincount(heads, minlength=counts.sum()).cumsum()]
    arrays = np.r_[0, counts.cumsum()], tails, heads, np.argsort(heads, kind="stable"), into
    return Trellis(*(array.astype(np.uint32) for array in arrays))


@dataclass(frozen=True)
class Shots:
    graphs: list[Trellis]
    starts: NDArray
    """`(shots,)`: where each one's boxes start."""

    def cheapest(self, cost: NDArray) -> NDArray:
        """The boxes of each shot's shortest path, `(images,)`."""
        parts = zip(self.graphs, self._split(cost), self.starts, strict=True)
        return np.concatenate([start + _shortest(graph, own)[0] for graph, own, start in parts])

    def settle(
        self, cost: NDArray, steepness: NDArray, state: list[Flow] | None
    ) -> tuple[NDArray, list[Flow]]:
        """Lower Σ cost p + steepness p² over each shot's paths, starting from the flows `state`."""
        costs = self._split(cost)
        settle = partial(_settle, SHARE_OF_GAP if state else FIRST_SHARE_OF_GAP)
        state = state or list(map(_single_path, self.graphs, costs))
        state = list(map(settle, self.graphs, costs, self._split(steepness), state))
        return np.concatenate([shares for shares, _ in state]), state

    def _split(self, vector: NDArray) -> list[NDArray]:
        # A copy: a vector that came over the network may be read-only, and would compile again.
        return np.split(vector.copy(), self.starts[1:])


def _shortest(graph: Trellis, cost: NDArray) -> NDArray:
    path = np.zeros((2, len(graph.frames) - 1), np.uint32)
    shortest_path(graph, cost, 1.0, np.zeros(len(graph.tails)), np.empty(len(cost)), path)
    return path


def _single_path(graph: Trellis, cost: NDArray) -> Flow:
    boxes, edges = _shortest(graph, cost)
    shares, flows = np.zeros(len(cost)), np.zeros(len(graph.tails))
    shares[boxes] = flows[edges[1:]] = 1
    return shares, flows


def _settle(share: float, graph: Trellis, cost: NDArray, steepness: NDArray, start: Flow) -> Flow:
    shares, flows = start[0].copy(), start[1].copy()
    gradient = cost + 2 * steepness * shares
    scratch, tolls = np.empty((2, len(cost))), np.zeros((2, len(flows)))
    paths = np.zeros((2, 2, len(graph.frames) - 1), np.uint32)
    pairwise_steps(graph, gradient, steepness, shares, flows, share, scratch, tolls, paths)
    return np.maximum(shares, 0), flows
