import csv
import itertools
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image
from typer.testing import CliRunner

from coloc_dist.annotations import read_truth
from coloc_dist.annotations.formats import WRITERS
from coloc_dist.cli.commands import app
from coloc_dist.errors import ColocError
from coloc_dist.evaluation import evaluate
from coloc_dist.exports.export import export
from coloc_dist.io.names import EXPORT_MARKER
from coloc_dist.store.records import ClassRecord
from coloc_dist.store.run import Run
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


@pytest.mark.parametrize("format", WRITERS)
def test_an_export_comes_back_as_truth(tmp_path, run, format):
    evaluation = evaluate(run, export(run, format, target(tmp_path, format)).path)
    assert evaluation.images["iou"].to_pylist() == pytest.approx([1] * 9, abs=1e-4)


def test_filters(tmp_path):
    rows = [Row(f"/{n}.jpg", score=n / 10, further=[(ELSEWHERE, 0.45)]) for n in range(1, 11)]
    rows[0].given = True
    run = make_run(tmp_path / "run", {"dog": rows, "cat": [Row("/c.jpg", score=0.1)]})

    def kept(**options):
        return [Path(row["path"]).stem for row in exported_rows(run, tmp_path, **options)]

    assert kept(keep=0.2) == ["c", "1", "1", "10", "9"]
    assert kept(keep=0.2, min_score=0.1) == ["c", "1", "1", "10", "10", "9", "9"]
    assert kept(min_score=0.9) == ["1", "1", "10", "9"]


@pytest.mark.parametrize("options", [{"keep": 0.8}, {"min_score": 0.5}])
def test_an_image_is_exported_with_all_of_its_classes_or_not_at_all(tmp_path, options):
    horses = [Row(f"/{name}.jpg", score=0.9) for name in ("weak", "good", "skipped", "outsider")]
    horses += [
        Row("/example.jpg", score=1, given=True),
        Row("/a/copy.jpg", score=0.95, fingerprint="x"),
    ]
    horses += [Row(f"/poor{n}.jpg", score=0.1) for n in range(2)]
    people = [
        Row("/weak.jpg", score=0.1),
        Row("/example.jpg", score=0.1),
        Row("/outsider.jpg", present=False),
    ]
    people += [Row("/b/copy.jpg", score=0.1, fingerprint="x"), Row("/good.jpg", score=0.9)]
    people += [Row(f"/p{n}.jpg", score=0.9) for n in range(11)]
    make_run(tmp_path / "run", {"horse": horses})
    run = make_run(tmp_path / "run", {"person": people}, {"/skipped.jpg": "it was away"})
    found = {
        (Path(row["path"]).stem, row["label"]) for row in exported_rows(run, tmp_path, **options)
    }
    assert {pair for pair in found if not pair[0].startswith("p")} == {
        *((name, label) for name in ("good", "example") for label in ("horse", "person")),
        ("outsider", "horse"),
    }


def test_an_image_goes_with_a_further_instance_that_the_run_is_sure_of(tmp_path):
    rows = [Row(f"/{n}.jpg", score=0.9, further=[(ELSEWHERE, n / 10)]) for n in (3, 6, 8)]
    found = exported_rows(make_run(tmp_path / "run", {"dog": rows}), tmp_path, min_score=0.7)
    assert [row["path"] for row in found] == ["/3.jpg", "/8.jpg", "/8.jpg"]


@pytest.mark.parametrize("format", WRITERS)
def test_a_default_export_has_the_chosen_box_and_the_sure_ones(tmp_path, photo, format):
    further = [(ELSEWHERE, 0.5), *[(BOX, 0.49)] * 500]
    run = make_run(tmp_path / "run", {"dog": [Row(photo("1.jpg"), score=0.1, further=further)]})
    assert export(run, format, target(tmp_path, format)).boxes == 2


