"""A chunk of shots: a product of path polytopes."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from coloc_dist.boxes import offsets_of
from coloc_dist.solver.trellis import Trellis, pairwise_steps, shortest_paths

# A shot stops stepping once its gap has shrunk to this fraction. Less means fewer, longer rounds.
GAP_FRACTION = 0.15
# The same in the first round, which starts from a single path, far from the answer.
FIRST_GAP_FRACTION = 0.02

Flow = tuple[NDArray, NDArray]
"""A unit flow through each shot: `(boxes,)` through each box, `(edges,)` along each edge."""


class Shots:
    def __init__(self, lengths: NDArray, counts: NDArray, edges: sparse.csr_array) -> None:
        """From frames per shot, boxes per frame and edges. Every box lies on a whole path."""
        tails, heads = edges.nonzero()
        sizes = lengths, counts, np.bincount(heads, minlength=counts.sum())
        shots, frames, into = map(offsets_of, sizes)
        arrays = shots, frames, tails, heads, np.argsort(heads, kind="stable"), into
        self.graph = Trellis(*(array.astype(np.uint32) for array in arrays))

    def lmo(self, cost: NDArray) -> NDArray:
        """The boxes of each shot's shortest path, `(images,)`."""
        return self._shortest(cost)[0]

    def prox_step(
        self, cost: NDArray, curvature: NDArray, state: Flow | None
    ) -> tuple[NDArray, Flow]:
        """Lower Σ cost p + curvature p² over each shot's paths, starting from the flow `state`."""
        shares, flows = map(np.copy, state or self._single_paths(cost))
        pairwise_steps(
            self._writable_graph(),
            cost + 2 * curvature * shares,
            curvature.copy(),
            shares,
            flows,
            GAP_FRACTION if state else FIRST_GAP_FRACTION,
            np.empty((2, len(cost))),
            np.zeros((2, len(flows))),
            np.zeros((2, 2, self.graph.shots[-1]), np.uint32),
        )
        shares = np.maximum(shares, 0)
        return shares, (shares, flows)

    def _shortest(self, cost: NDArray) -> NDArray:
        path = np.zeros((2, self.graph.shots[-1]), np.uint32)
        zero_cost = np.zeros(len(self.graph.tails))
        shortest_paths(self._writable_graph(), cost.copy(), zero_cost, np.empty(len(cost)), path)
        return path

    def _single_paths(self, cost: NDArray) -> Flow:
        boxes, edges = self._shortest(cost)
        shares, flows = np.zeros(len(cost)), np.zeros(len(self.graph.tails))
        shares[boxes] = flows[np.delete(edges, self.graph.shots[:-1])] = 1
        return shares, flows

    def _writable_graph(self) -> Trellis:
        # Arrays that came over the network may be read-only, for which numba would compile again.
        return Trellis(*map(np.copy, self.graph))
