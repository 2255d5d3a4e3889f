"""What `fit` learns of a class, and `propose` and `coloc apply` use."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from coloc_dist.boxes import log_sides
from coloc_dist.recipes.dino import constants as const
from coloc_dist.recipes.dino.probes import from_direction
from coloc_dist.recipes.interface import Arrays


class ClassModel(NamedTuple):
    probes: NDArray
    sides: NDArray = np.zeros(2)
    """The mean `log_sides` of the examples' boxes. Without examples, those of the whole image."""
    correction: NDArray = np.zeros((3, 4))
    """From `size_cues` to how far the examples move each side of a box, as a share of its size."""

    @classmethod
    def read(cls, arrays: Arrays) -> Self:
        if "directions" in arrays:  # up to format 2, a run directory holds the LDA alone
            return cls(from_direction(arrays["directions"][0], arrays["origin"]))
        return cls(*(arrays[name] for name in cls._fields))

    def size_cues(self, boxes: NDArray, size: NDArray) -> NDArray:
        """`(boxes, 3)`: a 1, and how much wider and higher each box is than the examples."""
        excess = (log_sides(boxes, size) - self.sides).clip(-1.5, 1.5)
        return np.column_stack([np.ones(len(boxes)), excess])

    def corrected(self, boxes: NDArray, size: NDArray) -> NDArray:
        """The head's boxes, drawn as this user draws them."""
        shifts = self.size_cues(boxes, size) @ self.correction
        sides = np.maximum(boxes[:, 2:] - boxes[:, :2], 1 / size)
        stretch = np.maximum(1 + shifts[:, 2:] - shifts[:, :2], 1 - const.MAX_SHIFT)
        centres = (boxes[:, :2] + boxes[:, 2:] + sides * (shifts[:, :2] + shifts[:, 2:])) / 2
        centres, reach = centres.clip(0, 1), sides * stretch / 2
        return np.hstack([centres - reach, centres + reach]).clip(0, 1)
