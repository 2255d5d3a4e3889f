"""Videos, alone and with images."""

import numpy as np
import pytest

from coloc_dist.boxes import iou
from coloc_dist.demo import paste, scenery
from tests.scenes import corners, draw, film


def first_rows(result):
    return [row for row in result.boxes.to_pylist() if row["rank"] == 0]


@pytest.mark.parametrize("video_model", ["video", "smoothed", "image"])
def test_images_and_videos_are_solved_together(run, tmp_path, video_model):
    stills = draw(tmp_path / "in", "ladybird", 3)
    frames = film(tmp_path / "in/ladybird/clip.mp4", shots=2, frames=25)
    result = run(tmp_path / "in", video_model=video_model, noise=0.3)
    assert [row["frame"] for row in first_rows(result)] == [None] * 3 + [0, 10, 20, 30, 40]
    assert result.run.table("images")["shot"].to_pylist() == [None] * 3 + [0, 0, 0, 1, 1]
    found = np.array([corners(row) for row in first_rows(result)])
    assert (iou(found, np.array([*stills.values(), *frames[::10]])).diagonal() > 0.5).sum() >= 7


@pytest.mark.parametrize("recipe", ["sift", "dino"])
def test_a_fixed_camera_boxes_what_moves(run, tmp_path, recipe, request):
    if recipe == "dino":
        request.getfixturevalue("backbone")
    street = paste(scenery(np.random.default_rng(1), 256, 192), "house", (70, 5, 190, 110))
    truth = film(tmp_path / "trap/clip.mp4", shots=1, frames=100, background=street)
    rows = first_rows(run(tmp_path / "trap", recipe=recipe))
    found = np.array([corners(row) for row in rows])
    assert np.mean(iou(found, np.array(truth[::10])).diagonal() > 0.5) >= 0.9


def test_a_long_shot_spans_shards_and_blocks(run, tmp_path):
    film(tmp_path / "long/clip.mp4", shots=1, frames=140)
    result = run(tmp_path / "long", frame_step=1)
    assert [row["frame"] for row in first_rows(result)] == list(range(140))
    assert set(result.run.table("images")["shot"].to_pylist()) == {0}
    assert len(list(tmp_path.glob("out/features/*/*.zarr"))) > 1


def test_a_broken_video_is_in_both_tables(run, tmp_path):
    path = tmp_path / "cut/clip.mkv"
    film(path, shots=1, frames=120)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    result = run(tmp_path / "cut")
    assert 0 < len(first_rows(result)) < 12
    assert result.skipped["path"].to_pylist() == [str(path)]
