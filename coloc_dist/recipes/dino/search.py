"""Finds a class's objects from coarse to fine: a window is opened only where small ones show."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from coloc_dist.boxes import Boxes
from coloc_dist.nms import discount_nested, vote
from coloc_dist.recipes.dino import constants as const
from coloc_dist.recipes.dino.box_features import box_features
from coloc_dist.recipes.dino.class_model import ClassModel
from coloc_dist.recipes.dino.head import predict
from coloc_dist.recipes.dino.pyramid import NO_WINDOWS, WHOLE, Pyramid, out_of
from coloc_dist.recipes.dino.tokens import PatchFeatures
from coloc_dist.recipes.interface import Block
from coloc_dist.settings import Settings

BATCH_PIXELS = 2**25  # of the images searched together; more means fewer shards, and more memory


def search(block: Block, model: ClassModel, settings: Settings) -> Iterator[Boxes]:
    """For each image, its boxes, best first, with their `data["features"]`."""
    batch_of = np.cumsum(block.sizes.prod(axis=1)) // BATCH_PIXELS
    for batch in np.unique(batch_of):
        yield from _search(block, np.flatnonzero(batch_of == batch).tolist(), model, settings)


def is_cut(boxes: NDArray, features: PatchFeatures, window: NDArray) -> NDArray:
    """Which of a view's boxes come within half a patch of a side that is not the image's."""
    reaches = abs(boxes - WHOLE) * np.tile(features.grid[::-1], 2) < 0.5
    return (reaches & ~np.isclose(window, WHOLE)).any(axis=1)


def _search(
    block: Block, images: Sequence[int], model: ClassModel, settings: Settings
) -> list[Boxes]:
    pyramids, arrays = {i: Pyramid(block.sizes[i], settings) for i in images}, block.load()
    latest = {i: [_detect(PatchFeatures(arrays[i]), WHOLE, model, block.sizes[i])] for i in images}
    found = {i: [*latest[i]] for i in images}
    for level in range(1, max(it.depth for it in pyramids.values()) + 1):
        windows = {i: _next_windows(latest[i], pyramids[i], level, model) for i in images}
        views = map(PatchFeatures, block.zoom(windows, settings.zoom_patches))
        for i in images:
            latest[i] = [_detect(next(views), it, model, block.sizes[i]) for it in windows[i]]
            found[i] += latest[i]
    return [_merge(found[i]) for i in images]


def _next_windows(seen: list[Boxes], pyramid: Pyramid, level: int, model: ClassModel) -> NDArray:
    """From what the level before has seen."""
    first = pyramid.first_level(model.sides)
    if level == first:
        return pyramid.tiles(level)
    if level < first or not seen:
        return NO_WINDOWS
    boxes = Boxes.concatenate(seen)
    needs = boxes.data["presence"] ** 2 * pyramid.smallness(boxes.xyxy, level - 1)
    # Where the examples are small too, a small box is likelier to be an object.
    typical = np.r_[0, 0, np.exp(model.sides)]
    needs *= 1 + const.SMALL_CLASS_WEIGHT * pyramid.smallness(typical, level - 1)
    return pyramid.cover(boxes.xyxy, needs, level)


def _detect(features: PatchFeatures, window: NDArray, model: ClassModel, size: NDArray) -> Boxes:
    """The distinct boxes of one view, in fractions of the image. There is at least one."""
    each = predict(features, model.probes)
    each = each[each.score >= min(const.MIN_SCORE, each.score.max())]
    boxes = vote(each, const.NMS_IOU, const.VOTE_IOU)
    return Boxes.of(
        model.corrected(out_of(boxes.xyxy, window), size),
        boxes.score * np.where(is_cut(boxes.xyxy, features, window), const.CUT_DISCOUNT, 1),
        presence=boxes.data["presence"],
        features=box_features(features, boxes.xyxy),
    )


def _merge(views: list[Boxes]) -> Boxes:
    boxes = vote(Boxes.concatenate(views), const.NMS_IOU, const.VOTE_IOU)
    boxes = replace(boxes, score=discount_nested(boxes.xyxy, boxes.score))
    return boxes[np.argsort(-boxes.score, kind="stable")]
