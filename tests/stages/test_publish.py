"""The tables that `publish` makes of a given solution."""

from dataclasses import replace

import numpy as np

from coloc_dist import Run
from coloc_dist.io import find_classes
from coloc_dist.settings import Settings
from coloc_dist.stages import extract, images, index, publish
from coloc_dist.stages.job import Job
from coloc_dist.store.examples import Example
from tests.scenes import draw, film

CHOSEN, REAL, FALSE = [0, 0, 0.1, 0.1], [0.4, 0.4, 0.45, 0.45], [0.9, 0.9, 0.95, 0.95]


def published(tmp_path, example=None, **settings):
    """Of a still and two shots of three samples. Each has a real object and a chosen one.

    In the still and in each shot's middle, both score less, and there is a false box.
    """
    draw(tmp_path, "fish", 1)
    film(tmp_path / "fish/clip.mp4", shots=2)
    [source] = find_classes([tmp_path / "fish"])
    run = Run.create(tmp_path / "out", {})
    job = index.run(Job("fish", run, Settings.of(recipe="sift")), source)
    extract.run(job)
    listed = images.load(job).images
    drawn = [Example("", it.fingerprint, it.frame, [CHOSEN, REAL]) for it in listed]
    examples = [it for it in drawn if example and it.frame == example]
    job = replace(job, settings=Settings.of(recipe="dino", **settings), examples=examples)
    scores = [[0.3, 0.2, 0.9] if it.frame in (None, 10, 40) else [0.9, 0.8, 0] for it in listed]
    solution = {
        "xyxy": np.tile([CHOSEN, REAL, FALSE], (7, 1)),
        "score": np.ravel(scores),
        "offsets": 3 * np.arange(8),
        "selected": 3 * np.arange(7),
        "candidates": np.full(7, 2),
        "two_kinds": np.zeros(2),
        "prior": np.ones(14),
        "present": np.ones(7, bool),
        **dict.fromkeys(["outsider", "outsider_alone", "gaps"], np.zeros(7)),
        **dict.fromkeys(["converged", "gap", "rounds"], np.array(0)),
    }
    job.files.write_arrays("fit", {})
    job.files.write_arrays("solve", solution)
    publish.run(job)
    rows = {}
    for row in run.table("boxes").to_pylist():
        rows.setdefault(row["frame"], []).append((row["track"], round(row["score"], 3)))
    return rows


def test_further_instances_are_scored_and_ranked_along_the_tracks_of_their_shot(tmp_path):
    rows = published(tmp_path)
    assert rows[None] == [(None, 0.3), (None, 0.9), (None, 0.2)]
    assert rows[10] == rows[40] == [(0, 0.3), (1, 0.6), (2, 0.3)]
    assert [track for track, _ in rows[20] + rows[30]] == [0, 1, 0, 1]


def test_an_example_is_on_a_track_and_keeps_its_scores(tmp_path):
    assert published(tmp_path, example=10)[10] == [(0, 1), (1, 1)]


def test_the_image_model_links_no_further_instance(tmp_path):
    rows = published(tmp_path, video_model="image")
    assert rows[10] == [(0, 0.3), (2, 0.9), (3, 0.2)]
    assert rows[20] == [(0, 0.9), (4, 0.8)]
