"""Fits a class's probes on boxes: the user's examples, and the surest that a first search finds."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from coloc_dist.boxes import Boxes, area, iou, log_sides
from coloc_dist.recipes.dino import background
from coloc_dist.recipes.dino import constants as const
from coloc_dist.recipes.dino.class_model import ClassModel
from coloc_dist.recipes.dino.discriminant import find_discriminant
from coloc_dist.recipes.dino.head import predict
from coloc_dist.recipes.dino.probes import Patches, fit_probes, from_direction, label_patches, pool
from coloc_dist.recipes.dino.propose import priors
from coloc_dist.recipes.dino.pyramid import WHOLE, Pyramid, into, out_of
from coloc_dist.recipes.dino.search import search
from coloc_dist.recipes.dino.tokens import PatchFeatures
from coloc_dist.recipes.interface import Arrays, Block, Negatives
from coloc_dist.settings import Settings
from coloc_dist.workers import Workers


def fit(
    blocks: Sequence[Block], negatives: Negatives, settings: Settings, workers: Workers
) -> Arrays:
    """The arrays of a `ClassModel`."""
    blocks = _sample(blocks)
    examples = _spread([[it is not None for it in b.examples] for b in blocks], const.MAX_EXAMPLES)
    drawn = [
        log_sides(block.examples[i], block.sizes[i])
        for block, own in zip(blocks, examples, strict=True)
        for i in own
    ]
    sides = np.concatenate(drawn).mean(axis=0) if drawn else np.zeros(2)
    shared = {"settings": settings, "most": const.MAX_VIEWS // max(len(drawn), 1) + 1}
    parts = [workers.persist(_label_examples, blocks, examples, **shared)] if drawn else []
    evidence = np.sqrt(len(drawn) * sum(map(len, drawn)))
    direction, _ = find_discriminant(blocks, negatives, settings.noise, workers)
    first = ClassModel(from_direction(direction, background.load().mean), sides)
    weights = [evidence] * len(parts)
    unboxed = [b.weights * [it is None for it in b.examples] for b in blocks]
    images = _spread(unboxed, const.SEARCHED_IMAGES)
    if any(images) and const.FOUND_WEIGHT:
        parts.append(workers.persist(_label_found, blocks, images, model=first, settings=settings))
        weights.append(const.FOUND_WEIGHT)
    weights = [it / sum(weights) for it in weights]
    [probes] = workers.map(_fit_probes, [parts], [weights], [negatives.named])
    if drawn:
        share = const.MIX / (const.MIX + evidence)
        probes[:, 0] += share * (first.probes[:, 0] - probes[:, 0])
        probes[-1, 5] += 1e-6 * const.MIX
    model = ClassModel(probes, sides)
    if drawn:
        moments = sum(workers.map(_correction_moments, blocks, examples, model=model, **shared))
        ridge = moments[:, :3] + const.CORRECTION_RIDGE * np.eye(3)
        model = model._replace(correction=np.linalg.solve(ridge, moments[:, 3:]))
    return model._asdict()


def _fit_probes(
    parts: list[list[list[Patches]]], weights: list[float], lacking: Block | None
) -> NDArray:
    pooled = [pool([it for own in part for it in own], w) for part, w in zip(parts, weights)]
    if lacking:
        none = np.zeros((0, 4))
        own = [label_patches(PatchFeatures(it), none, none[:, 0]) for it in lacking.load()]
        pooled.append(pool(own, const.NEGATIVES_SHARE))
    return fit_probes(pooled, const.PENALTY)


def _label_examples(
    block: Block, images: list[int], settings: Settings, most: int
) -> list[Patches]:
    return _label(block, _examples(block, images), settings, most)


def _label_found(
    block: Block, images: list[int], model: ClassModel, settings: Settings
) -> list[Patches]:
    """A box that may or may not be right gets a weight of 0, and so teaches nothing."""
    found, motion = {}, block.motion()
    for i, boxes in zip(images, search(block, images, model, settings), strict=True):
        belief = priors(boxes, PatchFeatures(block.load()[i]), model, motion[i])
        is_sure = belief > const.SURE
        kept = is_sure | (boxes.score > const.UNSURE)
        found[i] = Boxes.of(boxes.xyxy, boxes.score * is_sure)[kept]
    return _label(block, found, settings, const.FOUND_VIEWS)


def _examples(block: Block, images: list[int]) -> dict[int, Boxes]:
    return {i: Boxes.of(block.examples[i], np.ones(len(block.examples[i]))) for i in images}


def _label(
    block: Block, boxed: Mapping[int, Boxes], settings: Settings, most: int
) -> list[Patches]:
    labelled = []
    for i, window, features in _views(block, boxed, settings, most):
        boxes = into(boxed[i].xyxy, window)
        # A patch says little of an object that is smaller than it.
        weights = boxed[i].score * np.minimum(area(boxes) * len(features.tokens) / 4, 1)
        seen = area(boxes.clip(0, 1)) > 0
        labelled.append(label_patches(features, boxes[seen], weights[seen]))
    return labelled


def _views(
    block: Block, boxed: Mapping[int, Boxes], settings: Settings, most: int
) -> Iterator[tuple[int, NDArray, PatchFeatures]]:
    """Each image, and then up to `most` of the windows that a search for its boxes would open."""
    windows = {}
    for i, boxes in boxed.items():
        yield i, WHOLE, PatchFeatures(block.load()[i])
        pyramid, own = Pyramid(block.sizes[i], settings), [np.zeros((0, 4))]
        for level in range(1, pyramid.depth + 1):
            needs = boxes.score * pyramid.smallness(boxes.xyxy, level - 1)
            visible = pyramid.span(boxes.xyxy, level) >= const.MIN_SPAN
            own.append(
                pyramid.cover(boxes.xyxy, needs * (visible | (level == pyramid.depth)), level)
            )
        every = np.concatenate(own)
        windows[i] = every[np.linspace(len(every) - 1, 0, min(most, len(every)), dtype=int)]
    views = map(PatchFeatures, block.zoom(windows, settings.zoom_patches))
    yield from ((i, window, next(views)) for i in windows for window in windows[i])


def _correction_moments(
    block: Block, images: list[int], model: ClassModel, settings: Settings, most: int
) -> NDArray:
    """X'[X Y] of the regression from the head's boxes to the examples'. Each of those counts once."""
    moments, examples = np.zeros((3, 7)), _examples(block, images)
    found: dict[int, list[Boxes]] = {i: [] for i in images}
    for i, window, features in _views(block, examples, settings, most):
        each = predict(features, model.probes)
        is_whole = ((each.xyxy > 0.02) & (each.xyxy < 0.98) | np.isclose(window, WHOLE)).all(axis=1)
        found[i].append(Boxes.of(out_of(each.xyxy.clip(0, 1), window), each.score)[is_whole])
    for i, true in examples.items():
        boxes = Boxes.concatenate(found[i])
        boxes = boxes[iou(boxes.xyxy, true.xyxy).max(axis=1) > const.MATCH_IOU]
        match, weights = iou(boxes.xyxy, true.xyxy).argmax(axis=1), boxes.score**3
        weights = weights / (np.bincount(match, weights, 1)[match] + 1e-9)
        sides = np.tile(boxes.xyxy[:, 2:] - boxes.xyxy[:, :2], 2)
        shifts = ((true.xyxy[match] - boxes.xyxy) / sides).clip(-0.7, 0.7)
        cues = model.size_cues(boxes.xyxy, block.sizes[i])
        moments += (weights * cues.T) @ np.hstack([cues, shifts])
    return moments


def _spread(weights: Sequence[Sequence[float]], most: int) -> list[list[int]]:
    """For each block, its share of up to `most` images, evenly spread over their weight."""
    ends = np.cumsum(np.concatenate(weights), dtype=float)
    marks = (np.arange(most) + 0.5) / most * ends[-1]
    chosen = np.isin(np.arange(len(ends)), np.searchsorted(ends, marks)) & (ends[-1] > 0)
    parts = np.split(chosen, np.cumsum([len(it) for it in weights])[:-1])
    return [np.flatnonzero(part).tolist() for part in parts]


def _sample(blocks: Sequence[Block]) -> list[Block]:
    """Blocks evenly spread over the class's weight, and some that hold examples."""
    if len(blocks) <= const.MAX_BLOCKS:
        return list(blocks)
    [spread] = _spread([[block.weights.sum() for block in blocks]], const.MAX_BLOCKS)
    taught = [any(it is not None for it in block.examples) for block in blocks]
    [with_examples] = _spread([taught], const.MAX_EXAMPLES)
    return [blocks[i] for i in sorted({*spread, *with_examples})]
