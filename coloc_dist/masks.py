"""Masks as COCO's compressed run lengths. Only a mask's own rectangle is ever held in memory."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_GOES_ON = bytes(range(80, 112)).decode()
"""The characters after which a number has more."""


class Mask(NamedTuple):
    """A rectangle of an image, outside which the mask is empty."""

    pixels: NDArray
    """`(rows, columns)` bool."""
    x0: int
    y0: int


def encode(mask: Mask, width: int, height: int) -> str:
    """What pycocotools takes as `counts`, for an image of this size.

    >>> encode(Mask(np.ones((2, 2), bool), x0=1, y0=1), width=4, height=3)
    '42102'
    """
    x, y = np.nonzero(np.diff(mask.pixels.T, prepend=False, append=False))
    edges, repeats = np.unique((x + mask.x0) * height + y + mask.y0, return_counts=True)
    # A run that ends at the foot of one column and starts again at the top of the next is one run.
    edges = edges[(repeats == 1) & (edges < width * height)]
    runs = np.diff(edges, prepend=0, append=width * height)
    runs[3:] -= runs[1:-2].copy()
    # Each number is written in groups of five bits, lowest first. A sixth says that more follow.
    groups = runs[:, None] >> np.arange(0, 40, 5)
    goes_on = (groups < -16) | (groups >= 16)
    is_needed = np.c_[np.ones(len(runs), bool), goes_on[:, :-1]]
    return (48 + (groups & 31) + 32 * goes_on)[is_needed].astype(np.uint8).tobytes().decode()


def decode(counts: str, height: int) -> Mask:
    """The smallest rectangle that holds the mask.

    >>> decode("42102", height=3)
    Mask(pixels=array([[ True,  True],
           [ True,  True]]), x0=1, y0=1)
    """
    codes = np.frombuffer(counts.encode(), np.uint8).astype(np.int64) - 48
    is_last = codes < 32
    starts = np.flatnonzero(np.r_[True, is_last[:-1]])
    places = np.arange(len(codes)) - starts[np.cumsum(is_last) - is_last]
    groups = (codes & 31) - 32 * (is_last & (codes >= 16))
    runs = np.add.reduceat(groups << 5 * places, starts)
    runs[1::2], runs[2::2] = runs[1::2].cumsum(), runs[2::2].cumsum()
    begin, end = np.cumsum(runs)[: len(runs) // 2 * 2].reshape(-1, 2).T
    if not len(begin):
        return Mask(np.zeros((0, 0), bool), 0, 0)
    (left, top), (right, bottom) = divmod(begin, height), divmod(end - 1, height)
    y0, y1 = (0, height) if (left < right).any() else (top.min(), bottom.max() + 1)
    x0, rows = left[0], y1 - y0
    steps = np.zeros((right[-1] + 1 - x0) * rows + 1, np.int8)
    steps[(left - x0) * rows + top - y0] += 1
    steps[(right - x0) * rows + bottom + 1 - y0] -= 1
    return Mask(steps[:-1].cumsum(dtype=np.int8).reshape(-1, rows).T > 0, int(x0), int(y0))


def is_empty(counts: str) -> bool:
    """Whether there is one run only, which is the background's.

    >>> is_empty("42102"), is_empty(encode(Mask(np.zeros((1, 1), bool), 0, 0), 400, 300))
    (False, True)
    """
    return len(counts.lstrip(_GOES_ON)) <= 1


def moved(counts: str, box: NDArray, to: NDArray, width: int, height: int) -> str:
    """A mask, shifted and stretched as its box is. Each pixel takes the nearest one's value."""
    mask = decode(counts, height)
    (rows, y0), (columns, x0) = (
        _sources(box[1::2] - mask.y0, to[1::2], mask.pixels.shape[0], height),
        _sources(box[::2] - mask.x0, to[::2], mask.pixels.shape[1], width),
    )
    return encode(Mask(mask.pixels[rows][:, columns], x0, y0), width, height)


def _sources(span: NDArray, to: NDArray, length: int, side: int) -> tuple[NDArray, int]:
    """Along one axis: where each pixel of a moved mask comes from, and where the first one lies."""
    sources = span[0] + (np.arange(side) + 0.5 - to[0]) * np.diff(span) / np.diff(to)
    inside = (sources >= 0) & (sources < length)
    return sources[inside].astype(int), int(inside.argmax())
