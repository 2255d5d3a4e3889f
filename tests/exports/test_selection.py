"""Unlisted boxes, `apply` runs, backgrounds and `only`."""

import json
import shutil
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from coloc_dist.annotations import read_truth
from coloc_dist.annotations.formats import WRITERS
from coloc_dist.cli.commands import app
from coloc_dist.errors import ColocError
from coloc_dist.exports.export import export
from coloc_dist.store.records import ClassRecord
from coloc_dist.store.run import Run
from tests.evaluation.runs import BOX, ELSEWHERE, Row, make_run, pool, unlisted
from tests.exports.test_export import exported_rows, target


@pytest.fixture
def kept(tmp_path):
    def kept(run, **options):
        """The labels of each exported image's boxes, by its name."""
        images = {}
        for row in exported_rows(run, tmp_path, **options):
            images.setdefault(Path(row["path"]).stem, []).append(row["label"])
        return {name: " ".join(labels) for name, labels in images.items()}

    return kept


@pytest.mark.parametrize("format", WRITERS)
def test_sure_unlisted_boxes_and_backgrounds_come_back_as_truth(tmp_path, photo, format):
    dog, empty = photo("dog/1.jpg"), photo("dog/empty.jpg")
    classes = {
        "dog": [Row(dog), Row(empty, score=0.1, present=False)],
        "cat": [Row(photo("cat/2.jpg")), unlisted(dog, 0.5, further=[(BOX, 0.49)])],
    }
    run = make_run(tmp_path / "run", classes)
    summary = export(run, format, target(tmp_path, format), background=True)
    assert (summary.images, summary.boxes, summary.unlisted, summary.backgrounds) == (3, 3, 1, 1)
    assert "other classes' images: 1." in str(summary) and "empty images: 1." in str(summary)
    truth = read_truth(summary.path)
    assert truth.boxes("cat", str(dog), None, 100, 80).round().tolist() == [list(ELSEWHERE)]
    assert truth.match({"dog": [str(empty)]}).statements("dog", str(empty)) == {None: False}


def test_the_csv_marks_unlisted_boxes_and_replaces_one_without_that_column(tmp_path):
    run = make_run(tmp_path / "run", {"dog": [Row("/1.jpg")], "cat": [unlisted("/1.jpg")]})
    (tmp_path / "boxes.csv").write_bytes(
        b"label,path,frame,rank,x0,y0,x1,y1,width,height,score\r\n"
    )
    rows = exported_rows(run, tmp_path)
    assert [*rows[0]][-1] == "listed"
    assert [(row["rank"], row["listed"]) for row in rows] == [("1", "false"), ("0", "true")]


def test_min_score_treats_unlisted_boxes_as_further_instances(tmp_path, kept):
    dogs = [Row(f"/{name}.jpg", score=0.9) for name in "abc"]
    dogs += [Row("/weak.jpg", score=0.1), Row("/given.jpg", score=1, given=True)]
    scores = {"a": 0.3, "b": 0.6, "c": 0.8, "weak": 0.9, "given": 0.6}
    cats = [unlisted(f"/{name}.jpg", score) for name, score in scores.items()]
    run = make_run(tmp_path / "run", {"dog": dogs, "cat": cats})
    assert kept(run) == dict.fromkeys(scores, "cat dog") | {"a": "dog"}
    assert kept(run, min_score=0.3) == dict.fromkeys(["a", "b", "c", "given"], "cat dog")
    assert kept(run, min_score=0.7) == {"a": "dog", "c": "cat dog", "given": "cat dog"}
    assert "weak" not in kept(run, keep=0.8)
    assert export(run, "csv", tmp_path / "a.csv", min_score=0.7).filtered == 2


def test_an_unlisted_box_makes_an_absent_image_exportable(tmp_path, kept):
    dogs = [Row(f"/{name}.jpg", score=0.1, present=False) for name in "ab"]
    cats = [unlisted("/a.jpg", 0.6), unlisted("/b.jpg", 0.3)]
    run = make_run(tmp_path / "run", {"dog": dogs, "cat": cats})
    assert kept(run) == kept(run, background=True) == {"a": "cat"}
    assert kept(run, min_score=0.25) == {"a": "cat", "b": "cat"}


def test_unlisted_boxes_without_their_image_are_ignored(tmp_path, kept):
    cats = [Row("/c.jpg"), unlisted("/gone.jpg"), unlisted("/d.jpg"), unlisted("/resized.jpg")]
    classes = {"cat": cats, "dog": [Row("/d.jpg")], "ox": [Row("/resized.jpg", size=(99, 99))]}
    run = make_run(tmp_path / "run", classes)
    Run.open(run).write_record(ClassRecord(label="dog", state="failed"))
    assert kept(run) == {"c": "cat", "resized": "ox"}


@pytest.mark.parametrize("hosts", [["dog/1"], ["ox/1"], ["dog/1", "dog/2"]])
def test_each_copy_has_an_unlisted_box_once(tmp_path, photo, hosts):
    paths = {name: photo(f"{name}.jpg") for name in ("dog/1", "dog/2", "ox/1")}
    for name in ("dog/2", "ox/1"):
        shutil.copy(paths["dog/1"], paths[name])
    classes = {"dog": [Row(paths["dog/1"]), Row(paths["dog/2"])], "ox": [Row(paths["ox/1"])]}
    run = make_run(tmp_path / "run", classes | {"cat": [unlisted(paths[it]) for it in hosts]})
    summary = export(run, "coco", tmp_path / "boxes.json")
    assert (summary.images, summary.boxes, summary.unlisted) == (2, 6, 2)
    cats = [row["path"] for row in exported_rows(run, tmp_path) if row["label"] == "cat"]
    assert cats == [str(paths["dog/1"]), str(paths["dog/2"])]


