"""What goes into the network and what comes out, on any device."""

import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

PATCH = 14  # pixels on a patch's side
WIDTH = 384  # of a token
HEADS = 6
LAYERS = 12
SPECIAL = 5  # tokens that are not patches: the class token, then four registers
TRAINED_GRID = 37  # patches on a side of the table of position embeddings
MEAN = 255 * np.array([0.485, 0.456, 0.406], np.float32)
DEVIATION = 255 * np.array([0.229, 0.224, 0.225], np.float32)


@dataclass(frozen=True)
class Encoded:
    """One image, as float32. The grid covers the whole of it."""

    tokens: NDArray
    """`(rows, columns, 384)`: the final patch tokens, at unit length."""
    attention: NDArray
    """`(rows, columns)`, summing to 1: the class token's last attention, averaged over heads."""
    summary: NDArray
    """`(384,)`: the class token, at unit length."""

    @classmethod
    def of(cls, pixels: NDArray, tokens: NDArray, logits: NDArray) -> Self:
        """From all final `(tokens, 384)` and the class token's `(heads, tokens)` logits."""
        grid = pixels.shape[0] // PATCH, pixels.shape[1] // PATCH
        tokens = tokens / np.linalg.norm(tokens, axis=1, keepdims=True)
        logits = logits[:, SPECIAL:]
        heads = np.exp(logits - logits.max(axis=1, keepdims=True))
        attention = (heads / heads.sum(axis=1, keepdims=True)).mean(axis=0)
        return cls(tokens[SPECIAL:].reshape(*grid, -1), attention.reshape(grid), tokens[0].copy())


def grid_of(height: int, width: int, patches: int) -> tuple[int, int]:
    """Rows and columns in about the image's proportion, at most `patches` in all.

    >>> grid_of(375, 500, 300), grid_of(1, 1, 300), grid_of(2, 9000, 300)
    ((15, 20), (17, 17), (1, 300))
    """
    aspect = min(height, width) / max(height, width)
    short = min(max(round(math.sqrt(patches * aspect)), 1), math.isqrt(patches))
    long = min(round(short / aspect), patches // short)
    return (short, long) if height <= width else (long, short)


def fit(image: NDArray, patches: int) -> NDArray:
    """Resize `(height, width, 3)` to a whole number of patches."""
    height, width = image.shape[:2]
    rows, columns = grid_of(height, width, patches)
    shrinks = rows * PATCH <= height and columns * PATCH <= width
    interpolation = cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC
    return cv2.resize(image, (columns * PATCH, rows * PATCH), interpolation=interpolation)
