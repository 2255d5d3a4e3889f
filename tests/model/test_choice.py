"""The joint choice, on made-up candidates whose right answer is known."""

import numpy as np
import pytest

from coloc_dist.boxes import Boxes
from coloc_dist.model.choice import select_boxes
from coloc_dist.model.problem import build_problem
from coloc_dist.model.temporal import position_and_size, temporal_edges
from coloc_dist.recipes.interface import Features, Proposal
from coloc_dist.settings.model import ModelSettings

BOXES = 4


def proposal(images, outsiders=(), boxes=None, prior=None):
    """Box 1 of each image shows the common object. The prior leans to box 0."""
    rng = np.random.default_rng(0)
    features = rng.normal(size=(images, BOXES, 24)).astype(np.float32)
    clean = ~np.isin(np.arange(images), outsiders)
    features[clean, 1] = 2 + 0.3 * features[clean, 1]
    candidates = Boxes(
        xyxy=np.tile([0.2, 0.2, 0.6, 0.6], (images * BOXES, 1)) if boxes is None else boxes,
        score=np.ones(images * BOXES),
        offsets=np.arange(images + 1) * BOXES,
        data={"prior": np.tile([0.6, 0.5, 0.3, 0.3], images) if prior is None else prior},
    )
    described = Features(features.reshape(-1, 24)), Features(features.mean(1))
    return Proposal(candidates, rng.normal(clean, 0.05), *described)


def chosen(made, shots=None, measure=position_and_size, **settings):
    shots = np.arange(len(made.candidates.counts)) if shots is None else shots
    settings = ModelSettings(**settings)
    return select_boxes(
        build_problem([made], shots, shots, settings, temporal_similarity=measure), settings
    )


def test_the_quadratic_terms_overrule_a_wrong_prior():
    assert set(chosen(proposal(30)).selected % BOXES) == {1}
    assert set(chosen(proposal(30), similarity=0, discriminability=0).selected % BOXES) == {0}


@pytest.mark.parametrize("outsiders", [[], [3, 17], [3, 5, 7, 11, 13, 17]])
def test_outsiders_are_dropped_and_good_images_are_not(outsiders):
    choice = chosen(proposal(30, outsiders), noise=0.2)
    assert not choice.present[outsiders].any()
    assert (~choice.present).sum() <= len(outsiders) + 1
    assert (choice.selected // BOXES).tolist() == list(range(30))


def test_at_most_the_given_share_is_dropped():
    assert (~chosen(proposal(30, range(9)), noise=0.1).present).sum() <= 3


def test_a_costly_image_that_scores_well_is_kept():
    made = proposal(30, [3, 17])
    made.candidates.score[3 * BOXES : 4 * BOXES] = 0.1
    assert np.flatnonzero(~chosen(made, noise=0.2, outlier_score=0.4).present).tolist() == [3]


def test_a_shot_is_dropped_whole():
    shots = np.repeat(np.arange(10), 3)
    choice = chosen(proposal(30, [6, 7]), shots, noise=0.2)
    assert np.flatnonzero(~choice.present).tolist() == [6, 7, 8]


@pytest.mark.parametrize(
    ("video_model", "path"), [("image", [0, 0, 2, 0, 0]), ("smoothed", [0] * 5), ("video", [0] * 5)]
)
def test_a_path_does_not_jump(video_model, path):
    places = np.array([[0, 0, 2, 2], [8, 0, 10, 2], [8, 8, 10, 10], [0, 8, 2, 10]]) / 10
    prior = np.full((5, BOXES), 0.01)
    prior[range(5), [0, 0, 2, 0, 0]] = 1
    made = proposal(5, boxes=np.tile(places, (5, 1)), prior=prior.ravel())
    choice = chosen(made, np.zeros(5, int), video_model=video_model, prior_weight=1)
    assert (choice.selected % BOXES).tolist() == path


@pytest.mark.parametrize(("temporal", "box"), [(0, 0), (1.8, 1)])
def test_U_prefers_the_steadier_of_two_allowed_paths(temporal, box):
    """Box 0 jumps about and has the better prior. Box 1 stays still. No edge is pruned."""
    jumping = np.array([[0, 0, 1, 1], [4, 4, 10, 10], [9, 0, 10, 2]] * 2) / 10
    boxes = np.tile([0.3, 0.3, 0.6, 0.6], (6, BOXES, 1))
    boxes[:, 0] = jumping
    made = proposal(6, boxes=boxes.reshape(-1, 4), prior=np.tile([0.6, 0.5, 0.01, 0.01], 6))
    only_U = {"similarity": 0, "discriminability": 0, "edge_threshold": 0}
    choice = chosen(made, np.zeros(6, int), temporal=temporal, **only_U)
    assert (choice.selected % BOXES).tolist() == [box] * 6


def test_equation_2():
    a, b = np.array([[0, 0, 0.2, 0.2]]), np.array([[0.2, 0.4, 0.6, 0.6]])
    assert position_and_size(a, b)[0, 0] == pytest.approx(np.exp(-0.5 - 0.5))


def test_pruning_leaves_every_box_an_edge_and_none_across_a_cut():
    corners = np.random.default_rng(0).uniform(0, 0.5, (20, 4))
    boxes = np.hstack([corners[:, :2], corners[:, :2] + corners[:, 2:]])
    candidates = Boxes(boxes, np.ones(20), np.arange(5) * 5)
    edges = temporal_edges(candidates, np.array([0, 0, 0, 1]), 1.0, position_and_size)
    tails, heads = edges.nonzero()
    assert set(tails) == set(range(10)) and set(heads) == set(range(5, 15))
    assert set(heads // 5 - tails // 5) == {1}