def test_min_score_for_one_class(tmp_path):
    further = [(ELSEWHERE, 0.6), (ELSEWHERE, 0.3)]
    classes = {it: [Row(f"/{it}.jpg", score=0.9, further=further)] for it in ("a=b", "cat", "dog")}
    run, to = make_run(tmp_path / "run", classes), tmp_path / "boxes.csv"

    def command(*scores):
        options = ["--format=csv", f"--to={to}", *(f"--min-score={it}" for it in scores)]
        CliRunner().invoke(
            app, ["export", str(run), "--overwrite", *options], catch_exceptions=False
        )
        labels = [line.partition(",")[0] for line in to.read_text().splitlines()]
        return [labels.count(label) for label in classes]

    assert command() == [2, 2, 2]
    assert command("0.2") == [3, 3, 3]
    assert command("a=b=0.2", "dog=0.7") == [3, 2, 0]
    assert command("cat=0.5", "0.7") == [0, 2, 0]
    assert len(exported_rows(run, tmp_path, min_score={"dog": 0})) == 7
    with pytest.raises(ColocError, match="cannot be 'dog'"):
        command("dog")


def test_interpolation_follows_tracks_also_to_an_unsure_box(tmp_path):
    left, right = (0, 60, 10, 70), (80, 60, 90, 70)
    rows = [
        Row("/v.mp4", frame=0, further=[(left, 0.9), (right, 0.8), (BOX, 0.7)], tracks=range(4)),
        Row("/v.mp4", frame=10, further=[(left, 0.8), (right, 0.2)], tracks=[0, 2, 1]),
    ]
    found = exported_rows(make_run(tmp_path / "run", {"dog": rows}), tmp_path, interpolate=True)
    assert [int(row["x0"]) for row in found if row["frame"] == "2"] == [10, 16, 64, 10]
    assert [int(row["x0"]) for row in found if row["frame"] == "8"] == [10, 16]


def test_without_tracks_instances_that_overlap_are_interpolated(tmp_path):
    rows = [Row("/v.mp4", frame=f, further=[((60 + f, 55, 90 + f, 75), 0.9)]) for f in (0, 10)]
    found = exported_rows(make_run(tmp_path / "run", {"dog": rows}), tmp_path, interpolate=True)
    assert [int(row["x0"]) for row in found if row["rank"] == "1"] == [*range(60, 71)]


def test_no_frame_is_interpolated_where_another_class_comes_or_goes(tmp_path):
    classes = {
        "horse": [Row("/v.mp4", frame=f) for f in range(0, 12, 2)],
        "person": [
            Row("/v.mp4", frame=f, present=f < 4 or f > 6, score=1 - f / 10)
            for f in range(0, 12, 2)
        ],
    }
    found = exported_rows(
        make_run(tmp_path / "run", classes), tmp_path, interpolate=True, min_score=0.1
    )
    frames = {label: [int(r["frame"]) for r in found if r["label"] == label] for label in classes}
    assert frames == {"horse": [0, 1, 2, 4, 5, 6, 8], "person": [0, 1, 2, 8]}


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


def test_near_copies_under_two_labels_stay_on_one_side(tmp_path, photo):
    dogs = [photo(f"{n}_dog.jpg") for n in range(10)]
    cats = [path.with_name(f"{n}_cat.jpg") for n, path in enumerate(dogs)]
    for dog, cat in zip(dogs, cats, strict=True):
        with Image.open(dog) as image:
            image.resize((75, 60)).save(cat, quality=60)
    classes = {"dog": [*map(Row, dogs)], "cat": [Row(cat, size=(75, 60)) for cat in cats]}
    export(make_run(tmp_path / "run", classes), "voc", tmp_path / "voc", validation=0.3)
    val = (tmp_path / "voc/ImageSets/Main/val.txt").read_text().split()
    assert (len(val), len({name[0] for name in val})) == (6, 3)


def test_a_copy_in_each_class_folder_is_one_image(tmp_path, photo):
    cat = photo("cat/1.jpg")
    classes = {"cat": [Row(cat)], "dog": [Row(shutil.copy(cat, photo("dog/1.jpg")))]}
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


@pytest.mark.parametrize("format", WRITERS)
def test_nothing_is_overwritten_unasked(tmp_path, run, format):
    to = export(run, format, target(tmp_path, format)).path
    own = (to if to.is_dir() else to.parent) / "notes.md"
    own.write_text("mine")
    with pytest.raises(ColocError, match="--overwrite"):
        export(run, format, to)
    export(run, format, to, overwrite=True)
    assert own.read_text() == "mine"


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def refused(tmp_path, run, format, to):
    before = contents(tmp_path)
    with pytest.raises(ColocError, match="another place"):
        export(run, format, tmp_path / to, overwrite=True)
    assert contents(tmp_path) == before


