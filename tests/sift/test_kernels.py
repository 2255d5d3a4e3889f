"""Each fast routine against its plain formula."""

from itertools import product

import cv2
import numpy as np
import pytest
from scipy.cluster.vq import vq

from coloc_dist.boxes import Boxes, iou
from coloc_dist.recipes.sift import cues, descriptors, saliency, superpixels
from coloc_dist.recipes.sift.candidates import soft_iou
from coloc_dist.recipes.sift.maps import COLOURS
from coloc_dist.recipes.sift.pooling import pyramids, vocabulary
from coloc_dist.recipes.sift.weights import load_weights


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_a_descriptor_is_the_root_of_its_orientation_histogram(rng):
    grey = rng.integers(0, 256, (40, 40), np.uint8)
    dy, dx = 2 * np.array(np.gradient(cv2.GaussianBlur(grey.astype(float), (3, 3), 0)))
    turns = np.arctan2(dy, dx)[..., None] / (2 * np.pi) * 8 - np.arange(8)
    votes = np.hypot(dx, dy)[..., None] / 2 * np.maximum(1 - np.abs((turns + 4) % 8 - 4), 0)
    # The grid point (5, 4) is pixel (22, 18). Its bins lie 4 apart, and each pools 8 × 8 pixels.
    bins = [
        votes[y - 4 : y + 4, x - 4 : x + 4].mean(axis=(0, 1))
        for y, x in product(22 + np.array([-6, -2, 2, 6]), 18 + np.array([-6, -2, 2, 6]))
    ]
    expected = np.sqrt(np.ravel(bins) / (np.sum(bins) + 16 * descriptors.FLAT_GRADIENT))
    found = descriptors.dense_sift(np.dstack([grey] * 3), 4)
    np.testing.assert_allclose(found[5, 4], expected, atol=2e-3)


@pytest.mark.parametrize("step", [1, 2, 3, 4, 7, 32])
@pytest.mark.parametrize("size", [(1, 1), (5, 90), (33, 20)])
def test_the_grid_covers_the_image(rng, step, size):
    found = descriptors.dense_sift(rng.integers(0, 256, (*size, 3), np.uint8), step)
    assert found.shape == (*np.ceil(np.divide(size, step)), 128)
    assert np.linalg.norm(found, axis=-1).max() <= 1


def test_a_word_is_the_nearest_leaf_of_the_nearest_branch(rng):
    book = load_weights().codebook
    described = descriptors.dense_sift(rng.integers(0, 256, (32, 32, 3), np.uint8), 4)
    points = described.reshape(-1, 128) @ book.axes
    expected = [
        branch * book.leaves.shape[1] + vq(point[None], book.leaves[branch])[0][0]
        for point, branch in zip(points, vq(points, book.branches)[0], strict=True)
    ]
    assert book.quantise(described).ravel().tolist() == expected


@pytest.mark.parametrize("size", [2, 32, 1000])
def test_a_smaller_codebook_uses_all_its_words(size):
    merged, projection = vocabulary(size)
    assert set(merged.tolist()) == set(range(size)) == set(range(len(projection)))


def test_a_pyramid_counts_the_box_and_its_nine_cells(rng):
    words = rng.integers(0, 7, (12, 20))
    inside = words[3:9, 5:14]
    cells = [inside[y : y + 2, x : x + 3] for y, x in product((0, 2, 4), (0, 3, 6))]
    expected = [np.bincount(c.ravel(), minlength=7) / c.size / 10 for c in [inside, *cells]]
    boxes = np.array([[5, 3, 14, 9], [20, 12, 20, 12]]) / [20, 12, 20, 12]
    found, point = pyramids([words], Boxes.of(boxes, np.ones(2)), 7)
    np.testing.assert_allclose(found, expected, atol=1e-6)
    assert point[:, words[-1, -1]].sum() == pytest.approx(1)


def test_superpixels_follow_flat_regions():
    lab = np.zeros((20, 40, 3), np.float32)
    lab[5:15, 10:30] = 100
    lab[0, 0] = 200  # too small to stand alone
    for labels, segments in superpixels.superpixels(lab):
        np.testing.assert_array_equal(labels, lab[..., 0] == 100)
        np.testing.assert_allclose(segments, [[0, 0, 1, 1, 0.75], [0.25, 0.25, 0.75, 0.75, 0.25]])


def test_the_barrier_is_the_height_of_the_wall_around_a_pixel():
    lab = np.zeros((9, 9, 3), np.float32)
    lab[2:7, 2:7] = 1, 2, 4
    lab[3:6, 3:6] = 0
    np.testing.assert_array_equal(saliency.barrier(lab), np.pad(np.full((5, 5), 7), 2))


def test_part_cues_are_means_and_colour_contrasts(rng):
    colours, planes = rng.integers(0, COLOURS, (20, 40)), rng.random((2, 20, 40), np.float32)
    window = np.float32([[0.25, 0.25, 0.75, 0.75]])
    found = cues.part_cues(cues.integrals(colours, planes), window).reshape(-1, 4)
    parts = [
        np.s_[y0:y1, x0:x1]
        for x0, y0, x1, y1 in np.rint(cues.PARTS * [20, 10, 20, 10] + [10, 5, 10, 5]).astype(int)
    ]
    shares = [np.bincount(colours[p].ravel(), minlength=COLOURS) / colours[p].size for p in parts]
    for row, part, own, other in zip(found, parts, shares, cues.COMPARED, strict=True):
        contrasts = [((own - b) ** 2 / (own + b + 1e-6)).sum() for b in (shares[0], shares[other])]
        means = [plane[part].mean() ** 0.5 for plane in planes]
        np.testing.assert_allclose(row, means + contrasts, atol=1e-4)


def test_straddling_counts_the_lesser_part_of_each_segment():
    segments = np.float32([[0.1, 0.1, 0.3, 0.3, 0.04], [0.4, 0, 0.8, 0.5, 0.2]])
    found = cues.straddling(segments, np.float32([[0, 0, 0.5, 0.5]]))
    np.testing.assert_allclose(found, [[0.2, 0.16, 0.2, 0.2, -0.4, -0.4]], atol=1e-6)


def test_the_soft_iou_with_a_box_shaped_map_is_the_iou(rng):
    weights = np.pad(np.ones((4, 6)), [(2, 4), (5, 9)])
    boxes = np.sort(rng.random((50, 2, 2)), axis=1).reshape(-1, 4)
    expected = iou(boxes, np.array([[0.25, 0.2, 0.55, 0.6]]))[:, 0]
    np.testing.assert_allclose(soft_iou(weights, boxes), expected, atol=1e-9)
