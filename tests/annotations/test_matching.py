import pickle
import unicodedata

import pytest

from coloc_dist.annotations.annotation import Annotation
from coloc_dist.annotations.reading import collect


def truth_of(*entries):
    """The box of the nth (path, label) starts at x = n."""
    return collect(
        Annotation(path, [(label, [n, 0, 50, 50])]) for n, (path, label) in enumerate(entries)
    )


def found(truth, label, path):
    boxes = truth.boxes(label, path, None, 100, 100)
    return None if boxes is None else boxes[:, 0].tolist()


@pytest.mark.parametrize(
    ("annotated", "path"),
    [
        ("/t/Annotations/1.xml", "/t/JPEGImages/1.jpg"),
        ("/b.tar.gz/n01.tar.gz/Annotation/n01/n01_5.xml", "s3://bucket/n01.tar/n01_5.JPEG"),
        ("/t/IMG 1.JPG", "/p/img_1.jpg"),
        ("/t/1.jpg.xml", "/p/1.jpg"),
        (unicodedata.normalize("NFD", "/t/é.jpg"), "/p/é.jpg"),
        ("/data/upload/3/0a1b2c3d-1.jpg", "/p/1.jpg"),
    ],
)
def test_names_that_mean_the_same_file(annotated, path):
    assert found(truth_of((annotated, "dog"), ("/t/2.jpg", "dog")), "dog", path) == [0]


def test_the_longest_ending_wins():
    names = ["/t/a/1.jpg", "/t/b/1.jpg", "/t/b/1.png", "/t/b/11.jpg", "/t/c---1.txt"]
    truth = truth_of(*((name, "dog") for name in names))
    paths = ["/p/a/1.jpg", "/p/b/1.jpg", "/p/b/1.png", "/p/c/1.jpg", "/p/d/1.jpg", "/p/b/1.1.jpg"]
    assert [found(truth, "dog", path) for path in paths] == [[0], [1], [2], [4], None, None]


def test_an_annotation_goes_to_its_nearest_file_only():
    truth = truth_of(("/t/a/1.jpg", "dog")).match({"dog": ["/p/a/1.jpg", "/p/b/1.jpg"]})
    assert [found(truth, "dog", f"/p/{folder}/1.jpg") for folder in "ab"] == [[0], None]


def test_namesakes_are_not_guessed_unless_they_are_copies():
    truth, paths = truth_of(("/t/1.xml", "dog")), ["/p/a/1.jpg", "/p/b/1.jpg"]
    assert truth.match({"dog": paths}).matches.ambiguous == paths
    assert not truth.match({"dog": paths}).covers("dog", paths[0])
    assert truth.match({"dog": paths}, dict.fromkeys(paths, "same")).covers("dog", paths[0])


def test_labels_tell_namesakes_apart():
    truth = truth_of(("/t/1.jpg", "dog"), ("/t/1.jpg", "cat"), ("/t/2.jpg", "dog"))
    truth = truth.match({label: [f"/{label}/1.jpg", f"/{label}/2.jpg"] for label in ("dog", "cat")})
    assert (found(truth, "dog", "/dog/1.jpg"), found(truth, "cat", "/cat/1.jpg")) == ([0], [1])
    assert found(truth, "cat", "/cat/2.jpg") is None  # not an outsider: that is the dog's 2.jpg


def test_unlabelled_truth_does_not_tell_namesakes_apart():
    truth = truth_of(("/t/1.png", "")).match({"dog": ["/dog/1.jpg"], "cat": ["/cat/1.jpg"]})
    assert truth.matches.ambiguous == ["/dog/1.jpg", "/cat/1.jpg"]


def test_spellings_of_a_label_are_one_unless_the_run_has_both():
    truth = truth_of(("/1.jpg", "a"), ("/1.jpg", "A"), ("/1.jpg", "a."))
    assert found(truth.match({"a": ["/1.jpg"]}), "a", "/1.jpg") == [0, 1, 2]
    assert found(truth.match({"A": [], "a": ["/1.jpg"]}), "a", "/1.jpg") == [0, 2]


def test_another_class_folder_holds_other_files():
    truth = truth_of(("/t/cat/1.jpg", "cat"), ("/t/dog/2.jpg", "dog"))
    assert found(truth, "dog", "/p/dog/1.jpg") is None
    assert found(truth, "dog", "/p/cat/1.jpg") == []


@pytest.mark.parametrize(
    ("label", "expected"),
    [("horse", [0]), ("Horse", [0]), ("horse_left", [0]), ("cat", []), ("images", None)],
)
def test_labels(label, expected):
    truth = truth_of(("/1.jpg", "horse"), ("/1.jpg", "person"), ("/2.jpg", "cat"))
    assert found(truth, label, "/p/1.jpg") == expected


def test_an_unnamed_class_takes_a_label_that_no_other_class_has():
    truth = truth_of(("/1.jpg", "raccoon"), ("/2.jpg", "dog"), ("/3.jpg", "dog"))
    matched = truth.match({"images": ["/p/1.jpg"], "dog": ["/p/2.jpg"], "cat": ["/p/3.jpg"]})
    assert (found(matched, "images", "/p/1.jpg"), found(matched, "cat", "/p/3.jpg")) == ([0], None)


def test_one_class_part_is_small_and_answers_alike():
    truth = truth_of(("/0.jpg", "dog"), *((f"/{n}.jpg", "cat") for n in range(1, 1000)))
    part = pickle.dumps(truth.match({"dog_left": ["/p/0.jpg", "/p/1.jpg"]}).of("dog_left"))
    assert len(part) < len(pickle.dumps(truth)) / 20
    answers = [found(pickle.loads(part), "dog_left", f"/p/{n}.jpg") for n in range(3)]
    assert answers == [[0], [], None]
    assert found(truth.of("dog"), "dog", "/p/0.jpg") == [0]
    assert not truth.of("cow").covers("cow", "/p/0.jpg")


def test_boxes_are_rescaled_and_clipped_but_never_turned():
    truth = collect([Annotation("/1.xml", [("dog", [220, 100, -4, 20])], (200, 100))])
    assert truth.boxes("dog", "/1.jpg", None, 100, 50).tolist() == [[0, 10, 100, 50]]
    assert truth.boxes("dog", "/1.jpg", None, 100, 200) is None
