"""What examples and negatives teach, and class models of earlier formats."""

from dataclasses import replace

import numpy as np
import pytest

from coloc_dist.boxes import iou
from coloc_dist.recipes.dino import background, teaching
from coloc_dist.recipes.dino import constants as const
from coloc_dist.recipes.interface import Negatives, Recipe
from coloc_dist.settings import Settings
from coloc_dist.workers import INLINE
from tests.dino.painted import (
    DISTRACTOR,
    OBJECT,
    assert_valid,
    best_overlaps,
    block_of,
    boxes_at_random,
    paint,
    painted_backbone,  # noqa: F401
    proposal_of,
    response,
)

pytestmark = pytest.mark.filterwarnings("error")
DINO = Recipe(Settings.of(patches=192, zoom_patches=100))
BOXES = boxes_at_random(12, within=(0.1, 0.1, 0.9, 0.9))
LEFT, RIGHT = [0.0625, 0.25, 0.4375, 0.75], [0.5625, 0.25, 0.9375, 0.75]


def scenes(boxes=BOXES, **options):
    return [paint(i % 100, (OBJECT, box), **options) for i, box in enumerate(boxes)]


def first(boxes, count):
    """The first images are examples."""
    return [box[None] if i < count else None for i, box in enumerate(boxes)]


def fit(images, named=None, others=None, **fields):
    negatives = Negatives(*(it and block_of(DINO, it) for it in (named, others)))
    return DINO.fit([block_of(DINO, images, **fields)], negatives, INLINE)


@pytest.mark.parametrize(
    "margin",
    [[-0.08, -0.08, 0.08, 0.08], [0, 0, 0, 0.2], [0.06, 0.06, -0.06, -0.06]],
    ids=["loose", "lower", "tight"],
)
def test_the_correction_learns_how_the_user_draws_and_more_examples_teach_it_better(margin):
    drawn = BOXES + margin
    models = [fit(scenes(), examples=first(drawn, count)) for count in (0, 3, 12)]
    unseen = boxes_at_random(7, within=(0.1, 0.1, 0.9, 0.9))
    none, few, many = (
        best_overlaps(proposal_of(DINO, scenes(unseen), it), unseen + margin).mean()
        for it in models
    )
    assert none < few < many
    assert many > max(0.75, none + 0.15)


@pytest.mark.parametrize("company", [0, 4])
@pytest.mark.parametrize(
    "box",
    [
        [0, 0, 1, 1],
        [0.5, 0.5, 0.504, 0.505],
        [0, 0.5, 1, 0.503],
        [0.997, 0.996, 1, 1],
        [0.5, 0.5, 0.5, 0.5],
        [0.5, 0.1, 0.5, 0.9],
    ],
    ids=["whole", "speck", "line", "corner", "point", "no width"],
)
def test_an_odd_example_gives_a_finite_model_and_valid_boxes(box, company):
    images = scenes(BOXES[: 1 + company], size=(320, 240))
    model = fit(images, examples=[np.array([box], float)] + [None] * company)
    assert all(np.isfinite(array).all() for array in model.values())
    assert_valid(proposal_of(DINO, images, model))


@pytest.mark.parametrize("shape", [(1, 1), (2, 3000), (30_000, 2)])
@pytest.mark.parametrize("box", [[0, 0, 1, 1], [0, 0, 0.5, 0.002]], ids=str)
def test_a_tiny_or_thin_image_can_be_an_example(shape, box):
    examples = [np.array([box], float), None, None]
    images = [np.zeros((*shape, 3), np.uint8), *scenes()[:2]]
    assert_valid(proposal_of(DINO, images, examples=examples, given=examples))


def test_a_speck_of_an_example_without_zoom_gives_valid_boxes():
    recipe, speck = Recipe(Settings.of(zoom_area=0)), np.array([[0.5, 0.5, 0.5002, 0.5002]])
    proposal = proposal_of(recipe, scenes(), examples=[None] * 11 + [speck])
    assert_valid(proposal)


def test_an_example_that_its_object_fills_teaches_the_class():
    boxes = np.vstack([[0, 0, 1, 1], BOXES[:6]])
    assert (
        best_overlaps(proposal_of(DINO, scenes(boxes), examples=first(boxes, 1)), boxes).min() > 0.7
    )


