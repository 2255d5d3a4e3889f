"""Small random programs, and what brute force and an independent solver make of them."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import sparse

from benchmarks.solver_peers import constraints, solve_clarabel
from coloc_dist.solver import OnePerImage, Paths


@dataclass(frozen=True)
class Layout:
    counts: np.ndarray
    lengths: np.ndarray
    edges: np.ndarray
    keep: int | None

    @property
    def size(self):
        return self.counts.sum()

    @property
    def image_of(self):
        return np.arange(len(self.counts)).repeat(self.counts)

    def domain(self):
        if self.edges.any():
            return Paths(self.counts, sparse.csr_array(self.edges), self.keep)
        return OnePerImage(self.counts, self.keep)

    def components(self):
        """For each shot or still, every path through it."""
        boxes = np.split(np.arange(self.size), self.counts.cumsum()[:-1])
        return [
            [
                path
                for path in product(*boxes[stop - length : stop])
                if self.edges[list(path[:-1]), list(path[1:])].all()
            ]
            for stop, length in zip(self.lengths.cumsum(), self.lengths, strict=True)
        ]

    def selections(self):
        """Every feasible set of boxes."""
        keep = len(self.counts) if self.keep is None else self.keep
        every = (sum(paths, ()) for paths in product(*([(), *own] for own in self.components())))
        return {boxes for boxes in every if len(boxes) >= keep}

    def optimum(self, H, c):
        """The relaxed minimiser, by Clarabel."""
        A, low, high = constraints(self.counts, sparse.csr_array(self.edges), self.keep)
        P = sparse.block_diag([H + H.T, sparse.csr_array((A.shape[1] - len(c),) * 2)])
        q = np.r_[c, np.zeros(A.shape[1] - len(c))]
        return solve_clarabel(P, q, A, low, high, A.shape[1], 1e-10, 60)[: len(c)]

    def distance(self, z):
        """From z to the polytope."""
        return np.abs(self.optimum(np.eye(len(z)), -2 * z) - z).max()


def random_layout(rng, lengths, most_boxes=3, drop=False):
    """Shots of these lengths, with half their edges pruned: many boxes are dead ends."""
    lengths = np.array(lengths)
    counts = rng.integers(1, most_boxes + 1, lengths.sum())
    image_of = np.arange(len(counts)).repeat(counts)
    shot_of = np.arange(len(lengths)).repeat(lengths)[image_of]
    allowed = (image_of[:, None] + 1 == image_of) & (shot_of[:, None] == shot_of)
    spine = np.isin(np.arange(counts.sum()), counts.cumsum() - 1 - rng.integers(counts))
    edges = allowed & ((rng.random(allowed.shape) < 0.5) | np.outer(spine, spine))
    return Layout(counts, lengths, edges, int(rng.integers(1, len(counts))) if drop else None)


def random_objective(rng, size):
    factor = rng.normal(size=(size, 2 * size))
    return factor @ factor.T / (2 * size), 0.5 + 0.3 * rng.normal(size=size)
