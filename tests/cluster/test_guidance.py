"""Arrays, the caller's own candidates, and `apply`."""

import asyncio

import numpy as np
import pytest

from coloc_dist import ColocError, apply, colocalize
from coloc_dist.boxes import iou
from coloc_dist.demo import scene
from tests.scenes import SIFT, corners, draw


def scenes(count):
    rng = np.random.default_rng(0)
    return zip(*(scene("ladybird", rng, 128, 96) for _ in range(count)), strict=True)


def first_boxes(result):
    return [corners(row) for row in result.boxes.to_pylist() if row["rank"] == 0]


def test_arrays_with_their_own_candidates(run):
    images, truth = scenes(12)
    candidates = [[[0, 0, 30, 20], box] for box in truth]
    result = run(images, None, boxes=candidates)
    assert set(result.boxes["label"].to_pylist()) == {"object"}
    assert first_boxes(result) == np.array(truth).tolist()
    assert result.run.table("candidates")["order"].to_pylist() == [0, 1] * 12


def test_inside_a_running_event_loop_as_in_a_notebook():
    images, _ = scenes(2)

    async def cell():
        return colocalize({"bug": images}, workers=1, **SIFT)

    assert asyncio.run(cell()).classes[0].images == 2


@pytest.mark.parametrize(
    ("sources", "cause"),
    [([np.zeros((4, 4, 3))], "uint8"), ({"cat": []}, "no images"), ({7: ["a.png"]}, "label")],
)
def test_bad_lists_are_refused(run, sources, cause):
    with pytest.raises(ColocError, match=cause):
        run(sources)


def test_apply_boxes_unseen_images(run, client, backbone, tmp_path):
    draw(tmp_path / "in", "fish", 8, size=(320, 240))
    truth = draw(tmp_path / "new", "fish", 4, seed=1, size=(320, 240))
    learned = run(tmp_path / "in", recipe="dino")
    result = apply(learned.out, list(truth), tmp_path / "applied", client=client)
    assert set(result.boxes["label"].to_pylist()) == {"fish"}
    assert iou(np.array(first_boxes(result)), np.array([*truth.values()])).diagonal().min() > 0.5
    with pytest.raises(ColocError, match="has not learned 'cat'"):
        apply(learned.out, list(truth), only=["cat"], client=client)


def test_apply_needs_a_dino_run(run, photos):
    with pytest.raises(ColocError, match="sift run"):
        apply(run(photos / "house").out, photos / "fish")
