import numpy as np
import pytest

from coloc_dist.boxes import iou
from coloc_dist.model.instances import further_instances
from coloc_dist.recipes.dino import constants
from coloc_dist.recipes.interface import Negatives, Recipe
from coloc_dist.settings import Settings
from coloc_dist.workers import INLINE
from tests.dino.painted import (
    DISTRACTOR,
    OBJECT,
    PERSON,
    assert_valid,
    best_overlaps,
    block_of,
    boxes_at_random,
    paint,
    painted_backbone,  # noqa: F401
    proposal_of,
)

DINO = Recipe(Settings.of(patches=192, zoom_patches=100))
TIGHT = 0.75  # an IoU; the scenes have no more than a patch's precision
BOXES = boxes_at_random(8)
LEFT = boxes_at_random(8, 0.35, within=(0, 0, 0.5, 1))
RIGHT = LEFT + np.array([0.5, 0, 0.5, 0])


def scenes(boxes=BOXES, kind=OBJECT):
    return [paint(scenery, (kind, box)) for scenery, box in enumerate(boxes)]


def pairs(left, right):
    return [paint(i, (left, LEFT[i]), (right, RIGHT[i])) for i in range(len(LEFT))]


def propose(images, recipe=DINO, **fields):
    return proposal_of(recipe, images, **fields)


def test_the_common_object_is_boxed_tightly_and_not_each_photos_own_distraction():
    images = [paint(i, (OBJECT, LEFT[i]), (100 + i, RIGHT[i])) for i in range(8)]
    assert best_overlaps(propose(images), LEFT).min() > TIGHT


def test_extract_yields_what_it_declares_in_shapes_that_stack():
    small, large = map(DINO.extract, [paint(0)[:2], paint(0)])
    for name, stored in DINO.stored.items():
        assert small[name].dtype == stored.dtype
        assert small[name].shape[1:] == large[name].shape[1:]


def test_touching_objects_are_told_apart_and_the_second_is_a_further_instance():
    two = np.array([[0.1, 0.2, 0.5, 0.8], [0.5, 0.3, 0.8, 0.8]])
    found = propose([paint(9, (OBJECT, two[0]), (OBJECT, two[1])), *scenes()]).candidates
    own = found.image(0)
    further = further_instances(own.xyxy, own.score, 0)
    further = [box for box in further if own.score[box] > 0.3]
    assert len(further) == 1
    assert iou(found.xyxy[[0, *further]], two).max(axis=0).min() > TIGHT


def test_people_are_left_out_of_another_objects_box_but_can_be_the_class():
    ridden = [
        paint(i, (OBJECT, [0.3, 0.5, 0.8, 0.9]), (PERSON, [0.4, 0.1, 0.7, 0.5])) for i in range(8)
    ]
    assert best_overlaps(propose(ridden), [[0.3, 0.5, 0.8, 0.9]] * 8).min() > TIGHT
    assert best_overlaps(propose(scenes(kind=PERSON)), BOXES).min() > TIGHT


@pytest.mark.parametrize("wanted", [LEFT, RIGHT])
def test_examples_pick_one_of_two_common_objects(wanted):
    examples = [wanted[:1], wanted[1:2]] + [None] * 6
    assert (
        best_overlaps(propose(pairs(OBJECT, DISTRACTOR), examples=examples), wanted).min() > TIGHT
    )


def test_given_boxes_are_the_candidates_and_the_right_one_has_the_highest_prior():
    given = np.array([[0, 0, 1, 1], BOXES[0], [0, 0, 0.01, 0.01]])
    found = propose(scenes(), given=[given] + [None] * 7).candidates
    assert found.counts[0] == 3
    assert np.array_equal(found.xyxy[:3], given)
    assert found.data["prior"][:3].argmax() == found.score[:3].argmax() == 1


def test_copies_of_one_photo_do_not_capture_the_class():
    copy = paint(50, (OBJECT, LEFT[0]), (DISTRACTOR, RIGHT[0] + [0, -0.03, 0.03, 0.03]))
    groups = np.array([0] * 20 + list(range(1, 9)))
    assert best_overlaps(propose([copy] * 20 + scenes(), groups=groups), LEFT[:1]) > TIGHT


def test_a_fixed_camera_gets_boxes_on_what_moves():
    moving = boxes_at_random(6, 0.25, within=(0, 0, 0.45, 1))
    frames = [paint(0, (DISTRACTOR, [0.5, 0.1, 0.95, 0.9]), (OBJECT, box, 60)) for box in moving]
    motion = [(frame[..., 0] == OBJECT).astype(np.float32) for frame in frames]
    proposal = propose(frames, groups=np.zeros(6, int), motion=lambda: motion)
    assert best_overlaps(proposal, moving).min() > TIGHT


def test_outsiders_have_the_least_evidence_and_the_lowest_scores():
    outsiders = [paint(20 + i, (100 + i, BOXES[i])) for i in range(2)]
    proposal = propose(scenes() + outsiders, Recipe(Settings.of(patches=192, noise=0.2)))
    found = proposal.candidates
    for values in (proposal.evidence, found.score[found.offsets[:-1]]):
        assert values[8:].max() < values[:8].min() - 0.2


def test_a_class_of_one_image_gets_its_salient_object():
    assert best_overlaps(propose(scenes()[:1]), BOXES[:1]) > TIGHT


def test_a_class_model_boxes_unseen_images():
    model = DINO.fit([block_of(DINO, scenes())], Negatives(), INLINE)
    assert best_overlaps(proposal_of(DINO, pairs(DISTRACTOR, OBJECT), model), RIGHT).min() > TIGHT


@pytest.mark.parametrize("boxed", [(), (1,), (1, 6)])
def test_the_cut_into_blocks_does_not_change_the_class_model(boxed):
    images, examples = scenes(), [BOXES[[i]] if i in boxed else None for i in range(8)]

    def fitted(*parts):
        blocks = [
            block_of(DINO, images[it], groups=np.arange(8)[it], examples=examples[it])
            for it in parts
        ]
        return DINO.fit(blocks, Negatives(), INLINE)

    whole, cut = fitted(slice(8)), fitted(slice(4), slice(4, 8))
    for name, array in whole.items():
        assert np.allclose(array, cut[name], atol=1e-3)


def test_a_large_class_is_fitted_on_few_blocks_and_on_its_examples():
    loaded, stored = set(), list(map(DINO.extract, scenes()[:1]))

    def block(i):
        examples = [BOXES[:1] if i == 1 else None]
        fields = {"load": lambda: loaded.add(i) or stored, "groups": np.array([i])}
        return block_of(DINO, scenes()[:1], examples=examples, **fields)

    DINO.fit([block(i) for i in range(50)], Negatives(), INLINE)
    assert len(loaded) <= constants.MAX_BLOCKS + 1
    assert 1 in loaded
    assert max(loaded) > 40


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(1, 1), (2, 3000), (3000, 2), (120, 160)])
@pytest.mark.parametrize("company", [0, 6])
def test_blank_tiny_and_thin_images_get_valid_candidates(shape, company):
    assert_valid(propose([np.zeros((*shape, 3), np.uint8), *scenes()[:company]]))


def test_an_example_that_agrees_with_the_class_does_no_harm():
    assert best_overlaps(propose(scenes(), examples=[BOXES[:1]] + [None] * 7), BOXES).min() > TIGHT
