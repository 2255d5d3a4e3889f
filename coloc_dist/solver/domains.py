"""The feasible sets, and their linear minimisation oracle (LMO).

A component is a still or a shot. Its part of z is a mass in [0, 1] times a convex combination of
its boxes or paths. Every mass is 1, unless `keep` asks only that Σ mass × its images ≥ keep.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from coloc_dist.boxes import offsets_of
from coloc_dist.solver.cardinality import lmo_masses
from coloc_dist.solver.objective import checked
from coloc_dist.solver.stills import Stills
from coloc_dist.workers import INLINE, Workers

# Images in one task. Smaller chunks use more workers; larger ones spend less on scheduling.
CHUNK_IMAGES = 512


class Polytope(Protocol):
    """The feasible set of some stills or some shots at unit mass. It numbers its boxes from 0."""

    def lmo(self, cost: NDArray) -> NDArray:
        """The box that each image has in the vertex of least cost."""

    def prox_step(self, cost: NDArray, curvature: NDArray, state: Any) -> tuple[NDArray, Any]:
        """Minimise Σ cost p + curvature p², resuming from the last call's state or from None."""


@dataclass(frozen=True)
class Chunk:
    polytope: Polytope
    images: NDArray
    boxes: NDArray
    """Where its images and boxes stand in the whole domain."""


@dataclass(frozen=True)
class Vertex:
    boxes: NDArray
    """`(images,)`: an index into z for every image, kept or not."""
    masses: NDArray
    """`(images,)`: 0 or 1, except in one shot, of which a fraction may suffice to reach `keep`."""

    @property
    def selected(self) -> NDArray:
        """The boxes of the images kept, taking a part of a shot as all of it."""
        return self.boxes[self.masses > 0]


@dataclass(frozen=True)
class Iterate:
    """What a method reports after each round."""

    z: NDArray
    gradient: NDArray
    vertex: Vertex
    """The oracle's answer to the gradient."""
    roundings: list[NDArray]
    """The earlier answers that are worth comparing at the end, as selected boxes."""


def to_dense(boxes: NDArray, masses: NDArray | float, size: int) -> NDArray:
    """The `(size,)` vector that has these masses on these boxes."""
    vector = np.zeros(size)
    vector[boxes] = masses
    return vector


class Domain:
    """The base of `OnePerImage` and `Paths`. `lengths` counts each component's images."""

    def __init__(
        self, counts: NDArray, lengths: NDArray, shots: Sequence[Chunk], keep: int | None
    ) -> None:
        self.counts = counts
        self.starts = offsets_of(counts)[:-1]
        self.size = int(counts.sum())
        self.lengths = lengths
        self.first_images = offsets_of(lengths)[:-1]
        self.keep = _checked_keep(keep, len(counts))
        self.may_drop = self.keep < len(counts)
        self.chunks = [*self._still_chunks(), *shots]

    def cheapest(self, cost: ArrayLike) -> NDArray:
        """The oracle's choice for a `(boxes,)` cost: an index into it for each image kept."""
        return Oracle(self, INLINE)(checked("cost", cost, (self.size,))).selected

    def _still_chunks(self) -> Iterator[Chunk]:
        stills = self.first_images[self.lengths == 1]
        for first in range(0, len(stills), CHUNK_IMAGES):
            images = stills[first : first + CHUNK_IMAGES]
            counts = self.counts[images]
            yield Chunk(Stills(counts), images, _ranges(self.starts[images], counts))


class OnePerImage(Domain):
    """One box in each image, or in at least `keep` of them. `counts` gives each image's boxes."""

    def __init__(self, counts: ArrayLike, keep: int | None = None) -> None:
        counts = _checked_counts(counts)
        super().__init__(counts, np.ones_like(counts), [], keep)


class Paths(Domain):
    """One path through each shot and one box in each still, in at least `keep` images.

    `edges` is `(boxes, boxes)`, non-zero at (a, b) where a path may step from box a to box b of
    the next image. Images joined by edges form a shot, which is kept or dropped whole.
    """

    def __init__(self, counts: ArrayLike, edges: Any, keep: int | None = None) -> None:
        counts = _checked_counts(counts)
        image_of = np.arange(len(counts)).repeat(counts)
        edges = _checked_edges(edges, image_of)
        joined = np.bincount(image_of[edges.indices], minlength=len(counts)) > 0
        firsts = np.flatnonzero(~joined)
        lengths = np.diff(firsts, append=len(counts))
        shots = _shot_chunks(edges, image_of, firsts, lengths) if edges.nnz else []
        super().__init__(counts, lengths, shots, keep)


