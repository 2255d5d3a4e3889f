"""Which part of an image SAM sees for a box: all of it, or a tile in which the box is larger.

Level k of the pyramid cuts the image's longer side into 2^k square cells. A box belongs to the
cell of its centre, at the first level where it is large enough, so neighbours share a tile.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from coloc_dist.pretrained.sam import SIDE

MIN_SPAN = 16  # of a box's longer side, in SAM's pixels: more gives finer masks, and more tiles
MAX_ENLARGEMENT = 4  # of a cell; more shows SAM nothing new
OVERLAP = 2 * MIN_SPAN / SIDE  # of a cell, on each side: the largest box that a cell can get


class Tile(NamedTuple):
    level: int
    corners: tuple[int, ...]


def tile_of(box: NDArray, size: NDArray) -> Tile:
    """`size` is the image's width and height.

    >>> tile_of(np.array([0, 0, 90, 60]), np.array([640, 480]))
    Tile(level=0, corners=(0, 0, 640, 480))
    >>> tile_of(np.array([4000, 3000, 4012, 3012]), np.array([8192, 6144]))
    Tile(level=5, corners=(3821, 2797, 4115, 3091))
    """
    span = max(box[2:] - box[:2])
    largest_cell = SIDE * max(span / MIN_SPAN, 2 / MAX_ENLARGEMENT)
    level = math.ceil(math.log2(max(size) / largest_cell))
    if level <= 0:
        return Tile(0, (0, 0, *size.tolist()))
    cell = max(size) / 2**level
    side = np.minimum(math.ceil(cell * (1 + 2 * OVERLAP)) + 1, size)
    start = np.floor(((box[:2] + box[2:]) / 2 // cell - OVERLAP) * cell).astype(int)
    start = np.clip(start, 0, size - side)  # a tile at the edge moves inwards, and keeps its shape
    return Tile(level, (*start.tolist(), *(start + side).tolist()))
