"""The boxes of one image to their masks: choosing among SAM's three, and cleaning it."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from coloc_dist.boxes import iou, size_within
from coloc_dist.masks import Mask, encode
from coloc_dist.pretrained.sam import SIDE
from coloc_dist.pretrained.tiles import tile_of

MARGIN = 0.25  # of a box's side: more lets a mask reach a missed limb, and also a neighbour
EXTENT_LOGIT = -1.5  # where a mask's box is drawn: lower keeps thin parts, and is looser
TEMPERATURE = 0.1  # in IoU: higher hedges an extent more between the three masks
SPECK = 0.02  # of the largest piece's area: a smaller piece is noise, or else a lost detail
WORKING_SIDE = 512  # a larger mask is chosen and cleaned at this size, to save time and memory

Segmenter = Callable[[NDArray, NDArray], Iterable[tuple[NDArray, NDArray]]]
"""As `sam.Network`."""


class Outline(NamedTuple):
    counts: str
    """The mask, as `masks.encode` writes it."""
    extent: list[float]
    """The box that SAM suggests: a weighted mean of the boxes around its three masks."""


def decoding_side(boxes: NDArray, size: NDArray) -> int:
    """The longest side of the image that the finest tile can use, with room for averaging."""
    return 2 * SIDE * 2 ** max(tile_of(box, size).level for box in boxes)


def outline(segment: Segmenter, pixels: NDArray, size: NDArray, boxes: NDArray) -> list[Outline]:
    """The boxes are in an image of width and height `size`. `pixels` may be a reduction of it."""
    rows_in, found = defaultdict(list), {}
    for row, box in enumerate(boxes):
        rows_in[tile_of(box, size).corners].append(row)
    scale = np.tile(pixels.shape[1::-1] / size, 2)
    for corners, rows in rows_in.items():
        x0, y0, x1, y1 = cut = np.rint(corners * scale).astype(int)
        tile = cut / scale
        fractions = (boxes[rows] - np.tile(tile[:2], 2)) / np.tile(tile[2:] - tile[:2], 2)
        answers = segment(_resized(pixels[y0:y1, x0:x1]), fractions)
        for row, (logits, quality) in zip(rows, answers, strict=True):
            found[row] = _choose(logits, quality, tile, boxes[row], size)
    return [found[row] for row in range(len(boxes))]


def _resized(pixels: NDArray) -> NDArray:
    """Stretched to a square, as SAM 2 was trained."""
    method = cv2.INTER_AREA if min(pixels.shape[:2]) > SIDE else cv2.INTER_CUBIC
    return cv2.resize(pixels, (SIDE, SIDE), interpolation=method)


def _choose(
    logits: NDArray, quality: NDArray, tile: NDArray, box: NDArray, size: NDArray
) -> Outline:
    """The mask that SAM rates highly and that fits the box. The logits span the `tile`."""
    margin = MARGIN * (box[2:] - box[:2]) + 2
    start = np.maximum(box[:2] - margin, 0).astype(int)
    sides = np.minimum(box[2:] + margin, size).astype(int) - start
    grid = size_within(int(sides[0]), int(sides[1]), WORKING_SIDE)
    step, stride = sides / grid, (tile[2:] - tile[:2]) / logits.shape[:0:-1]
    to_logits = np.c_[np.diag(step / stride), (start + step / 2 - tile[:2]) / stride - 0.5]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    cleaned = [
        _without_specks(
            cv2.warpAffine(it, to_logits, grid, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        )
        for it in logits
    ]
    extents = np.array([_bounds(it > EXTENT_LOGIT) for it in cleaned])
    extents = extents * np.tile(step, 2) + np.tile(start, 2)
    merit = quality + iou(box[None], extents)[0]
    extent = np.average(extents, axis=0, weights=np.exp(merit / TEMPERATURE))
    levels = np.clip(128 + 16 * cleaned[merit.argmax()], 0, 255).astype(np.uint8)
    inside = cv2.resize(levels, sides.tolist()) >= 128  # in bytes, since it may be very large
    return Outline(encode(Mask(inside, *start), *size), extent.tolist())


def _without_specks(logits: NDArray) -> NDArray:
    _, pieces, statistics, _ = cv2.connectedComponentsWithStats(
        (logits > EXTENT_LOGIT).view(np.uint8)
    )
    areas = statistics[:, cv2.CC_STAT_AREA]
    is_speck = areas < SPECK * areas[1:].max(initial=0)
    return np.where(is_speck[pieces], EXTENT_LOGIT, logits)


def _bounds(mask: NDArray) -> list[int]:
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return [x, y, x + width, y + height]
