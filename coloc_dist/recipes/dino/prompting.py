"""What a prompt teaches: an open-vocabulary detector's surest boxes, as soft examples.

The detector knows which object is meant, and the box head outlines it better. So a first model
searches the detector's images, and the final one learns from the boxes that both believe in.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from coloc_dist.boxes import Boxes, iou
from coloc_dist.nms import discount_nested
from coloc_dist.recipes.dino import constants as const
from coloc_dist.recipes.dino.class_model import ClassModel
from coloc_dist.recipes.dino.search import search_one
from coloc_dist.recipes.dino.teaching import Boxed, teach
from coloc_dist.recipes.interface import Block
from coloc_dist.settings import Settings
from coloc_dist.workers import Workers

KNOWN_SCORES = 0.1, 0.3  # of the detector, from guessing to knowing the words; lower trusts guesses
KNOWN_QUANTILE = 0.75  # of the images' best scores, that is judged; higher rests on fewer images
SURE = 0.45  # belief from which a box is an object; less admits more wrong ones
DOUBTFUL = 0.15  # belief from which a box is not background; more mutes objects that were missed
SUPPORT = 1 / 3  # the detector's share in a belief; from SURE on, it overrules the examples


def steer(
    model: ClassModel,
    examples: int,
    blocks: Sequence[Block],
    lacking: Block | None,
    settings: Settings,
    workers: Workers,
) -> tuple[ClassModel, float]:
    """`model` moved towards the prompt, and how far. So many `examples` have taught it."""
    blocks = [block for block in blocks if block.prompted]
    best = [boxes.score[0] for block in blocks for boxes in block.prompted.values()]
    weight = float(np.interp(np.quantile(best, KNOWN_QUANTILE), KNOWN_SCORES, [0, 1]))
    if not weight:
        return model, 0
    typical = float(np.median(best))
    beliefs = [{i: _believed(it, typical) for i, it in own.prompted.items()} for own in blocks]
    learn = partial(teach, model, blocks, lacking=lacking, settings=settings, workers=workers)
    first = model if examples else learn([*map(soft_examples, beliefs)])
    if first is None:
        return model, 0
    agreed = workers.map(_agreed, blocks, beliefs, model=first, settings=settings)
    final = learn(agreed) or first
    if not examples:
        return _faded_in(model, final, weight), weight
    weight /= examples + 1  # the prompt counts as one more example
    return model._replace(probes=model.probes + weight * (final.probes - model.probes)), weight


def soft_examples(beliefs: Boxed) -> Boxed:
    """The images with a sure box. Their doubtful boxes get a weight of 0."""
    return {
        i: Boxes.of(it.xyxy, it.score * (it.score > SURE))[it.score > DOUBTFUL]
        for i, it in beliefs.items()
        if it.score.max() > SURE
    }


def _believed(found: Boxes, typical: float) -> Boxes:
    """Scores relative to the image's best, or to the `typical` best where that is higher."""
    scores = discount_nested(found.xyxy, found.score.astype(float) / found.score[0])
    return Boxes.of(found.xyxy, scores * min(found.score[0] / typical, 1))


def _agreed(block: Block, beliefs: Boxed, model: ClassModel, settings: Settings) -> Boxed:
    """Soft examples from the model's own boxes, judged by both it and the detector."""
    judged = {}
    for i, own in zip(beliefs, search_one(block, beliefs, model, settings), strict=True):
        support = (iou(own.xyxy, beliefs[i].xyxy) > const.NMS_IOU) * beliefs[i].score
        judged[i] = Boxes.of(own.xyxy, own.score + SUPPORT * (support.max(axis=1) - own.score))
    return soft_examples(judged)


def _faded_in(plain: ClassModel, taught: ClassModel, weight: float) -> ClassModel:
    """`plain` has only its LDA. The other probes fade in with the odds of the logistic one.

    Those grow with the square of the weight, since the head heeds even a faint response.
    """
    probes = taught.probes.copy()
    probes[:, 0] += (1 - weight) * (plain.probes[:, 0] - probes[:, 0])
    probes[-1, 1] += 2 * np.log(weight)
    return ClassModel(probes, weight * taught.sides)
