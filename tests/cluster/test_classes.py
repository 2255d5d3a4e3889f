"""Every class in every image, and `apply` on images without a label."""

import shutil
from concurrent.futures import wait

import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image

from coloc_dist import ColocError, Run, apply, colocalize, export, submit
from coloc_dist.boxes import area, iou
from coloc_dist.demo import paste, scenery
from coloc_dist.masks import decode
from tests.scenes import boxes_in, coloc, corners, film

LEFT, RIGHT = (20, 70, 120, 170), (190, 60, 290, 160)
LABELS = "fish", "house", "ladybird"


def picture(path, **objects):
    image = scenery(np.random.default_rng(list(f"{path.parent.name}/{path.name}".encode())))
    for label, box in objects.items():
        image = paste(image, label, box)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(path)
    return str(path)


@pytest.fixture(scope="module")
def learned(client, backbone, tmp_path_factory):
    """One of the fish has a house beside it, and one image is filed under both of its classes."""
    folder = tmp_path_factory.mktemp("classes")
    for label in LABELS:
        for i in range(6):
            picture(folder / f"in/{label}/{i}.png", **{label: (20 + 30 * i, 60, 125 + 30 * i, 165)})
    picture(folder / "in/fish/mixed.png", fish=LEFT, house=RIGHT)
    both = picture(folder / "in/house/both.png", house=LEFT, ladybird=RIGHT)
    shutil.copy(both, folder / "in/ladybird")
    result = colocalize(folder / "in", folder / "out", client=client)
    assert not result.failed
    return folder


@pytest.fixture
def again(learned, client, tmp_path):
    """Runs in a copy of the directory."""
    shutil.copytree(learned / "out", tmp_path / "out")
    return lambda **options: colocalize(learned / "in", tmp_path / "out", client=client, **options)


def sure(table, **columns):
    rows = (row for row in table.to_pylist() if row["score"] >= 0.5)
    return [row for row in rows if all(row[name] == it for name, it in columns.items())]


def hits(row, box):
    return iou(np.array([corners(row)]), np.array([box])).item() > 0.5


def test_a_class_is_found_in_another_ones_image_and_nowhere_else(learned, tmp_path):
    [row] = sure(boxes_in(learned / "out"), listed=False)
    assert (row["label"], row["rank"]) == ("house", 1) and hits(row, RIGHT)
    assert row["path"] == str(learned / "in/fish/mixed.png")
    assert [it.unlisted for it in Run.open(learned / "out").records()] == [0, 1, 0]
    assert export(learned / "out", "coco", tmp_path / "all.json").boxes == 18 + 2 + 2


def test_each_listing_keeps_one_box_of_rank_0(learned):
    firsts = [row for row in boxes_in(learned / "out").to_pylist() if row["rank"] == 0]
    files = sorted((learned / "in").glob("*/*"))
    assert [(it["label"], it["path"]) for it in firsts] == [(p.parent.name, str(p)) for p in files]
    assert all(row["listed"] for row in firsts)


def test_it_can_be_switched_off_and_on_again(again, learned, tmp_path):
    assert all(again(other_classes=0).boxes["listed"].to_pylist())
    assert again().extracted == 0
    assert boxes_in(tmp_path / "out") == boxes_in(learned / "out")


def test_with_nothing_to_do_no_cluster_starts(learned, monkeypatch):
    monkeypatch.setattr("coloc_dist.cluster.scheduling.connect", None)
    assert sum(it.unlisted for it in colocalize(learned / "in", learned / "out").classes) == 1


@pytest.mark.parametrize("drop_features", [False, True])
def test_the_last_submitter_merges_all_classes(learned, client, tmp_path, drop_features):
    for label in ("house", "ladybird", "fish"):
        options = {"only": label, "drop_features": drop_features}
        colocalize(learned / "in", tmp_path, client=client, **options)
    assert boxes_in(tmp_path) == boxes_in(learned / "out")


