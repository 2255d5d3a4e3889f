"""The user's examples stay in force, and each is either used or named."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from coloc_dist import ColocError
from coloc_dist.cli.summary import summary
from tests.scenes import SIFT_OPTIONS, boxes_in, coloc, corners, draw, film

BOX, OTHER = [3, 5, 41, 37], [60, 50, 127, 96]


@pytest.fixture
def fish(tmp_path):
    return list(draw(tmp_path / "in", "fish", 6))


@pytest.fixture
def table(tmp_path):
    def table(name, *rows):
        """Rows of path, label, box or None, and perhaps a frame."""
        cells = [[path, label, *(box or [""] * 4), *(at or [""])] for path, label, box, *at in rows]
        lines = ["path,label,x0,y0,x1,y1,frame", *(",".join(map(str, row)) for row in cells)]
        (tmp_path / name).write_text("\n".join(lines))
        return tmp_path / name

    return table


def given(result):
    rows = [row for row in result.boxes.to_pylist() if row["given"] and row["present"]]
    return sorted((Path(row["path"]).name, corners(row)) for row in rows)


def absent(result):
    rows = [row for row in result.boxes.to_pylist() if not row["present"]]
    return [(row["label"], Path(row["path"]).name, row["frame"]) for row in rows]


def test_they_stay_and_add_up_until_they_are_forgotten(run, fish, table, tmp_path):
    source = tmp_path / "in"
    plain = run(source).boxes
    first = run(source, examples=table("a.csv", (fish[2], "fish", BOX), (fish[2], "fish", OTHER)))
    assert first.extracted == 0
    assert given(first) == [("0-002.png", BOX), ("0-002.png", OTHER)]
    steered = first.boxes
    (tmp_path / "a.csv").unlink()
    assert run(source).boxes == steered
    assert given(run(source, similarity=0)) == [("0-002.png", BOX), ("0-002.png", OTHER)]

    more = run(source, examples=table("b.csv", (fish[0], "fish", BOX)))
    assert len(given(more)) == 3 and "Used 2 examples" in summary(more, 0)
    corrected = run(source, examples=table("c.csv", (fish[2], "fish", OTHER)))
    assert given(corrected) == [("0-000.png", BOX), ("0-002.png", OTHER)]
    assert run(source, forget_examples=True).boxes == plain


def test_the_option_repeats(fish, table, tmp_path):
    files = table("a.csv", (fish[0], "fish", BOX)), table("b.csv", (fish[1], "fish", BOX))
    options = ["--examples", files[0], "--examples", files[1], *SIFT_OPTIONS]
    done = coloc("run", tmp_path / "in", "--out", tmp_path / "out", *options)
    assert "Used 2 examples" in done.stdout
    assert sum(boxes_in(tmp_path / "out")["given"].to_pylist()) == 2


def test_they_follow_a_moved_file_and_not_a_changed_one(run, fish, table, tmp_path):
    run(tmp_path / "in", examples=table("a.csv", (fish[0], "fish", BOX), (fish[1], "fish", BOX)))
    Path(fish[0]).rename(tmp_path / "in/fish/moved.png")
    shutil.copy(fish[2], fish[1])
    result = run(tmp_path / "in")
    assert given(result) == [("moved.png", BOX)]
    assert result.unused_examples == [f"{fish[1]}: it has changed, or is not there"]


def test_each_one_that_is_not_used_is_named(run, fish, table, tmp_path):
    rows = [
        (fish[0], "fish", BOX),
        (fish[1], "cat", BOX),
        (fish[2], "fish", [500, 500, 600, 600]),
        ("elsewhere.png", "fish", BOX),
    ]
    result = run(tmp_path / "in", examples=table("a.csv", *rows))
    assert absent(result) == []
    text = summary(result, 0)
    assert "Used 1 example," in text and "Did not use 3 examples" in text
    for line in (
        "1.png: it has no box of",
        "2.png: its boxes lie outside",
        "where.png: it names no",
    ):
        assert line in text


def test_no_object_here_holds_for_the_class_that_it_names(run, fish, table):
    result = run({"fish": fish, "sea": fish}, examples=table("a.csv", (fish[1], "fish", None)))
    assert absent(result) == [("fish", "0-001.png", None)]
    assert given(result) == []


def test_arrays_take_examples_too(run, fish):
    images = [np.asarray(Image.open(path)) for path in fish]
    result = run(images, examples=[None, BOX, *[None] * 4])
    assert [(name[:6], box) for name, box in given(result)] == [("000001", BOX)]
    assert given(run(images)) == given(result)


def test_an_empty_list_says_no_object_here(run, fish):
    assert absent(run(fish, examples=[None, [], *[None] * 4])) == [("object", "0-001.png", None)]


@pytest.mark.parametrize(("images", "lacking"), [(3, ["0-002.png"]), (6, [])])
def test_unread_shapes_and_unvisited_images_are_not_absences(run, fish, tmp_path, images, lacking):
    things = [{"image_id": i, "category_id": 1, "bbox": BOX, "iscrowd": i} for i in (0, 1)]
    content = {
        "categories": [{"id": 1, "name": "fish"}],
        "images": [{"id": i, "file_name": path} for i, path in enumerate(fish[:images])],
        "annotations": things,
    }
    (tmp_path / "a.json").write_text(json.dumps(content))
    result = run(tmp_path / "in", examples=tmp_path / "a.json")
    assert [name for _, name, _ in absent(result)] == lacking
    assert len(result.unused_examples) == images - 1 - len(lacking)


def test_a_frame_between_two_samples_is_sampled_too(run, table, tmp_path):
    clip = tmp_path / "in/bug/clip.mp4"
    film(clip, shots=2, frames=15)
    rows = [(clip, "bug", BOX, 13), (clip, "bug", None, 27), (clip, "bug", BOX, 900)]
    result = run(tmp_path / "in", examples=table("a.csv", *rows))
    images = result.run.table("images")
    assert images["frame"].to_pylist() == [0, 10, 13, 20, 27]
    assert images["shot"].to_pylist() == [0, 0, 0, 1, 1]
    assert given(result) == [("clip.mp4", BOX)]
    assert absent(result) == [("bug", "clip.mp4", 27)]
    assert "frame 900" in result.unused_examples[0]


def test_damaged_examples_are_not_passed_over(run, fish, table, tmp_path):
    run(tmp_path / "in", examples=table("a.csv", (fish[0], "fish", BOX)))
    next(tmp_path.glob("out/examples/*")).write_bytes(b"PAR1")
    with pytest.raises(ColocError, match="--forget-examples"):
        run(tmp_path / "in")


def test_a_box_without_area_is_dropped_from_its_example(run, fish, table, tmp_path):
    rows = [(fish[0], "fish", BOX), (fish[0], "fish", [50, 50, 50, 70])]
    assert given(run(tmp_path / "in", examples=table("a.csv", *rows))) == [("0-000.png", BOX)]