@pytest.mark.parametrize("present", [True, False])
def test_unlisted_boxes_are_interpolated_along_their_tracks(tmp_path, present):
    dogs = [Row("/v.mp4", frame=f, present=present, tracks=[0]) for f in (0, 4, 8, 12)]
    cats = [
        unlisted("/v.mp4", box=(x0, 0, x0 + 9, 9), frame=f, tracks=[track])
        for f, x0, track in [(0, 0, 0), (4, 8, 0), (8, 50, 1)]
    ]
    run = make_run(tmp_path / "run", {"dog": dogs, "cat": cats})
    rows = exported_rows(run, tmp_path, interpolate=True)
    moved = [int(row["x0"]) for row in rows if row["label"] == "cat"]
    assert moved == [0, 2, 4, 6, 8, 8, 8, 50, 50] + [50, 50] * present
    assert sum(row["label"] == "dog" for row in rows) == 13 * present


def test_no_frame_is_interpolated_beside_a_sample_that_an_unlisted_box_filters_out(tmp_path):
    dogs = [Row("/v.mp4", score=0.9, frame=f) for f in (0, 2, 4, 6)]
    run = make_run(tmp_path / "run", {"dog": dogs, "cat": [unlisted("/v.mp4", 0.6, frame=4)]})
    rows = exported_rows(run, tmp_path, interpolate=True, min_score=0.7)
    assert [row["frame"] for row in rows] == ["0", "1", "2", "6"]


@pytest.fixture
def applied(tmp_path):
    scores = {"/both.jpg": (0.9, 0.6), "/cat.jpg": (0.8, 0.1), "/faint.jpg": (0.1, 0.3)}
    return make_run(tmp_path / "run", pool(scores | {"/none.jpg": (0.1, 0.19)}), applied=True)


def test_an_apply_run(tmp_path, applied, kept):
    assert kept(applied) == {"both": "cat dog", "cat": "cat"}
    assert kept(applied, min_score=0.3) == {"both": "cat dog", "cat": "cat", "faint": "dog"}
    assert kept(applied, min_score={"cat": 0.3}) == kept(applied)
    assert kept(applied, min_score=0.7) == {"cat": "cat"}
    assert kept(applied, background=True) == kept(applied) | {"none": ""}
    assert kept(applied, background=True, min_score=0.15)["none"] == "dog"
    assert export(applied, "csv", tmp_path / "a.csv").dropped == 2


def test_a_background_is_absent_for_sure(tmp_path, kept):
    rows = [Row("/dog.jpg"), Row("/unsure.jpg", score=0.2, present=False)]
    rows += [Row("/given.jpg", present=False, given=True), Row("/low.jpg", score=0.1)]
    rows += [Row(f"/{name}.jpg", score=0.1, present=False) for name in ("sure", "unread")]
    make_run(tmp_path / "run", {"dog": rows})
    run = make_run(tmp_path / "run", {"cat": []}, {"/unread.jpg": "it was away"})
    assert kept(run, background=True, min_score=0.15) == {"dog": "dog", "given": "", "sure": ""}


def test_backgrounds_are_split_too_and_stay_with_their_video(tmp_path, photo, clip):
    empty = {"present": False, "score": 0.1}
    rows = [Row(photo(f"dog{n}.jpg")) for n in range(4)]
    rows += [Row(photo(f"empty{n // 2}_{n}.jpg"), group=50 + n // 2, **empty) for n in range(8)]
    rows += [Row(clip, frame=0, **empty), Row(clip, frame=10)]
    run = make_run(tmp_path / "run", {"dog": rows})
    for seed in range(3):
        options = {"seed": seed, "validation": 0.5, "background": True, "overwrite": True}
        to = export(run, "yolo", tmp_path / "yolo", **options).path
        train, val = (
            {file.name[:6]: file.read_text() for file in (to / "labels" / side).iterdir()}
            for side in ("train", "val")
        )
        assert not train.keys() & val.keys()
        assert [text for name, text in val.items() if name.startswith("empty")] == [""] * 2


def test_only_writes_those_classes_wherever_they_are(tmp_path, photo):
    dogs = [Row(photo(f"dog{n}.jpg"), score=0.1) for n in range(2)]
    cats = [Row(photo("cat.jpg"), score=0.9), unlisted(dogs[0].path)]
    run = make_run(tmp_path / "run", {"dog": dogs, "cat": cats, "ox": [Row(photo("ox.jpg"))]})
    options = ["--format=yolo", f"--to={tmp_path}/yolo", "--only=ox", "--only=cat", "--background"]
    CliRunner().invoke(app, ["export", str(run), *options], catch_exceptions=False)
    names = yaml.safe_load((tmp_path / "yolo/data.yaml").read_text())["names"]
    assert names == {0: "cat", 1: "ox"}
    rows = {file.stem: file.read_text().split()[::5] for file in tmp_path.rglob("*.txt")}
    assert rows == {"cat": ["0"], "dog0": ["0"], "ox": ["1"]}
    # A class that is not written filters no image.
    to = export(run, "coco", tmp_path / "cat.json", only="cat", min_score=0.5).path
    assert len(json.loads(to.read_text())["images"]) == 2
    with pytest.raises(ColocError, match="--only names 'cow'"):
        export(run, "csv", tmp_path / "a.csv", only=["cow"])


def test_with_only_a_background_lacks_those_classes(applied, kept):
    assert kept(applied, only="dog", background=True) == {"both": "dog", "cat": "", "none": ""}
