"""The class model: the discriminant of all images, and what examples and a prompt add to it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from coloc_dist.boxes import Boxes
from coloc_dist.recipes.dino import background, prompting, teaching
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
    """The arrays of a `ClassModel`. Where a block is prompted, also `prompt_weight`."""
    direction = find_discriminant(_sample(blocks), negatives, settings.noise, workers)
    model = ClassModel(from_direction(direction, background.load().mean))
    boxed, examples = _examples(blocks), 0
    if taught := teaching.teach(model, blocks, boxed, negatives.named, settings, workers):
        model = teaching.with_correction(taught, blocks, boxed, settings, workers)
        examples = sum(map(len, boxed))
    if not any(block.prompted for block in blocks):
        return model._asdict()
    model, weight = prompting.steer(model, examples, blocks, negatives.named, settings, workers)
    return model._asdict() | {"prompt_weight": np.array(weight)}


def _examples(blocks: Sequence[Block]) -> list[teaching.Boxed]:
    """For each block, by index. Of very many, a sample."""
    chosen = _spread([_is_example(block) for block in blocks], const.MAX_EXAMPLES)
    return [
        {i: Boxes.of(it, np.ones(len(it))) for i in own if (it := block.examples[i]) is not None}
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
