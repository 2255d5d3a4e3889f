"""The similarity S between near neighbours from different groups, in sparse row blocks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from coloc_dist.kernels import kernel
from coloc_dist.model.embedding import Embedding
from coloc_dist.recipes.interface import Features
from coloc_dist.workers import Workers

PARTNERS = 8  # blocks searched for a block's neighbours; more find nearer ones, and take longer
ROWS_AT_ONCE = 256  # bounds the dense distances held while searching


@dataclass(frozen=True)
class Neighbours:
    """A block's rows and their nearest rows, numbered within `columns`."""

    columns: NDArray
    """The rows of the class that take part, ascending."""
    first: NDArray
    second: NDArray
    distances: NDArray


@dataclass(frozen=True)
class Similarity:
    """S, a sum of symmetric sparse pieces that stay on the workers."""

    pieces: Sequence[sparse.csr_array]
    columns: Sequence[NDArray]
    workers: Workers

    def __matmul__(self, z: NDArray) -> NDArray:
        parts = self.workers.map(_multiply, self.pieces, (z[own] for own in self.columns))
        product = np.zeros(z.shape)
        for own, part in zip(self.columns, parts, strict=True):
            product[own] += part
        return product


def similarity(
    embedding: Embedding, groups: NDArray, neighbours: int, bandwidth: float, workers: Workers
) -> Similarity:
    """S = (K + K') / 2, where row i of K is exp(-d / (bandwidth × mean d)) at i's neighbours.

    Neighbours are the nearest in the embedding. d is the χ² distance (equation 4 of Tang et al.)
    where the recipe has histograms, and the squared distance in the embedding otherwise.
    """
    starts, block_groups = embedding.offsets[:-1].tolist(), embedding.split(groups)
    blocks = list(zip(starts, embedding.points, block_groups, embedding.features, strict=True))
    partners = [[list(blocks[j]) for j in _partners(i, len(blocks))] for i in range(len(blocks))]
    found = workers.persist(_find_neighbours, partners, count=neighbours)
    columns, totals, pairs = zip(*workers.map(_summarise, found), strict=True)
    width = bandwidth * max(sum(totals) / max(sum(pairs), 1), 1e-12)
    return Similarity(workers.persist(_kernel_matrix, found, width=width), columns, workers)


def _partners(block: int, blocks: int) -> list[int]:
    """The block itself, then a seeded sample of the others."""
    others = np.random.default_rng(block).choice(blocks - 1, min(PARTNERS, blocks) - 1, False)
    return [block, *(others + (others >= block)).tolist()]


def _find_neighbours(partners: Sequence[list], count: int) -> Neighbours:
    starts, points, groups, features = zip(*partners, strict=True)
    sizes = [len(part) for part in points]
    first, second, distances = _nearest(
        np.concatenate(points), np.concatenate(groups), sizes[0], count
    )
    _measure_histograms(features, sizes, first, second, distances)
    rows = np.concatenate([start + np.arange(n) for start, n in zip(starts, sizes, strict=True)])
    columns, local = np.unique(rows[np.stack([first, second])], return_inverse=True)
    first, second = local.reshape(2, -1).astype(np.int32)
    return Neighbours(columns, first, second, distances)


def _nearest(
    points: NDArray, groups: NDArray, rows: int, count: int
) -> tuple[NDArray, NDArray, NDArray]:
    """For each of the first `rows` points, its `count` nearest in other groups."""
    count = min(count, len(points))
    lengths = np.einsum("ij,ij->i", points, points)
    nearest = np.empty((rows, count), np.intp)
    distances = np.empty((rows, count), np.float32)
    for start in range(0, rows, ROWS_AT_ONCE):
        some = slice(start, min(start + ROWS_AT_ONCE, rows))
        squared = (-2 * points[some]) @ points.T
        squared += lengths
        squared[groups[some, None] == groups] = np.inf
        nearest[some] = np.argpartition(squared, count - 1, axis=1)[:, :count]
        distances[some] = np.take_along_axis(squared, nearest[some], 1) + lengths[some, None]
    allowed = np.isfinite(distances)
    return allowed.nonzero()[0], nearest[allowed], np.maximum(distances[allowed], 0)


def _measure_histograms(
    features: Sequence[Features],
    sizes: Sequence[int],
    first: NDArray,
    second: NDArray,
    distances: NDArray,
) -> None:
    """Overwrite `distances` with χ², holding two blocks' histograms at a time."""
    loaders = [block.histograms for block in features if block.histograms]
    if not loaders:
        return
    start, own = 0, loaders[0]()
    for load, size in zip(loaders, sizes, strict=True):
        other = load() if start else own
        pairs = (start <= second) & (second < start + size)
        distances[pairs] = chi_squared(own, other, first[pairs], second[pairs] - start)
        start += size


@kernel(fastmath=True, error_model="numpy")
def chi_squared(a: NDArray, b: NDArray, first: NDArray, second: NDArray) -> NDArray:
    """Σ (x - y)² / (x + y) for each pair of rows x = a[first], y = b[second]."""
    distances = np.empty(len(first), np.float32)
    for pair in range(len(first)):
        x, y = a[first[pair]], b[second[pair]]
        total = np.float32(0)
        for k in range(len(x)):
            total += (x[k] - y[k]) * (x[k] - y[k]) / (x[k] + y[k] + np.float32(1e-20))
        distances[pair] = total
    return distances


def _summarise(found: Neighbours) -> tuple[NDArray, float, int]:
    return found.columns, float(found.distances.sum(dtype=float)), len(found.distances)


def _kernel_matrix(found: Neighbours, width: float) -> sparse.csr_array:
    weights = np.exp(-found.distances.astype(float) / width) / 2
    half = sparse.csr_array((weights, (found.first, found.second)), (len(found.columns),) * 2)
    return half + half.T


def _multiply(piece: sparse.csr_array, z: NDArray) -> NDArray:
    return piece @ z
