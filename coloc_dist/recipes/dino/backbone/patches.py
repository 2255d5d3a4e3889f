"""What goes into the network and what comes out, on any device."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

PATCH = 14  # pixels on a patch's side
WIDTH = 384  # of a token
HEADS = 6
LAYERS = 12
SPECIAL = 5  # tokens that are not patches: the class token, then four registers
TRAINED_GRID = 37  # patches on a side of the table of position embeddings
LINK_LAYER, LINK_HEADS = 8, 4  # that layer's first heads look down, right, left and up an object
PROBED = LINK_LAYER, LAYERS - 1  # the layers whose queries and keys are wanted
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
    link_queries: NDArray
    link_keys: NDArray
    """`(heads, patches, 64)` each, so that `links` costs nothing where it is not used."""

    @property
    def links(self) -> NDArray:
        """`(patches, patches)`, each row summing to 1: attention that stays inside one object."""
        return _mean_attention(self.link_queries, self.link_keys)

    @classmethod
    def of(cls, pixels: NDArray, tokens: NDArray, *probes: NDArray) -> Self:
        """From the final tokens, and each `PROBED` layer's queries and keys: `(tokens, 384)`."""
        grid = pixels.shape[0] // PATCH, pixels.shape[1] // PATCH
        tokens = tokens / np.linalg.norm(tokens, axis=1, keepdims=True)
        link_queries, link_keys, queries, keys = (
            probe.reshape(len(tokens), HEADS, -1).swapaxes(0, 1) for probe in probes
        )
        return cls(
            tokens[SPECIAL:].reshape(*grid, -1),
            _mean_attention(queries[:, :1], keys[:, SPECIAL:]).reshape(grid),
            tokens[0].copy(),
            link_queries[:LINK_HEADS, SPECIAL:].copy(),
            link_keys[:LINK_HEADS, SPECIAL:].copy(),
        )


def _mean_attention(queries: NDArray, keys: NDArray) -> NDArray:
    """`(queries, keys)`: each head's softmax over these keys alone, averaged."""
    weights = (queries * queries.shape[2] ** -0.5) @ keys.swapaxes(1, 2)
    weights -= weights.max(axis=2, keepdims=True)
    np.exp(weights, out=weights)
    weights /= weights.sum(axis=2, keepdims=True)
    return weights.mean(axis=0)


def grid_of(height: int, width: int, patches: int) -> tuple[int, int]:
    """Rows and columns in about the image's proportion, at most `patches` in all.

    >>> grid_of(375, 500, 300), grid_of(1, 1, 300), grid_of(2, 9000, 300)
    ((15, 20), (17, 17), (1, 300))
    """
    aspect = min(height, width) / max(height, width)
    short = min(max(round(math.sqrt(patches * aspect)), 1), math.isqrt(patches))
    long = min(round(short / aspect), patches // short)
    return (short, long) if height <= width else (long, short)


def resize_to_grid(image: NDArray, patches: int) -> NDArray:
    """Resize `(height, width, 3)` to a whole number of patches."""
    height, width = image.shape[:2]
    rows, columns = grid_of(height, width, patches)
    size = columns * PATCH, rows * PATCH
    # Shrink, then enlarge: a thin strip needs both, and OpenCV averages only if neither side grows.
    image = cv2.resize(image, tuple(map(min, size, (width, height))), interpolation=cv2.INTER_AREA)
    return cv2.resize(image, size, interpolation=cv2.INTER_CUBIC)


def inputs(pixels: NDArray) -> dict[str, NDArray]:
    """A row of pixels for each patch, and matrices that resample the trained positions."""
    rows, columns = pixels.shape[0] // PATCH, pixels.shape[1] // PATCH
    patches = pixels.reshape(rows, PATCH, columns, -1).swapaxes(1, 2).reshape(rows * columns, -1)
    return {"patches": patches, "rows": _resampling(rows), "columns": _resampling(columns)}


@cache
def _resampling(size: int) -> NDArray:
    """`(size, 37)`: antialiased bicubic interpolation along one axis, as the model was trained."""
    identity = Image.fromarray(np.eye(TRAINED_GRID, dtype=np.float32))
    return np.asarray(identity.resize((TRAINED_GRID, size), Image.Resampling.BICUBIC))
