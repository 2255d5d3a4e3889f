"""The stage of `--masks`, with a stand-in for SAM."""

from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import pyarrow as pa
import pytest
from PIL import Image

from coloc_dist import Run
from coloc_dist.errors import ColocError
from coloc_dist.io import find_classes
from coloc_dist.pretrained import tightening
from coloc_dist.settings import Settings
from coloc_dist.stages import index, outline
from coloc_dist.stages.extract import InputsLost
from coloc_dist.stages.job import Job
from coloc_dist.store.records import ClassRecord
from coloc_dist.store.tables import CORNERS, SCHEMAS
from tests.pretrained.painted import Red, bounds, paint
from tests.scenes import corners

SIZE = 224, 112
SCHEMA = SCHEMAS["boxes"].append(pa.field("fingerprint", pa.string()))
NAMES = ["0.png", "1.png", "2.png"]


def true_box(number):
    return [20 + 10 * number, 20, 80 + 10 * number, 80]


@pytest.fixture
def model(monkeypatch):
    red = Red()
    monkeypatch.setattr(tightening, "PADDING", 0)  # so that a box ends on its object
    monkeypatch.setattr(type(outline.sam.SAM), "load", lambda *_: red)
    return red


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "fish").mkdir()
    for number, name in [*enumerate(NAMES), (0, "copy.png")]:
        Image.fromarray(paint(SIZE, true_box(number))).save(tmp_path / "fish" / name)
    return tmp_path / "fish"


def indexed(folder):
    run = Run.create(folder.parent / "out", {})
    job = index.run(Job("fish", run, Settings.of(masks=True)), *find_classes([folder]))
    return replace(job, keys={**job.keys, "masks": "0"})


def row(job, name, number, off=4, **columns):
    [one] = [it for it in index.load(job) if Path(it.path).name == name]
    box = dict(zip(CORNERS, np.add(true_box(number), [off, 0, 0, 0]).tolist(), strict=True))
    image = {"path": one.path, "fingerprint": one.fingerprint, "width": SIZE[0], "height": SIZE[1]}
    usual = {"label": "fish", "rank": 0, "score": 0.75, "present": True, "given": False}
    return image | box | usual | columns


def rows_of(job):
    return [row(job, name, number) for number, name in enumerate(NAMES)]


def outlined(job, rows):
    table = outline.run(job, pa.Table.from_pylist(rows, SCHEMA))
    assert table.schema == SCHEMA
    return table.to_pylist()


def cached(job):
    return sorted(Path(job.files.subfolder("masks").path).iterdir())


def test_kept_boxes_are_outlined_and_tightened_with_one_encoding_an_image(folder, model):
    job = indexed(folder)
    rows = [
        row(job, "1.png", 1, score=0.25),
        row(job, "0.png", 0, label="fin", rank=1, off=3),
        row(job, "2.png", 2, present=False),
        row(job, "copy.png", 0),
        row(job, "1.png", 1, rank=1, score=0.25),
        row(job, "0.png", 0),
    ]
    found = outlined(job, rows)
    assert model.encodings == [2, 1]
    for before, after, number in zip(rows, found, [1, 0, None, 0, None, 0], strict=True):
        assert all(after[name] == before[name] for name in before if name not in CORNERS)
        if number is None:
            assert (corners(after), after["mask"]) == (corners(before), None)
        else:
            assert corners(after) == bounds(after["mask"], SIZE[1]) == true_box(number)


def test_with_nothing_kept_nothing_is_encoded(folder, model):
    job = indexed(folder)
    assert outlined(job, []) == []
    assert outlined(job, [row(job, "0.png", 0, present=False)])[0]["mask"] is None
    assert model.encodings == []


def test_a_given_box_is_outlined_and_stays(folder, model):
    job = indexed(folder)
    given = row(job, "0.png", 0, given=True)
    [found] = outlined(job, [given])
    assert corners(found) == corners(given)
    assert bounds(found["mask"], SIZE[1]) == [24, 20, 80, 80]


def test_a_class_does_not_move_without_its_examples(folder, model, monkeypatch):
    job, record = indexed(folder), ClassRecord(label="fin", state="done", examples=5)
    monkeypatch.setattr(Run, "record", lambda run, label: record)
    [found] = outlined(job, [other := row(job, "0.png", 0, label="fin")])
    assert corners(found) == corners(other) and found["mask"]


def test_only_changed_and_damaged_images_are_done_again(folder, model):
    job = indexed(folder)
    first = outlined(job, rows := rows_of(job))
    assert outlined(job, rows[::-1]) == first[::-1]
    assert len(model.encodings) == 3
    cached(job)[0].write_bytes(cached(job)[0].read_bytes()[:-9])
    assert outlined(job, rows) == first
    assert len(model.encodings) == 4
    assert outlined(job, [*rows[:2], row(job, "2.png", 2, off=2)]) == first
    assert (len(model.encodings), len(cached(job))) == (5, 3)


def test_an_image_keeps_its_file_until_it_leaves_the_class(folder, model):
    job = indexed(folder)
    outlined(job, rows := rows_of(job))
    (folder / "2.png").unlink()
    outlined(indexed(folder), rows[:1])
    assert len(cached(job)) == 2


def test_a_lost_file_is_reported_and_the_work_before_it_is_kept(folder, model, monkeypatch):
    job = indexed(folder)
    rows = rows_of(job)
    (folder / "2.png").rename(folder.parent / "away")
    with pytest.raises(InputsLost, match=r"2\.png"):
        outlined(job, rows)
    (folder.parent / "away").rename(folder / "2.png")
    monkeypatch.setattr(outline, "IMAGES_A_TASK", 1)
    assert list(map(corners, outlined(job, rows))) == list(map(true_box, range(3)))
    assert len(model.encodings) == 3


def test_each_frame_of_a_video_gets_its_own_mask(folder, model):
    with av.open(str(folder / "clip.mp4"), "w") as video:
        stream = video.add_stream("libx264", 25, {"crf": "10"}, width=SIZE[0], height=SIZE[1])
        for number in range(12):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(paint(SIZE, true_box(number)))))
        video.mux(stream.encode())
    job, frames = indexed(folder), [11, 0, 5]
    found = outlined(job, [row(job, "clip.mp4", it, frame=it) for it in frames])
    for one, frame in zip(found, frames, strict=True):
        assert np.abs(np.subtract(bounds(one["mask"], SIZE[1]), true_box(frame))).max() <= 1


def test_prepare_explains_a_wrong_folder(tmp_path):
    with pytest.raises(ColocError, match="--mask-weights"):
        outline.prepare(Settings.of(masks=True, mask_weights=tmp_path))
