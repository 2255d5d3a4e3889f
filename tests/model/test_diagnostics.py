import numpy as np
import pytest

from coloc_dist.boxes import Boxes
from coloc_dist.model.choice import select_boxes
from coloc_dist.model.diagnostics import find_doubts, two_kinds
from coloc_dist.model.problem import build_problem
from coloc_dist.recipes.interface import Features, Proposal
from coloc_dist.settings.model import ModelSettings
from coloc_dist.workers import INLINE

IMAGES = 40


def found(second_kind=0, score=0.8, groups=None):
    vectors = np.random.default_rng(0).normal(size=(IMAGES, 30)).astype(np.float32)
    vectors[:second_kind] += 3
    ones = np.ones(IMAGES)
    boxes = np.tile([0.0, 0, 1, 1], (IMAGES, 1))
    candidates = Boxes(boxes, score * ones, np.arange(IMAGES + 1), {"prior": ones})
    proposal = Proposal(candidates, ones, Features(vectors), Features(vectors))
    groups = np.arange(IMAGES) if groups is None else groups
    problem = build_problem([proposal], groups, groups, ModelSettings())
    kinds = two_kinds(problem, select_boxes(problem, ModelSettings()), groups, INLINE)
    return " ".join(find_doubts(candidates.score, groups, kinds, 0.5))


def test_a_sound_class_raises_no_doubt():
    assert found() == ""


@pytest.mark.parametrize(
    ("options", "doubt"),
    [
        ({"second_kind": 12}, "two kinds (70% and 30%)"),
        ({"score": 0.3}, "median score 0.30"),
        ({"groups": np.zeros(IMAGES, int)}, "only one photo or video"),
    ],
)
def test_doubts(options, doubt):
    assert doubt in found(**options)


def test_two_videos_are_not_two_kinds():
    assert found(second_kind=20, groups=np.repeat([0, 1], 20)) == ""
