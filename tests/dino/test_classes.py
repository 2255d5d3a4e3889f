"""Whole classes, from files to the table of boxes, through the stages in this process."""

from dataclasses import replace

import av
import numpy as np
import pytest
from PIL import Image

from coloc_dist import Run
from coloc_dist.boxes import iou
from coloc_dist.io import find_classes
from coloc_dist.settings import Settings
from coloc_dist.stages import extract, fit, images, index, propose, publish, solve
from coloc_dist.stages.job import Job
from coloc_dist.store.examples import Example
from tests.dino.painted import (
    DISTRACTOR,
    OBJECT,
    boxes_at_random,
    paint,
    painted_backbone,  # noqa: F401
)
from tests.scenes import corners

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
BOXES = boxes_at_random(6)
SCENES = [paint(i, (OBJECT, box)) for i, box in enumerate(BOXES)]


@pytest.fixture
def run(tmp_path):
    def run(pictures, boxed=None, video=False, label="thing", **settings):
        """Each image's rows. `boxed` has the examples' boxes, by image."""
        (folder := tmp_path / label).mkdir()
        (write_video if video else write_stills)(folder, pictures)
        [source] = find_classes([folder])
        settings = Settings.of(**{"patches": 192, "frame_step": 1} | settings)
        job = index.run(Job(label, Run.create(tmp_path / f"{label}-out", {}), settings), source)
        extract.run(job)
        paths = index.paths_by_content(index.load(job))
        listed = sorted(images.load(job).images, key=lambda it: (paths[it.fingerprint], it.frame))
        examples = [
            Example("", listed[i].fingerprint, listed[i].frame, np.array(boxes).tolist())
            for i, boxes in (boxed or {}).items()
        ]
        job = index.run(replace(job, examples=examples), source)
        for stage in (extract, fit, propose, solve, publish):
            stage.run(job)
        rows = {}
        for row in job.run.table("boxes").to_pylist():
            assert 0 <= row["score"] <= 1
            row["box"] = np.divide(corners(row), [row["width"], row["height"]] * 2)
            rows.setdefault((row["path"], row["frame"]), []).append(row)
        assert len(rows) == len(pictures)
        return list(rows.values())

    return run


def write_stills(folder, pictures):
    for i, picture in enumerate(pictures):
        Image.fromarray(picture).save(folder / f"{i:03d}.png")


def write_video(folder, frames):
    """Losslessly, since the colours are codes."""
    height, width = frames[0].shape[:2]
    with av.open(str(folder / "clip.mkv"), "w") as video:
        stream = video.add_stream("ffv1", 25, width=width, height=height, pix_fmt="bgr0")
        for frame in frames:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
        video.mux(stream.encode())


def firsts(found, column):
    return np.array([rows[0][column] for rows in found])


def overlaps(found, truth):
    return iou(firsts(found, "box"), np.array(truth)).diagonal()


@pytest.mark.parametrize("preset", ["fast", "default", "best"])
def test_every_preset_boxes_the_class_with_an_example(run, preset):
    patches = Settings.of(preset=preset).patches
    assert overlaps(run(SCENES, {0: BOXES[:1]}, preset=preset, patches=patches), BOXES).min() > 0.7


def test_unrelated_photos_score_below_those_of_a_class(run):
    unrelated = [paint(i, (100 + i, box)) for i, box in enumerate(BOXES)]
    low, high = (firsts(it, "score") for it in (run(unrelated, label="mixed"), run(SCENES)))
    assert low.max() < high.min()


@pytest.mark.parametrize("count", [1, 6])
def test_where_all_images_are_examples_their_boxes_come_back_and_no_other(run, count):
    found = run(SCENES[:count], {i: BOXES[[i]] for i in range(count)})
    assert [len(rows) for rows in found] == [1] * count
    assert overlaps(found, BOXES).min() > 0.95
    assert firsts(found, "given").all() and (firsts(found, "score") == 1).all()


@pytest.mark.parametrize("boxed", [{}, {0: BOXES[:1]}], ids=["alone", "with another"])
def test_an_example_that_lacks_the_object_is_absent_and_the_rest_are_boxed(run, boxed):
    *found, [lacking] = run([*SCENES, paint(9, (DISTRACTOR, BOXES[0]))], boxed | {6: []})
    assert (lacking["present"], lacking["given"], lacking["score"]) == (False, True, 0)
    assert firsts(found, "present").all() and overlaps(found, BOXES).min() > 0.6


@pytest.mark.parametrize("count", [1, 3])
def test_a_class_whose_images_all_lack_the_object_finishes(run, count):
    assert not firsts(run(SCENES[:count], {i: [] for i in range(count)}), "present").any()


def test_blank_tiny_and_thin_images_finish(run):
    shapes = [(1, 1), (2, 3000), (3000, 2), (120, 160)]
    run([np.zeros((*shape, 3), np.uint8) for shape in shapes])


@pytest.mark.parametrize("wanted", [0, 1], ids=["moving", "parked"])
def test_one_boxed_frame_says_which_object_of_a_video_is_meant(run, wanted):
    walk = np.array([0.05, 0.6, 0.3, 0.9]) + np.linspace(0, [0.6, 0, 0.6, 0], 8)
    parked = np.array([[0.3, 0.05, 0.7, 0.45]] * 8)
    frames = [paint(0, (OBJECT, box), (DISTRACTOR, parked[0])) for box in walk]
    truth = [walk, parked][wanted]
    found = run(frames, {3: truth[[3]]}, video=True)
    assert overlaps(found, truth).min() > 0.6
    assert firsts(found, "given").tolist() == [i == 3 for i in range(8)]
    assert len(set(firsts(found, "track"))) == 1


def test_hundreds_of_small_objects_in_one_image_are_all_reported(run):
    def crowd(scenery, columns, rows):
        cells = np.indices((columns, rows)).reshape(2, -1).T
        low = cells + np.random.default_rng(scenery).uniform(0.1, 0.45, cells.shape)
        boxes = np.hstack([low, low + 0.45]) / ([columns, rows] * 2)
        return paint(scenery, *((OBJECT, it) for it in boxes), size=(1600, 1200)), boxes

    (example, drawn), (picture, truth) = crowd(1, 20, 15), crowd(2, 20, 15)
    given, found = run([example, picture], {0: drawn})
    assert len(given) == 300
    best = sorted(found, key=lambda row: -row["score"])[:330]
    assert iou(truth, np.array([row["box"] for row in best])).max(axis=1).min() > 0.5
