"""The windows that a search opens, and what it finds in them."""

import numpy as np
import pytest

from coloc_dist.boxes import area, intersection
from coloc_dist.recipes.dino import constants as const
from coloc_dist.recipes.dino import head, search
from coloc_dist.recipes.dino.pyramid import Pyramid, into, out_of
from coloc_dist.recipes.interface import Recipe
from coloc_dist.settings import Settings
from tests.dino.painted import (
    OBJECT,
    assert_valid,
    best_overlaps,
    boxes_at_random,
    paint,
    painted_backbone,  # noqa: F401
    proposal_of,
)

pytestmark = pytest.mark.filterwarnings("error")
SIZES = [(640, 480), (1000, 1000), (8000, 6000), (300, 4000), (60_000, 40), (1, 50_000)]
SETTINGS = [
    {},
    {"preset": "fast"},
    {"preset": "best"},
    {"patches": 64, "zoom_patches": 400},
    {"patches": 64, "zoom_patches": 400, "zoom_area": 1},
    {"zoom_area": 0.01},
]
DINO = Recipe(Settings.of(patches=192, zoom_patches=100))
SMALL = boxes_at_random(6, 0.1)


def levels_of(size, settings):
    pyramid = Pyramid(np.array(size), Settings.of(**settings))
    return [(pyramid, level) for level in range(1, min(pyramid.depth, 3) + 1)]


def holds(windows, boxes):
    """`(windows, boxes)`."""
    signs = np.array([1, 1, -1, -1])
    return ((boxes - windows[:, None]) * signs > -1e-9).all(axis=2)


def small_scenes(boxes=SMALL):
    return [paint(i, (OBJECT, box), size=(480, 360)) for i, box in enumerate(boxes)]


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
@pytest.mark.parametrize("size", SIZES, ids=str)
def test_tiles_cover_the_image_and_overlap(size, settings):
    for pyramid, level in levels_of(size, settings):
        tiles = pyramid.tiles(level)
        assert tiles.min() == 0 and tiles.max() == pytest.approx(1)
        assert area(tiles).max() <= pyramid.settings.zoom_area + 1e-9
        assert area(tiles).sum() < 4
        sides = (tiles[0, 2:] - tiles[0, :2]) / 5
        corners = np.random.default_rng(0).uniform(-0.1, 1.1, (300, 2)).clip(0, 1 - sides)
        assert holds(tiles, np.hstack([corners, corners + sides])).any(axis=0).all()


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
@pytest.mark.parametrize("size", SIZES, ids=str)
def test_every_box_in_need_lies_in_a_window(size, settings):
    rng = np.random.default_rng(0)
    for pyramid, level in levels_of(size, settings):
        tile = pyramid.tiles(level)[0]
        sides = rng.uniform(0, 0.6, (60, 2)) * (tile[2:] - tile[:2])
        corners = rng.uniform(-0.1, 1.1, (60, 2)).clip(0, 1 - sides)
        boxes, needs = np.hstack([corners, corners + sides]), np.ones(60)
        windows = pyramid.cover(boxes, needs, level)
        inside = holds(windows, boxes)
        assert inside.any(axis=0).all() and inside.any(axis=1).all()
        assert 0 <= windows.min() <= windows.max() <= 1
        assert len(np.unique(windows, axis=0)) == len(windows)
        assert needs.all()


def test_faint_needs_open_a_window_only_together():
    pyramid, needs = Pyramid(np.array([4000, 3000]), Settings.of()), np.full(3, const.MIN_NEED / 2)
    apart = np.array([[0.1], [0.5], [0.9]]) + np.array([0, 0, 0.01, 0.01])
    assert len(pyramid.cover(apart, needs, 2)) == 0
    assert len(pyramid.cover(apart / 10, needs, 2)) == 1
    assert len(pyramid.cover(apart[:0], needs[:0], 2)) == 0


@pytest.mark.parametrize(("size", "zoom_area"), [((1, 1), 0.5), ((64, 48), 1), ((8000, 6000), 0)])
def test_a_tiny_image_has_no_windows_and_nor_has_any_without_zoom(size, zoom_area):
    pyramid = Pyramid(np.array(size), Settings.of(zoom_area=zoom_area))
    assert pyramid.depth == pyramid.first_level(np.full(2, -8.0)) == 0
    assert len(pyramid.cover(SMALL / 100, np.ones(6), 1)) == 0


def test_boxes_go_into_a_window_and_back():
    window = np.array([0.5, 0.2, 0.75, 0.7])
    assert np.allclose(into(window, window), [0, 0, 1, 1])
    assert np.allclose(out_of(into(SMALL, window), window), SMALL)


def test_zoom_tightens_small_objects():
    without = Recipe(Settings.of(patches=192, zoom_area=0))
    near, far = (best_overlaps(proposal_of(it, small_scenes()), SMALL) for it in (DINO, without))
    assert near.min() > 0.6
    assert near.mean() > far.mean()


def test_large_objects_open_no_window():
    opened = []

    def zoom(windows, patches):
        opened.extend(it for own in windows.values() for it in own)
        return iter(())

    proposal_of(DINO, small_scenes(boxes_at_random(6)), zoom=zoom)
    assert not opened


@pytest.mark.parametrize("settings", SETTINGS[:5], ids=str)
def test_small_objects_are_found_at_any_setting(settings):
    boxes = boxes_at_random(4, 0.14)
    examples = [boxes[:1], None, None, None]
    proposal = proposal_of(Recipe(Settings.of(**settings)), small_scenes(boxes), examples=examples)
    assert_valid(proposal)
    overlaps = best_overlaps(proposal, boxes)
    assert overlaps.min() > 0.4 and overlaps.mean() > 0.6


def test_images_are_searched_alike_together_and_apart(monkeypatch):
    images = [*small_scenes()[:3], paint(9, (OBJECT, SMALL[3]))]
    together = proposal_of(DINO, images).detections
    monkeypatch.setattr(search, "BATCH_PIXELS", 1)
    assert np.array_equal(proposal_of(DINO, images).detections.xyxy, together.xyxy)


@pytest.mark.parametrize("boxed", [False, True])
@pytest.mark.parametrize(
    "box", [[0, 0, 0, 0], [3, 3, 3, 8], [8, 8, 3, 3], [99, 99, 120, 120]], ids=str
)
def test_empty_boxes_from_the_head_become_valid_ones(monkeypatch, box, boxed):
    class Head:
        def run(self, names, inputs):
            patches = len(inputs["tokens"])
            return np.tile(np.float32(box), (patches, 1)), np.ones((patches, 2), np.float32)

    monkeypatch.setattr(head, "_session", Head)
    examples = [SMALL[:1] if boxed else None, None]
    assert_valid(proposal_of(DINO, small_scenes()[:2], examples=examples))


def test_of_too_many_windows_the_neediest_are_kept():
    pyramid = Pyramid(np.array([4000, 4000]), Settings.of())
    corners = np.indices((5, 5)).reshape(2, -1).T / 5 + 0.1
    boxes, needs = np.hstack([corners, corners + 0.005]), np.linspace(1, 2, 25)
    every, kept = (pyramid.cover(boxes, needs, 4, most) for most in (None, 3))
    assert len(every) == 25 and len(kept) == 3
    assert (intersection(kept, boxes[-3:]).max(axis=0) > 0).all()
