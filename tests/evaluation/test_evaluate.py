import math

import numpy as np
import pytest

from coloc_dist.errors import ColocError
from coloc_dist.evaluation import evaluate
from coloc_dist.evaluation.metrics import average_precision
from tests.evaluation.runs import BOX, ELSEWHERE, Row, make_run, write_truth


@pytest.fixture
def scored(tmp_path):
    def scored(classes, truth):
        return evaluate(make_run(tmp_path / "run", classes), write_truth(tmp_path / "t.csv", truth))

    return scored


def test_corloc_and_its_baselines(scored):
    dogs = [
        Row("/d/1.jpg", score=0.9, candidates=[(ELSEWHERE, 0.2), (BOX, 0.8)]),
        Row("/d/2.jpg", (10, 10, 50, 36), score=0.8),  # IoU 0.65
        Row("/d/3.jpg", (10, 10, 50, 30), score=0.7),  # IoU 0.5 exactly, a miss
        Row("/d/4.jpg", ELSEWHERE, score=0.1, candidates=[(ELSEWHERE, 0.6), (BOX, 0.4)]),
    ]
    truth = [(row.path, "dog", BOX) for row in dogs] + [("/c/5.jpg", "cat", (0, 0, 90, 80))]
    evaluation = scored({"dog": dogs, "cat": [Row("/c/5.jpg")]}, truth)
    cat, dog = evaluation.classes.to_pylist()
    expected = {"images": 4, "corloc": 50, "corloc_75": 25, "upper_bound": 75, "prior_alone": 50}
    expected |= {"first_candidate": 25, "whole_image": 0, "keep_50": 100, "keep_75": 200 / 3}
    assert {name: dog[name] for name in expected} == pytest.approx(expected)
    assert (cat["corloc"], cat["whole_image"]) == (0, 100)
    assert (evaluation.mean["corloc"], evaluation.mean["images"]) == (25, 5)
    assert evaluation.images["order"].to_pylist() == [0, 1, 0, 0, 0]
    assert evaluation.images["hit"].to_pylist() == [False, True, True, False, False]
    assert "mean 5 25.0 12.5 37.5" in " ".join(str(evaluation).split())


def test_outsiders(scored):
    rows = [
        Row("/d/1.jpg", outsider=0.1, outsider_alone=0.9),
        Row("/d/2.jpg", present=False, outsider=0.7, outsider_alone=0.8),
        Row("/d/3.jpg", present=False, outsider=0.9, outsider_alone=0.2),
        Row("/d/4.jpg", outsider=0.5, outsider_alone=0.1),
    ]
    truth = [("1.jpg", "dog", BOX), ("2.jpg", "dog", BOX), ("3.jpg", "cat", BOX), ("4.jpg", "", ())]
    mean = scored({"dog": rows}, truth).mean
    assert (mean["images"], mean["corloc"]) == (2, 50)  # the dropped dog is a miss
    assert (mean["outsider_precision"], mean["outsider_recall"]) == (50, 50)
    assert mean["outsider_ap"] == pytest.approx(50 * (1 + 2 / 3))
    assert mean["outsider_ap_alone"] == pytest.approx(50 * (1 / 3 + 2 / 4))


def test_further_instances(scored):
    rows = [
        Row("/d/1.jpg", score=0.9, further=[(ELSEWHERE, 0.6), ((11, 10, 50, 50), 0.7)]),
        Row("/d/2.jpg", score=0.8),
    ]
    truth = [("1.jpg", "dog", BOX), ("1.jpg", "dog", ELSEWHERE), ("2.jpg", "dog", BOX)]
    mean = scored({"dog": rows}, truth).mean
    assert [mean["recall_one"], mean["ap50_one"]] == pytest.approx([200 / 3] * 2)
    assert mean["recall_all"] == 100
    assert mean["ap50_all"] == pytest.approx(100 * (1 + 1 + 3 / 4) / 3)  # one object found twice
    assert math.isnan(mean["outsider_ap"])


def test_ap75_counts_tight_boxes_only(scored):
    rows = [Row("/d/1.jpg", (10, 10, 50, 36), 0.9, further=[(ELSEWHERE, 0.6)])]  # IoU 0.65, and 1
    evaluation = scored({"dog": rows}, [("1.jpg", "dog", BOX), ("1.jpg", "dog", ELSEWHERE)])
    assert (evaluation.mean["ap50_all"], evaluation.mean["ap75_all"]) == (100, 25)
    assert "with further boxes 100.0 100.0 25.0" in " ".join(str(evaluation).split())


def test_videos_are_interpolated_but_not_across_a_cut(scored):
    rows = [
        Row("/v.mp4", (0, 0, 20, 20), frame=0),
        Row("/v.mp4", (50, 0, 70, 20), frame=10),
        Row("/v.mp4", (0, 50, 20, 70), frame=20, shot=1),
    ]
    boxes = {
        3: (15, 0, 35, 20),
        10: (50, 0, 70, 20),
        14: (50, 0, 70, 20),
        16: (0, 50, 20, 70),
        29: (0, 50, 20, 70),
        30: (0, 50, 20, 70),
    }
    evaluation = scored({"dog": rows}, [("v.mp4", "dog", box, f) for f, box in boxes.items()])
    assert evaluation.images["frame"].to_pylist() == [3, 10, 14, 16, 29]
    assert evaluation.images["iou"].to_pylist() == pytest.approx([1] * 5)
    assert evaluation.mean["upper_bound"] == evaluation.mean["prior_alone"] == 100
    assert "past the last one that was decoded, not scored: 1" in str(evaluation)


def test_examples_and_partial_matches_are_counted_but_not_scored(scored):
    rows = [Row("/d/1.jpg", given=True), Row("/d/2.jpg", ELSEWHERE), Row("/d/3.jpg")]
    evaluation = scored({"dog": rows}, [(f"{n}.jpg", "dog", BOX) for n in (1, 2, 8, 9)])
    assert (evaluation.mean["images"], evaluation.mean["corloc"]) == (1, 0)
    assert evaluation.notes == [
        "Inputs that the truth does not cover, not scored: 1.",
        "Images whose boxes were given as examples, not scored: 1.",
        "Annotated files that are not in the run: 2 of 4.",
    ]


@pytest.mark.parametrize(
    ("truth", "cause"),
    [
        ([("other.jpg", "dog", BOX)], "names files like .*other.jpg"),
        ([("1.jpg", "cat", BOX), ("1.jpg", "cow", BOX)], "labels .'cat', 'cow'. are not"),
        ([("a/1.jpg", "dog", BOX), ("b/1.jpg", "dog", BOX)], "same name"),
    ],
)
def test_no_match_is_an_error(scored, truth, cause):
    with pytest.raises(ColocError, match=cause):
        scored({"dog": [Row("/d/1.jpg")]}, truth)


def test_average_precision_equals_its_definition_with_ties():
    random = np.random.default_rng(0)
    scores, right = random.integers(0, 8, 60).astype(float), random.random(60) < 0.4
    expected = np.mean([right[scores >= score].mean() for score in scores[right]])
    assert average_precision(scores, right, right.sum()) == pytest.approx(100 * expected)
