"""Each probe against its formula."""

import numpy as np
import pytest
from scipy.special import expit

from coloc_dist.recipes.dino import background
from coloc_dist.recipes.dino import constants as const
from coloc_dist.recipes.dino.probes import (
    Patches,
    fit_probes,
    from_direction,
    label_patches,
    pool,
    responses,
)
from coloc_dist.recipes.dino.tokens import PatchFeatures

pytestmark = pytest.mark.filterwarnings("error")
PENALTY = 0.05
GENERIC = background.load()
COVARIANCE = GENERIC.covariance + const.RIDGE * np.eye(384)


def labelled(count):
    """The first third is on the object, and its tokens show where."""
    rng, on = np.random.default_rng(0), np.arange(count) < count / 3
    position = rng.uniform(-1, 1, (count, 2))
    tokens = GENERIC.mean + rng.normal(0, 0.04, (count, 384))
    tokens[on] += np.insert(position[on], 0, 1, axis=1) @ rng.normal(0, 0.03, (3, 384))
    weights = rng.random(count)
    return Patches(tokens, on * weights / (on @ weights), ~on * weights / (~on @ weights), position)


@pytest.fixture(scope="module")
def fitted():
    patches = labelled(600)
    return patches, fit_probes([patches], PENALTY)


def grid(rows, columns):
    tokens = np.random.default_rng(0).integers(-127, 128, (rows * columns, 384))
    return PatchFeatures({"grid": np.array([rows, columns]), "tokens": tokens})


def test_the_first_is_an_lda_against_the_background_and_generic_photos(fitted):
    (tokens, positive, negative, _), probes = fitted
    gap = (positive - negative) @ tokens
    direction = np.linalg.solve(np.cov(tokens.T, aweights=negative, ddof=0) + COVARIANCE, gap)
    expected = (tokens - negative @ tokens) @ direction / (direction @ gap)
    assert np.allclose(responses(tokens, probes)[:, 0], expected, atol=1e-3)


def test_the_second_is_a_penalised_logistic_regression(fitted):
    (tokens, positive, negative, _), probes = fitted
    cues, weights = np.insert(tokens, 384, 1, axis=1), positive + const.NEGATIVE_WEIGHT * negative
    penalty, probe = np.pad(PENALTY * COVARIANCE, (0, 1)), np.zeros(385)
    for _ in range(12):  # Newton's method
        chance = expit(cues @ probe)
        hessian = cues.T * (weights * chance * (1 - chance)) @ cues + penalty
        probe -= np.linalg.solve(hessian, (weights * chance - positive) @ cues + penalty @ probe)
    assert np.allclose(responses(tokens, probes)[:, 1], expit(cues @ probe), atol=0.01)


def test_the_others_are_ridge_regressions_of_position_that_fade_off_the_object(fitted):
    (tokens, positive, _, position), probes = fitted
    cues = np.insert(tokens, 384, 1, axis=1)
    gram = cues.T * positive @ cues + np.pad(const.POSITION_RIDGE * COVARIANCE, (0, 1))
    slopes = np.linalg.solve(gram, cues.T * positive @ np.hstack([position, position**2 - 1 / 3]))
    maps = responses(tokens, probes)
    assert np.allclose(maps[:, 2:], cues @ slopes * maps[:, 1:2], atol=1e-3)


def test_a_direction_alone_leaves_the_other_probes_silent():
    tokens, direction = labelled(9).tokens.astype(np.float32), np.linspace(-1, 1, 384)
    maps = responses(tokens, from_direction(direction, GENERIC.mean))
    assert np.allclose(maps[:, 0], (tokens - GENERIC.mean) @ direction, atol=1e-5)
    assert not maps[:, 1:].any()


def test_patches_are_labelled_by_the_box_that_holds_them():
    boxes = np.array([[0, 0, 3, 3], [4, 2, 6, 4]]) / [8, 4, 8, 4]
    patches = label_patches(grid(4, 8), boxes, np.ones(2))
    positive, position = patches.positive.reshape(4, 8), patches.position.reshape(4, 8, 2)
    inside = np.zeros((4, 8), bool)
    inside[:3, :3] = inside[2:, 4:6] = True
    assert np.array_equal(positive > 0, inside)
    assert np.array_equal(patches.negative, ~inside.ravel())
    assert positive[1, 1] > positive[0, 1] > positive[0, 0]
    assert np.allclose(position[[1, 0, 3], [1, 2, 4]], [[0, 0], [2 / 3, -2 / 3], [-0.5, 0.5]])


def test_a_view_without_boxes_is_all_background():
    patches = label_patches(grid(2, 3), np.zeros((0, 4)), np.zeros(0))
    assert (patches.positive.tolist(), patches.negative.tolist()) == ([0] * 6, [1] * 6)


def test_a_sample_of_many_patches_keeps_their_means(monkeypatch):
    monkeypatch.setattr(const, "POOLED_PATCHES", 500)
    every = labelled(6000)
    sample = pool([every, every])
    assert 900 < len(sample.tokens) < 1100
    for side in ("positive", "negative"):
        kept, whole = getattr(sample, side), getattr(every, side)
        assert kept.sum() == pytest.approx(1, abs=0.1)
        assert np.allclose(kept @ sample.tokens / kept.sum(), whole @ every.tokens, atol=0.01)
