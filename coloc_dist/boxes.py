"""The table of boxes that goes through every step, and box geometry.

Corners are `(boxes, 4)` arrays of half-open `x0, y0, x1, y1`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True, slots=True)
class Boxes:
    """The boxes of one or more images, image after image.

    Corners are fractions of the image until they are published, and pixels from then on.

    >>> one = Boxes.of(np.array([[0, 0, 2, 2], [1, 1, 3, 3]]), np.array([0.9, 0.4]))
    >>> both = Boxes.concatenate([one, one[[1]]])
    >>> both.counts, both.image_of, both.image(1).score
    (array([2, 1]), array([0, 0, 1]), array([0.4]))
    """

    xyxy: NDArray
    score: NDArray
    offsets: NDArray
    """`(images + 1,)`: where each image's boxes start."""
    data: Mapping[str, NDArray] = field(default_factory=dict)
    """Further columns, each with a row for each box."""

    @staticmethod
    def of(xyxy: NDArray, score: NDArray, **data: NDArray) -> "Boxes":
        """The boxes of one image."""
        return Boxes(xyxy, score, np.array([0, len(xyxy)]), data)

    @staticmethod
    def concatenate(parts: Sequence["Boxes"]) -> "Boxes":
        """The images of all parts, in order."""
        columns = {
            name: np.concatenate([part.arrays[name] for part in parts]) for name in parts[0].arrays
        }
        offsets = offsets_of(np.concatenate([part.counts for part in parts]))
        return Boxes.from_arrays(columns | {"offsets": offsets})

    @staticmethod
    def from_arrays(arrays: Mapping[str, NDArray]) -> "Boxes":
        data = dict(arrays)
        return Boxes(data.pop("xyxy"), data.pop("score"), data.pop("offsets"), data)

    @property
    def arrays(self) -> dict[str, NDArray]:
        return {"xyxy": self.xyxy, "score": self.score, "offsets": self.offsets, **self.data}

    @property
    def counts(self) -> NDArray:
        """`(images,)`: how many boxes each image has."""
        return np.diff(self.offsets)

    @property
    def image_of(self) -> NDArray:
        """`(boxes,)`: the image that each box lies in."""
        return np.repeat(np.arange(len(self.offsets) - 1), self.counts)

    @property
    def places(self) -> NDArray:
        """`(boxes,)`: each box's place in its image, from 0."""
        return np.arange(len(self)) - self.offsets[self.image_of]

    def image(self, index: int) -> "Boxes":
        return self[self.offsets[index] : self.offsets[index + 1]]

    def __getitem__(self, rows: Any) -> "Boxes":
        """Some rows, by index or mask, as the boxes of one image."""
        data = {name: column[rows] for name, column in self.data.items()}
        return Boxes.of(self.xyxy[rows], self.score[rows], **data)

    def __len__(self) -> int:
        return len(self.xyxy)


def offsets_of(counts: ArrayLike) -> NDArray:
    """Where each run of rows starts, and then where the last one ends.

    >>> offsets_of([2, 1])
    array([0, 2, 3])
    """
    return np.concatenate([[0], np.cumsum(counts, dtype=int)])


def area(boxes: NDArray) -> NDArray:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def log_sides(boxes: NDArray, size: NDArray) -> NDArray:
    """`(boxes, 2)`: log width and height, over the side of a square as large as the image.

    The boxes are in fractions of an image whose `size` is in pixels.
    """
    pixels = np.maximum((boxes[:, 2:] - boxes[:, :2]) * size, 1)
    return np.log(pixels / np.sqrt(np.prod(size, axis=-1, keepdims=True)))


def intersection(a: NDArray, b: NDArray) -> NDArray:
    """The area that each box of `a` shares with each box of `b`, `(len(a), len(b))`."""
    width = np.minimum(a[:, 2, None], b[:, 2]) - np.maximum(a[:, 0, None], b[:, 0])
    height = np.minimum(a[:, 3, None], b[:, 3]) - np.maximum(a[:, 1, None], b[:, 1])
    return np.maximum(width, 0) * np.maximum(height, 0)


def iou(a: NDArray, b: NDArray) -> NDArray:
    """Intersection over union, `(len(a), len(b))`.

    >>> iou(np.array([[0, 0, 2, 2]]), np.array([[0, 0, 2, 1], [2, 2, 3, 3]]))
    array([[0.5, 0. ]])
    """
    shared = intersection(a, b)
    return shared / np.maximum(area(a)[:, None] + area(b)[None, :] - shared, 1e-12)


def to_pixels(boxes: NDArray, sizes: NDArray) -> NDArray:
    """Whole pixels inside the image, at least one a side.

    >>> to_pixels(np.array([[0.1, 0.999, 0.5, 1.2]]), np.array([[100, 10]]))
    array([[10,  9, 50, 10]])
    """
    low = np.clip(np.rint(boxes[:, :2] * sizes), 0, sizes - 1)
    high = np.clip(np.rint(boxes[:, 2:] * sizes), low + 1, sizes)
    return np.hstack([low, high]).astype(int)


def size_within(width: int, height: int, side: int | None) -> tuple[int, int]:
    """The size of the same shape that is no longer than `side`.

    >>> size_within(400, 300, 100), size_within(9000, 10, 100), size_within(40, 30, 100)
    ((100, 75), (100, 1), (40, 30))
    """
    scale = min(1, side / max(width, height)) if side else 1
    return max(1, round(width * scale)), max(1, round(height * scale))
