"""The objective f(z) = z'Hz + c'z, checked once, and its line search."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

# Negative curvature under this fraction of a step's other terms is taken for rounding error.
CONCAVITY = 1e-3


@dataclass(frozen=True)
class Objective:
    H: Any
    c: NDArray
    diagonal: NDArray
    """`(boxes,)`: of H."""
    image_diagonal: NDArray
    """`(images,)`: of M, where H has a part B'MB over the images' sums; else zero."""

    @classmethod
    def of(cls, H: Any, c: ArrayLike, boxes: int, images: int) -> Self:
        c = checked("c", c, (boxes,))
        image_diagonal = getattr(H, "image_diagonal", None)
        if image_diagonal is None:
            image_diagonal = np.zeros(images)
        if sparse.issparse(H) or isinstance(H, np.ndarray | list | tuple):
            H = _symmetric(H, boxes)
        elif not (hasattr(H, "diagonal") and hasattr(H, "__matmul__")):
            raise ValueError("H must be an array, or an object with `H @ V` and `H.diagonal()`.")
        return cls(
            H,
            c,
            np.maximum(checked("H.diagonal()", H.diagonal(), (boxes,)), 0),
            np.maximum(checked("H.image_diagonal", image_diagonal, (images,)), 0),
        )

    def times(self, vectors: NDArray) -> NDArray:
        """One pass over H, for `(boxes,)` or `(boxes, k)`."""
        return checked("H @ V", self.H @ vectors, vectors.shape)

    def line_search(
        self, gradient: NDArray, direction: NDArray, product: NDArray, longest: float
    ) -> float:
        """The γ in [0, longest] that minimises f(z + γd): -d'∇f / 2d'Hd, given `product` = Hd."""
        slope, curvature = dot(gradient, direction), dot(direction, product)
        if curvature < 0 and -curvature > CONCAVITY * (
            dot(self.diagonal, direction**2) + abs(slope)
        ):
            raise ValueError("H must be positive semidefinite, but f is concave along a step.")
        if slope >= 0:
            return 0.0
        return longest if -slope >= 2 * curvature * longest else -slope / (2 * curvature)


def dot(a: NDArray, b: NDArray) -> float:
    # Not through BLAS, whose sums depend on its number of threads.
    return float(np.add.reduce(a * b))


def checked(name: str, values: ArrayLike, shape: tuple[int, ...]) -> NDArray:
    """`values` in float64, if they are finite and of that shape."""
    array = np.asarray(values)
    _check_layout(name, array, shape)
    if not np.isfinite(array).all():
        raise ValueError(f"{name} holds NaN or infinite values.")
    return array.astype(np.float64, copy=False)


def _check_layout(name: str, array: Any, shape: tuple[int, ...]) -> None:
    if array.shape != shape:
        raise ValueError(f"{name} has shape {array.shape}, but the domain needs {shape}.")
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}.")


def _symmetric(H: Any, boxes: int) -> Any:
    """H, or (H + H') / 2 if that differs: it gives the same f, and has 2Hz as its gradient."""
    H = sparse.csr_array(H) if sparse.issparse(H) else np.asarray(H)
    _check_layout("H", H, (boxes, boxes))
    H = H.astype(np.float64, copy=False)
    # Two products with an irregular vector cost far less than comparing H with its transpose.
    probe = 2 + np.sin(np.arange(boxes) ** 2.0)
    with np.errstate(invalid="ignore"):
        right, left = checked("H", H @ probe, (boxes,)), probe @ H
    if np.abs(right - left).max() <= 1e-13 * np.abs(right).max():
        return H
    return (H + H.T) / 2
