import cv2
import numpy as np
import pytest

from tests.backbone.fixtures import backbone  # noqa: F401


@pytest.fixture(scope="session")
def scene():
    """Makes a seeded picture of overlapping discs, which has a photo's statistics."""

    def make(height, width, seed=0):
        random = np.random.default_rng(seed)
        image = np.full((height, width, 3), 120, np.uint8)
        for radius in np.geomspace(max(height, width) / 3, 2, 60):
            centre = random.integers(0, (width, height)).tolist()
            cv2.circle(image, centre, int(radius), random.integers(0, 256, 3).tolist(), -1)
        return cv2.add(image, random.integers(0, 20, image.shape, np.uint8))

    return make
