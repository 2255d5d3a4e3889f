"""Windows are decoded at the size that they need, extracted once, and kept while they are used."""

import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from coloc_dist import Run
from coloc_dist.io import find_classes
from coloc_dist.io.folder import Folder
from coloc_dist.recipes.interface import Recipe, Stored
from coloc_dist.settings import Settings
from coloc_dist.stages import extract, images, index, windows
from coloc_dist.stages.blocks import cut_blocks
from coloc_dist.stages.job import Job
from tests.scenes import draw, film

WHOLE, SMALL = [0, 0, 1, 1], [0.5, 0.5, 0.6, 0.6]


@pytest.fixture
def spy(monkeypatch):
    """A recipe that stores pixels. It lists the sides decoded at, and the windows extracted."""
    seen, read = {"sides": [], "windows": []}, windows.read_pictures

    def read_pictures(path, frames, side, *rest):
        seen["sides"] += [side] * len(frames or [None])
        return read(path, frames, side, *rest)

    def extract_window(_, pixels, patches):
        seen["windows"].append(pixels.shape)
        return {"pixels": pixels}

    monkeypatch.setattr(windows, "read_pictures", read_pictures)
    monkeypatch.setattr(windows, "SHARD_WINDOWS", 4)
    monkeypatch.setattr(Recipe, "stored", {"pixels": Stored(np.uint8, "")})
    monkeypatch.setattr(Recipe, "extract", lambda _, pixels: {"pixels": pixels[:1, :1]})
    monkeypatch.setattr(Recipe, "extract_window", extract_window)
    return seen


def extracted(tmp_path, out="out", **settings):
    [source] = find_classes([tmp_path / "fish"])
    job = index.run(Job("fish", Run.create(tmp_path / out, {}), Settings.of(**settings)), source)
    extract.run(job)
    return job


def block_of(job, stage="fit"):
    listed, inputs = images.load(job), index.first_by_content(index.load(job))
    [block] = cut_blocks(job, listed, windows.zooms(job, stage, listed, inputs))
    return block


def zoom(block, asked, patches=16):
    asked = {i: np.reshape(boxes, (-1, 4)) for i, boxes in asked.items()}
    return [arrays["pixels"].tolist() for arrays in block.zoom(asked, patches)]


def tiles(count):
    return [[i / 100, 0, i / 100 + 0.1, 0.1] for i in range(count)]


def test_windows_come_in_order_and_an_image_is_decoded_once_a_size(tmp_path, spy):
    paths = list(draw(tmp_path, "fish", 3, size=(640, 480)))
    block = block_of(extracted(tmp_path))
    assert block.sizes.tolist() == [[640, 480]] * 3
    found = zoom(block, {0: [*tiles(5), WHOLE, *tiles(9)], 1: [], 2: [WHOLE, SMALL, WHOLE]})
    assert sorted(spy["sides"]) == [80, 80, 640, 640]
    assert len(spy["windows"]) == 12
    first, last = (np.asarray(Image.open(paths[i])) for i in (0, 2))
    assert found[6:15] == [windows.crop(first, np.array(it)).tolist() for it in tiles(9)]
    assert found[16] == last[240:288, 320:384].tolist()
    assert np.shape(found[5]) == np.shape(found[15]) == (60, 80, 3)


def test_a_window_does_not_depend_on_the_others(tmp_path, spy):
    draw(tmp_path, "fish", 1, size=(640, 480))
    film(tmp_path / "fish/clip.mp4", shots=1)
    together = zoom(block_of(extracted(tmp_path)), {i: [SMALL, WHOLE] for i in range(4)})
    block = block_of(extracted(tmp_path, "alone"))
    assert together == [zoom(block, {i: [it]})[0] for i in range(4) for it in (SMALL, WHOLE)]
    assert np.shape(zoom(block, {0: [WHOLE]}, patches=64)[0]) == (120, 160, 3)


def test_a_huge_image_is_not_decoded_whole(tmp_path, spy, monkeypatch):
    monkeypatch.setattr(windows, "MAX_DECODED_PIXELS", 100_000)
    draw(tmp_path, "fish", 1, size=(640, 480))
    zoom(block_of(extracted(tmp_path)), {0: [SMALL]})
    assert spy["sides"] == [320]


def test_windows_are_extracted_and_stored_a_batch_at_a_time(tmp_path, spy):
    draw(tmp_path, "fish", 1)
    job = extracted(tmp_path)
    next(block_of(job).zoom({0: np.array(tiles(50))}, 16))
    assert len(spy["windows"]) == 4
    assert [len(keys) for keys in windows.window_shards(job).span_keys().values()] == [4]


def test_no_windows_cost_nothing(tmp_path, spy, monkeypatch):
    draw(tmp_path, "fish", 1)
    block = block_of(extracted(tmp_path))
    monkeypatch.setattr(Folder, "_storage", None)
    assert zoom(block, {}) == zoom(block, {0: []}) == []


def test_other_tasks_stages_and_runs_find_a_window(tmp_path, spy):
    draw(tmp_path, "fish", 2, seed=1)
    job = extracted(tmp_path)
    sent = pickle.dumps(block_of(job))
    expected = zoom(pickle.loads(sent), {1: tiles(6)})
    assert zoom(pickle.loads(sent), {1: tiles(6)}) == expected
    assert zoom(block_of(job, "propose"), {1: tiles(6)}) == expected
    draw(tmp_path, "fish", 1)
    assert zoom(block_of(extracted(tmp_path, zoom_patches=50)), {2: tiles(6)}) == expected
    assert (len(spy["sides"]), len(spy["windows"])) == (1, 6)


def test_only_what_the_current_fit_or_propose_used_is_kept(tmp_path, spy):
    draw(tmp_path, "fish", 3)
    job = extracted(tmp_path)
    zoom(block_of(job), {0: [SMALL]})
    zoom(block_of(job, "propose"), {1: [SMALL]})
    job = replace(job, keys={**job.keys, "propose": "other"})
    zoom(block_of(job, "propose"), {2: [SMALL]})
    windows.remove_unused(job)
    assert len(windows.window_shards(job).names()) == 2
    zoom(block_of(job), {0: [SMALL], 2: [SMALL]})
    assert len(spy["windows"]) == 3


def test_a_damaged_shard_is_extracted_again_once(tmp_path, spy):
    draw(tmp_path, "fish", 1)
    block = block_of(extracted(tmp_path))
    expected = zoom(block, {0: tiles(8)})
    next(tmp_path.glob("out/stages/*/windows-*/*.zarr/pixels/c/0")).unlink()
    assert zoom(block, {0: tiles(8)}) == zoom(block, {0: tiles(8)}) == expected
    assert len(spy["windows"]) == 12


def test_nothing_of_a_changed_file_is_cached(tmp_path, spy):
    first, second = map(Path, draw(tmp_path, "fish", 2))
    job = extracted(tmp_path)
    shutil.copy(first, second)
    with pytest.raises(extract.InputsLost, match=second.name):
        zoom(block_of(job), {1: [SMALL]})
    assert windows.window_shards(job).names() == []
