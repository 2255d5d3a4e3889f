"""Finds objects from coarse to fine: a window is opened only where small ones show."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count, groupby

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
from coloc_dist.recipes.interface import Arrays, Block
from coloc_dist.settings import Settings

BATCH_PIXELS = 2**25  # of the images searched together; more means fewer shards, and more memory


Suggest = Callable[[int, PatchFeatures], Iterable[int]]
"""From an image's index and a view of it, to the classes that are worth a search there."""
Found = dict[int, list[Boxes]]
"""By class, the boxes of some views."""


def search_one(
    block: Block, images: Iterable[int], model: ClassModel, settings: Settings
) -> Iterator[Boxes]:
    """For one class, in every view."""
    return (it[0] for it in search(block, images, {0: model}, lambda *_: [0], settings))


def search(
    block: Block,
    images: Iterable[int],
    models: Mapping[int, ClassModel],
    suggest: Suggest,
    settings: Settings,
    eagerness: float = 1,
) -> Iterator[dict[int, Boxes]]:
    """For each of these images and suggested class, the boxes, best first, with their `features`.

    The classes share an image's windows. With an `eagerness` under 1, a window takes more need.
    """
    batch_of = np.cumsum(block.sizes.prod(axis=1)) // BATCH_PIXELS
    for _, batch in groupby(images, batch_of.item):
        yield from _search(block, list(batch), models, suggest, settings, eagerness)


def is_cut(boxes: NDArray, features: PatchFeatures, window: NDArray) -> NDArray:
    """Which of a view's boxes come within half a patch of a side that is not the image's."""
    reaches = abs(boxes - WHOLE) * np.tile(features.grid[::-1], 2) < 0.5
    return (reaches & ~np.isclose(window, WHOLE)).any(axis=1)


def _search(
    block: Block,
    images: Sequence[int],
    models: Mapping[int, ClassModel],
    suggest: Suggest,
    settings: Settings,
    eagerness: float,
) -> list[dict[int, Boxes]]:
    pyramids = {i: Pyramid(block.sizes[i], settings) for i in images}
    sides = np.reshape([model.sides for model in models.values()], (-1, 2))
    found: dict[int, Found] = {i: defaultdict(list) for i in images}
    windows = dict.fromkeys(images, WHOLE[None])
    views: Iterator[Arrays] = map(block.load().__getitem__, images)
    for level in count(1):
        closer = {}
        for i in images:
            seen: Found = defaultdict(list)
            for window, features in zip(windows[i], map(PatchFeatures, views), strict=False):
                for number in suggest(i, features):
                    seen[number].append(_detect(features, window, models[number], block.sizes[i]))
                    found[i][number].append(seen[number][-1])
            if level in pyramids[i].first_level(sides):
                closer[i] = pyramids[i].tiles(level)
            else:
                closer[i] = _cover(seen, models, pyramids[i], level, eagerness)
        if level > max(it.depth for it in pyramids.values()):
            break
        windows, views = closer, block.zoom(closer, settings.zoom_patches)
    return [{number: _merge(own) for number, own in found[i].items()} for i in images]


def _cover(
    seen: Found, models: Mapping[int, ClassModel], pyramid: Pyramid, level: int, eagerness: float
) -> NDArray:
    """The windows on the small objects that the level before has seen."""
    small, is_expected = [Boxes.of(NO_WINDOWS, np.zeros(0))], False
    for number, views in seen.items():
        if level > pyramid.first_level(sides := models[number].sides):
            boxes = Boxes.concatenate(views)
            needs = boxes.data["presence"] ** 2 * pyramid.smallness(boxes.xyxy, level - 1)
            # Where the examples are small too, a small box is likelier to be an object.
            expected = pyramid.smallness(np.r_[0, 0, np.exp(sides)], level - 1)
            small.append(Boxes.of(boxes.xyxy, needs * (1 + const.SMALL_CLASS_WEIGHT * expected)))
            is_expected |= bool(expected)
    # A class that has taken a texture for its object, such as print, finds need all over an image.
    every, most = Boxes.concatenate(small), None if is_expected else const.MAX_WINDOWS
    return pyramid.cover(every.xyxy, eagerness * every.score, level, most)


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
