"""Finding the cuts between shots.

Whether a frame starts a shot depends only on the frames within REACH of it, so every stretch of a
video finds the cuts that the whole video would.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, pairwise, repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from coloc_dist.io.items import Picture

THUMBNAIL_SIDE = 16
# Frames on each side that show how fast the shot moves. More see past repeated frames, but hide
# very short shots.
REACH = 8
# The mean change in a thumbnail, of 255, that a cut makes at least, and how many times the change
# between the frames around it. Lower values find cuts between similar shots, and some in jolts.
MIN_CHANGE = 12
MIN_CONTRAST = 1.7


class Frame(NamedTuple):
    number: int
    thumbnail: NDArray
    """`(THUMBNAIL_SIDE, THUMBNAIL_SIDE, 3)` uint8."""
    picture: Picture | None
    """Only for a sampled frame."""


def frames_to_see(sampled: Sequence[int], previous: int) -> range:
    """The frames on which the sampled frames' `after_cut` depends."""
    return range(max(0, previous - REACH), sampled[-1] + REACH + 1)


def mark_cuts(frames: Iterable[Frame], sampled: Sequence[int], previous: int) -> Iterator[Picture]:
    """The frames' pictures, each marked if a shot began since the sampled frame before it."""
    window: deque[Frame | None] = deque([None] * (2 * REACH + 1), 2 * REACH + 1)
    last_cut, sample_before = -1, dict(zip(sampled, [previous, *sampled], strict=False))
    for newest in chain(frames, repeat(None, REACH)):
        window.append(newest)
        if (frame := window[REACH]) is None:
            continue
        before = [each.thumbnail for each in list(window)[:REACH] if each]
        after = [each.thumbnail for each in list(window)[REACH:] if each]
        if before and _is_cut(before, after):
            last_cut = frame.number
        if frame.picture:
            yield replace(frame.picture, after_cut=last_cut > sample_before[frame.number])


def _is_cut(before: list[NDArray], after: list[NDArray]) -> bool:
    jump = _change(before[-1], after[0])
    if jump < MIN_CHANGE:
        return False
    around = sorted(_change(*pair) for side in (before, after) for pair in pairwise(side))
    usual = max(around[:-1], default=0)  # the largest may be another cut
    # After a flash the picture comes most of the way back; after a cut it does not.
    lasting = min(_change(old, new) for old in before[-3:] for new in after[:3])
    return jump >= MIN_CONTRAST * usual and lasting >= jump / 2


def _change(old: NDArray, new: NDArray) -> float:
    return float(np.abs(np.subtract(old, new, dtype=np.int16)).sum()) / old.size
