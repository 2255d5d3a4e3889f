"""The job that fits the package data."""

import numpy as np
from scipy.special import expit

from coloc_dist.boxes import iou
from coloc_dist.recipes.sift.saliency import blobs
from jobs import fit_sift


def test_views_keep_their_boxes_on_the_object():
    rng = np.random.default_rng(0)
    photo = np.pad(np.full((40, 60, 3), 255, np.uint8), [(20, 60), (10, 90), (0, 0)])
    boxes = np.array([[10, 20, 70, 60]]) / [160, 120, 160, 120]
    for _ in range(10):
        crop, collage = (
            fit_sift.crop((photo, boxes), rng),
            fit_sift.collage((photo, boxes), photo * 0, rng),
        )
        for view in (crop, collage):
            pixels, moved = fit_sift.vary(view, rng)
            assert iou(blobs(pixels[..., 0] / 255).xyxy[:1], moved) > 0.75


def test_the_network_learns_scores_and_the_shifts_that_are_given():
    rng = np.random.default_rng(0)
    cues = rng.normal(5, 3, (60_000, 3)).astype(np.float32)
    targets = np.column_stack([cues[:, 0] > 5, (cues[:, 1] - 5) / 20]).astype(np.float32)
    targets[::2, 1] = np.nan
    first, *others = fit_sift.fit_network(cues, targets, rng)
    values = cues @ first[:-1] + first[-1]
    for layer in others:
        values = np.maximum(values, 0) @ layer[:-1] + layer[-1]
    assert np.abs(expit(values[:, 0]) - targets[:, 0]).mean() < 0.05
    assert np.abs(values[:, 1] - (cues[:, 1] - 5) / 20).mean() < 0.02
