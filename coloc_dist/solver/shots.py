"""A chunk of shots: a product of path polytopes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from coloc_dist.solver.trellis import Trellis, pairwise_steps, shortest_paths

# A shot's steps end at this share of its first gap. Less saves rounds, more saves steps.
SHARE_OF_GAP = 0.15
# The same in the first round, which starts from a single path, far from the answer.
FIRST_SHARE_OF_GAP = 0.02

Flow = tuple[NDArray, NDArray]
"""A unit flow through each shot: `(boxes,)` through each box, `(edges,)` along each edge."""


@dataclass(frozen=True)
class Shots:
    graph: Trellis

    @classmethod
    def of(cls, lengths: NDArray, counts: NDArray, edges: sparse.csr_array) -> Self:
        """From frames per shot, boxes per frame and edges. Every box lies on a whole path."""
        tails, heads = edges.nonzero()
        sizes = lengths, counts, np.bincount(heads, minlength=counts.sum())
        shots, frames, into = (np.r_[0, size.cumsum()] for size in sizes)
        arrays = shots, frames, tails, heads, np.argsort(heads, kind="stable"), into
        return cls(Trellis(*(array.astype(np.uint32) for array in arrays)))

    def cheapest(self, cost: NDArray) -> NDArray:
        """The boxes of each shot's shortest path, `(images,)`."""
        return self._shortest(cost)[0]

    def settle(self, cost: NDArray, steepness: NDArray, state: Flow | None) -> tuple[NDArray, Flow]:
        """Lower Σ cost p + steepness p² over each shot's paths, starting from the flow `state`."""
        shares, flows = map(np.copy, state or self._single_paths(cost))
        pairwise_steps(
            self._writable_graph(),
            cost + 2 * steepness * shares,
            steepness.copy(),
            shares,
            flows,
            SHARE_OF_GAP if state else FIRST_SHARE_OF_GAP,
            np.empty((2, len(cost))),
            np.zeros((2, len(flows))),
            np.zeros((2, 2, self.graph.shots[-1]), np.uint32),
        )
        shares = np.maximum(shares, 0)
        return shares, (shares, flows)

    def _shortest(self, cost: NDArray) -> NDArray:
        path, free = np.zeros((2, self.graph.shots[-1]), np.uint32), np.zeros(len(self.graph.tails))
        shortest_paths(self._writable_graph(), cost.copy(), free, np.empty(len(cost)), path)
        return path

    def _single_paths(self, cost: NDArray) -> Flow:
        boxes, edges = self._shortest(cost)
        shares, flows = np.zeros(len(cost)), np.zeros(len(self.graph.tails))
        shares[boxes] = flows[np.delete(edges, self.graph.shots[:-1])] = 1
        return shares, flows

    def _writable_graph(self) -> Trellis:
        # Arrays that came over the network may be read-only, for which numba would compile again.
        return Trellis(*map(np.copy, self.graph))
