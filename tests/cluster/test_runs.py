"""What a run writes, and what a second run reuses."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow.parquet as pq
import pytest
import zarr
from PIL import Image

from coloc_dist import ColocError, Run, submit
from coloc_dist.stages import images, solve
from tests.scenes import SIFT, boxes_in, corners, draw

CONTRACT = "label path frame rank x0 y0 x1 y1 width height score present"


def test_the_tables_follow_the_contract(run, tmp_path):
    truth = draw(tmp_path / "in", "007", 5)
    (tmp_path / "in/007/broken.jpg").write_bytes(b"not a picture")
    shutil.copy(next(iter(truth)), tmp_path / "in/007/copy.png")
    result = run(tmp_path / "in")

    table = boxes_in(tmp_path / "out")
    assert table.column_names == [*CONTRACT.split(), "given", "track", "listed", "mask"]
    rows = [row for row in table.to_pylist() if row["rank"] == 0]
    assert [row["path"] for row in rows] == [*truth, str(tmp_path / "in/007/copy.png")]
    for row in rows:
        assert (row["label"], row["frame"], row["present"]) == ("007", None, True)
        assert 0 <= row["x0"] < row["x1"] <= row["width"] == 128
        assert 0 <= row["y0"] < row["y1"] <= row["height"] == 96
    assert corners(rows[0]) == corners(rows[-1])
    [skipped] = pq.read_table(tmp_path / "out/skipped.parquet").to_pylist()
    assert skipped["path"].endswith("broken.jpg") and skipped["reason"]

    [record] = result.classes
    assert (record.images, record.skipped) == (6, 1)
    assert record.gap <= 1e-3 and record.rounds >= 1
    assert list(record.seconds) == ["index", "extract", "fit", "propose", "solve", "publish"]
    stated = json.loads((tmp_path / "out/run.json").read_text())
    assert (stated["format_version"], stated["settings"]["words"]) == (4, 64)
    # The broken file may have a shard to itself, which holds no arrays.
    shards = [zarr.open_group(path, mode="r") for path in tmp_path.glob("out/features/*/*.zarr")]
    assert sum(len(it["thumbnail"].attrs["shapes"]) for it in shards if "thumbnail" in it) == 5


def test_no_skipped_file_keeps_the_columns(run, photos, tmp_path):
    run(photos / "house")
    skipped = pq.read_table(tmp_path / "out/skipped.parquet")
    assert (len(skipped), skipped.column_names) == (0, ["label", "path", "reason"])


@pytest.mark.parametrize("options", [{}, {"noise": 0.5}, {"method": "away"}, {"recipe": "dino"}])
def test_tiny_blank_and_unreadable_classes(run, tmp_path, options, request):
    if options.get("recipe") == "dino":
        request.getfixturevalue("backbone")
    draw(tmp_path / "in", "one", 1)
    draw(tmp_path / "in", "two", 2)
    for label in ("blank", "junk"):
        (tmp_path / "in" / label).mkdir()
    for i, size in enumerate([(1, 1), (40, 30), (3000, 2)]):
        Image.new("RGB", size, "white").save(tmp_path / f"in/blank/{i}.png")
    (tmp_path / "in/junk/a.jpg").write_bytes(b"")
    result = run(tmp_path / "in", **options)
    assert result.failed == {}
    images = {record.label: record.images for record in result.classes}
    assert images == {"blank": 3, "junk": 0, "one": 1, "two": 2}
    assert np.isfinite(result.boxes["score"]).all()


def test_only_what_is_new_is_extracted(run, tmp_path):
    first = draw(tmp_path / "in", "fish", 6)
    assert run(tmp_path / "in").extracted == 6
    published = next(tmp_path.glob("out/boxes.parquet/*")).stat().st_mtime_ns
    assert run(tmp_path / "in").extracted == 0
    assert next(tmp_path.glob("out/boxes.parquet/*")).stat().st_mtime_ns == published

    draw(tmp_path / "in", "fish", 2, seed=1)
    other = draw(tmp_path / "in", "house", 3)
    shutil.copy(next(iter(first)), tmp_path / "in/house/also-a-fish.png")
    with Image.open(next(iter(other))) as image:
        image.rotate(180).save(list(first)[1])
    assert run(tmp_path / "in").extracted == 2 + 3 + 1
    run(tmp_path / "in", tmp_path / "fresh")
    assert boxes_in(tmp_path / "out") == boxes_in(tmp_path / "fresh")


def test_other_settings_reuse_features_and_never_mix(run, photos, undisturbed, tmp_path):
    run(photos)
    [solved] = run(photos, only=["house"], similarity=0).classes
    assert list(solved.seconds) == ["index", "solve", "publish"]
    assert set(boxes_in(tmp_path / "out")["label"].to_pylist()) == {"house"}
    [earlier] = (tmp_path / "out/earlier").iterdir()
    assert boxes_in(earlier) == undisturbed
    assert Run.open(earlier).labels() == ["fish", "house", "ladybird"]
    assert run(photos, only=["house"], sift_step=8).extracted == 12


def test_a_folder_of_other_things_is_left_alone(run, photos, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(ColocError, match="in use"):
        run(photos, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_submitters_fill_one_directory_at_once(run, photos, undisturbed, tmp_path):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda label: run(photos, only=label), ["fish", "house", "ladybird"]))
    assert boxes_in(tmp_path / "out") == undisturbed


def test_each_class_has_a_future(client, photos, tmp_path):
    with submit(photos, tmp_path, client=client, **SIFT) as submission:
        assert submission.futures["house"].result().images == 12
        assert len(submission.run.table("images", "house")) == 12
        assert list(submission.futures) == ["fish", "house", "ladybird"]


def test_dropped_features_leave_the_result(run, photos, undisturbed, tmp_path):
    run(photos, drop_features=True)
    assert not list(tmp_path.glob("out/features/*/*"))
    assert run(photos, drop_features=True).extracted == 0
    assert boxes_in(tmp_path / "out") == undisturbed


@pytest.mark.parametrize(
    "options", [{}, {"noise": 0.2}, {"method": "away", "tolerance": 0.3}, {"recipe": "dino"}]
)
def test_a_solve_across_workers_equals_one_task(
    run, photos, tmp_path, monkeypatch, options, request
):
    if options.get("recipe") == "dino":
        request.getfixturevalue("backbone")
    monkeypatch.setattr(images, "BLOCK_IMAGES", 4)
    single = run(photos / "house", **options)
    expected = single.boxes
    for done in ("classes", "stages"):
        shutil.rmtree(tmp_path / "out" / done)
    monkeypatch.setattr(solve, "BLOCKS_A_TASK", 1)
    spread = run(photos / "house", **options)
    assert spread.boxes == expected
    assert spread.classes[0].gaps == single.classes[0].gaps
