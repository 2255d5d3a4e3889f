"""No threshold switches a whole class: each test sweeps an input, or checks the ends of a sweep."""

import numpy as np
import pytest

from coloc_dist.boxes import iou
from coloc_dist.recipes.interface import Negatives, Recipe
from coloc_dist.settings import Settings
from coloc_dist.workers import INLINE
from tests.dino.painted import (
    DISTRACTOR,
    OBJECT,
    PERSON,
    block_of,
    boxes_at_random,
    paint,
    painted_backbone,  # noqa: F401
    proposal_of,
    response,
)

DINO = Recipe(Settings.of(patches=192, zoom_area=0))
LEFT, RIGHT = [0.0625, 0.25, 0.4375, 0.75], [0.5625, 0.25, 0.9375, 0.75]
WALK = boxes_at_random(6, 0.25, within=(0.5, 0, 1, 1))


def fit(images, **fields):
    return DINO.fit([block_of(DINO, images, **fields)], Negatives(), INLINE)


def overlaps(images, truth, model=None, **fields):
    """Of each image's best candidate with its true box."""
    found = proposal_of(DINO, images, model, **fields).candidates
    best = found.xyxy[found.offsets[:-1]]
    return iou(best, np.broadcast_to(truth, best.shape)).diagonal()


def largest_step(values):
    return np.abs(np.diff(values)).max()


@pytest.mark.parametrize("size", [0.4, 0.55, 0.7, 0.85])
def test_objects_that_reach_the_sides_of_a_shared_backdrop_are_boxed_tightly(size):
    corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]] * 2) * (1 - size)
    boxes = np.hstack([corners, corners + size])
    images = [
        paint(i, (DISTRACTOR, [0, 0, 1, 1], 100), (OBJECT, box)) for i, box in enumerate(boxes)
    ]
    assert overlaps(images, boxes).min() > 0.8


def test_an_object_that_fills_its_image_gets_the_whole_frame():
    boxes = np.vstack([[0, 0, 1, 1], boxes_at_random(7)])
    assert overlaps([paint(i, (OBJECT, box)) for i, box in enumerate(boxes)], boxes).min() > 0.8


def test_people_fade_into_the_class_as_they_draw_more_attention():
    parts = [
        (OBJECT - i, [0.125, (1 + 2 * i) / 12, 0.4375, (3 + 2 * i) / 12], 120) for i in range(3)
    ]

    def scenes(salience):
        return [paint(i, *parts, (PERSON, [0.5625, 0.25, 0.875, 0.75], salience)) for i in range(6)]

    responses = [response(fit(scenes(salience)), PERSON) for salience in range(50, 170, 5)]
    assert largest_step(responses) < 0.4  # the one large step is where they first respond at all
    assert responses[0] < 0.2 and responses[-1] > 0.8


@pytest.mark.parametrize("crowded", [3, 4, 5])
def test_large_people_in_about_half_of_the_images_are_not_the_class(crowded):
    small, person = [0.125, 0.25, 0.375, 0.5], (PERSON, [0.5, 0, 1, 1], 255)
    images = [paint(i, (OBJECT, small), *[person][: i < crowded]) for i in range(8)]
    assert overlaps(images, small).min() > 0.8


def test_examples_mute_what_they_leave_out_ever_more_as_it_draws_more_attention():
    def fitted(salience):
        images = [paint(i, (OBJECT, LEFT), (DISTRACTOR, RIGHT, salience)) for i in range(6)]
        return fit(images, examples=[np.array([LEFT])] * 2 + [None] * 4)

    responses = [response(fitted(salience), DISTRACTOR) for salience in range(0, 256, 15)]
    assert largest_step(responses) < 0.1
    assert max(responses) < 0.2


def photos():
    return [paint(1 + i, (OBJECT, LEFT)) for i in range(6)]


def film(mover, parked, trust=1.0):
    """A fixed camera's frames, and the fields of their block."""
    frames = [paint(0, (parked, LEFT), (mover, box, 60)) for box in WALK]
    motion = [np.float32(trust) * (frame[..., 0] == mover) if trust else None for frame in frames]
    return frames, {"groups": np.zeros(len(frames), int), "motion": lambda: motion}


def test_what_moves_fades_into_the_class_as_the_camera_comes_to_rest():
    responses = []
    for trust in np.linspace(0, 1, 21):
        frames, fields = film(OBJECT, DISTRACTOR, trust)
        responses.append(response(fit(frames, **fields), OBJECT))
    assert largest_step(responses) < 0.1
    assert responses[0] < 0.2 and responses[-1] > 0.8


def test_a_fitted_class_is_found_standing_still_while_something_else_moves():
    frames, fields = film(DISTRACTOR, OBJECT)
    assert overlaps(frames, LEFT, fit(photos()), **fields).min() > 0.8


def test_of_two_objects_of_the_class_the_one_that_moves_is_preferred():
    frames = [paint(0, (OBJECT, LEFT), (OBJECT, box)) for box in WALK]
    motion = [(frame[..., 1] == 80).astype(np.float32) for frame in frames]
    assert overlaps(frames, WALK, fit(photos()), motion=lambda: motion).min() > 0.6


def test_photos_show_that_the_object_in_a_video_stands_still():
    frames, fields = film(DISTRACTOR, OBJECT)
    groups, motion = np.array([0] * 6 + [1, 2, 3, 4, 5, 6]), fields["motion"]() + [None] * 6
    assert overlaps(frames + photos(), LEFT, groups=groups, motion=lambda: motion).min() > 0.8


@pytest.mark.parametrize("truth", [np.array([LEFT] * 6), WALK], ids=["parked", "moving"])
def test_one_example_says_whether_the_object_is_what_moves(truth):
    frames, fields = film(DISTRACTOR, OBJECT)
    assert overlaps(frames, truth, examples=[truth[:1]] + [None] * 5, **fields).min() > 0.7