def test_an_examples_boxes_are_its_candidates_and_what_else_is_found_in_it_follows():
    images = [paint(20, (OBJECT, LEFT), (OBJECT, RIGHT)), *scenes()]
    examples = [np.array([LEFT]), *first(BOXES, 6)]
    proposal = proposal_of(DINO, images, examples=examples, given=examples)
    assert_valid(proposal)
    assert proposal.candidates.image(0).xyxy.tolist() == [LEFT]
    on_left, on_right = iou(np.array([LEFT, RIGHT]), proposal.detections.image(0).xyxy[1:])
    assert on_left.max() < 0.5 < on_right.max()


def test_hundreds_of_examples_in_many_blocks_are_sampled_from_first_to_last(monkeypatch):
    images, taught, label_views = scenes(), [], teaching.label_views
    examples = first(BOXES, 12)

    def spy(block, boxed, **options):
        taught.extend(block.groups[list(boxed)])
        return label_views(block, boxed, **options)

    monkeypatch.setattr(teaching, "label_views", spy)
    block = block_of(DINO, images, examples=examples)
    blocks = [replace(block, groups=block.groups + 12 * i) for i in range(25)]
    model = DINO.fit(blocks, Negatives(), INLINE)
    assert 50 < len(set(taught)) == len(taught) <= const.MAX_EXAMPLES
    assert min(taught) < 30 and max(taught) > 270
    assert best_overlaps(DINO.propose(block_of(DINO, images), model), BOXES).min() > 0.75


def test_a_few_examples_all_teach_however_many_blocks_they_lie_in():
    """Each shows its own kind of the object."""
    kinds = range(OBJECT - const.MAX_BLOCKS - 4, OBJECT)
    blocks = [
        block_of(DINO, [paint(i, (kind, LEFT))], groups=np.array([i]), examples=[np.array([LEFT])])
        for i, kind in enumerate(kinds)
    ]
    model = DINO.fit(blocks, Negatives(), INLINE)
    assert min(response(model, kind) for kind in kinds) > 0.5


def with_logo(*things):
    """A salient thing in the same corner of every image."""
    return [
        paint(i, *things, (DISTRACTOR, RIGHT, 220))
        for i in range(20 * len(things), 20 * len(things) + 10)
    ]


@pytest.mark.parametrize(
    ("source", "salience"),
    [
        ("named", 180),
        ("named", 255),
        ("others", 255),
    ],
)
def test_negatives_keep_the_class_off_a_salient_thing_that_all_images_share(source, salience):
    images = with_logo((OBJECT, LEFT, salience))
    other = with_logo() if source == "named" else with_logo((100, LEFT, salience))
    assert response(fit(images), DISTRACTOR) > 0.7
    model = fit(images, **{source: other})
    assert response(model, DISTRACTOR) < 0.3 < 0.7 < response(model, OBJECT)
    assert best_overlaps(proposal_of(DINO, images, model), [LEFT] * 10).min() > 0.75


def test_named_negatives_mute_what_the_examples_do_not_show():
    images, examples = scenes(), first(BOXES, 3)
    alike = [paint(i, (OBJECT - 1, LEFT)) for i in range(30, 36)]
    model = fit(images, named=alike, examples=examples)
    assert abs(response(model, OBJECT - 1)) < 0.15 and response(model, OBJECT) > 0.8


@pytest.mark.parametrize("count", [0, 2])
def test_other_classes_that_show_the_same_object_do_no_harm(count):
    others = [paint(30 + i, (OBJECT, box)) for i, box in enumerate(boxes_at_random(30))]
    alone, among = (
        best_overlaps(
            proposal_of(DINO, scenes(), fit(scenes(), others=it, examples=first(BOXES, count))),
            BOXES,
        )
        for it in (None, others)
    )
    assert among.min() > 0.7
    assert among.mean() > alone.mean() - 0.02


def test_a_class_model_of_formats_1_and_2_still_applies():
    direction = fit(scenes())["probes"][:-1, 0]
    old = {
        "directions": np.stack([direction, np.ones_like(direction)]),
        "origin": background.load().mean,
        "breadth": np.array(0.5),
        "trust": np.array(1.0),
    }
    images = [paint(50, (DISTRACTOR, LEFT), (OBJECT, RIGHT))]
    proposal = proposal_of(DINO, images, old)
    assert_valid(proposal)
    assert best_overlaps(proposal, [RIGHT]) > 0.75
