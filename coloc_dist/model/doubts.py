"""Signs, found without truth, that a class's boxes are wrong."""

from numpy.typing import NDArray

from coloc_dist.model.choice import Choice
from coloc_dist.model.objective import Problem
from coloc_dist.workers import Workers


def doubts(problem: Problem, choice: Choice, groups: NDArray, workers: Workers) -> list[str]:
    if groups.max() == 0:
        return ["it has one photo or one video, so nothing tells its object from the rest"]
    return []