class Oracle:
    """A domain whose chunks lie on the workers. Each call is one map."""

    def __init__(self, domain: Domain, workers: Workers) -> None:
        self.domain = domain
        self._workers = workers if len(domain.chunks) > 1 else INLINE
        self._polytopes = self._workers.persist(_place, [chunk.polytope for chunk in domain.chunks])

    def __call__(self, cost: NDArray) -> Vertex:
        """The vertex y that minimises cost'y."""
        return self.vertex(cost, self.map(_lmo, self.split(cost)))

    def map(self, function: Callable[..., Any], *columns: Sequence[Any]) -> list[Any]:
        return self._workers.map(function, self._polytopes, *columns)

    def split(self, vector: NDArray) -> list[NDArray]:
        return [vector[chunk.boxes] for chunk in self.domain.chunks]

    def join(self, parts: Sequence[NDArray]) -> NDArray:
        vector = np.zeros(self.domain.size)
        for chunk, part in zip(self.domain.chunks, parts, strict=True):
            vector[chunk.boxes] = part
        return vector

    def vertex(self, cost: NDArray, choices: Sequence[NDArray]) -> Vertex:
        """Join the chunks' answers, and decide which components to keep."""
        domain = self.domain
        boxes = np.empty(len(domain.counts), np.int64)
        for chunk, choice in zip(domain.chunks, choices, strict=True):
            boxes[chunk.images] = chunk.boxes[choice]
        if not domain.may_drop:
            return Vertex(boxes, np.ones(len(boxes)))
        component_cost = np.add.reduceat(cost[boxes], domain.first_images)
        masses = lmo_masses(component_cost, domain.lengths, domain.keep)
        return Vertex(boxes, masses.repeat(domain.lengths))


def _shot_chunks(
    edges: sparse.csr_array, image_of: NDArray, firsts: NDArray, lengths: NDArray
) -> list[Chunk]:
    """Chunks of whole shots, without the boxes that lie on no path from first frame to last."""
    from coloc_dist.solver.shots import Shots  # here, so that images alone need no numba

    firsts, lengths = firsts[lengths > 1], lengths[lengths > 1]
    alive = _reached(edges, np.isin(image_of, firsts))
    alive &= _reached(edges.T, np.isin(image_of, firsts + lengths - 1))
    boxes = np.flatnonzero(alive)
    counts = np.bincount(image_of[boxes], minlength=image_of[-1] + 1)
    if not counts[firsts].all():
        shot = counts[firsts].argmin()
        first, last = firsts[shot], firsts[shot] + lengths[shot] - 1
        raise ValueError(f"No path runs through the shot of images {first} to {last}.")

    edges, starts, chunks = edges[boxes][:, boxes], offsets_of(counts), []
    group = offsets_of(lengths)[:-1] // CHUNK_IMAGES
    for shots in np.split(np.arange(len(firsts)), np.flatnonzero(np.diff(group)) + 1):
        images = _ranges(firsts[shots], lengths[shots])
        own = slice(starts[images[0]], starts[images[-1] + 1])
        polytope = Shots(lengths[shots], counts[images], edges[own, own])
        chunks.append(Chunk(polytope, images, boxes[own]))
    return chunks


def _reached(edges: sparse.sparray, sources: NDArray) -> NDArray:
    """Whether each box is a source or lies downstream of one."""
    steps = dijkstra(edges, indices=np.flatnonzero(sources), unweighted=True, min_only=True)
    return np.isfinite(steps)


def _place(polytope: Polytope) -> Polytope:
    return polytope


def _lmo(polytope: Polytope, cost: NDArray) -> NDArray:
    return polytope.lmo(cost)


def _ranges(starts: NDArray, counts: NDArray) -> NDArray:
    """`range(start, start + count)` for each pair, end to end."""
    return np.arange(counts.sum()) + (starts - offsets_of(counts)[:-1]).repeat(counts)


def _checked_counts(counts: ArrayLike) -> NDArray:
    array = np.asarray(counts)
    if array.ndim != 1 or not array.size or array.dtype.kind not in "iu" or array.min() < 1:
        raise ValueError("counts must list a whole number of boxes, at least 1, for each image.")
    return array.astype(np.int64)


def _checked_edges(edges: Any, image_of: NDArray) -> sparse.csr_array:
    edges, shape = sparse.csr_array(edges, copy=True), (len(image_of),) * 2
    if edges.shape != shape:
        raise ValueError(f"edges has shape {edges.shape}, but counts needs {shape}.")
    checked("edges", edges.data, edges.data.shape)
    edges = edges != 0
    tails, heads = edges.nonzero()
    wrong = image_of[heads] != image_of[tails] + 1
    if wrong.any():
        tail, head = tails[wrong][0], heads[wrong][0]
        raise ValueError(f"The edge ({tail}, {head}) does not lead to a box of the next image.")
    return edges


def _checked_keep(keep: Any, images: int) -> int:
    if keep is None:
        return images
    if not isinstance(keep, Real) or not 0 <= float(keep) <= images or keep % 1:
        raise ValueError(f"keep must be a whole number of images from 0 to {images}, not {keep}.")
    return int(float(keep))
