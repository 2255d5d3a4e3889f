import numpy as np
import pytest

from coloc_dist.recipes.dino.backbone.folding import quantise
from coloc_dist.recipes.dino.backbone.patches import PATCH, grid_of, resize_to_grid


def test_grid_fills_the_budget_in_proportion():
    random = np.random.default_rng(0)
    for _ in range(3000):
        height, width = (int(side) for side in 10 ** random.uniform(0, 4.5, 2))
        patches = int(random.integers(16, 2001))
        rows, columns = grid_of(height, width, patches)
        assert 0.4 * patches <= rows * columns <= patches
        assert grid_of(width, height, patches) == (columns, rows)
        if patches >= 150 and 0.5 <= height / width <= 2:
            assert rows * columns >= 0.85 * patches
            assert rows / columns == pytest.approx(height / width, rel=0.2)


@pytest.mark.parametrize("size", [(2000, 3000), (3, 9000), (9000, 3), (10, 1300)])
def test_shrinking_does_not_alias(size):
    stripes = np.zeros((*size, 3), np.uint8)
    (stripes if size[0] > size[1] else stripes.swapaxes(0, 1))[::2] = 200
    assert np.abs(resize_to_grid(stripes, 16) - 100.0).max() < 25


def test_quantised_pairs_cannot_saturate_16_bits():
    matrix = np.random.default_rng(0).standard_t(3, (384, 200))
    matrix[:, 0], matrix[:, 1], matrix[:, 2] = 0, 1, -1
    weights, steps = quantise(matrix)
    assert np.all(np.abs(weights * steps - matrix) <= 0.5001 * steps)
    for sign in (1, -1):  # the worst activations: 255 against one sign, 0 against the other
        hit = np.maximum(sign * weights.astype(int), 0)
        assert 255 * (hit[0::2] + hit[1::2]).max() < 2**15


@pytest.mark.parametrize("size", [(90, 120), (1, 1), (3, 5), (1, 5000), (4000, 9)])
def test_any_size_gives_unit_tokens_within_the_budget(backbone, scene, size):
    (encoded,) = backbone.encode([scene(*size)], 30)
    rows, columns = grid_of(*size, 30)
    assert encoded.tokens.shape == (rows, columns, 384)
    assert encoded.attention.shape == (rows, columns)
    assert encoded.links.shape == (rows * columns, rows * columns)
    for array in (encoded.tokens, encoded.attention, encoded.summary, encoded.links):
        assert array.dtype == np.float32
    assert np.allclose(np.linalg.norm(encoded.tokens, axis=2), 1)
    assert np.allclose(np.linalg.norm(encoded.summary), 1)
    assert np.allclose(encoded.attention.sum(), 1)
    assert np.allclose(encoded.links.sum(axis=1), 1)


def test_an_image_does_not_depend_on_the_others(backbone, scene):
    image = scene(5 * PATCH, 6 * PATCH)
    (alone,) = backbone.encode([image], 30)
    _, among, _ = backbone.encode([scene(200, 90, 1), np.asfortranarray(image), 0 * image], 30)
    assert np.array_equal(alone.tokens, among.tokens)
    assert np.array_equal(alone.links, among.links)
