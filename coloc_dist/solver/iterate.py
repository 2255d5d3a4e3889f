"""What a method reports after each round."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from coloc_dist.solver.domains import Vertex


@dataclass(frozen=True)
class Iterate:
    z: NDArray
    gradient: NDArray
    vertex: Vertex
    """The oracle's answer to the gradient."""
    roundings: list[NDArray]
    """The earlier answers that are worth comparing at the end, as selected boxes."""


def spread(boxes: NDArray, masses: NDArray | float, size: int) -> NDArray:
    """The `(size,)` vector that has these masses on these boxes."""
    vector = np.zeros(size)
    vector[boxes] = masses
    return vector
