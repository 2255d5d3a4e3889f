"""A run directory that release 0.2.0 wrote: four drawn arrays, one example, `dino`'s `fast`."""

import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from coloc_dist import Run, apply, colocalize, evaluate, export, report
from tests.scenes import SIFT, corners, film

TRUTH = [[17, 1, 56, 37], [15, 46, 43, 72], [20, 0, 50, 25], [40, 18, 83, 58]]


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "run")


def photos(run):
    return sorted(run.glob("inputs/*/*.png"))


def test_it_opens_evaluates_exports_and_reports(old, tmp_path):
    assert Run.open(old).format_version == 1
    rows = [f"{it.name},fish,{str(box)[1:-1]}" for it, box in zip(photos(old), TRUTH, strict=True)]
    (tmp_path / "truth.csv").write_text("\n".join(["path,label,x0,y0,x1,y1", *rows]))
    mean = evaluate(old, tmp_path / "truth.csv").mean
    assert (mean["images"], mean["corloc"]) == (3, 100)
    assert export(old, "yolo", tmp_path / "set").images == 4
    assert len(list(report(old).parent.rglob("*.jpg"))) == 4


def test_it_applies(old, tmp_path, backbone):
    (tmp_path / "truth.csv").write_text(f"path,x0,y0,x1,y1\n{photos(old)[3].name},40,18,83,58")
    applied = apply(old, photos(old), workers=1)
    assert evaluate(applied.out, tmp_path / "truth.csv").mean["corloc"] == 100


def test_a_class_added_to_it_has_tracks_also_for_pyarrow(old, tmp_path):
    film(tmp_path / "ladybird/clip.mp4", shots=1)
    colocalize(tmp_path / "ladybird", old, workers=1, **SIFT)
    assert pq.read_table(old / "boxes.parquet")["track"].to_pylist() == [0, 0, 0]
    [earlier] = old.glob("earlier/*")
    assert set(Run.open(earlier).table("boxes")["track"].to_pylist()) == {None}


def test_it_resumes_with_its_examples_and_keeps_its_old_results(old, tmp_path):
    before = Run.open(old).table("boxes")
    result = colocalize({"fish": photos(old)}, old, workers=1, **SIFT)
    assert [corners(row) for row in result.boxes.to_pylist() if row["given"]] == TRUTH[:1]
    assert Run.open(old).format_version == 4
    [earlier] = old.glob("earlier/*")
    assert Run.open(earlier).table("boxes") == before
    assert export(earlier, "yolo", tmp_path / "set").images == 4
