"""What is kept of an image, or of a window on it: the backbone's output and a few colours."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from coloc_dist.recipes.dino.backbone import Encoded
from coloc_dist.recipes.dino.plain import plain_cells, plain_patches, without_echo
from coloc_dist.recipes.interface import Arrays, Stored

LINKS = 32  # kept for each patch; the rest are faint, and would make storage quadratic
CELLS = 4  # colours along a patch's side, which sets how finely an edge is placed

STORED = {
    "grid": Stored(np.int32, "rows and columns of patches"),
    "tokens": Stored(np.int8, "each patch's token, scaled to fill the type"),
    "attention": Stored(np.float16, "the class token's attention to each patch"),
    "linked": Stored(np.uint16, "the patches that each patch most attends to, within its object"),
    "links": Stored(np.float16, "the strength of those links"),
    "colours": Stored(np.uint8, "a small copy of the image in CIELAB, a row for each cell"),
}


def describe(encoded: Encoded, pixels: NDArray) -> Arrays:
    """The arrays of `STORED`."""
    rows, columns, width = encoded.tokens.shape
    tokens = encoded.tokens.reshape(-1, width)
    # The padding gives a grid of few patches as many links as any other.
    links = np.pad(encoded.links, ((0, 0), (0, max(LINKS - len(tokens), 0))))
    linked = np.argpartition(links, -LINKS, axis=1)[:, -LINKS:]
    small = cv2.resize(pixels, (columns * CELLS, rows * CELLS), interpolation=cv2.INTER_AREA)
    arrays = {
        "grid": np.array([rows, columns]),
        "tokens": np.rint(tokens * (127 / np.abs(tokens).max(axis=1, keepdims=True))),
        "attention": encoded.attention.ravel(),
        "linked": linked,
        "links": np.take_along_axis(links, linked, axis=1),
        "colours": cv2.cvtColor(small, cv2.COLOR_RGB2Lab).reshape(-1, 3),
    }
    return {name: array.astype(STORED[name].dtype) for name, array in arrays.items()}


@dataclass(frozen=True)
class View:
    """Unpacks the stored arrays as they are needed. Patches are numbered row by row."""

    arrays: Arrays

    @property
    def grid(self) -> tuple[int, int]:
        rows, columns = self.arrays["grid"].tolist()
        return rows, columns

    @cached_property
    def tokens(self) -> NDArray:
        """`(patches, 384)`, at unit length."""
        tokens = self.arrays["tokens"].astype(np.float32)
        tokens /= np.sqrt(np.einsum("ij,ij->i", tokens, tokens))[:, None]
        return tokens

    @cached_property
    def attention(self) -> NDArray:
        """`(patches,)`, positive and summing to 1."""
        attention = self.arrays["attention"].astype(np.float32) + 1e-7
        return attention / attention.sum()

    @cached_property
    def links(self) -> NDArray:
        """`(patches, patches)`, symmetric: high between nearby patches of one object."""
        patches = len(self.arrays["links"])
        links = np.zeros((patches, max(patches, LINKS)), np.float32)
        np.put_along_axis(links, self.arrays["linked"], self.arrays["links"], axis=1)
        return (links[:, :patches] + links[:, :patches].T) / 2

    @property
    def colours(self) -> NDArray:
        """`(rows × CELLS, columns × CELLS, 3)`."""
        return self.arrays["colours"].reshape(self.grid[0] * CELLS, -1, 3)

    @cached_property
    def plain(self) -> NDArray:
        """For each cell of `colours`, the plain area that it lies in, or 0."""
        return plain_cells(self.colours)

    def respond(self, directions: NDArray, origin: NDArray) -> NDArray:
        """`(directions, patches)`: how far each token lies from `origin` along each direction."""
        areas = plain_patches(self.plain, CELLS)
        responses = directions @ self.tokens.T - (directions @ origin)[:, None]
        return np.stack([without_echo(response, areas) for response in responses])

    @property
    def border(self) -> NDArray:
        """`(patches,)` bool."""
        border = np.ones(self.grid, bool)
        border[1:-1, 1:-1] = False
        return border.ravel()

    @property
    def places(self) -> NDArray:
        """`(2, patches)`: the x and y of each patch's centre, in fractions of the view."""
        rows, columns = self.grid
        return (np.indices(self.grid).reshape(2, -1)[::-1] + 0.5) / [[columns], [rows]]

    def covered(self, boxes: NDArray) -> NDArray:
        """`(boxes, patches)`: the share of each patch that lies in each box."""
        rows, columns = self.grid
        down, across = _shares(boxes[:, 1::2], rows), _shares(boxes[:, ::2], columns)
        return (down[:, :, None] * across[:, None, :]).reshape(len(boxes), -1)

    def resampled(self, image: NDArray) -> NDArray:
        """A map of the whole view, as `(patches,)`."""
        return cv2.resize(image, self.grid[::-1], interpolation=cv2.INTER_AREA).ravel()


def _shares(spans: NDArray, steps: int) -> NDArray:
    """`(spans, steps)`: how much of each equal step of [0, 1] a span covers."""
    passed = np.clip(spans[:, :, None] * steps - np.arange(steps), 0, 1)
    return (passed[:, 1] - passed[:, 0]).astype(np.float32)
