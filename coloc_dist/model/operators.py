"""The linear operators that H is a sum of. None is ever formed as a dense matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from coloc_dist.boxes import offsets_of


class Product(Protocol):
    def __matmul__(self, z: NDArray, /) -> NDArray:
        """The product with `(n,)` or `(n, k)`."""


class Term(Product, Protocol):
    def diagonal(self) -> NDArray: ...


@dataclass(frozen=True)
class Laplacian:
    """I - D^-½ S D^-½, for an S with a zero diagonal. A row with no neighbours is zero."""

    similarity: Product
    scales: NDArray
    """The diagonal of D^-½, or 0."""

    def diagonal(self) -> NDArray:
        return (self.scales > 0).astype(float)

    def __matmul__(self, z: NDArray) -> NDArray:
        smoothed = _scale_rows(self.scales, self.similarity @ _scale_rows(self.scales, z))
        return _scale_rows(self.diagonal(), z) - smoothed


def laplacian(similarity: Product, size: int) -> Laplacian:
    degrees = similarity @ np.ones(size)
    linked = degrees > 1e-200
    return Laplacian(similarity, linked / np.sqrt(np.where(linked, degrees, 1)))


@dataclass(frozen=True)
class Sum:
    """Σ weight × term."""

    terms: Sequence[tuple[float, Term]]
    size: int
    image_diagonal: NDArray | None = None
    """The diagonal of M, where a term is B'MB. It helps the solver to size its steps."""

    def diagonal(self) -> NDArray:
        return sum((weight * term.diagonal() for weight, term in self.terms), np.zeros(self.size))

    def __matmul__(self, z: NDArray) -> NDArray:
        return sum((weight * (term @ z) for weight, term in self.terms), np.zeros(z.shape))


@dataclass(frozen=True)
class OverImages:
    """B'MB, where B sums each image's boxes."""

    matrix: Term
    counts: NDArray

    def diagonal(self) -> NDArray:
        return np.repeat(self.matrix.diagonal(), self.counts)

    def __matmul__(self, z: NDArray) -> NDArray:
        sums = np.add.reduceat(z, offsets_of(self.counts)[:-1])
        return np.repeat(self.matrix @ sums, self.counts, axis=0)


def _scale_rows(scales: NDArray, z: NDArray) -> NDArray:
    return (z.T * scales).T
