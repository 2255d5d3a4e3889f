import numpy as np
import pytest

from coloc_dist.boxes import iou
from coloc_dist.model.instances import further_instances
from coloc_dist.recipes.dino import constants, extract
from coloc_dist.recipes.interface import Negatives, Recipe
from coloc_dist.settings import Settings
from coloc_dist.workers import INLINE
from tests.dino.painted import (
    DISTRACTOR,
    OBJECT,
    PERSON,
    PaintedBackbone,
    block_of,
    boxes_at_random,
    paint,
    proposal_of,
)

DINO = Recipe(Settings.of(patches=192, zoom_patches=100))
BOXES = boxes_at_random(8)
LEFT = boxes_at_random(8, 0.35, within=(0, 0, 0.5, 1))
RIGHT = LEFT + np.array([0.5, 0, 0.5, 0])


@pytest.fixture(autouse=True)
def painted_backbone(monkeypatch):
    monkeypatch.setattr(extract, "Backbone", PaintedBackbone)


def scenes(boxes=BOXES, kind=OBJECT):
    return [paint(scenery, (kind, box)) for scenery, box in enumerate(boxes)]


def pairs(left, right):
    return [paint(i, (left, LEFT[i]), (right, RIGHT[i])) for i in range(len(LEFT))]


def propose(images, recipe=DINO, **fields):
    return proposal_of(recipe, images, **fields)


def overlaps(proposal, truth):
    """Of the first images' best candidates with their true boxes."""
    best = proposal.candidates.xyxy[proposal.candidates.offsets[:-1]]
    return iou(best, np.array(truth)).diagonal()


def test_the_common_object_is_boxed_tightly_and_not_each_photos_own_distraction():
    images = [paint(i, (OBJECT, LEFT[i]), (100 + i, RIGHT[i])) for i in range(8)]
    assert overlaps(propose(images), LEFT).min() > 0.8


def test_extract_yields_what_it_declares_in_shapes_that_stack():
    small, large = map(DINO.extract, [paint(0)[:2], paint(0)])
    for name, stored in DINO.stored.items():
        assert small[name].dtype == stored.dtype
        assert small[name].shape[1:] == large[name].shape[1:]


def test_touching_objects_are_told_apart_and_the_second_is_a_further_instance():
    two = np.array([[0.1, 0.2, 0.5, 0.8], [0.5, 0.3, 0.8, 0.8]])
    found = propose([paint(9, (OBJECT, two[0]), (OBJECT, two[1])), *scenes()]).candidates
    own = found.image(0)
    further = further_instances(own.xyxy, own.score, own.data["instance"], 0)
    assert len(further) == 1
    assert iou(found.xyxy[[0, *further]], two).diagonal().min() > 0.8


def test_zoom_tightens_small_objects():
    small = boxes_at_random(8, size=0.1)
    without = Recipe(Settings.of(patches=192, zoom_area=0))
    near, far = (overlaps(propose(scenes(small), recipe), small) for recipe in (DINO, without))
    assert near.min() > 0.75
    assert near.mean() > far.mean()


def test_people_are_left_out_of_another_objects_box_but_can_be_the_class():
    ridden = [
        paint(i, (OBJECT, [0.3, 0.5, 0.8, 0.9]), (PERSON, [0.4, 0.1, 0.7, 0.5])) for i in range(8)
    ]
    assert overlaps(propose(ridden), [[0.3, 0.5, 0.8, 0.9]] * 8).min() > 0.8
    assert overlaps(propose(scenes(kind=PERSON)), BOXES).min() > 0.8


@pytest.mark.parametrize("wanted", [LEFT, RIGHT])
def test_examples_pick_one_of_two_common_objects(wanted):
    examples = [wanted[:1], wanted[1:2]] + [None] * 6
    assert overlaps(propose(pairs(OBJECT, DISTRACTOR), examples=examples), wanted).min() > 0.8