def test_inputs_are_never_overwritten(tmp_path, photo):
    (tmp_path / "list.csv").write_text("path,label")
    (tmp_path / "link.csv").symlink_to("list.csv")
    (tmp_path / "linked").symlink_to("photos")
    (tmp_path / "elsewhere.jpg").symlink_to(photo("a/images/1.jpg"))
    rows = [Row(photo("images/1.jpg")), Row(tmp_path / "elsewhere.jpg")]
    run = make_run(tmp_path / "run", {"dog": rows})
    for format, to in ("yolo", "fixed"), ("coco", "fixed.json"):
        export(run, format, tmp_path / to)
    make_run(
        run,
        {"dog": rows},
        {str(photo("b/JPEGImages/bad.jpg")): "damaged"},
        sources=[f"{tmp_path}/link.csv"],
        annotations=[f"{tmp_path}/fixed", f"{tmp_path}/fixed.json"],
    )
    make_run(run / "earlier/old", {"cat": [Row(photo("c/images/1.jpg"))]})
    for to in ("photos", "linked", "photos/a", "photos/c", "fixed"):
        refused(tmp_path, run, "yolo", to)
    refused(tmp_path, run, "voc", "photos/b")
    refused(tmp_path, run, "coco", "fixed.json")
    for to in ("list.csv", "link.csv"):
        refused(tmp_path, run, "csv", to)


def test_run_directories_are_never_overwritten(tmp_path, photo):
    classes, sources = {"dog": [Row(photo("1.jpg"))]}, [f"{tmp_path}/photos"]
    run = make_run(tmp_path / "run", classes, sources=sources)
    make_run(tmp_path / "other/labels", classes)
    make_run(run / "earlier/old", classes)
    (tmp_path / "link").symlink_to(run / "boxes.parquet")
    for table in tmp_path.rglob("boxes.parquet/*"):
        refused(tmp_path, run, "csv", table)
    for to in ("run/run.json", "run/classes/new.json", "link/new.csv", "other/labels/run.json"):
        refused(tmp_path, run, "csv", to)
    for to in ("other", "run/images.parquet", "run/earlier"):
        refused(tmp_path, run, "yolo", to)
    for to in (run / "dataset", tmp_path / "photos/dataset") * 2:
        export(run, "yolo", to, overwrite=True)


@pytest.mark.parametrize("format", WRITERS)
@pytest.mark.parametrize("doubt", ["no sources", "unfinished", "in the source", None])
def test_where_inputs_may_be_unlisted_only_an_export_is_replaced(tmp_path, photo, format, doubt):
    source = tmp_path / ("out" if doubt == "in the source" else "photos")
    sources = [] if doubt == "no sources" else [str(source)]
    run = make_run(tmp_path / "run", {"dog": [Row(photo("1.jpg"))]}, sources=sources)
    if doubt == "unfinished":
        Run.open(run).write_record(ClassRecord(label="cat", state="running", sources=sources))
    to = export(run, format, target(tmp_path, format)).path
    for marker in [*tmp_path.rglob(EXPORT_MARKER)]:  # older exports have none
        marker.unlink()
    export(run, format, to, overwrite=True)
    for file in (file for file in contents(tmp_path / "out") if file.is_file()):
        file.unlink() if file.name == EXPORT_MARKER else file.write_text("mine")
    if doubt:
        refused(tmp_path, run, format, to)
    else:
        export(run, format, to, overwrite=True)


@pytest.mark.parametrize("error", [PermissionError, KeyboardInterrupt])
@pytest.mark.parametrize("step", range(6))
def test_an_export_that_stops_while_swapping_is_undone(tmp_path, photo, monkeypatch, error, step):
    run = make_run(tmp_path / "run", {"dog": [Row(photo(f"{n}.jpg")) for n in range(3)]})
    before = contents(export(run, "yolo", tmp_path / "yolo", keep=0.3).path)
    steps = itertools.count()

    def rename(source, target):
        if next(steps) == step:
            raise error
        os.rename(source, target)

    monkeypatch.setattr(Path, "rename", rename)
    with pytest.raises((ColocError, KeyboardInterrupt)):
        export(run, "yolo", tmp_path / "yolo", overwrite=True)
    assert contents(tmp_path / "yolo") == before


