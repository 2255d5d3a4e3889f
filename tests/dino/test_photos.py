"""With the real backbone."""

import csv
import sys

import numpy as np
import pytest
from PIL import Image

from coloc_dist.boxes import iou
from coloc_dist.demo import paste, scene
from coloc_dist.recipes.dino import background
from coloc_dist.recipes.interface import Recipe
from coloc_dist.settings import Settings
from jobs import fit_dino
from tests.dino.painted import proposal_of


def best_boxes(images):
    found = proposal_of(Recipe(Settings.of()), images).candidates
    sizes = [image.shape[1::-1] for image in images]
    return found.xyxy[found.offsets[:-1]] * np.tile(sizes, 2)


def corloc(table, folder, label, chosen):
    """Of the `chosen` slice of a label's images."""
    truth = {}
    with open(table) as file:
        for row in csv.DictReader(file):
            if row["label"] == label:
                box = [float(row[corner]) for corner in ("x0", "y0", "x1", "y1")]
                truth.setdefault(row["path"], []).append(box)
    paths = sorted(truth)[chosen]
    images = [np.asarray(Image.open(folder / path).convert("RGB")) for path in paths]
    hits = [
        iou(box[None], np.array(truth[path])).max() > 0.5
        for box, path in zip(best_boxes(images), paths, strict=True)
    ]
    return np.mean(hits)


def test_horses_are_boxed(backbone, shared_data):
    voc = shared_data / "voc2007"
    assert corloc(voc / "sample-truth.csv", voc, "horse", slice(16)) >= 11 / 16


@pytest.mark.parametrize(("name", "label"), [("pennfudan", "person"), ("potholes", "pothole")])
def test_objects_in_similar_places_are_boxed_and_not_the_whole_frame(
    backbone, shared_data, name, label
):
    folder = shared_data / "field" / name
    every_fifth = slice(None, None, 5)
    assert corloc(folder / "truth.csv", folder / "images" / label, label, every_fifth) >= 0.6


@pytest.mark.parametrize("backdrop", ["washes", "flat", "grain", "white"])
def test_a_backdrop_that_all_images_share_is_not_the_object(backbone, backdrop):
    rng = np.random.default_rng(0)
    images, truth = zip(*(scene("ladybird", rng) for _ in range(6)), strict=True)
    if backdrop != "washes":
        shape = images[0].shape
        levels = {"flat": (60, 220, 3), "grain": (90, 170, shape), "white": (255, 256, 3)}[backdrop]
        behind = (np.full(shape, rng.integers(*levels), np.uint8) for _ in truth)
        images = [paste(image, "ladybird", box) for image, box in zip(behind, truth, strict=True)]
    assert iou(best_boxes(images), np.array(truth)).diagonal().min() > 0.7


def test_the_job_fits_statistics_on_a_folder_of_photos(backbone, tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    for i in range(3):
        Image.fromarray(rng.integers(0, 256, (6, 8, 3), np.uint8)).save(tmp_path / f"{i}.png")
    (tmp_path / "labels.txt").write_text("not a photo")
    monkeypatch.setattr(sys, "argv", ["fit", str(tmp_path), "--to", str(tmp_path / "out.npz")])
    fit_dino.main()
    fitted, shipped = background.load(tmp_path / "out.npz"), background.load()
    for name, array in fitted._asdict().items():
        assert array.shape == getattr(shipped, name).shape
        assert np.isfinite(array).all()
