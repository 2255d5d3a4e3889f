"""The joint choice of one box for each image of a class, and of the images that lack the object."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from coloc_dist.model.objective import Objective, Problem
from coloc_dist.settings.model import ModelSettings
from coloc_dist.solver import OnePerImage, Paths, Result, minimize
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
    result: Result


def choose(problem: Problem, settings: ModelSettings, workers: Workers = INLINE) -> Choice:
    counts = problem.candidates.counts
    keep = math.ceil(len(counts) * (1 - settings.noise) - 1e-9) if settings.noise else None

    def domain(edges: bool, keep: int | None = None) -> OnePerImage | Paths:
        if edges and problem.edges.nnz:
            return Paths(counts, problem.edges, keep)
        return OnePerImage(counts, keep)

    def solve(objective: Objective, over: OnePerImage | Paths) -> Result:
        return minimize(
            objective.H,
            objective.c,
            over,
            method=settings.method,
            tol=settings.tolerance,
            workers=workers,
        )

    def cheapest(costs: NDArray) -> NDArray:
        return domain(settings.video_model != "image").cheapest(costs)

    # Of the two roundings, the nearest vertex gives better boxes, even where its f is higher.
    result = solve(problem.joint, domain(settings.video_model == "video", keep))
    image_of = np.repeat(np.arange(len(counts)), counts)
    kept = np.isin(np.arange(len(counts)), image_of[result.nearest])
    smoothed = settings.video_model == "smoothed"
    boxes = cheapest(-result.relaxed)[kept] if smoothed else result.nearest
    if problem.images is None:
        return Choice(boxes, kept, -problem.evidence, None, result)

    costs = _marginal_costs(problem.joint, boxes, image_of)
    selected = cheapest(costs)  # a dropped image takes the box that it would add most cheaply
    selected[kept] = boxes
    alone = solve(problem.images, OnePerImage(np.ones_like(counts), keep))
    outsider_alone = _marginal_costs(problem.images, alone.nearest, np.arange(len(counts)))
    outsider = costs[selected]
    scores = _shot_means(problem.candidates.score[selected], problem.shots)
    present = kept | ~_are_outliers(_shot_means(outsider, problem.shots), scores, kept, settings)
    return Choice(selected, present, outsider, outsider_alone, result)


def _marginal_costs(objective: Objective, selected: NDArray, image_of: NDArray) -> NDArray:
    """What each box adds to f, given the other selected boxes."""
    y = np.zeros(len(image_of))
    y[selected] = 1
    return objective.c + 2 * (objective.H @ y) + (1 - 2 * y) * objective.H.diagonal()


def _shot_means(values: NDArray, shots: NDArray) -> NDArray:
    """A shot is kept or dropped whole."""
    return (np.bincount(shots, values) / np.maximum(np.bincount(shots), 1))[shots]


def _are_outliers(
    costs: NDArray, scores: NDArray, kept: NDArray, settings: ModelSettings
) -> NDArray:
    """Far dearer than the kept images, and low-scored: in a uniform class, little is far."""
    dear = costs > costs[kept].mean() + settings.outlier_margin * costs[kept].std() + 1e-6
    return dear & (scores <= settings.outlier_score * np.median(scores[kept]))