def test_given_boxes_are_the_candidates_and_the_right_one_has_the_highest_prior():
    given = np.array([[0, 0, 1, 1], BOXES[0], [0, 0, 0.01, 0.01]])
    found = propose(scenes(), given=[given] + [None] * 7).candidates
    assert found.counts[0] == 3
    assert np.array_equal(found.xyxy[:3], given)
    assert found.data["prior"][:3].argmax() == found.score[:3].argmax() == 1


def test_copies_of_one_photo_do_not_capture_the_class():
    copy = paint(50, (OBJECT, LEFT[0]), (DISTRACTOR, RIGHT[0] + [0, -0.03, 0.03, 0.03]))
    groups = np.array([0] * 20 + list(range(1, 9)))
    assert overlaps(propose([copy] * 20 + scenes(), groups=groups), LEFT[:1]) > 0.8


def test_a_fixed_camera_gets_boxes_on_what_moves():
    moving = boxes_at_random(6, 0.25, within=(0, 0, 0.45, 1))
    frames = [paint(0, (DISTRACTOR, [0.5, 0.1, 0.95, 0.9]), (OBJECT, box, 60)) for box in moving]
    motion = [(frame[..., 0] == OBJECT).astype(np.float32) for frame in frames]
    proposal = propose(frames, groups=np.zeros(6, int), motion=lambda: motion)
    assert overlaps(proposal, moving).min() > 0.75


def test_outsiders_have_the_least_evidence_and_the_lowest_scores():
    outsiders = [paint(20 + i, (100 + i, BOXES[i])) for i in range(2)]
    proposal = propose(scenes() + outsiders, Recipe(Settings.of(patches=192, noise=0.2)))
    found = proposal.candidates
    for values in (proposal.evidence, found.score[found.offsets[:-1]]):
        assert values[8:].max() < values[:8].min() - 0.2


def test_unrelated_photos_get_low_scores():
    unrelated = [paint(i, (100 + i, box)) for i, box in enumerate(BOXES)]
    assert propose(unrelated).candidates.score.max() < DINO.settings.doubtful_score


def test_a_class_of_one_image_gets_its_salient_object():
    assert overlaps(propose(scenes()[:1]), BOXES[:1]) > 0.8


def test_a_class_model_boxes_unseen_images():
    model = DINO.fit([block_of(DINO, scenes())], Negatives(), INLINE)
    assert overlaps(proposal_of(DINO, pairs(DISTRACTOR, OBJECT), model), RIGHT).min() > 0.8


def test_the_cut_into_blocks_does_not_change_the_class_model():
    images = scenes()
    parts = [block_of(DINO, images[i : i + 4], groups=np.arange(i, i + 4)) for i in (0, 4)]
    whole, cut = (
        DINO.fit(blocks, Negatives(), INLINE) for blocks in ([block_of(DINO, images)], parts)
    )
    assert np.allclose(whole["directions"], cut["directions"], atol=1e-3)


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
    proposal = propose([np.zeros((*shape, 3), np.uint8), *scenes()[:company]])
    found = proposal.candidates
    assert found.counts.min() >= 1
    assert 0 <= found.xyxy.min() <= found.xyxy.max() <= 1
    assert (found.xyxy[:, 2:] > found.xyxy[:, :2]).all()
    assert 0 < found.data["prior"].min() <= found.data["prior"].max() <= 1
    assert 0 <= found.score.min() <= found.score.max() <= 1
    assert np.isfinite(proposal.evidence).all()
    for features, rows in (
        (proposal.box_features.vectors, found.xyxy),
        (proposal.image_features.vectors, found.counts),
    ):
        assert len(features) == len(rows)
        assert np.isfinite(features).all()


def test_an_example_that_agrees_with_the_class_does_no_harm():
    assert overlaps(propose(scenes(), examples=[BOXES[:1]] + [None] * 7), BOXES).min() > 0.8
