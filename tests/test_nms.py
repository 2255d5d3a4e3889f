"""The NMS kernels against the plain formulas."""

import numpy as np
import pytest

from coloc_dist.boxes import Boxes, area, intersection, iou
from coloc_dist.nms import discount_nested, nms, vote


@pytest.mark.parametrize("threshold", [0.4, 0.6, 0.85])
def test_nms_equals_the_plain_formula(threshold):
    rng = np.random.default_rng(0)
    for _ in range(50):
        # A coarse grid gives equal scores, empty boxes, and overlaps exactly at the threshold.
        corners = rng.integers(0, 4, (60, 2))
        xyxy = np.hstack([corners, corners + rng.integers(0, 11, (60, 2))]) / 14
        scores = rng.integers(0, 9, 60) / 8
        overlaps = iou(xyxy, xyxy) > threshold
        kept = []
        for box in sorted(range(60), key=lambda box: -scores[box]):
            if not overlaps[box, kept].any():
                kept.append(box)
        assert nms(xyxy, scores, threshold).tolist() == kept


def test_no_boxes():
    assert nms(np.empty((0, 4)), np.empty(0), 0.5).tolist() == []


def crowd(seed):
    """Overlapping boxes in falling order of score, some of them empty, and some scoring 0."""
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 0.3, (80, 2))
    sides = rng.uniform(0.2, 0.7, (80, 2)) * (rng.random((80, 2)) > 0.05)
    return np.hstack([corners, corners + sides]), np.sort(rng.uniform(-0.2, 1, 80).clip(0))[::-1]


@pytest.mark.parametrize("seed", range(5))
def test_voting_equals_the_plain_formula(seed):
    xyxy, scores = crowd(seed)
    scores = np.random.default_rng(seed).permutation(scores)
    kept = nms(xyxy, scores, 0.5)
    voters = (iou(xyxy, xyxy) > 0.6) | np.eye(80, dtype=bool)
    weights = voters[kept] * (scores**2 + 1e-12)
    voted = vote(Boxes.of(xyxy, scores, row=np.arange(80)), 0.5, 0.6)
    assert np.allclose(voted.xyxy, weights @ xyxy / weights.sum(axis=1, keepdims=True))
    assert not np.allclose(voted.xyxy, xyxy[kept])
    assert np.array_equal(voted.score, scores[kept])
    assert np.array_equal(voted.data["row"], kept)


@pytest.mark.parametrize("seed", range(5))
def test_the_discount_of_nested_boxes_equals_the_plain_formula(seed):
    xyxy, scores = crowd(seed)
    nested = intersection(xyxy, xyxy) / np.minimum.outer(area(xyxy), area(xyxy)).clip(1e-12)
    doubt = np.tril(scores * nested**3, -1).max(axis=1)
    assert np.allclose(discount_nested(xyxy, scores), scores * (1 - doubt))
