"""The class model: the discriminant of all images, and what the user's examples add to it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from coloc_dist.boxes import log_sides
from coloc_dist.recipes.dino import background, teaching
from coloc_dist.recipes.dino import constants as const
from coloc_dist.recipes.dino.class_model import ClassModel
from coloc_dist.recipes.dino.discriminant import find_discriminant
from coloc_dist.recipes.dino.probes import from_direction
from coloc_dist.recipes.interface import Arrays, Block, Negatives
from coloc_dist.settings import Settings
from coloc_dist.workers import Workers


def fit(
    blocks: Sequence[Block], negatives: Negatives, settings: Settings, workers: Workers
) -> Arrays:
    """The arrays of a `ClassModel`."""
    direction = find_discriminant(_sample(blocks), negatives, settings.noise, workers)
    first = ClassModel(from_direction(direction, background.load().mean))
    boxed = _examples(blocks)
    blocks = [block for block, own in zip(blocks, boxed, strict=True) if own]
    boxed = [own for own in boxed if own]
    drawn = [
        log_sides(boxes, block.sizes[i])
        for block, own in zip(blocks, boxed, strict=True)
        for i, boxes in own.items()
    ]
    if not drawn:
        return first._asdict()

    shared = {"settings": settings, "most": const.VIEWS // len(drawn)}
    patches = workers.persist(teaching.label_views, blocks, boxed, **shared)
    [probes] = workers.map(teaching.fit_on, [patches], [negatives.named])
    if probes is None:
        return first._asdict()
    # A few boxes show a few looks of the object. The discriminant has seen all of the images.
    evidence = np.sqrt(len(drawn) * sum(map(len, drawn)))
    share = const.EXAMPLE_PSEUDOCOUNT / (const.EXAMPLE_PSEUDOCOUNT + evidence)
    probes[:, 0] += share * (first.probes[:, 0] - probes[:, 0])

    model = ClassModel(probes, np.concatenate(drawn).mean(axis=0))
    moments = np.sum(workers.map(teaching.shift_moments, blocks, boxed, model=model, **shared), 0)
    correction = np.linalg.solve(
        moments[:, :3] + const.CORRECTION_RIDGE * np.eye(3), moments[:, 3:]
    )
    return model._replace(correction=correction)._asdict()


def _examples(blocks: Sequence[Block]) -> list[dict[int, NDArray]]:
    """For each block, by index. Of very many, a sample."""
    chosen = _spread([_is_example(block) for block in blocks], const.MAX_EXAMPLES)
    return [
        {i: it for i in own if (it := block.examples[i]) is not None}
        for block, own in zip(blocks, chosen, strict=True)
    ]


def _is_example(block: Block) -> NDArray:
    return np.array([boxes is not None for boxes in block.examples])


def _spread(weights: Sequence[NDArray], most: int) -> list[list[int]]:
    """For each part, its share of up to `most` rows, evenly spread over their weight."""
    ends = np.cumsum(np.concatenate(weights), dtype=float)
    marks = (np.arange(most) + 0.5) / most * ends[-1]
    chosen = np.isin(np.arange(len(ends)), np.searchsorted(ends, marks)) & (ends[-1] > 0)
    parts = np.split(chosen, np.cumsum([len(it) for it in weights])[:-1])
    return [np.flatnonzero(part).tolist() for part in parts]


def _sample(blocks: Sequence[Block]) -> list[Block]:
    """Blocks evenly spread over the class's weight, and some that hold examples."""
    if len(blocks) <= const.MAX_BLOCKS:
        return list(blocks)
    weights, taught = np.array([(it.weights.sum(), _is_example(it).any()) for it in blocks]).T
    [spread], [with_examples] = (_spread([it], const.MAX_BLOCKS) for it in (weights, taught))
    return [blocks[i] for i in sorted({*spread, *with_examples})]
