"""The class model: the mean feature of the class's likeliest boxes, and that of its examples."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from coloc_dist.boxes import Boxes
from coloc_dist.recipes.interface import Arrays, Block, Negatives
from coloc_dist.recipes.sift.candidates import candidates
from coloc_dist.recipes.sift.pooling import describe, unit
from coloc_dist.settings import Settings
from coloc_dist.workers import Workers

TOP_BOXES = 3  # of each image, that say what the class looks like; more is vaguer


def fit(
    blocks: Sequence[Block], negatives: Negatives, settings: Settings, workers: Workers
) -> Arrays:
    """Both are unit vectors, except that `examples` is zero if there are none."""
    typical, examples = unit(np.sum(workers.map(_sum_features, blocks, settings=settings), axis=0))
    return {"typical": typical, "examples": examples}


def _sum_features(block: Block, settings: Settings) -> NDArray:
    """`(2, d)`: over the block's likeliest boxes, and over those that are examples."""
    found = candidates(block, settings)
    best = Boxes.concatenate([it[np.argsort(-it.score, kind="stable")[:TOP_BOXES]] for it in found])
    weights = np.array([block.weights, [boxes is not None for boxes in block.examples]])
    features = describe([image["words"] for image in block.load()], best, settings.words)
    return np.repeat(weights / best.counts, best.counts, axis=1) @ features
