"""A class's features in a few hundred dimensions, block by block."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from coloc_dist.recipes.interface import Features
from coloc_dist.workers import Workers

BASIS_ROWS = 1024  # more rows give truer principal axes, at a cubic cost


@dataclass(frozen=True)
class Embedding:
    """Rows are boxes, or images. `features` and `points` are handles, one for each block."""

    features: Sequence[Features]
    points: Sequence[NDArray]
    bounds: NDArray
    """`(blocks + 1,)`: where each block's rows start."""

    def __len__(self) -> int:
        return int(self.bounds[-1])

    def split(self, rows: NDArray) -> list[NDArray]:
        return np.split(rows, self.bounds[1:-1])


def embed(
    features: Sequence[Features], sizes: Sequence[int], dimensions: int, workers: Workers
) -> Embedding:
    """Project on the principal axes of a seeded sample. Few enough rows keep their distances."""
    bounds = np.cumsum([0, *sizes])
    sampled = np.random.default_rng(0).permutation(bounds[-1]) < max(BASIS_ROWS, dimensions)
    samples = workers.keep(_sample, features, np.split(sampled, bounds[1:-1]))
    [basis] = workers.keep(_principal_axes, [samples], dimensions=dimensions)
    return Embedding(features, workers.keep(_project, features, basis=basis), bounds)


def within_images(embedding: Embedding, counts: Sequence[NDArray], workers: Workers) -> Embedding:
    """Each box less the mean of its image's. `counts` has the boxes of each block's images."""
    return replace(embedding, points=workers.keep(_centre, embedding.points, counts))


def _centre(points: NDArray, counts: NDArray) -> NDArray:
    means = np.add.reduceat(points, np.cumsum(counts) - counts) / counts[:, None]
    return points - np.repeat(means.astype(points.dtype), counts, axis=0)


def _sample(features: Features, sampled: NDArray) -> NDArray:
    return features.vectors[sampled].astype(np.float32)


def _principal_axes(samples: Sequence[NDArray], dimensions: int) -> tuple[NDArray, NDArray]:
    """The mean `(d,)` and the axes `(d, r)`, factored on the smaller of rows and d."""
    rows = np.concatenate(samples)
    mean = rows.mean(axis=0)
    rows -= mean
    wide = rows.shape[1] > len(rows)
    variances, axes = np.linalg.eigh((rows @ rows.T if wide else rows.T @ rows).astype(float))
    strong = np.flatnonzero(variances > 1e-6 * variances[-1] + 1e-12)[-dimensions:]
    if wide:
        return mean, rows.T @ (axes[:, strong] / np.sqrt(variances[strong])).astype(np.float32)
    return mean, axes[:, strong].astype(np.float32)


def _project(features: Features, basis: tuple[NDArray, NDArray]) -> NDArray:
    mean, axes = basis
    return features.vectors.astype(np.float32) @ axes - mean @ axes