@pytest.mark.parametrize("part", ["stages", "features", "drafts", "boxes.parquet", "learned"])
def test_what_is_deleted_is_made_again(again, learned, tmp_path, part):
    shutil.rmtree(tmp_path / "out" / part)
    again(doubtful_score=0.1) if part in ("stages", "features") else again()
    assert boxes_in(tmp_path / "out") == boxes_in(learned / "out")


def test_a_new_example_is_merged_with_classes_that_are_not_run(again, learned, tmp_path):
    shutil.rmtree(tmp_path / "out/stages")
    (tmp_path / "e.csv").write_text("path,label,x0,y0,x1,y1\nhouse/0.png,house,20,60,125,165\n")
    again(only="house", examples=tmp_path / "e.csv")
    [before], [after] = (sure(boxes_in(it / "out"), listed=False) for it in (learned, tmp_path))
    assert hits(after, RIGHT) and after["score"] != before["score"]


def test_rows_go_with_the_class_whose_images_they_were_in(learned, client, tmp_path):
    shutil.copytree(learned, tmp_path, dirs_exist_ok=True)
    assert sure(colocalize(tmp_path / "in", tmp_path / "out", client=client).boxes, listed=False)
    for label in ("fish", "ladybird"):
        shutil.rmtree(tmp_path / "in" / label)
    colocalize(tmp_path / "in", tmp_path / "out", client=client)
    assert all(boxes_in(tmp_path / "out")["listed"].to_pylist())


def test_a_host_that_cannot_be_read_keeps_its_boxes_and_is_tried_again(learned, client, tmp_path):
    shutil.copytree(learned / "in", tmp_path / "in")
    rows = [f"{it},{it.parent.name}\n" for it in sorted(tmp_path.glob("in/*/*"))]
    (table := tmp_path / "all.csv").write_text("path,label\n" + "".join(rows))
    colocalize(table, tmp_path / "out", client=client, only="fish")
    shutil.rmtree(tmp_path / "out/features")
    (mixed := tmp_path / "in/fish/mixed.png").rename(tmp_path / "away.png")
    result = colocalize(table, tmp_path / "out", client=client, only=["house", "ladybird"])
    fish = result.run.record("fish")
    assert fish.state == "done" and "mixed.png" in fish.unmerged
    assert len(sure(result.run.table("boxes", "fish"), rank=0)) == 7
    (tmp_path / "away.png").rename(mixed)
    result = colocalize(table, tmp_path / "out", client=client, only=["house", "ladybird"])
    assert not result.run.record("fish").unmerged and sure(result.boxes, listed=False)


@pytest.fixture
def pool(tmp_path):
    picture(tmp_path / "new/monday/fish.png", fish=RIGHT)
    Image.new("RGB", (320, 240), (120, 150, 170)).save(tmp_path / "new/monday/empty.png")
    picture(tmp_path / "new/tuesday/two.png", ladybird=LEFT, house=RIGHT)
    (tmp_path / "new/tuesday/broken.png").write_bytes(b"no picture")
    return tmp_path / "new"


def found(result):
    firsts = [row for row in result.boxes.to_pylist() if row["rank"] == 0]
    return {(row["label"], row["path"].rpartition("/")[2]): row for row in firsts}


def test_apply_says_of_every_class_whether_it_is_there(learned, pool, client, tmp_path):
    result = apply(learned / "out", pool, tmp_path / "applied", client=client)
    rows = found(result)
    truth = {
        ("fish", "fish.png"): RIGHT,
        ("house", "two.png"): RIGHT,
        ("ladybird", "two.png"): LEFT,
    }
    assert len(rows) == 3 * 3 and len(result.skipped) == 1 and result.unlabelled == 3
    assert {key for key, row in rows.items() if row["present"]} == truth.keys()
    assert all(hits(rows[key], box) for key, box in truth.items())
    assert pq.read_table(tmp_path / "applied/images.parquet").num_rows == 9
    assert export(result.out, "yolo", tmp_path / "with", background=True).images == 3
    assert export(result.out, "yolo", tmp_path / "without").images == 2


