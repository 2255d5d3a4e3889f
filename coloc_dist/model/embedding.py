"""A class's features in a few hundred dimensions, block by block."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from coloc_dist.boxes import offsets_of
from coloc_dist.recipes.interface import Features
from coloc_dist.workers import Workers

BASIS_ROWS = 1024  # more rows give more accurate principal axes, at a cubic cost


@dataclass(frozen=True)
class Embedding:
    """Rows are boxes, or images. `features` and `points` are handles, one for each block."""

    features: Sequence[Features]
    points: Sequence[NDArray]
    offsets: NDArray
    """`(blocks + 1,)`: where each block's rows start."""

    def __len__(self) -> int:
        return int(self.offsets[-1])

    def split(self, rows: NDArray) -> list[NDArray]:
        return np.split(rows, self.offsets[1:-1])


def embed(
    features: Sequence[Features], sizes: Sequence[int], dimensions: int, workers: Workers
) -> Embedding:
    """PCA, fitted on a seeded sample. With at most `dimensions` rows, distances are exact."""
    offsets = offsets_of(sizes)
    sampled = np.random.default_rng(0).permutation(offsets[-1]) < max(BASIS_ROWS, dimensions)
    samples = workers.persist(_sample, features, np.split(sampled, offsets[1:-1]))
    [basis] = workers.persist(_principal_axes, [samples], dimensions=dimensions)
    return Embedding(features, workers.persist(_project, features, basis=basis), offsets)


def centre_by_image(
    embedding: Embedding, offsets: Sequence[NDArray], workers: Workers
) -> Embedding:
    """Subtract from each box the mean of its image's boxes. `offsets` has each block's."""
    return replace(embedding, points=workers.persist(_centre, embedding.points, offsets))


def _centre(points: NDArray, offsets: NDArray) -> NDArray:
    counts = np.diff(offsets)
    means = np.add.reduceat(points, offsets[:-1]) / counts[:, None]
    return points - np.repeat(means.astype(points.dtype), counts, axis=0)


def _sample(features: Features, sampled: NDArray) -> NDArray:
    return features.vectors[sampled].astype(np.float32)


def _principal_axes(samples: Sequence[NDArray], dimensions: int) -> tuple[NDArray, NDArray]:
    """The mean `(d,)` and the axes `(d, r)`, from the smaller of the two Gram matrices."""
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
