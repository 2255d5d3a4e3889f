"""Signs, found without ground truth, that a class's boxes are wrong."""

import numpy as np
from numpy.typing import NDArray

from coloc_dist.model.choice import Choice
from coloc_dist.model.problem import Problem
from coloc_dist.workers import Workers

MIN_GROUPS = 16  # fewer points fall into two clusters by chance
MAX_GROUPS = 512  # a larger class is sampled, since the split takes cubic time
MIN_KIND_FRACTION = 0.2  # the fraction of a class that counts as a second kind
MAX_SPLIT_VARIANCE = 0.28  # between two kinds; lower also flags front and side views


def find_doubts(
    scores: NDArray, groups: NDArray, kinds: NDArray, converged: bool, min_score: float
) -> list[str]:
    """From the chosen boxes' scores, the images' groups and the result of `two_kinds`."""
    found = [] if converged else ["the solver stopped at its limit of rounds, short of --tolerance"]
    if groups.max() == 0:
        return [*found, "it has only one photo or video, so nothing shows which object is meant"]
    if (score := float(np.median(scores))) < min_score:
        found.append(f"many of its boxes are probably wrong (median score {score:.2f})")
    between, smaller = kinds
    if between > MAX_SPLIT_VARIANCE:
        found.append(f"its images fall into two kinds ({1 - smaller:.0%} and {smaller:.0%})")
    return found


def two_kinds(
    problem: Problem, choice: Choice, groups: NDArray, workers: Workers
) -> tuple[float, float]:
    """The best split of the images, as `best_split` gives it. Zeros if they are too few."""
    # One image for each video or set of copies, which would otherwise be a cluster by itself.
    firsts = np.unique(groups[choice.present], return_index=True)[1]
    images = np.flatnonzero(choice.present)[firsts[:: len(firsts) // MAX_GROUPS + 1]]
    if len(images) < MIN_GROUPS:
        return 0.0, 0.0
    embedding = problem.image_embedding
    wanted = embedding.split(np.isin(np.arange(len(groups)), images))
    return best_split(np.concatenate(workers.map(np.compress, wanted, embedding.points, axis=0)))


def best_split(points: NDArray) -> tuple[float, float]:
    """Split along the principal axis: (fraction of variance explained, smaller side's fraction).

    >>> best_split(np.array([[0.0], [0], [0], [4]]))
    (1.0, 0.25)
    """
    centred = points - points.mean(axis=0, dtype=float)
    gram = centred @ centred.T
    count, order = len(points), np.argsort(np.linalg.eigh(gram)[1][:, -1])
    left = np.arange(1, count)
    between = (np.cumsum(centred[order], axis=0)[:-1] ** 2).sum(axis=1) * count / left / left[::-1]
    smaller = np.minimum(left, left[::-1]) / count
    cut = np.argmax(between * (smaller >= MIN_KIND_FRACTION))
    return float(between[cut] / max(np.trace(gram), 1e-12)), float(smaller[cut])
