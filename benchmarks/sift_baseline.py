"""The usual way to dense SIFT words: OpenCV's descriptors, then SciPy's nearest centre.

python -m benchmarks.sift_baseline IMAGE...
"""

import sys
import time
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from scipy.cluster.vq import vq
from threadpoolctl import threadpool_limits

from coloc_dist.recipes.sift.cues import shrink
from coloc_dist.recipes.sift.descriptors import BIN_PIXELS
from coloc_dist.settings import Settings

SAME_PATCH = BIN_PIXELS / 1.5  # OpenCV makes a bin 1.5 keypoint sizes wide


def seconds_per_image(paths: Sequence[Path], keypoint_size: float = SAME_PATCH) -> float:
    """CPU seconds on one thread, on the default preset's grid. Decoding is not counted.

    OpenCV's time grows with the patch. By default it describes the same patch as the recipe.
    """
    settings = Settings.of(recipe="sift")
    step = settings.sift_step
    codebook = np.random.default_rng(0).uniform(0, 100, (settings.words, 128)).astype(np.float32)
    cv2.setNumThreads(1)
    sift, seconds = cv2.SIFT.create(), 0.0
    with threadpool_limits(1):
        for path in paths:
            grey = shrink(np.asarray(Image.open(path).convert("L")), settings.sift_side)
            grid = [
                cv2.KeyPoint(x + step / 2, y + step / 2, keypoint_size, 0)
                for y in range(0, grey.shape[0], step)
                for x in range(0, grey.shape[1], step)
            ]
            start = time.process_time()
            vq(sift.compute(grey, grid)[1], codebook, check_finite=False)
            seconds += time.process_time() - start
    return seconds / len(paths)


if __name__ == "__main__":
    for size in (SAME_PATCH, 4):
        seconds = seconds_per_image([Path(name) for name in sys.argv[1:]], size)
        print(f"keypoints of size {size:.2f}: {seconds:.3f} core-s an image")
