"""The CPU backbone's start, speed and memory, and its agreement with torch in float32.

Usage: python -m benchmarks.backbone [FOLDER_OF_JPEGS]. The agreement needs the `gpu` extra.
"""

import resource
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image

from coloc_dist.recipes.dino.backbone import Backbone
from coloc_dist.recipes.dino.backbone.patches import WIDTH, resize_to_grid
from coloc_dist.recipes.dino.backbone.weights import Weights
from coloc_dist.settings.backbone import BackboneSettings

PHOTOS = 32
RIDGE = 0.002  # of the whitening, which magnifies errors in weak directions


def cosines(ours: np.ndarray, theirs: np.ndarray) -> str:
    lengths = np.linalg.norm(ours, axis=1) * np.linalg.norm(theirs, axis=1)
    values = (ours * theirs).sum(axis=1) / lengths
    return f"mean {values.mean():.4f}, first percentile {np.quantile(values, 0.01):.4f}"


def main(folder: str = "../shared/data/generic") -> None:
    files = sorted(Path(folder).rglob("*.jpg"))[:PHOTOS]
    photos = [np.asarray(Image.open(file).convert("RGB")) for file in files]
    backbone = Backbone(BackboneSettings())
    start = time.process_time()
    backbone.prepare()
    print(f"prepare (the first run ever also converts): {time.process_time() - start:.2f} s")

    for patches in (150, 600, 300):
        start = time.process_time()
        encoded = list(backbone.encode(photos, patches))
        seconds = (time.process_time() - start) / len(photos)
        used = np.mean([image.attention.size for image in encoded])
        print(f"at most {patches} patches ({used:.0f} on average): {seconds:.3f} s an image")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")

    import torch

    from coloc_dist.recipes.dino.backbone.gpu import TorchEncoder

    reference = TorchEncoder(Weights.at(None), "cpu", torch.float32)
    exact = list(reference(resize_to_grid(photo, patches) for photo in photos))
    ours, theirs = (
        np.vstack([image.tokens.reshape(-1, WIDTH) for image in run]) for run in (encoded, exact)
    )
    mean = theirs.mean(axis=0)
    variances, directions = np.linalg.eigh(np.cov(theirs.T))
    whiten = directions / np.sqrt(variances + RIDGE)
    correlations = [
        np.corrcoef(one.attention.ravel(), other.attention.ravel())[0, 1]
        for one, other in zip(encoded, exact, strict=True)
    ]
    print("token cosine:", cosines(ours, theirs))
    print("whitened token cosine:", cosines((ours - mean) @ whiten, (theirs - mean) @ whiten))
    print(f"attention correlation: mean {np.mean(correlations):.4f}, least {min(correlations):.4f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