def test_an_old_export_that_cannot_be_put_back_is_kept(tmp_path, run, monkeypatch):
    before = export(run, "csv", tmp_path / "out/a.csv").path.read_bytes()

    def rename(source, target):
        if target == tmp_path / "out/a.csv":
            raise PermissionError
        os.rename(source, target)

    monkeypatch.setattr(Path, "rename", rename)
    with pytest.raises(ColocError, match="Move the previous export back"):
        export(run, "csv", tmp_path / "out/a.csv", overwrite=True)
    assert [file.read_bytes() for file in tmp_path.glob("out/*/a.csv")] == [before]


@pytest.mark.parametrize("format", WRITERS)
@pytest.mark.parametrize("name", ["photos/both.jpg", "photos/dog/1.jpg", "clip.mp4"])
def test_a_changed_file_is_not_exported(tmp_path, run, format, name):
    with (tmp_path / name).open("ab") as file:
        file.write(b"\xff\xd9")
    with pytest.raises(ColocError, match=f"{name}.*changed.*repeat `coloc run`"):
        export(run, format, target(tmp_path, format))


@pytest.mark.parametrize("format", ["coco", "yolo", "voc"])
def test_a_moved_run_exports_its_own_inputs_into_a_marked_folder(tmp_path, photo, format):
    array = tmp_path / "run/inputs/dog/000000-0123456789ab.png"
    array.parent.mkdir(parents=True)
    run = make_run(tmp_path / "run", {"dog": [Row(photo("0.png").rename(array))]})
    export(run.rename(tmp_path / "moved"), format, target(tmp_path, format))
    (marker,) = tmp_path.rglob(EXPORT_MARKER)
    assert [red_box(file) for file in marker.parent.rglob("000000-*")] == [list(BOX)]


def test_the_csv_of_a_moved_run_names_its_arrays_where_they_are(tmp_path, photo):
    name = "inputs/dog/000000-0123456789ab.png"
    (tmp_path / "run" / name).parent.mkdir(parents=True)
    rows = [Row(photo("0.png").rename(tmp_path / "run" / name))]
    run = make_run(tmp_path / "run", {"dog": rows}).rename(tmp_path / "moved")
    assert [row["path"] for row in exported_rows(run, tmp_path)] == [f"{run}/{name}"]


@pytest.mark.parametrize("state", ["failed", "running"])
def test_an_unfinished_class_with_old_tables_is_no_category(tmp_path, photo, state):
    both = photo("both.jpg")
    run = make_run(tmp_path / "run", {"cat": [Row(both, ELSEWHERE)], "dog": [Row(both)]})
    Run.open(run).write_record(ClassRecord(label="cat", state=state))
    for format in WRITERS:
        summary = export(run, format, target(tmp_path, format))
        assert (summary.classes, summary.boxes) == (1, 1)
        assert f"Unfinished classes, left out: 'cat' ({state})." in str(summary)
        assert read_truth(summary.path).labels == ["dog"]
    coco = json.loads(target(tmp_path, "coco").read_text())
    assert coco["categories"] == [{"id": 1, "name": "dog"}]
    assert yaml.safe_load((tmp_path / "out/yolo/data.yaml").read_text())["names"] == {0: "dog"}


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
        ({"min_score": {"dgo": 0.5}}, "'dgo', which is not a class.*'dog'"),
        ({"min_score": {"dog": 2}}, "between 0 and 1"),
        ({"validation": 1}, "--validation"),
    ],
)
def test_bad_options(tmp_path, options, cause):
    run = make_run(tmp_path / "run", {"dog": [Row("/1.jpg", BOX)]})
    with pytest.raises(ColocError, match=cause):
        export(run, to=tmp_path / "a.csv", **{"format": "csv"} | options)
