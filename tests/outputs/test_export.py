import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image

from coloc_dist.errors import ColocError
from coloc_dist.evaluation import evaluate
from coloc_dist.outputs.export import FORMATS, export
from tests.evaluation.runs import BOX, ELSEWHERE, Row, make_run


def target(tmp_path, format):
    return tmp_path / "out" / {"coco": "boxes.json", "csv": "boxes.csv"}.get(format, format)


def exported_rows(run, tmp_path, **options):
    export(run, "csv", tmp_path / "boxes.csv", overwrite=True, **options)
    with (tmp_path / "boxes.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def red_box(file):
    """Where the red is in the stored pixels, as a tool that ignores EXIF sees it."""
    with Image.open(file) as image:
        assert image.mode == "RGB" and image.getexif().get(0x0112, 1) == 1
        ys, xs = np.nonzero(np.asarray(image)[..., 0] > 140)
    return [xs.min(), ys.min(), xs.max() + 1, ys.max() + 1]


@pytest.fixture
def run(tmp_path, photo, clip):
    """Eight images to export, in each of which the first box is on the red."""
    both, cut = photo("both.jpg"), photo("cut.jpg")
    cut.write_bytes(cut.read_bytes()[:-2])
    zipped = shutil.make_archive(tmp_path / "more", "zip", photo("z/in zip.png").parent)
    dogs = [
        Row(both),
        Row(photo("dog/1.jpg", rotated=True)),
        Row(photo("dog/2.tiff", mode="CMYK")),
        Row(photo("dog/gone.jpg"), present=False),
        Row(cut),
        Row(f"{zipped}/in zip.png"),
        *(Row(clip, (f, 10, f + 40, 50), frame=f) for f in (0, 10)),
    ]
    return make_run(
        tmp_path / "run", {"007": dogs, "<cat> & é": [Row(both), Row(photo("cat/1.jpg"))]}
    )


@pytest.mark.parametrize("format", ["coco", "yolo", "voc"])
def test_supervision_reads_boxes_that_line_up(tmp_path, run, format):
    datasets = pytest.importorskip("supervision").DetectionDataset
    to = target(tmp_path, format)
    summary = export(run, format, to)
    if format == "coco":
        sides = [datasets.from_coco(str(to.parent), str(to))]
    elif format == "voc":
        sides = [datasets.from_pascal_voc(f"{to}/JPEGImages", f"{to}/Annotations")]
    else:
        sides = [
            datasets.from_yolo(f"{to}/images/{side}", f"{to}/labels/{side}", f"{to}/data.yaml")
            for side in ("train", "val")
        ]
    labels = {}
    for side in sides:
        for path, _, found in side:
            np.testing.assert_allclose(found.xyxy[0], red_box(path), atol=1.01)
            labels[Path(path).stem] = sorted(side.classes[code] for code in found.class_id)
    assert len(labels) == summary.images == 8
    assert labels["both"] == ["007", "<cat> & é"]
    assert (labels["dog---1"], labels["cat---1"]) == (["007"], ["<cat> & é"])
    assert (summary.boxes, summary.dropped) == (9, 1)


def test_pycocotools_reads_coco(tmp_path, run):
    to = export(run, "coco", tmp_path / "boxes.json").path
    coco = pytest.importorskip("pycocotools.coco").COCO(to)
    assert {id: cat["name"] for id, cat in coco.cats.items()} == {1: "007", 2: "<cat> & é"}
    (image,) = (image for image in coco.imgs.values() if image["file_name"].endswith("/both.jpg"))
    assert [thing["bbox"] for thing in coco.imgToAnns[image["id"]]] == [[10, 10, 40, 40]] * 2
    original = tmp_path / "photos/both.jpg"
    assert (tmp_path / image["file_name"]).read_bytes() == original.read_bytes()


@pytest.mark.parametrize("format", FORMATS)
def test_an_export_comes_back_as_truth(tmp_path, run, format):
    evaluation = evaluate(run, export(run, format, target(tmp_path, format)).path)
    assert evaluation.images["iou"].to_pylist() == pytest.approx([1] * 9, abs=1e-4)


def test_filters(tmp_path):
    rows = [Row(f"/{n}.jpg", score=n / 10, further=[(ELSEWHERE, 0.75)]) for n in range(1, 11)]
    rows[0].given = True
    run = make_run(tmp_path / "run", {"dog": rows, "cat": [Row("/c.jpg", score=0.1)]})

    def kept(**options):
        return [Path(row["path"]).stem for row in exported_rows(run, tmp_path, **options)]

    assert kept(keep=0.2) == ["c", "1", "1", "10", "10", "9", "9"]
    assert kept(min_score=0.9) == ["1", "1", "10", "9"]


def test_interpolation_stops_at_cuts_and_dropped_samples(tmp_path, clip):
    rows = [Row(clip, (f, 10, f + 40, 50), frame=f, shot=f // 20) for f in range(0, 60, 10)]
    rows[3].present = False
    rows[4].shot = rows[5].shot = 1
    found = exported_rows(make_run(tmp_path / "a", {"dog": rows}), tmp_path, interpolate=True)
    assert [int(row["frame"]) for row in found] == [*range(11), 20, *range(40, 51)]
    assert all(row["x0"] == row["frame"] for row in found)
    export(make_run(tmp_path / "b", {"dog": rows[:2]}), "voc", tmp_path / "voc", interpolate=True)
    frame = tmp_path / "voc/JPEGImages/clip.mp4---frame000006.jpg"
    np.testing.assert_allclose(red_box(frame), [6, 10, 46, 50], atol=1)


def test_a_damaged_video_is_not_interpolated(tmp_path):
    rows = [Row("/v.mp4", frame=f) for f in (0, 10)]
    run = make_run(tmp_path / "run", {"dog": rows}, {"/v.mp4": "frame 5: damaged"})
    assert [row["frame"] for row in exported_rows(run, tmp_path, interpolate=True)] == ["0", "10"]


def test_the_split_is_seeded_and_keeps_look_alikes_together(tmp_path, photo, clip):
    dogs = [Row(photo(f"{n // 2}_{n % 2}.jpg"), group=n // 2) for n in range(20)]
    dogs += [Row(clip, frame=f, group=99) for f in (0, 10, 20)]
    cats = [Row(dogs[0].path, group=0), Row(photo("0_cat.jpg"), group=0)]
    run = make_run(tmp_path / "run", {"dog": dogs, "cat": cats})

    def validation(seed):
        export(run, "yolo", tmp_path / "yolo", seed=seed, validation=0.4, overwrite=True)
        train, val = (
            [file.name for file in (tmp_path / "yolo/images" / side).iterdir()]
            for side in ("train", "val")
        )
        assert not {name[0] for name in train} & {name[0] for name in val}
        assert len(train) + len(val) == 24 and 7 <= len(val) <= 10
        return frozenset(val)

    assert validation(0) == validation(0)
    assert len({validation(seed) for seed in range(4)}) > 1


def test_a_copy_in_each_class_folder_is_one_image(tmp_path, photo):
    classes = {label: [Row(photo(f"{label}/1.jpg"), fingerprint="x")] for label in ("cat", "dog")}
    export(make_run(tmp_path / "run", classes), "coco", tmp_path / "boxes.json")
    content = json.loads((tmp_path / "boxes.json").read_text())
    assert (len(content["images"]), len(content["annotations"])) == (1, 2)


def test_labels_and_names_stay_text(tmp_path, photo):
    labels = ["../../up", "=1+1", "a: [b\x01", "no"]
    names = ["a.jpg", "a.png", "..\\..\\b.jpg", "c" * 250 + ".jpg"]
    classes = {label: [Row(photo(name))] for label, name in zip(labels, names, strict=True)}
    run = make_run(tmp_path / "run", classes)
    assert exported_rows(run, tmp_path)[1]["label"] == "'=1+1"
    before = set(tmp_path.rglob("*"))
    for format in ("yolo", "voc"):
        export(run, format, target(tmp_path, format))
    assert all(path.is_relative_to(tmp_path / "out") for path in set(tmp_path.rglob("*")) - before)
    assert len(list(tmp_path.glob("out/yolo/labels/*/*.txt"))) == 4
    assert evaluate(run, tmp_path / "out/voc").mean["corloc"] == 100
    assert [
        *yaml.safe_load((tmp_path / "out/yolo/data.yaml").read_text())["names"].values()
    ] == labels


@pytest.mark.parametrize("format", FORMATS)
def test_nothing_is_overwritten_unasked(tmp_path, run, format):
    to = export(run, format, target(tmp_path, format)).path
    own = (to if to.is_dir() else to.parent) / "notes.md"
    own.write_text("mine")
    with pytest.raises(ColocError, match="--overwrite"):
        export(run, format, to)
    export(run, format, to, overwrite=True)
    assert own.read_text() == "mine"


def test_inputs_are_never_overwritten(tmp_path, photo):
    run = make_run(tmp_path / "run", {"dog": [Row(photo("images/1.jpg"))]})
    with pytest.raises(ColocError, match="would lose"):
        export(run, "yolo", tmp_path / "photos", overwrite=True)


def test_a_failed_export_leaves_the_last_one(tmp_path, run):
    export(run, "voc", tmp_path / "voc")
    before = set((tmp_path / "voc").rglob("*"))
    (tmp_path / "photos/both.jpg").unlink()
    with pytest.raises(ColocError, match=r"Cannot export .*both\.jpg"):
        export(run, "voc", tmp_path / "voc", overwrite=True)
    assert set((tmp_path / "voc").rglob("*")) == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"format": "json"}, "Choose one of"),
        ({"keep": 50}, "--keep"),
        ({"min_score": 0.9}, "Lower --min-score"),
        ({"validation": 1}, "--validation"),
    ],
)
def test_bad_options(tmp_path, options, cause):
    run = make_run(tmp_path / "run", {"dog": [Row("/1.jpg", BOX)]})
    with pytest.raises(ColocError, match=cause):
        export(run, to=tmp_path / "a.csv", **{"format": "csv"} | options)
