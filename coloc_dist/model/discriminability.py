"""The discriminative term A: how badly a ridge regression on the features fits the labels z."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from coloc_dist.kernels import kernel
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

    @cached_property
    def scale(self) -> float:
        """Brings the mean diagonal to 1. The floor is for a single row, where A is zero."""
        return max(1 - float(self.leverage.mean()), 1e-3)

    def diagonal(self) -> NDArray:
        return (1 - self.leverage) / self.scale

    def __matmul__(self, z: NDArray) -> NDArray:
        points, parts = self.embedding.points, self.embedding.split(z.reshape(len(z), -1))
        weights = sum(self.workers.map(_correlate, points, parts)) @ self.inverse
        fitted = np.concatenate(self.workers.map(_predict, points, weights=weights))
        return (z - fitted.reshape(z.shape)) / self.scale


def discriminability(embedding: Embedding, ridge: float, workers: Workers) -> Discriminability:
    """`ridge` is κ, in units of the mean variance of a dimension."""
    moments = np.sum(workers.map(_moments, embedding.points), axis=0)
    scatter = np.diag(moments)[:-1] - moments[-1, :-1] ** 2 / len(embedding)
    typical = max(scatter.sum() / max(len(scatter), 1), 1e-9)  # the points may all coincide
    penalty = np.append(np.full(len(scatter), ridge * typical), 0)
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


# Tasks call these wrappers: a pickled numba kernel would be compiled again on each worker.
def _correlate(points: NDArray, z: NDArray) -> NDArray:
    return _correlate_kernel(points, z)


def _predict(points: NDArray, weights: NDArray) -> NDArray:
    return _predict_kernel(points, weights)


# The kernels sum float32 points in float64. NumPy would convert all the points in every round.
@kernel(fastmath=True)
def _correlate_kernel(points: NDArray, z: NDArray) -> NDArray:
    """z'X, `(k, r + 1)`, for z of `(rows, k)`."""
    sums = np.zeros((z.shape[1], points.shape[1] + 1))
    for row in range(len(points)):
        for k in range(len(sums)):
            weight, total = z[row, k], sums[k]
            for axis in range(points.shape[1]):
                total[axis] += weight * points[row, axis]
            total[-1] += weight
    return sums


@kernel(fastmath=True)
def _predict_kernel(points: NDArray, weights: NDArray) -> NDArray:
    """Xw', `(rows, k)`, for weights of `(k, r + 1)`."""
    fitted = np.empty((len(points), len(weights)))
    for row in range(len(points)):
        for k in range(len(weights)):
            total = weights[k, -1]
            for axis in range(points.shape[1]):
                total += weights[k, axis] * points[row, axis]
            fitted[row, k] = total
    return fitted
