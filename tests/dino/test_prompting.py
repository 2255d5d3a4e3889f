"""What a detector's boxes teach, on painted scenes in which another thing is more salient."""

from dataclasses import replace

import numpy as np
import pytest

from coloc_dist.boxes import Boxes
from coloc_dist.recipes.dino import prompting
from coloc_dist.recipes.interface import Negatives, Recipe
from coloc_dist.settings import Settings
from coloc_dist.workers import INLINE
from tests.dino.painted import (
    DISTRACTOR,
    DULL,
    OBJECT,
    assert_valid,
    best_overlaps,
    block_of,
    boxes_at_random,
    paint,
    painted_backbone,  # noqa: F401
    response,
)

DINO = Recipe(Settings.of(patches=192, zoom_patches=100))
MEANT = boxes_at_random(12, 0.3, within=(0, 0, 0.5, 1))
OTHER = boxes_at_random(12, 0.3, within=(0.5, 0, 1, 1))
IMAGES = [paint(i, (OBJECT, MEANT[i], DULL), (DISTRACTOR, OTHER[i])) for i in range(12)]


def found(boxes, score, images=range(2, 10)):
    return {i: Boxes.of(np.array([boxes[i]]), np.array([score])) for i in images}


def fit(**fields):
    model = DINO.fit([block_of(DINO, IMAGES, **fields)], Negatives(), INLINE)
    return model, model.pop("prompt_weight", None)


def overlaps(model, truth):
    proposal = DINO.propose(block_of(DINO, IMAGES), model)
    assert_valid(proposal)
    return best_overlaps(proposal, truth)


def test_a_prompt_chooses_the_object_also_in_images_that_the_detector_did_not_see():
    assert overlaps(fit()[0], OTHER).min() > 0.5
    model, weight = fit(prompted=found(MEANT, 0.6))
    assert weight == 1
    assert overlaps(model, MEANT).min() > 0.5


def test_a_few_wrong_boxes_do_no_harm():
    model, _ = fit(prompted=found(MEANT, 0.6) | found(OTHER, 0.4, [0, 1]))
    assert overlaps(model, MEANT).min() > 0.5


def test_guesses_change_nothing():
    model, weight = fit(prompted=found(MEANT, 0.05))
    assert weight == 0
    np.testing.assert_equal(model, fit()[0])


def test_the_prompt_fades_in_with_the_detectors_scores():
    low, high = prompting.KNOWN_SCORES
    scores = np.linspace(low + 1e-3, high, 5)
    models = [fit()[0], *(fit(prompted=found(MEANT, it))[0] for it in scores)]
    steps = np.diff([response(model, OBJECT) for model in models])
    assert 0 < steps[0] < 0.02
    assert 0 < steps.min() <= steps.max() < 0.4
    assert overlaps(models[1], OTHER).min() > 0.5


def test_one_example_wins_over_a_prompt_that_means_something_else():
    model, weight = fit(prompted=found(OTHER, 0.9), examples=[MEANT[:1], *[None] * 11])
    assert weight <= 0.5
    assert overlaps(model, MEANT).min() > 0.5


def test_a_doubtful_box_is_neither_object_nor_background():
    beliefs = {0: Boxes.of(MEANT[:3], np.array([1, 0.3, 0.1])), 1: found(MEANT, 0.3)[2]}
    [(image, boxes)] = prompting.soft_examples(beliefs).items()
    assert (image, boxes.score.tolist()) == (0, [1, 0])


@pytest.mark.parametrize("box", [[0, 0, 1, 1], [0.5, 0.5, 0.501, 0.501], [1, 0.2, 1, 0.6]])
def test_an_odd_box_gives_a_finite_model(box):
    model, _ = fit(prompted=found([box], 0.9, [0]))
    assert all(np.isfinite(it).all() for it in model.values())
    overlaps(model, MEANT)


def test_prompted_images_may_lie_in_any_blocks():
    block = block_of(DINO, IMAGES)
    parts = {}, found(MEANT, 0.6, [3, 11]), {}, found(MEANT, 0.6, [0, 5, 6])
    blocks = [replace(block, groups=block.groups + 12 * i, prompted=parts[i]) for i in range(4)]
    model = DINO.fit(blocks, Negatives(), INLINE)
    assert model.pop("prompt_weight") == 1
    assert overlaps(model, MEANT).min() > 0.5
