"""Agreement against a ridge regression that is fitted again without each group."""

import numpy as np
import pytest

from coloc_dist.boxes import Boxes, offsets_of
from coloc_dist.model.agreement import MOST_TEACHERS, RIDGE, SIZE_WEIGHT, Rows, learn
from coloc_dist.model.instances import EXAMPLE_WEIGHT, MIN_TEACHING_SCORE, beliefs
from coloc_dist.workers import INLINE

pytestmark = pytest.mark.filterwarnings("error")


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def random_boxes(counts):
    """So many in each group. A third of them teach nothing."""
    rng, boxes = np.random.default_rng(0), sum(counts)
    weights = rng.choice([0, 0.5, 10], boxes)
    groups = np.repeat(rng.permutation(len(counts)), counts)
    rows = Rows(rng.normal(-2, 1.5, (boxes, 2)), rng.random(boxes), weights, groups)
    return unit(rng.normal(size=(boxes, 16))).astype(np.float16), rows


def in_blocks(appearances, rows, cuts=()):
    blocks = np.split(appearances, cuts)
    return learn(blocks, [len(block) for block in blocks], rows, INLINE)[1]


def refitted(appearances, rows):
    sides, targets, weights, groups = rows
    sides = sides - np.average(sides, axis=0, weights=weights * targets**3)
    targets = targets - np.average(targets, weights=weights)
    sizes = SIZE_WEIGHT * np.hstack([sides, abs(sides)]).clip(-2, 2)
    cues = np.column_stack([appearances, sizes, np.ones(len(sides))])
    places = ((groups[:, None] == groups) & (targets[:, None] < targets)).sum(axis=1)
    predicted = np.empty(len(cues))
    for group in set(groups):
        weighted = cues.T * weights * (groups != group) * (places < MOST_TEACHERS)
        slopes = np.linalg.solve(weighted @ cues + RIDGE * np.eye(len(cues.T)), weighted @ targets)
        predicted[groups == group] = cues[groups == group] @ slopes
    return predicted


@pytest.mark.parametrize("counts", [[1, 9, 30, 4, 1, 12], [5, 2 * MOST_TEACHERS, 20]])
def test_it_equals_the_ridge_fitted_without_the_group(counts):
    boxes = random_boxes(counts)
    assert np.allclose(in_blocks(*boxes)[:, 0], refitted(*boxes), atol=1e-6)


@pytest.mark.parametrize("images", [[1], [2, 3], [1, 2, 3, 4]])
def test_the_cut_of_stills_into_blocks_changes_nothing(images):
    counts = [3, 2 * MOST_TEACHERS, 1, 25, 8]
    boxes = random_boxes(counts)
    assert np.allclose(in_blocks(*boxes, offsets_of(counts)[images]), in_blocks(*boxes))


def test_a_group_cannot_vouch_for_itself():
    assert np.allclose(in_blocks(*random_boxes([40]))[:, 0], 0)


@pytest.mark.parametrize("column", ["weights", "targets"])
def test_with_nothing_to_learn_from_it_has_no_opinion(column):
    appearances, rows = random_boxes([5, 5, 1])
    assert np.allclose(in_blocks(appearances, rows._replace(**{column: np.zeros(11)}))[:, :2], 0)


def test_a_faint_box_that_looks_like_the_others_objects_beats_a_confident_odd_one():
    thing, clutter, odd = np.eye(3)
    appearances = np.array([thing, clutter] * 8 + [thing, odd])
    targets = np.array([0.9, 0.2] * 8 + [0.2, 0.9])
    rows = Rows(np.zeros((18, 2)), targets, np.ones(18), np.arange(18) // 2)
    *_, faint, confident = in_blocks(appearances, rows)
    assert (faint > confident + 0.2)[:2].all()


def test_a_rare_size_agrees_less_and_the_profile_judges_new_boxes_alike():
    appearances, rows = random_boxes([2] * 400)
    rows = rows._replace(sides=rows.sides / 5, weights=np.ones(800))
    rows.sides[0] += 2
    profile, held_out = learn([appearances], [800], rows, INLINE)
    assert held_out[0, 2] < held_out[1:, 2].min()
    assert np.allclose(profile.agreement(appearances, rows.sides), held_out, atol=0.1)


def test_examples_are_certain_and_the_frames_of_a_video_share_one_weight():
    faint, box = MIN_TEACHING_SCORE / 2, [0, 0, 0.5, 0.5]
    scores = np.array([faint, 0.8, 0.7, 0.6, faint, 0.5, 0.4])
    detections = Boxes(np.tile(box, (7, 1)), scores, offsets_of([2, 1, 2, 1, 1]))
    examples = [np.array([box]), np.zeros((0, 4)), None, None, None]
    rows = beliefs(detections, examples, np.tile([400, 100], (5, 1)), np.array([0, 1, 2, 3, 3]))
    assert rows.targets.tolist() == [1, 0, 0, *scores[3:]]
    assert rows.weights.tolist() == [*[EXAMPLE_WEIGHT] * 3, 1, 0, 0.5, 0.5]
    assert np.allclose(np.exp(rows.sides), [1, 0.25])
