import math

import pytest

from coloc_dist.evaluation import evaluate
from tests.evaluation.runs import BOX, ELSEWHERE, Row, make_run, pool, unlisted, write_truth


@pytest.fixture
def scored(tmp_path):
    def scored(classes, truth, applied=True):
        run = make_run(tmp_path / "run", classes, applied=applied)
        return evaluate(run, write_truth(tmp_path / "t.csv", truth))

    return scored


def test_a_run_is_scored_on_its_listed_rows(scored):
    classes = {"dog": [Row("/1.jpg"), unlisted("/2.jpg")], "cat": [Row("/2.jpg")]}
    mean = scored(classes, [("1.jpg", "dog", BOX), ("2.jpg", "cat", BOX)], applied=False).mean
    assert (mean["images"], mean["ap50_all"]) == (2, 100) and "objects" not in mean


@pytest.mark.parametrize("folder", ["", "{label}/"])
def test_absent_rows_rank_by_score_and_other_classes_are_negatives(scored, folder):
    scores = {"/1.jpg": (0.1, 0.9), "/2.jpg": (0.8, 0.6), "/3.jpg": (0.2, 0.3), "/4.jpg": (1, 1)}
    truth = [(1, "dog"), (2, "cat"), (3, "dog")]
    evaluation = scored(
        pool(scores), [(f"{folder.format(label=it)}{n}.jpg", it, BOX) for n, it in truth]
    )
    cat, dog = evaluation.classes.to_pylist()
    assert (cat["detection_ap50"], cat["outsiders"]) == (100, 2)
    for name in ("detection_ap50", "ap50_all", "ap50_one"):
        assert dog[name] == pytest.approx(50 * (1 + 2 / 3))
    assert "dog 2 83.3 83.3 50.0 50.0" in " ".join(str(evaluation).split())
    assert evaluation.notes == ["Inputs that the truth does not cover, not scored: 1."]


def test_a_class_is_scored_in_images_that_are_not_listed_under_it(scored):
    dogs = [Row("/1.jpg", score=0.7), unlisted("/2.jpg", 0.6), unlisted("/3.jpg", 0.8)]
    cats = [Row(f"/{n}.jpg") for n in (2, 3, 4)]
    truth = [("1.jpg", "dog", BOX), ("2.jpg", "dog", ELSEWHERE), ("4.jpg", "dog", BOX)]
    evaluation = scored({"dog": dogs, "cat": cats}, [*truth, ("3.jpg", "cat", BOX)])
    dog = evaluation.classes.to_pylist()[1]
    assert (dog["objects"], dog["ap50_all"]) == (3, 100)
    assert dog["detection_ap50"] == pytest.approx(100 * 2 / 3 * 2 / 3)


def test_unlisted_boxes_are_scored_between_samples(scored):
    dogs = [unlisted("/v.mp4", box=(5 * f, 0, 5 * f + 9, 9), frame=f, tracks=[0]) for f in (0, 10)]
    classes = {"dog": dogs, "cat": [Row("/v.mp4", frame=f) for f in (0, 10, 20)]}
    truth = [("v.mp4", "dog", (20, 0, 29, 9), 4), ("v.mp4", "dog", BOX, 20)]
    dog = scored(classes, [*truth, ("v.mp4", "cat", BOX, 4)]).classes.to_pylist()[1]
    assert (dog["detection_precision"], dog["detection_recall"]) == (100, 50)


def test_a_class_that_the_truth_does_not_name_takes_no_other_label(scored):
    truth = [("1.jpg", "dog", BOX), ("1.jpg", "person", BOX)]
    evaluation = scored(pool({"/1.jpg": (0.1, 0.9)}), truth)
    assert math.isnan(evaluation.classes["detection_ap50"][0].as_py())
    assert evaluation.notes == ["Classes that the truth does not name: 'cat'."]