def test_an_image_gets_the_same_boxes_alone_and_only_limits_the_classes(learned, pool, client):
    every = found(apply(learned / "out", pool, client=client, only="house"))
    alone = found(apply(learned / "out", pool / "tuesday/two.png", client=client, only="house"))
    assert {label for label, _ in every} == {"house"}
    assert alone == {("house", "two.png"): every["house", "two.png"]}


def test_apply_follows_an_object_through_a_video(learned, client, tmp_path):
    truth = film(tmp_path / "clip.mp4", shots=2)
    result = apply(learned / "out", tmp_path / "clip.mp4", client=client)
    rows = sure(result.boxes)
    assert [(it["label"], it["frame"]) for it in rows] == [("ladybird", 10 * i) for i in range(6)]
    assert all(hits(row, truth[row["frame"]]) for row in rows)
    assert rows[0]["track"] == rows[1]["track"] == rows[2]["track"]


def test_apply_keeps_the_labels_of_folders_that_are_named_after_classes(learned, client):
    result = apply(learned / "out", learned / "in", client=client)
    assert not result.unlabelled and len(found(result)) == 21
    assert [row["label"] for row in sure(result.boxes, listed=False)] == ["house"]


def test_apply_fails_clearly(learned, pool, client):
    broken = apply(learned / "out", pool / "tuesday/broken.png", client=client)
    assert "broken.png" in broken.failed["fish"] and len(broken.failed) == 3
    with pytest.raises(ColocError, match="take no boxes"):
        apply(learned / "out", pool, client=client, examples=[None])
    with pytest.raises(ColocError, match="look for nothing"):
        apply(learned / "out", pool, client=client, other_classes=0)


def test_a_damaged_model_of_a_class_that_is_not_run_is_named(again, tmp_path):
    next(tmp_path.glob("out/learned/fish*")).write_bytes(b"PK")
    (tmp_path / "e.csv").write_text("path,label,x0,y0,x1,y1\nhouse/0.png,house,20,60,125,165\n")
    with pytest.raises(ColocError, match=r"Cannot merge.*'fish', is missing or damaged"):
        again(only="house", examples=tmp_path / "e.csv")
    assert sure(again().boxes, listed=False)


def test_submitters_at_once_end_with_the_boxes_of_one_run(learned, client, tmp_path):
    options = {"out": tmp_path, "client": client}
    with (
        submit(learned / "in", only=["fish", "house"], **options) as first,
        submit(learned / "in", only="ladybird", **options) as second,
    ):
        wait([*first.futures.values(), *second.futures.values()])
    assert boxes_in(tmp_path) == boxes_in(learned / "out")


def test_the_command_sums_up_what_it_found(learned, pool, tmp_path):
    done = coloc("apply", learned / "out", pool, "--out", tmp_path / "applied", "--workers", 1)
    assert "Looked for 3 classes in 3 images" in done.stdout
    assert "Images that hold each: fish 1, house 1, ladybird 1." in done.stdout


def test_masks_follow_the_merge_and_apply(again, learned, pool, client, tmp_path):
    pytest.importorskip("transformers")
    try:
        result = again(masks=True)
    except ColocError as error:
        pytest.skip(f"needs SAM's weights: {error}")
    applied = apply(result.out, pool, client=client)
    [unlisted] = sure(result.boxes, listed=False)
    assert hits(unlisted, RIGHT) and len(sure(applied.boxes)) == 3
    for row in [*sure(result.boxes), *sure(applied.boxes)]:
        assert (
            0.5 < decode(row["mask"], row["height"]).pixels.sum() / area(np.array(corners(row))) < 1
        )
    again()
    assert boxes_in(tmp_path / "out") == boxes_in(learned / "out")
