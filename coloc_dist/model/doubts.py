"""Signs, found without truth, that a class's boxes are wrong."""

import numpy as np
from numpy.typing import NDArray

from coloc_dist.model.choice import Choice
from coloc_dist.model.objective import Problem
from coloc_dist.workers import Workers

LEAST_GROUPS = 16  # fewer points fall into two clusters by chance
MOST_GROUPS = 512
LEAST_KIND = 0.2  # share of a class that makes a second kind, not a few strays
TWO_KINDS = 0.28  # of the variance, between the kinds; lower also flags front and side views


def doubts(scores: NDArray, groups: NDArray, kinds: NDArray, least_score: float) -> list[str]:
    """From the chosen boxes' scores, the images' groups and the result of `two_kinds`."""
    if groups.max() == 0:
        return ["it has only one photo or video, so nothing shows which object is meant"]
    found = []
    if (score := float(np.median(scores))) < least_score:
        found.append(f"its boxes are faint or unstable (median score {score:.2f})")
    between, smaller = kinds
    if between > TWO_KINDS:
        found.append(f"its images fall into two kinds ({1 - smaller:.0%} and {smaller:.0%})")
    return found


def two_kinds(
    problem: Problem, choice: Choice, groups: NDArray, workers: Workers
) -> tuple[float, float]:
    """The best split of the images, as `best_split` gives it. Zeros if they are too few."""
    # One image for each video or set of copies, which would otherwise be a cluster by itself.
    firsts = np.unique(groups[choice.present], return_index=True)[1]
    images = np.flatnonzero(choice.present)[firsts[:: len(firsts) // MOST_GROUPS + 1]]
    if len(images) < LEAST_GROUPS:
        return 0.0, 0.0
    wanted = problem.whole.split(np.isin(np.arange(len(groups)), images))
    return best_split(
        np.concatenate(workers.map(np.compress, wanted, problem.whole.points, axis=0))
    )


def best_split(points: NDArray) -> tuple[float, float]:
    """Cut across the principal axis. The share of variance between the sides, and the smaller's.

    >>> best_split(np.array([[0.0], [0], [0], [4]]))
    (1.0, 0.25)
    """
    centred = points - points.mean(axis=0, dtype=float)
    gram = centred @ centred.T
    count, order = len(points), np.argsort(np.linalg.eigh(gram)[1][:, -1])
    left = np.arange(1, count)
    between = (np.cumsum(centred[order], axis=0)[:-1] ** 2).sum(axis=1) * count / left / left[::-1]
    smaller = np.minimum(left, left[::-1]) / count
    cut = np.argmax(between * (smaller >= LEAST_KIND))
    return float(between[cut] / max(np.trace(gram), 1e-12)), float(smaller[cut])
