"""A path for each instance in a shot, by optimal assignment between consecutive samples.

As in SORT (Bewley et al., 2016), a box is expected to move as it last did.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from coloc_dist.boxes import Boxes

MAX_DISTANCE = 4.0  # of a link; more follows faster objects, and joins more that are not the same
SIZE_WEIGHT = 2.0  # of a change in log size, against a move; more loses objects that turn
OWN_SHARE = 1 / 3  # of a box's own score; more keeps brief objects, and brief false boxes too


def follow(shot: Boxes, frames_alone: bool = False) -> tuple[NDArray, NDArray]:
    """Each box's track, and its score in the light of that track."""
    if frames_alone:
        previous = np.full(len(shot), -1)
        previous[shot.offsets[1:-1]] = shot.offsets[:-2]  # the chosen boxes are still interpolated
        return track_numbers(shot, previous), shot.score
    previous = link(shot)
    return track_numbers(shot, previous), smoothed_scores(shot, previous)


def link(shot: Boxes) -> NDArray:
    """`(boxes,)`: each box's predecessor in the sample before, or -1. Corners are in pixels."""
    centres = (shot.xyxy[:, :2] + shot.xyxy[:, 2:]) / 2
    log_sides = np.log(shot.xyxy[:, 2:] - shot.xyxy[:, :2])
    sizes = np.exp(log_sides.mean(axis=1))
    previous, velocity = np.full(len(shot), -1), np.zeros_like(centres)
    for a, b in pairwise(slice(*ends) for ends in pairwise(shot.offsets)):
        distance = cdist(centres[a] + velocity[a], centres[b]) / _geometric_mean(sizes[a], sizes[b])
        distance += SIZE_WEIGHT * cdist(log_sides[a], log_sides[b])
        # Likely boxes have the first pick, so that faint ones beside them do not take their paths.
        gain = _geometric_mean(shot.score[a], shot.score[b]) * np.exp(-distance)
        gain[distance > MAX_DISTANCE] = 0
        tails, heads = linear_sum_assignment(gain, maximize=True)
        linked = gain[tails, heads] > 0
        tails, heads = a.start + tails[linked], b.start + heads[linked]
        previous[heads], velocity[heads] = tails, centres[heads] - centres[tails]
    return previous


def track_numbers(shot: Boxes, previous: NDArray) -> NDArray:
    """Paths count from 0, as they begin."""
    tracks, begun = np.zeros(len(shot), np.int32), -1
    for start, end in pairwise(shot.offsets):
        tails = previous[start:end]
        is_new = tails < 0
        tracks[start:end] = np.where(is_new, begun + is_new.cumsum(), tracks[tails])
        begun += is_new.sum()
    return tracks


def smoothed_scores(shot: Boxes, previous: NDArray) -> NDArray:
    """Each score, moved towards the median of three along its path, which is 0 beyond its ends.

    A shot's first and last samples have one neighbour, which counts twice.
    """
    if len(shot.counts) == 1:
        return shot.score
    heads = np.flatnonzero(previous >= 0)
    before, after = np.zeros((2, len(shot)))
    before[heads], after[previous[heads]] = shot.score[previous[heads]], shot.score[heads]
    first, last = slice(shot.offsets[1]), slice(shot.offsets[-2], None)
    before[first], after[last] = after[first], before[last]
    median = np.median([before, shot.score, after], axis=0)
    return median + OWN_SHARE * (shot.score - median)


def _geometric_mean(a: NDArray, b: NDArray) -> NDArray:
    return np.outer(np.sqrt(a), np.sqrt(b))
