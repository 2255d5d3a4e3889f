"""Tiles, the choice of a mask, and tightening, without the real model."""

import numpy as np
import pytest

from coloc_dist.masks import Mask, encode
from coloc_dist.pretrained.outlines import outline
from coloc_dist.pretrained.sam import SIDE
from coloc_dist.pretrained.tightening import mask_within, tighten
from coloc_dist.pretrained.tiles import MIN_SPAN, tile_of
from tests.pretrained.painted import Red, bounds, paint

BOX = np.array([[100.0, 100, 200, 200]])


@pytest.mark.parametrize("size", [(8660, 5774), (640, 480), (300, 9000), (20000, 3), (1, 1)])
def test_a_tile_holds_its_box_and_shows_it_large_enough(size):
    rng, size = np.random.default_rng(0), np.array(size)
    for _ in range(300):
        sides = np.minimum(2 ** rng.uniform(0, 9, 2), size).astype(int)
        start = rng.integers(0, size - sides + 1)
        tile = np.array(tile_of(np.r_[start, start + sides], size).corners)
        assert (tile[:2] >= 0).all() and (tile[2:] <= size).all()
        assert (tile[:2] <= start).all() and (start + sides <= tile[2:]).all()
        assert max(sides) < 8 or max(sides) * SIDE / max(tile[2:] - tile[:2]) > 0.85 * MIN_SPAN


def test_neighbours_share_a_tile_and_masks_land_on_their_objects():
    size, model = np.array([3000, 2000]), Red()
    truth = np.array([[500, 500, 512, 512], [900, 300, 2100, 1700], [450, 420, 462, 432]])
    found = outline(model, paint(size, *truth), size, truth + np.array([-1, 1, 1, 0]))
    assert model.encodings == [2, 1]
    for one, box, error in zip(found, truth, [1, 4, 1], strict=True):
        assert np.abs(bounds(one.counts, size[1]) - box).max() <= error
        assert np.abs(one.extent - box).max() <= 2 * error


def test_reduced_pixels_give_a_mask_of_the_full_size():
    size, box = np.array([4000, 2000]), np.array([[1000, 400, 3000, 1600]])
    [one] = outline(Red(), paint(size // 4, *box // 4), size, box + 50)
    assert np.abs(bounds(one.counts, size[1]) - box).max() <= 8


def test_a_speck_does_not_stretch_the_extent():
    size = np.array([448, 448])
    [one] = outline(Red(), paint(size, (100, 100, 200, 200), (210, 210, 216, 216)), size, BOX)
    assert np.rint(one.extent).tolist() == bounds(one.counts, 448) == [100, 100, 200, 200]


def test_a_box_follows_a_close_extent_and_no_far_one_without_a_cliff():
    right = np.arange(110.0, 350)
    extents = np.array([[100, 100, it, 200] for it in right])
    moved = tighten(BOX.repeat(len(right), axis=0), extents, np.zeros(len(right), bool))[:, 2]
    at = dict(zip(right, moved, strict=True))
    assert at[140] == at[310] == 200
    assert 180 < at[180] < 190  # a side moves inwards only part of the way
    assert at[220] == pytest.approx(220, abs=2)
    assert np.abs(np.diff(moved)).max() < 3


def test_examples_stay_and_teach_their_margin():
    boxes = np.array([[100, 100, 200, 220], [0, 0, 50, 60], [305, 300, 400, 405]])
    extents = np.array([[100, 100, 200, 200], [0, 0, 50, 50], [300, 300, 400, 400]])
    moved = tighten(boxes, extents, np.array([True, True, False]))
    assert np.allclose(moved, [*boxes[:2], [300, 300, 400, 420]])


def test_nothing_moves_where_masks_do_not_predict_the_examples():
    extents = BOX + np.array([[30, 0, 0, 0], [0, 30, 0, 0], [0, 0, -30, 0], [5, 5, 5, 5]])
    assert (tighten(BOX.repeat(4, axis=0), extents, np.arange(4) < 3) == BOX).all()


@pytest.mark.parametrize(
    ("box", "expected"),
    [
        ([0, 0, 9, 9], [2, 3, 6, 7]),
        ([4, 0, 9, 5], [4, 3, 6, 5]),
        ([0, 0, 2, 2], [0, 0, 2, 2]),
        ([7, 8, 9, 9], [7, 8, 9, 9]),
    ],
)
def test_a_mask_is_cut_to_its_box_and_is_never_empty(box, expected):
    counts = encode(Mask(np.ones((4, 4), bool), 2, 3), 10, 12)
    assert bounds(mask_within(counts, np.array(box), np.array([10, 12])), 12) == expected
