"""The graph that joins the boxes of consecutive frames in a shot."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from coloc_dist.boxes import Boxes, area
from coloc_dist.errors import ColocError

TemporalSimilarity = Callable[[NDArray, NDArray], NDArray]
"""From two frames' boxes, in fractions of the frame, to `(len(a), len(b))` values of 0 or more."""


def position_and_size(a: NDArray, b: NDArray) -> NDArray:
    """Equation 2 of Joulin et al.: exp(-distance of the centres - relative change of area)."""
    shift = (a[:, None, :2] + a[:, None, 2:] - b[None, :, :2] - b[None, :, 2:]) / 2
    before, after = area(a)[:, None], area(b)[None, :]
    growth = np.abs(before - after) / np.maximum(np.maximum(before, after), 1e-12)
    return np.exp(-np.hypot(shift[..., 0], shift[..., 1]) - growth)


def temporal_edges(
    candidates: Boxes, shots: NDArray, threshold: float, measure: TemporalSimilarity
) -> sparse.csr_array:
    """`(boxes, boxes)`: the similarity of each box to those of the next frame that it may reach.

    Every box keeps its best edge in and out, so a path through the shot always exists.
    """
    boxes = candidates.xyxy
    edges = [(np.empty(0), np.empty(0, int), np.empty(0, int))]
    for image in np.flatnonzero(shots[1:] == shots[:-1]):
        here, there, end = candidates.offsets[image : image + 3]
        values = np.asarray(measure(boxes[here:there], boxes[there:end]), float)
        if values.shape != (there - here, end - there) or not np.isfinite(values).all():
            raise ColocError("temporal_similarity(a, b) must give len(a) × len(b) finite numbers.")
        kept = values >= threshold
        kept[np.arange(there - here), values.argmax(axis=1)] = True
        kept[values.argmax(axis=0), np.arange(end - there)] = True
        tails, heads = kept.nonzero()
        edges.append((np.maximum(values[kept], 1e-9), here + tails, there + heads))
    values, tails, heads = (np.concatenate(column) for column in zip(*edges, strict=True))
    return sparse.csr_array((values, (tails, heads)), (len(boxes), len(boxes)))
