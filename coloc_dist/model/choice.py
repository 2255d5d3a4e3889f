"""The joint choice of one box for each image of a class, and of the images that lack the object."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from coloc_dist.model.problem import Problem
from coloc_dist.settings.model import ModelSettings
from coloc_dist.solver.domains import Domain, OnePerImage, Paths, to_dense
from coloc_dist.solver.objective import Objective
from coloc_dist.solver.solve import Solution, minimize
from coloc_dist.workers import INLINE, Workers


@dataclass(frozen=True)
class Choice:
    """Each array is `(images,)`."""

    selected: NDArray
    """The chosen box, as an index into the class's candidates."""
    present: NDArray
    outsider: NDArray
    """Higher where the image seems to lack the object."""
    outsider_alone: NDArray | None
    """The same by the image model alone."""
    solution: Solution


def select_boxes(problem: Problem, settings: ModelSettings, workers: Workers = INLINE) -> Choice:
    counts = problem.candidates.counts
    keep = math.ceil(len(counts) * (1 - settings.noise) - 1e-9) if settings.noise else None

    def domain(paths: bool, keep: int | None = None) -> Domain:
        if paths and problem.edges.nnz:
            return Paths(counts, problem.edges, keep)
        return OnePerImage(counts, keep)

    def solve(f: Objective, over: Domain) -> Solution:
        method, tol = settings.method, settings.tolerance
        return minimize(f.H, f.c, over, method=method, tol=tol, workers=workers)

    solution = solve(problem.joint, domain(settings.video_model == "video", keep))
    # Of the two roundings, the nearest vertex gives better boxes, even where its f is higher.
    boxes = solution.nearest
    kept = np.isin(np.arange(len(counts)), problem.candidates.image_of[boxes])
    if settings.video_model == "smoothed":
        boxes = domain(paths=True).cheapest(-solution.relaxed)[kept]
    if problem.image_model is None:
        return Choice(boxes, kept, -problem.evidence, None, solution)

    # A dropped image still gets a box: the one that would add least to f.
    costs = _marginal_costs(problem.joint, boxes)
    selected = domain(settings.video_model != "image").cheapest(costs)
    selected[kept] = boxes
    alone = solve(problem.image_model, OnePerImage(np.ones_like(counts), keep))
    outsider_alone = _marginal_costs(problem.image_model, alone.nearest)
    outsider = costs[selected]
    scores = _shot_means(problem.candidates.score[selected], problem.shots)
    present = kept | ~_are_outliers(_shot_means(outsider, problem.shots), scores, kept, settings)
    return Choice(selected, present, outsider, outsider_alone, solution)


def _marginal_costs(objective: Objective, selected: NDArray) -> NDArray:
    """What each box adds to f, given the other selected boxes."""
    y = to_dense(selected, 1.0, len(objective.c))
    return objective.c + 2 * (objective.H @ y) + (1 - 2 * y) * objective.H.diagonal()


def _shot_means(values: NDArray, shots: NDArray) -> NDArray:
    """For each image, the mean over its shot, since a shot is kept or dropped whole."""
    return (np.bincount(shots, values) / np.maximum(np.bincount(shots), 1))[shots]


def _are_outliers(
    costs: NDArray, scores: NDArray, kept: NDArray, settings: ModelSettings
) -> NDArray:
    """An outlier has a high cost and a low score. Cost alone flags too many in a uniform class."""
    costly = costs > costs[kept].mean() + settings.outlier_margin * costs[kept].std() + 1e-6
    return costly & (scores <= settings.outlier_score * np.median(scores[kept]))
