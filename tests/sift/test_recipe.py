"""The recipe through its interface, on drawn scenes."""

import pickle

import numpy as np
import pytest

from coloc_dist.boxes import area, iou
from coloc_dist.demo import paste, scene, scenery
from coloc_dist.model.choice import select_boxes
from coloc_dist.model.problem import build_problem
from coloc_dist.recipes.interface import Block, Negatives, Recipe
from coloc_dist.settings import Settings
from coloc_dist.settings.sift import PRESETS
from coloc_dist.workers import INLINE

UNIT = np.array([160, 120, 160, 120])


def sift(**settings):
    return Recipe(Settings.of(recipe="sift", **settings))


def block_of(stored, motion=None, given=None, examples=None):
    n = len(stored)
    return Block(
        load=lambda: stored,
        motion=lambda: motion or [None] * n,
        groups=np.arange(n),
        weights=np.ones(n),
        examples=examples or [None] * n,
        given=given or examples or [None] * n,
        sizes=None,
        zoom=None,
    )


def propose(recipe, stored, **guidance):
    block = block_of(stored, **guidance)
    return recipe.propose(block, recipe.fit([block], Negatives(), INLINE))


def solve(recipe, stored, **guidance):
    proposal = recipe.add_histograms(propose(recipe, stored, **guidance), block_of(stored))
    numbers = np.arange(len(stored))
    choice = select_boxes(
        build_problem([proposal], numbers, numbers, recipe.settings), recipe.settings
    )
    return proposal.candidates.xyxy[choice.selected], choice


def draw(label, count, width=160, height=120):
    rng = np.random.default_rng(0)
    images, boxes = zip(*(scene(label, rng, width, height) for _ in range(count)), strict=True)
    return list(map(sift().extract, images)), np.divide(boxes, [width, height, width, height])


def corloc(found, truth):
    return np.mean(iou(found, truth).diagonal() > 0.5)


@pytest.fixture(scope="module")
def fish():
    return draw("fish", 16)


@pytest.mark.parametrize("preset", PRESETS)
def test_each_preset_finds_the_common_object(fish, preset):
    stored, truth = fish
    assert corloc(solve(sift(preset=preset), stored)[0], truth) >= 0.9


def test_thumbnails_are_boxed_by_saliency():
    stored, truth = draw("ladybird", 30, 32, 32)
    assert corloc(solve(sift(words=32), stored)[0], truth) >= 0.8


@pytest.mark.parametrize("box_prior", ["objectness", "saliency"])
@pytest.mark.parametrize("size", [(1, 1), (2, 3), (48, 49), (1, 3000), (3000, 7), (90, 1200)])
def test_any_image_has_a_valid_candidate(size, box_prior):
    noise = np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8)
    recipe = sift(box_prior=box_prior)
    stored = list(map(recipe.extract, [noise, noise * 0, noise * 0 + 255]))
    assert {name: array.dtype for name, array in stored[0].items()} == {
        name: declared.dtype for name, declared in recipe.stored.items()
    }
    proposal = propose(recipe, stored)
    found = proposal.candidates
    assert found.counts.min() >= 1
    assert (area(found.xyxy) > 0).all()
    for values in (found.xyxy, found.data["prior"], found.score):
        assert ((values >= 0) & (values <= 1)).all()
    assert found.data["prior"].all()
    assert np.isfinite(proposal.box_features.vectors).all()


def test_features_are_pyramids_that_travel_small(fish):
    recipe = sift(candidates=5)
    proposal = recipe.add_histograms(propose(recipe, fish[0]), block_of(fish[0]))
    for features, rows in [(proposal.box_features, 80), (proposal.image_features, 16)]:
        sent = pickle.dumps(features.histograms)
        assert len(sent) < 10_000 * 16
        assert pickle.loads(sent)().shape == (rows, 10_000)
        np.testing.assert_allclose(features.histograms().sum(axis=1), 1, atol=1e-4)
        np.testing.assert_allclose(np.linalg.norm(features.vectors, axis=1), 1, atol=1e-4)


def test_fewer_candidates_are_the_best_of_more(fish):
    few, many = (propose(sift(candidates=n), fish[0][:1]).candidates for n in (3, 200))
    np.testing.assert_array_equal(few.xyxy, many.xyxy[:3])
    assert (np.diff(many.data["prior"]) <= 0).all()


@pytest.mark.parametrize("box_prior", ["objectness", "saliency"])
def test_given_boxes_are_the_candidates(fish, box_prior):
    stored, truth = fish
    given = [np.array([[0, 0, 0.2, 0.2], box]) for box in truth]
    recipe = sift(box_prior=box_prior, candidates=1)
    np.testing.assert_array_equal(
        propose(recipe, stored, given=given).candidates.xyxy, np.vstack(given)
    )
    np.testing.assert_array_equal(solve(recipe, stored, given=given)[0], truth)


def two_objects(seed):
    street = paste(scenery(np.random.default_rng(seed), 160, 120), "house", (10, 10, 75, 70))
    return paste(street, "fish", (90, 50, 150, 110))


@pytest.mark.parametrize("box", [(10, 10, 75, 70), (90, 50, 150, 110)])
def test_an_example_says_which_object_is_meant(box):
    truth = np.array([box] * 8) / UNIT
    stored = list(map(sift().extract, map(two_objects, range(8))))
    assert corloc(solve(sift(), stored, examples=[truth[:1], *[None] * 7])[0], truth) == 1


def test_before_a_fixed_camera_candidates_lie_on_what_moves():
    motion = np.zeros((60, 80), np.float32)
    motion[45:55, 10:30] = 1
    motion[:, 19:21] = 0  # a stripe that matches the scenery
    found = propose(sift(), list(map(sift().extract, [two_objects(0)])), motion=[motion]).candidates
    overlaps = iou(found.xyxy, np.array([[20, 90, 60, 110]]) / UNIT)[:, 0]
    assert overlaps[found.data["prior"].argmax()] == pytest.approx(1)
    assert overlaps.min() >= 0.5


def test_outsiders_are_doubted_most(fish):
    rng = np.random.default_rng(1)
    stored = fish[0] + list(map(sift().extract, (scenery(rng, 160, 120) for _ in range(3))))
    for noise in (0, 0.2):
        _, choice = solve(sift(noise=noise), stored)
        assert set(np.argsort(choice.outsider)[-3:]) == {16, 17, 18}
        assert choice.present[:16].all()
