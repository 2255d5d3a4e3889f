import json
from importlib.util import find_spec

import cv2
import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from typer.testing import CliRunner

from benchmarks.training import go_offline
from coloc_dist.annotations.polygons import polygon
from coloc_dist.cli.commands import app
from coloc_dist.evaluation import evaluate
from coloc_dist.exports.export import export
from coloc_dist.masks import Mask, decode, encode, moved
from tests.evaluation.runs import BOX, ELSEWHERE, Row, make_run, unlisted
from tests.exports.test_export import target
from tests.test_masks import whole

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")


def two_parts():
    """Fills `BOX`: a part with a hole, and a part without."""
    pixels = np.ones((40, 40), bool)
    pixels[:, 24:30] = pixels[10:30, 6:18] = False
    return Mask(pixels, 10, 10)


def filled(box):
    return whole(Mask(np.ones((box[3] - box[1], box[2] - box[0]), bool), *box[:2]), 100, 80)


def overlap(a, b):
    return (a & b).sum() / (a | b).sum()


@pytest.fixture
def run(tmp_path, photo):
    """An image with a mask for one of its two boxes, one with an empty mask, and a background."""
    first, nothing = photo("1.jpg"), Mask(np.zeros((1, 1), bool), 0, 0)
    dogs = [Row(first, masks=[two_parts()]), Row(photo("2.jpg"), masks=[nothing])]
    dogs += [Row(photo("3.jpg"), score=0.1, present=False)]
    return make_run(tmp_path / "run", {"dog": dogs, "ox": [unlisted(first)]})


def test_pycocotools_reads_and_scores_the_masks(tmp_path, run):
    summary = export(run, "coco", tmp_path / "boxes.json", background=True)
    assert "Masks: 1. Boxes without one, written as filled rectangles: 2." in str(summary)
    coco = COCO(summary.path)
    expected = [whole(two_parts(), 100, 80), filled(ELSEWHERE), filled(BOX)]
    for thing, mask in zip(coco.anns.values(), expected, strict=True):
        assert np.array_equal(coco.annToMask(thing), mask) and thing["area"] == mask.sum()
    found = coco.loadRes(json.loads(summary.path.read_text())["annotations"])
    scores = COCOeval(coco, found, "segm")
    scores.evaluate(), scores.accumulate(), scores.summarize()
    assert scores.stats[0] == pytest.approx(1) and len(coco.imgs) == 3


@pytest.mark.parametrize(
    ("task", "masks"), [("segment", True), ("detect", True), ("detect", False)]
)
def test_ultralytics_reads_masks_and_backgrounds(tmp_path, tmp_path_factory, run, task, masks):
    if not find_spec("ultralytics"):
        pytest.skip("needs Ultralytics")
    go_offline(tmp_path_factory.getbasetemp() / "ultralytics")
    from ultralytics.data import YOLODataset

    to = export(run, "yolo", tmp_path / "yolo", background=True, masks=masks, validation=0).path
    names = {"names": {0: "dog", 1: "ox"}, "channels": 3}
    dataset = YOLODataset(str(to / "images/train"), data=names, task=task, augment=False, imgsz=800)
    assert [len(image["cls"]) for image in dataset.labels] == [2, 1, 0]
    assert np.allclose(dataset.labels[0]["bboxes"][0] * [100, 80, 100, 80], [30, 30, 40, 40])
    assert [len(dataset[index]["bboxes"]) for index in range(3)] == [2, 1, 0]
    if task == "segment":
        # Its masks are a quarter of the square that the image is centred in, the largest first.
        drawn = dataset[0]["masks"][0].numpy()[20:180:2, ::2] == 1
        assert overlap(drawn, whole(two_parts(), 100, 80)) > 0.9


@pytest.mark.parametrize("format", ["coco", "yolo"])
def test_an_export_with_masks_comes_back_as_truth(tmp_path, run, format):
    evaluation = evaluate(run, export(run, format, target(tmp_path, format)).path)
    assert evaluation.images["iou"].to_pylist() == pytest.approx([1, 1], abs=1e-4)


def test_no_masks_writes_boxes_alone(tmp_path, run):
    for format in ("coco", "yolo"):
        options = [f"--format={format}", f"--to={target(tmp_path, format)}", "--no-masks"]
        assert "Masks" not in CliRunner().invoke(app, ["export", str(run), *options]).output
    things = json.loads(target(tmp_path, "coco").read_text())["annotations"]
    assert [(it["segmentation"], it["area"]) for it in things[:2]] == [([], 1600), ([], 600)]
    rows = [row for file in tmp_path.rglob("*.txt") for row in file.read_text().splitlines()]
    assert [len(row.split()) for row in rows] == [5] * 3


def test_an_interpolated_frame_has_the_nearer_mask_moved_with_its_box(tmp_path, clip):
    rows = [Row(clip, frame=0, masks=[two_parts()]), Row(clip, (20, 10, 60, 50), frame=10)]
    run = make_run(tmp_path / "run", {"dog": rows})
    coco = COCO(export(run, "coco", tmp_path / "boxes.json", interpolate=True).path)
    assert np.array_equal(coco.annToMask(coco.anns[4]), whole(two_parts()._replace(x0=13), 100, 80))
    assert np.array_equal(coco.annToMask(coco.anns[9]), filled((18, 10, 58, 50)))


def test_a_moved_mask_is_stretched_and_ends_at_the_edge():
    counts, to = encode(two_parts(), 100, 80), np.array([40.0, 20, 120, 100])
    mask = decode(moved(counts, np.array(BOX), to, 100, 80), 80)
    assert (mask.x0, mask.y0) == (40, 20)
    assert np.array_equal(mask.pixels, two_parts().pixels.repeat(2, 0).repeat(2, 1)[:60, :48])


@pytest.mark.parametrize("seed", range(5))
def test_one_polygon_covers_parts_and_spares_holes(seed):
    noise = np.random.default_rng(seed).random((8, 8))
    pixels = cv2.resize(noise, (400, 400), interpolation=cv2.INTER_CUBIC) > 0.5
    drawn = cv2.fillPoly(np.zeros((400, 400), np.uint8), [polygon(Mask(pixels, 0, 0))], 1)
    assert overlap(drawn > 0, pixels) > 0.94


@pytest.mark.parametrize("shape", [(1, 1), (1, 900), (2, 3)])
def test_the_thinnest_masks_keep_their_extent(shape):
    points = polygon(Mask(np.ones(shape, bool), 3, 5))
    assert len(points) == 4
    assert [*points.min(axis=0), *points.max(axis=0)] == [3, 5, 3 + shape[1], 5 + shape[0]]
