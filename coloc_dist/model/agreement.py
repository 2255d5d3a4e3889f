"""How far each box agrees with the objects of the class's other images.

This takes the terms of the joint choice from one box an image to sets of boxes. For the
discriminative term, a ridge regression predicts from a box's appearance and size whether it is an
object. For similarity, a box is compared with the mean appearance and the sizes of the likely
objects. A photo or video is left out of the regression and the mean, so that it cannot vouch for
itself.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter, map_coordinates

from coloc_dist.workers import Workers

WIDTH = 384  # of an appearance
RIDGE = 1.0  # in boxes; with more, more of them must agree
SIZE_WEIGHT = 0.3  # of log width and height, beside an appearance of length 1
MOST_TEACHERS = 100  # boxes of a photo or video, in one block; leaving them out takes cubic time
SIZE_STEP = 0.25  # of log width and height, by which sizes are blurred; less wants closer ones
SIZE_BINS = 25  # along each side; a size beyond them counts as the last


class Rows(NamedTuple):
    """What is known of boxes, besides their appearance."""

    sides: NDArray  # (boxes, 2): log width and height
    targets: NDArray  # in [0, 1]: the belief that it is an object
    weights: NDArray  # 0 for a box that is judged, and teaches nothing
    groups: NDArray

    @property
    def shares(self) -> NDArray:
        """Each box's part in what is typical of the class, which the surest ones decide."""
        return self.weights * self.targets**3


class Profile(NamedTuple):
    """What a class's likely objects have in common. `coloc apply` judges new boxes by it."""

    slopes: NDArray
    """Of the ridge regression."""
    mean_appearance: NDArray
    coherence: NDArray
    """The mean cosine between the appearances of two objects, in different photos or videos."""
    mean_sides: NDArray
    size_density: NDArray
    """Its logarithm, on a grid around `mean_sides`. It is 0 on average over the objects."""
    trust: NDArray = np.array(1, np.float32)
    """The probability that the class has not failed."""
    has_examples: NDArray = np.array(False)

    @classmethod
    def read(cls, arrays: Mapping[str, NDArray]) -> Self:
        """Up to format 3 a run kept none. Every box then agrees as an average one does."""
        if "slopes" in arrays:
            return cls(*(arrays[name] for name in cls._fields))
        shapes = (WIDTH + 5,), (WIDTH,), (), (2,), (SIZE_BINS, SIZE_BINS)
        return cls(*(np.zeros(it) for it in shapes))._replace(coherence=np.array(0.5))

    def agreement(self, appearances: NDArray, sides: NDArray) -> NDArray:
        """As `learn` gives it, for boxes that the class has not learned from."""
        sides = sides - self.mean_sides
        predicted = _cues(appearances, sides) @ self.slopes
        likeness = (appearances @ self.mean_appearance - self.coherence) * self.slopes.any()
        return np.column_stack([predicted, likeness, _density(self.size_density, sides)])


def learn(
    appearances: Sequence[NDArray], sizes: Sequence[int], rows: Rows, workers: Workers
) -> tuple[Profile, NDArray]:
    """The class's profile, and `(boxes, 3)`: each box's agreement by the three measures.

    They are its predicted target, its cosine with the objects and the log density of its size, each
    less its mean. `appearances` has a handle for each block, and `sizes` the boxes in it.
    """
    shares = rows.shares + 1e-9
    mean_sides = np.average(rows.sides, axis=0, weights=shares)
    mean_target = np.average(rows.targets, weights=rows.weights + 1e-9)
    sides, bounds = rows.sides - mean_sides, np.cumsum(sizes)[:-1]
    columns = (np.split(it, bounds) for it in rows._replace(sides=sides))
    parts = [Rows(*part) for part in zip(*columns, strict=True)]

    sums = workers.map(_sums, appearances, parts, mean_target=mean_target)
    moments, total = (np.sum(it, axis=0) for it in zip(*sums, strict=True))
    inverse = np.linalg.inv(moments[:, :-1] + RIDGE * np.eye(len(moments)))
    slopes = inverse @ moments[:, -1]
    shared = {"inverse": inverse, "slopes": slopes, "total": total, "mean_target": mean_target}
    predicted, cosines = np.hstack(workers.map(_held_out, appearances, parts, **shared))
    coherence = np.average(cosines, weights=shares)

    density = _size_density(sides, shares)
    mean = total[:-1] / (total[-1] + 1e-9)
    profile = Profile(
        *(np.array(it, "f4") for it in (slopes, mean, coherence, mean_sides, density))
    )
    return profile, np.column_stack([predicted, cosines - coherence, _density(density, sides)])


