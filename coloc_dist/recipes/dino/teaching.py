"""What the examples teach, in the windows that a search for those boxes would open.

`boxed` has a block's examples, by image. A box's score is its weight as an object. At 0 it only
keeps its patches from counting as background.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from coloc_dist.boxes import Boxes, area, iou, log_sides
from coloc_dist.recipes.dino import constants as const
from coloc_dist.recipes.dino.class_model import ClassModel
from coloc_dist.recipes.dino.head import predict
from coloc_dist.recipes.dino.probes import Patches, fit_probes, label_patches, pool
from coloc_dist.recipes.dino.pyramid import NO_WINDOWS, WHOLE, Pyramid, into, out_of
from coloc_dist.recipes.dino.search import is_cut
from coloc_dist.recipes.dino.tokens import PatchFeatures
from coloc_dist.recipes.interface import Block
from coloc_dist.settings import Settings
from coloc_dist.workers import Workers

Boxed = Mapping[int, Boxes]


def teach(
    first: ClassModel,
    blocks: Sequence[Block],
    boxed: Sequence[Boxed],
    lacking: Block | None,
    settings: Settings,
    workers: Workers,
) -> ClassModel | None:
    """The probes and size of these boxes, or None if they label no patch."""
    drawn = [
        log_sides(objects(example), block.sizes[i])
        for block, own in zip(blocks, boxed, strict=True)
        for i, example in own.items()
    ]
    if not drawn:
        return None
    patches = workers.persist(label_views, *_used(blocks, boxed), **_shared(boxed, settings))
    [probes] = workers.map(fit_on, [patches], [lacking])
    if probes is None:
        return None
    # A few boxes show a few looks of the object. The discriminant has seen all of the images.
    evidence = np.sqrt(len(drawn) * sum(map(len, drawn)))
    share = const.EXAMPLE_PSEUDOCOUNT / (const.EXAMPLE_PSEUDOCOUNT + evidence)
    probes[:, 0] += share * (first.probes[:, 0] - probes[:, 0])
    return ClassModel(probes, np.concatenate(drawn).mean(axis=0))


def with_correction(
    model: ClassModel,
    blocks: Sequence[Block],
    boxed: Sequence[Boxed],
    settings: Settings,
    workers: Workers,
) -> ClassModel:
    shared = _shared(boxed, settings)
    moments = np.sum(workers.map(shift_moments, *_used(blocks, boxed), model=model, **shared), 0)
    ridge = const.CORRECTION_RIDGE * np.eye(3)
    return model._replace(correction=np.linalg.solve(moments[:, :3] + ridge, moments[:, 3:]))


def _used(blocks: Sequence[Block], boxed: Sequence[Boxed]) -> tuple[list[Block], list[Boxed]]:
    return list(compress(blocks, boxed)), list(filter(None, boxed))


def _shared(boxed: Sequence[Boxed], settings: Settings) -> dict[str, object]:
    return {"settings": settings, "most": const.VIEWS // sum(map(len, boxed))}


def objects(example: Boxes) -> NDArray:
    return example.xyxy[example.score > 0]


def label_views(block: Block, boxed: Boxed, settings: Settings, most: int) -> list[Patches]:
    labelled = []
    for i, window, features in _views(block, boxed, settings, most):
        boxes = into(boxed[i].xyxy, window)
        # A patch says little of an object that spans under two of them.
        weights = boxed[i].score * np.minimum(area(boxes) * len(features.tokens) / 4, 1)
        seen = area(boxes.clip(0, 1)) > 0
        labelled.append(label_patches(features, boxes[seen], weights[seen]))
    return labelled


def fit_on(parts: Sequence[list[Patches]], lacking: Block | None) -> NDArray | None:
    """The probes, or None if the boxes are too small to label a patch.

    Images that lack the object count as much as the boxed ones' background.
    """
    pooled = [pool([patches for part in parts for patches in part])]
    if not pooled[0].positive.any():
        return None
    if lacking:
        images = map(PatchFeatures, lacking.load())
        pooled.append(pool([label_patches(it, NO_WINDOWS, np.zeros(0)) for it in images]))
    return fit_probes(pooled, const.PENALTY)


def shift_moments(
    block: Block, boxed: Boxed, model: ClassModel, settings: Settings, most: int
) -> NDArray:
    """X'[X Y] of the regression from the head's boxes to the true ones, which each count once."""
    found: dict[int, list[Boxes]] = {i: [] for i in boxed}
    for i, window, features in _views(block, boxed, settings, most):
        each = predict(features, model.probes)
        each = each[~is_cut(each.xyxy, features, window)]
        found[i].append(Boxes.of(out_of(each.xyxy, window), each.score))
    moments = np.zeros((3, 7))
    for i, own in boxed.items():
        true, boxes = objects(own), Boxes.concatenate(found[i])
        overlaps = iou(boxes.xyxy, true)
        is_near = overlaps.max(axis=1) > const.MATCH_IOU
        boxes, match = boxes[is_near], overlaps[is_near].argmax(axis=1)
        weights = boxes.score**3 / (np.bincount(match, boxes.score**3, 1)[match] + 1e-9)
        sides = np.tile(boxes.xyxy[:, 2:] - boxes.xyxy[:, :2], 2)
        shifts = ((true[match] - boxes.xyxy) / sides).clip(-const.MAX_SHIFT, const.MAX_SHIFT)
        cues = model.size_cues(boxes.xyxy, block.sizes[i])
        moments += (weights * cues.T) @ np.hstack([cues, shifts])
    return moments


def _views(
    block: Block, boxed: Boxed, settings: Settings, most: int
) -> Iterator[tuple[int, NDArray, PatchFeatures]]:
    """Each whole image, and then up to `most` windows of each, the finest for certain."""
    windows = {}
    for i, example in boxed.items():
        boxes = objects(example)
        yield i, WHOLE, PatchFeatures(block.load()[i])
        pyramid, own = Pyramid(block.sizes[i], settings), [NO_WINDOWS]
        for level in range(1, pyramid.depth + 1):
            needs = pyramid.smallness(boxes, level - 1)
            shows = (pyramid.span(boxes, level) >= const.MIN_SPAN) | (level == pyramid.depth)
            own.append(pyramid.cover(boxes, needs * shows, level))
        every = np.concatenate(own)
        windows[i] = every[np.linspace(len(every) - 1, 0, min(most, len(every)), dtype=int)]
    views = map(PatchFeatures, block.zoom(windows, settings.zoom_patches))
    yield from ((i, window, next(views)) for i in windows for window in windows[i])
