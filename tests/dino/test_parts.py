import cv2
import numpy as np
import pytest
from coloc_dist.recipes.dino.flat_regions import flat_regions, suppress_halo
from coloc_dist.recipes.dino.layout_features import layout_features, whitened
from coloc_dist.recipes.dino.ncut import normalised_cut

from coloc_dist.recipes.dino import background, extract, refine
from coloc_dist.recipes.dino import constants as const
from coloc_dist.recipes.dino.extract import CELLS
from coloc_dist.recipes.dino.tokens import PatchFeatures
from coloc_dist.settings import Settings
from tests.dino.painted import DISTRACTOR, OBJECT, PaintedBackbone, boxes_at_random, paint


@pytest.fixture(autouse=True)
def painted_backbone(monkeypatch):
    monkeypatch.setattr(extract, "Backbone", PaintedBackbone)


def features_of(image, patches=48):
    return PatchFeatures(extract.extract(image, Settings.of(patches=patches)))


def test_stored_arrays_give_back_the_tokens_and_the_strong_links():
    image = paint(0, (OBJECT, [0.2, 0.2, 0.7, 0.7]))
    [encoded], features = PaintedBackbone(None).encode([image], 48), features_of(image)
    assert np.allclose(features.tokens, encoded.tokens.reshape(-1, 384), atol=3e-3)
    assert np.allclose(features.affinity, (encoded.links + encoded.links.T) / 2, atol=0.01)


def test_covered_patches_add_up_to_the_boxes_area():
    boxes = boxes_at_random(5, size=0.3)
    assert np.allclose(features_of(paint(0)).coverage(boxes).mean(axis=1), 0.09)


@pytest.mark.parametrize("seed", range(5))
def test_the_normalised_cut_finds_planted_groups_and_equals_its_formula(seed):
    rng = np.random.default_rng(seed)
    group = rng.permutation(20) < 7
    links = rng.random((20, 20)) * np.where(group[:, None] == group, 1, 0.05)
    links = (links + links.T).astype(np.float32)
    side, cut = normalised_cut(links)
    assert np.array_equal(side == side[0], group == group[0])
    across = links[side][:, ~side].sum()
    assert cut == pytest.approx(across / links[side].sum() + across / links[~side].sum(), rel=1e-4)


def test_patches_without_links_are_cut_at_no_cost():
    links = np.kron(np.eye(3), np.ones((2, 2))).astype(np.float32)
    side, cut = normalised_cut(links)
    assert cut < 1e-5
    assert np.array_equal(side[::2], side[1::2])


def test_upsampling_equals_the_joint_bilateral_formula():
    rng = np.random.default_rng(0)
    coarse = rng.random((3, 4), np.float32)  # small enough that every patch is within reach
    colours = rng.uniform(0, 30, (3 * CELLS, 4 * CELLS, 3)).astype(np.float32)
    smooth = cv2.resize(coarse, None, fx=CELLS, fy=CELLS)

    places = np.moveaxis(np.indices(smooth.shape), 0, -1) / (const.SPATIAL_SIGMA * CELLS)
    half_cell = 0.5 / (const.SPATIAL_SIGMA * CELLS)
    cells = np.dstack([places + half_cell, colours / const.COLOUR_SIGMA])
    centres = np.dstack([places, colours / const.COLOUR_SIGMA])[
        CELLS // 2 :: CELLS, CELLS // 2 :: CELLS
    ]
    weights = np.exp(-np.sum((cells[:, :, None] - centres.reshape(-1, 5)) ** 2, axis=3) / 2)
    bilateral = (weights @ coarse.ravel() + 0.01 * smooth) / (weights.sum(axis=2) + 0.01)
    expected = smooth + const.FILTER_SHARE * (bilateral - smooth)

    fine = refine.upsample(coarse, smooth, refine.colour_weights(colours), -1.0)
    assert np.allclose(fine, expected, atol=2e-3)


def test_a_halo_on_a_flat_backdrop_is_removed_and_a_flat_object_kept():
    colours = np.full((40, 40, 3), 255, np.uint8)
    colours[12:28, 12:28] = 50
    response = np.zeros((10, 10), np.float32)
    response[1:9, 3:7] = 1  # two rows too many, above and below
    areas = flat_regions(colours, CELLS)
    kept = suppress_halo(response.ravel(), areas).reshape(10, 10) > 0.5
    assert kept[3:7, 3:7].all()
    assert not kept[[1, 2, 8]].any()


def test_background_statistics_are_balanced_and_find_the_commonest_object(tmp_path):
    box = [0.25, 0.17, 0.75, 0.83]
    kinds = [OBJECT] * 20 + [DISTRACTOR, *range(100, 109)]
    images = [features_of(paint(i, (kind, box))) for i, kind in enumerate(kinds)]
    background.estimate(images).save(tmp_path / "generic.npz")
    fitted = background.load(tmp_path / "generic.npz")

    centre = 3 * 8 + 4
    common, rare = (images[i].tokens[centre] - fitted.mean for i in (0, 20))
    assert common @ fitted.person_direction > 0.8 > 0.3 > rare @ fitted.person_direction
    unbalanced = np.concatenate([features.tokens for features in images]).mean(axis=0)
    assert (unbalanced - fitted.mean) @ fitted.person_direction > 0.03


def test_layout_features_tell_a_whole_object_from_a_part_and_a_pair_at_any_size_or_place():
    def figure(x0, y0, x1, y1):
        neck = (2 * y0 + y1) / 3
        return (OBJECT, [x0, y0, x1, neck]), (DISTRACTOR, [x0, neck, x1, y1])

    def described(things, boxes):
        image = paint(0, *things)
        model = {"directions": np.zeros((2, 384), np.float32), "origin": np.zeros(384)}
        return whitened(layout_features(features_of(image, 768), model, np.array(boxes)))

    large, small, below = [0.25, 0.125, 0.75, 0.875], [0, 0, 0.25, 0.5], [0, 0.5, 0.25, 1]
    [whole] = described(figure(*large), [large]).astype(float)
    others = described(
        [*figure(*small), *figure(*below)], [small, [0, 0.25, 0.25, 0.5], [0, 0, 0.25, 1]]
    )
    same, part, pair = np.linalg.norm(others - whole, axis=1)
    assert same < min(part, pair) / 2
