"""The boxes that an image, or a zoom window on it, suggests."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from coloc_dist.boxes import Boxes, area, intersection
from coloc_dist.recipes.dino import constants as const
from coloc_dist.recipes.dino.layout_features import layout_features
from coloc_dist.recipes.dino.ncut import region_tree
from coloc_dist.recipes.dino.refine import colour_weights, refined_box
from coloc_dist.recipes.dino.tokens import PatchFeatures, mover_likeness
from coloc_dist.recipes.interface import Arrays


def search(features: PatchFeatures, class_model: Arrays, motion: NDArray | None) -> Boxes:
    """What moves is favoured, as far as it looks like the class.

    A box's `score` is its objectness: the probability that it holds one whole object. In `data`,
    `size` counts its patches in focus, `strength` is their mean response, and `layout` its feature.
    """
    moving = features.moving(motion)
    trust = float(moving.max())
    if not trust:
        return _search(features, class_model, np.ones_like(moving))
    focus = (const.STATIC_WEIGHT + moving / trust) / (const.STATIC_WEIGHT + 1)
    part, _ = features.heatmaps(class_model["directions"], class_model["origin"])
    return _search(features, class_model, focus, trust * mover_likeness(part, focus))


def _search(
    features: PatchFeatures, class_model: Arrays, focus: NDArray, trust: float = 1.0
) -> Boxes:
    """`focus`, `(patches,)` with a peak of 1, favours some patches. A `trust` of 0 ignores it."""
    heatmaps = features.heatmaps(class_model["directions"], class_model["origin"])
    diffused = heatmaps @ features.affinity / features.affinity.sum(axis=0)
    part, extent = heatmaps + const.SMOOTHING * (diffused - heatmaps)
    mixed = part + class_model["breadth"] * (extent - part)
    passes = (mixed, const.LEVEL, 1.0), (extent, const.LOW_LEVEL, const.LOW_LEVEL_DISCOUNT)
    weights, counted = colour_weights(features.colours.astype(np.float32)), focus**trust
    rows = []
    for heatmap, level, discount in passes:
        relative = _relative_to_peak(heatmap, focus, trust)
        for patches, objectness in region_tree(features, relative, level):
            own = np.where(relative < level, relative, 0)  # without the other objects
            own[patches] = relative[patches]
            box = refined_box(own.reshape(features.grid), patches, weights, level)
            rows.append((box, discount * objectness, counted[patches].sum(), part[patches].mean()))
    xyxy, score, size, strength = map(np.array, zip(*rows, strict=True))
    layout = layout_features(features, class_model, xyxy)
    return Boxes.of(xyxy, score, size=size, strength=strength, layout=layout)


def _relative_to_peak(heatmap: NDArray, focus: NDArray, trust: float) -> NDArray:
    """The peak in focus becomes 1, so that an image without the object still gets a box."""
    peak = heatmap[focus >= const.PEAK_FOCUS].max()
    peak += np.float32(1 - trust) * (heatmap.max() - peak)
    return heatmap / peak if peak > const.MIN_PEAK else heatmap - peak + 1


def raw_prior(found: Boxes) -> NDArray:
    """In proportion to the probability that each box is the image's best."""
    size, strength = found.data["size"], found.data["strength"]
    strength = strength.clip(-const.MAX_STRENGTH, const.MAX_STRENGTH)
    return found.score * size**const.SIZE_POWER * np.exp(const.STRENGTH_WEIGHT * strength)


def zoom_window(found: Boxes, grid: tuple[int, int]) -> NDArray:
    """The best box, with a margin."""
    box = found.xyxy[raw_prior(found).argmax()]
    centre = (box[:2] + box[2:]) / 2
    reach = const.ZOOM_SCALE * (box[2:] - centre) + const.ZOOM_PADDING / np.array(grid[::-1])
    return np.clip(np.concatenate([centre - reach, centre + reach]), 0, 1)


def search_window(
    coarse: Boxes, window: NDArray, features: PatchFeatures, class_model: Arrays
) -> Boxes:
    """Add to the `coarse` boxes those in their zoom window, which `features` describes."""
    origin, size = np.tile(window[:2], 2), np.tile(window[2:] - window[:2], 2)
    [best] = features.coverage((coarse.xyxy[[raw_prior(coarse).argmax()]] - origin) / size)
    focus = const.OFF_BOX_WEIGHT + (1 - const.OFF_BOX_WEIGHT) * best / max(best.max(), 1e-9)
    fine = _search(features, class_model, focus)
    cut_sides = ((fine.xyxy == [0, 0, 1, 1]) & (window != [0, 0, 1, 1])).sum(axis=1)
    xyxy = np.clip(origin + fine.xyxy * size, 0, 1)
    fine = replace(fine, xyxy=xyxy, score=fine.score * const.TRUNCATION_DISCOUNT**cut_sides)
    inside = intersection(coarse.xyxy, window[None])[:, 0] > const.INSIDE_WINDOW * area(coarse.xyxy)
    coarse = replace(coarse, score=coarse.score * np.where(inside, const.COARSE_BOX_DISCOUNT, 1))
    return Boxes.concatenate([fine, coarse])[:]  # as the boxes of one image
