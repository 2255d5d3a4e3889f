"""Class models to train the head with, made as a run makes them, each from a few other views.

The head so learns how far to trust one example, many, or none.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator, default_rng
from numpy.typing import NDArray

from coloc_dist.boxes import area
from coloc_dist.recipes.dino import background
from coloc_dist.recipes.dino.discriminant import find_discriminant
from coloc_dist.recipes.dino.probes import fit_probes, from_direction, label_patches, responses
from coloc_dist.recipes.dino.tokens import PatchFeatures
from coloc_dist.recipes.interface import Block, Negatives
from coloc_dist.workers import INLINE
from jobs.box_head.drawings import log_uniform
from jobs.box_head.views import View

BOXED_MODELS, UNBOXED_MODELS = 24, 14  # for each class of the photos
MIN_CONTRAST = 0.3  # of an LDA between the class and the rest; under it, it found something else


class ClassModel(NamedTuple):
    probes: NDArray
    sources: set[str]
    """Of the views whose boxes it saw."""


def views_by_label(views: Sequence[View]) -> dict[str, list[View]]:
    """Those where the class is large enough to learn from."""
    found = defaultdict(list)
    for view in views:
        patches = area(view.boxes) * view.arrays["grid"].prod()
        for label in np.unique(view.labels[patches > 1]):
            found[str(label)].append(view)
    return found


def class_models(label: str, views: Sequence[View]) -> list[ClassModel]:
    rng = default_rng(list(label.encode()))
    if label.startswith("drawn"):
        cut = rng.integers(1, 3)
        models = [_boxed(label, part, rng) for part in (views[:cut], views[cut:]) if part]
    else:
        counts = [round(log_uniform(rng, 2, 30)) for _ in range(BOXED_MODELS)]
        models = [_boxed(label, _some(views, count, rng), rng) for count in counts]
        large = [it for it in views if area(it.boxes[it.labels == label]).sum() > 0.05]
        for _ in range(UNBOXED_MODELS * (len(large) > 5)):
            models += _unboxed(label, _some(large, rng.integers(8, 40), rng))
    # Some keep only their LDA, as a class has before any box is found.
    bare = [it for it in models if it.sources and rng.random() < 0.2]
    origin = np.zeros(len(models[0].probes) - 1)
    for probes, sources in bare:
        only_lda = from_direction(probes[:-1, 0], origin)
        only_lda[-1, 0] = probes[-1, 0]
        models.append(ClassModel(only_lda, sources))
    return models


def _some(views: Sequence[View], count: int, rng: Generator) -> list[View]:
    return [views[i] for i in rng.permutation(len(views))[:count]]


def _boxed(label: str, views: Sequence[View], rng: Generator) -> ClassModel:
    """The boxes are often a little off, as a run's own are."""
    parts, error = [], rng.choice([0, 0.05, 0.12])
    for view in views:
        boxes = view.boxes[view.labels == label]
        boxes = boxes + np.tile(boxes[:, 2:] - boxes[:, :2], 2) * rng.normal(0, error, boxes.shape)
        parts.append(label_patches(PatchFeatures(view.arrays), boxes, np.ones(len(boxes))))
    return ClassModel(fit_probes(parts, log_uniform(rng, 0.01, 0.3)), {it.source for it in views})


def _unboxed(label: str, views: Sequence[View]) -> list[ClassModel]:
    nothing, count = [None] * len(views), len(views)
    arrays = [view.arrays for view in views]
    groups, weights, sizes = np.arange(count), np.ones(count), np.ones((count, 2))
    block = Block(lambda: arrays, lambda: nothing, groups, weights, nothing, nothing, sizes, None)
    direction = find_discriminant([block], Negatives(), 0, INLINE)
    probes = from_direction(direction, background.load().mean)
    return [ClassModel(probes, set())] if _contrast(probes, label, views) > MIN_CONTRAST else []


def _contrast(probes: NDArray, label: str, views: Sequence[View]) -> float:
    gaps = []
    for view in views:
        features, boxes = PatchFeatures(view.arrays), view.boxes[view.labels == label]
        _, positive, negative, _ = label_patches(features, boxes, np.ones(len(boxes)))
        weights = positive / positive.sum() - negative / (negative.sum() + 1)
        gaps.append(weights @ responses(features.tokens, probes)[:, 0])
    return float(np.mean(gaps))
