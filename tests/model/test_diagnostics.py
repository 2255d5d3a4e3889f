import numpy as np
import pytest

from coloc_dist import Run
from coloc_dist.boxes import Boxes
from coloc_dist.io import find_classes
from coloc_dist.model.choice import select_boxes
from coloc_dist.model.diagnostics import find_doubts, two_kinds
from coloc_dist.model.problem import build_problem
from coloc_dist.recipes.interface import Features, Proposal
from coloc_dist.settings import Settings
from coloc_dist.settings.model import ModelSettings
from coloc_dist.solver.solve import METHODS
from coloc_dist.stages import extract, fit, index, propose, publish, solve
from coloc_dist.stages.job import Job
from coloc_dist.workers import INLINE
from tests.scenes import draw

IMAGES = 40


def found(second_kind=0, score=0.8, groups=None, converged=True):
    vectors = np.random.default_rng(0).normal(size=(IMAGES, 30)).astype(np.float32)
    vectors[:second_kind] += 3
    ones = np.ones(IMAGES)
    boxes = np.tile([0.0, 0, 1, 1], (IMAGES, 1))
    candidates = Boxes(boxes, score * ones, np.arange(IMAGES + 1), {"prior": ones})
    proposal = Proposal(candidates, ones, Features(vectors), Features(vectors))
    groups = np.arange(IMAGES) if groups is None else groups
    problem = build_problem([proposal], groups, groups, ModelSettings())
    kinds = two_kinds(problem, select_boxes(problem, ModelSettings()), groups, INLINE)
    return " ".join(find_doubts(candidates.score, groups, kinds, converged, 0.5))


def test_a_sound_class_raises_no_doubt():
    assert found() == ""


@pytest.mark.parametrize(
    ("options", "doubt"),
    [
        ({"second_kind": 12}, "two kinds (70% and 30%)"),
        ({"score": 0.3}, "median score 0.30"),
        ({"groups": np.zeros(IMAGES, int)}, "only one photo or video"),
        ({"converged": False}, "limit of rounds"),
        ({"converged": False, "groups": np.zeros(IMAGES, int)}, "limit of rounds"),
    ],
)
def test_doubts(options, doubt):
    assert doubt in found(**options)


def test_two_videos_are_not_two_kinds():
    assert found(second_kind=20, groups=np.repeat([0, 1], 20)) == ""


def test_the_record_says_when_the_solver_ran_out_of_rounds(tmp_path, monkeypatch):
    draw(tmp_path, "fish", 4)
    [source] = find_classes([tmp_path / "fish"])
    settings = Settings.of(recipe="sift", preset="fast")
    job = index.run(Job("fish", Run.create(tmp_path / "out", {}), settings), source)
    for stage in extract, fit, propose, solve:
        stage.run(job)
    assert publish.run(job).doubts == []

    monkeypatch.setitem(METHODS, "blockwise", (METHODS["blockwise"][0], 1))
    solve.run(job)
    [doubt] = publish.run(job).doubts
    assert "limit of rounds" in doubt
