"""The discriminative term A: how badly a ridge regression on the features fits the labels z."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from coloc_dist.model.embedding import Embedding
from coloc_dist.workers import Workers


@dataclass(frozen=True)
class Discriminability:
    """A = (I - X M X') / scale, equation 8 of Tang et al., with a column of ones in X."""

    embedding: Embedding
    inverse: NDArray
    """M, `(r + 1, r + 1)`."""
    leverage: NDArray
    """The diagonal of X M X'."""
    workers: Workers

    @property
    def scale(self) -> float:
        """Brings the mean diagonal to 1. A single row fits exactly, and A is zero."""
        return max(1 - float(self.leverage.mean()), 1e-3)

    def diagonal(self) -> NDArray:
        return (1 - self.leverage) / self.scale

    def __matmul__(self, z: NDArray) -> NDArray:
        points = self.embedding.points
        weights = self.inverse @ sum(self.workers.map(_correlate, points, self.embedding.split(z)))
        fitted = np.concatenate(self.workers.map(_predict, points, weights=weights))
        return (z - fitted) / self.scale


def discriminability(embedding: Embedding, ridge: float, workers: Workers) -> Discriminability:
    """`ridge` is κ, in units of the mean variance of a dimension."""
    moments = np.sum(workers.map(_moments, embedding.points), axis=0)
    scatter = np.diag(moments)[:-1] - moments[-1, :-1] ** 2 / len(embedding)
    penalty = np.append(np.full(len(scatter), ridge * scatter.sum() / max(len(scatter), 1)), 0)
    inverse = np.linalg.inv(moments + np.diag(penalty))
    leverage = np.concatenate(workers.map(_leverage, embedding.points, inverse=inverse))
    return Discriminability(embedding, inverse, leverage, workers)


def _with_bias(points: NDArray) -> NDArray:
    return np.hstack([points, np.ones((len(points), 1))])


def _moments(points: NDArray) -> NDArray:
    x = _with_bias(points)
    return x.T @ x


def _leverage(points: NDArray, inverse: NDArray) -> NDArray:
    x = _with_bias(points)
    return np.einsum("ij,ij->i", x @ inverse, x)


def _correlate(points: NDArray, z: NDArray) -> NDArray:
    return _with_bias(points).T @ z


def _predict(points: NDArray, weights: NDArray) -> NDArray:
    return _with_bias(points) @ weights