def _cues(appearances: NDArray, sides: NDArray) -> NDArray:
    sizes = SIZE_WEIGHT * np.hstack([sides.clip(-2, 2), abs(sides).clip(0, 2)])
    return np.hstack([appearances, sizes, np.ones((len(sides), 1))], dtype=float)


def _teachers(rows: Rows) -> NDArray:
    """The weights, for the most believed boxes of each group only."""
    order = np.lexsort([-rows.targets, rows.groups])
    place = np.empty_like(order)
    place[order] = np.arange(len(order)) - np.searchsorted(rows.groups[order], rows.groups[order])
    return rows.weights * (place < MOST_TEACHERS)


def _sums(appearances: NDArray, rows: Rows, mean_target: float) -> tuple[NDArray, NDArray]:
    """X'W[X y], and the weighted sum of the appearances followed by its weight."""
    weights = _teachers(rows)
    own = weights > 0
    cues = _cues(appearances[own], rows.sides[own])
    moments = (weights[own] * cues.T) @ np.column_stack([cues, rows.targets[own] - mean_target])
    return moments, _total(appearances[own], rows.shares[own])


def _total(appearances: NDArray, shares: NDArray) -> NDArray:
    return np.append(shares @ appearances, shares.sum())


def _held_out(
    appearances: NDArray,
    rows: Rows,
    inverse: NDArray,
    slopes: NDArray,
    total: NDArray,
    mean_target: float,
) -> NDArray:
    """`(2, boxes)`. A group's rows are taken out of the regression by the Woodbury identity."""
    predicted, cosines = found = np.empty((2, len(appearances)))
    weights, shares = _teachers(rows), rows.shares
    for group in np.unique(rows.groups):
        own = np.flatnonzero(rows.groups == group)
        cues, teaches = _cues(appearances[own], rows.sides[own]), weights[own] > 0
        taught, teachers = cues[teaches], own[teaches]
        pull = inverse @ taught.T
        kernel = np.diag(1 / weights[teachers]) - taught @ pull
        errors = rows.targets[teachers] - mean_target - taught @ slopes
        predicted[own] = cues @ (slopes - pull @ np.linalg.solve(kernel, errors))
        # A little of the group stays in, for a class that has no other.
        others = total - 0.999 * _total(appearances[teachers], shares[teachers])
        cosines[own] = appearances[own] @ others[:-1] / (others[-1] + 1e-9)
    return found


def _size_density(sides: NDArray, shares: NDArray) -> NDArray:
    counts = np.zeros((SIZE_BINS, SIZE_BINS))
    np.add.at(counts, tuple(np.rint(_on_grid(sides)).astype(int)), shares / shares.sum())
    # 2π makes the kernel's peak 1. The floor keeps a rare size from being ruled out.
    density = np.log(2 * np.pi * gaussian_filter(counts, 1) + 0.01)
    return density - np.average(_density(density, sides), weights=shares)


def _density(grid: NDArray, sides: NDArray) -> NDArray:
    return map_coordinates(grid, _on_grid(sides), order=1)


def _on_grid(sides: NDArray) -> NDArray:
    return (sides.T / SIZE_STEP + SIZE_BINS // 2).clip(0, SIZE_BINS - 1)
