"""Moving a class's boxes towards the extents of their masks, as far as the two agree."""

import numpy as np
from numpy.typing import NDArray

from coloc_dist.boxes import iou
from coloc_dist.masks import Mask, decode, encode

# Each is a pair of IoUs: no move below the first, and the whole move above the second.
BOX_AGREEMENT = 0.5, 0.7  # of a box and its extent: lower mends more boxes, and spoils more
EXAMPLE_AGREEMENT = 0.8, 0.95  # the mean over a class's examples: lower trusts SAM in more classes
PADDING = 0.01  # of an extent's side, without examples: people draw boxes a little loose
SHRINKING = 0.6  # the share of an inward move that is made: a mask often lacks a part of its object
_OUTWARDS = np.array([-1, -1, 1, 1])


def tighten(boxes: NDArray, extents: NDArray, given: NDArray) -> NDArray:
    """One class's corners, `(boxes, 4)`. The `given` boxes stay, and judge the masks.

    They show what the user adds on each side, such as the head under a helmet, and whether an
    extent then predicts the user's box at all, which it does not for a texture.
    """
    sides = np.tile(np.maximum(extents[:, 2:] - extents[:, :2], 1), 2)
    if given.any():
        targets = extents + sides * np.median(((boxes - extents) / sides)[given], axis=0)
        trust = np.interp(_agreement(boxes, targets)[given].mean(), EXAMPLE_AGREEMENT, [0, 1])
    else:
        targets, trust = extents + sides * PADDING * _OUTWARDS, 1
    weight = trust * ~given * np.interp(_agreement(boxes, targets), BOX_AGREEMENT, [0, 1])
    move = weight[:, None] * (targets - boxes)
    return boxes + np.where(move * _OUTWARDS < 0, SHRINKING * move, move)


def mask_within(counts: str, box: NDArray, size: NDArray) -> str:
    """The part of a mask in its box. If there is none, as for some textures, the whole box."""
    pixels, x, y = decode(counts, size[1])
    x0, y0, x1, y1 = np.maximum(box - [x, y, x, y], 0)
    inside = pixels[y0:y1, x0:x1]
    if not inside.any():
        return encode(Mask(np.ones((box[2:] - box[:2])[::-1], bool), *box[:2]), *size)
    return counts if inside.shape == pixels.shape else encode(Mask(inside, x + x0, y + y0), *size)


def _agreement(boxes: NDArray, extents: NDArray) -> NDArray:
    return np.array([iou(a[None], b[None]).item() for a, b in zip(boxes, extents, strict=True)])
