import numpy as np
import pytest
from pycocotools import mask as coco

from coloc_dist.masks import Mask, decode, encode


def whole(mask, width, height):
    image, (rows, columns) = np.zeros((height, width), bool), mask.pixels.shape
    image[mask.y0 : mask.y0 + rows, mask.x0 : mask.x0 + columns] = mask.pixels
    return image


@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.97, 1])
@pytest.mark.parametrize("side", [3, 300])
def test_run_lengths_are_those_of_pycocotools_and_decode_again(share, side):
    rng = np.random.default_rng(0)
    for _ in range(40):
        width, height = rng.integers(1, side + 1, 2)
        x0, y0 = rng.integers([width, height])
        shape = rng.integers([height - y0, width - x0]) + 1
        mask = Mask(rng.random(shape) < share, x0, y0)
        image, counts = whole(mask, width, height), encode(mask, width, height)
        assert counts == coco.encode(np.asfortranarray(image, np.uint8))["counts"].decode()
        assert np.array_equal(whole(decode(counts, height), width, height), image)
