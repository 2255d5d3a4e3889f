"""Photos and a video with a red box."""

import av
import numpy as np
import pytest
from PIL import Image

from tests.evaluation.runs import BOX


def scene(box=BOX):
    """100 × 80 and dark, with a red box."""
    pixels = np.full((80, 100, 3), 30, np.uint8)
    pixels[box[1] : box[3], box[0] : box[2]] = 255, 0, 0
    return pixels


@pytest.fixture
def photo(tmp_path):
    def photo(name, rotated=False, mode="RGB"):
        """The name sets its bytes and its green and blue, so no two are copies."""
        path = tmp_path / "photos" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        exif = Image.Exif()
        exif[0x0112] = 6 if rotated else 1
        pixels, random = scene(), np.random.default_rng(list(name.encode()))
        pixels[..., 1:] = random.integers(0, 120, (8, 10, 2)).repeat(10, 0).repeat(10, 1)
        Image.fromarray(np.rot90(pixels, int(rotated))).convert(mode).save(path, exif=exif)
        return path

    return photo


@pytest.fixture
def clip(tmp_path):
    """31 frames. In frame f the red box is at f, 10, f + 40, 50."""
    path = tmp_path / "clip.mp4"
    with av.open(path, "w") as file:
        stream = file.add_stream("mpeg4", 10, width=100, height=80, bit_rate=10**6)
        for f in range(31):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(scene((f, 10, f + 40, 50)))))
        file.mux(stream.encode())
    return path
