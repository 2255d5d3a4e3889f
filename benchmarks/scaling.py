"""One class of 2,000 images against one of 20,000, and one worker against two.

The images are distinct crops of the VOC photos.

python -m benchmarks.scaling --sizes 2000 20000 -- --recipe sift
"""

import argparse
import tempfile
from pathlib import Path

import cv2
import numpy as np

from benchmarks.measure import SHARED, coloc


def write_crops(photos: Path, folder: Path, count: int) -> Path:
    folder.mkdir(parents=True)
    rng, paths = np.random.default_rng(0), sorted(photos.glob("*.jpg"))[:count]
    for first, path in enumerate(paths):
        photo = cv2.imread(str(path))
        height, width = (int(0.7 * side) for side in photo.shape[:2])
        for number in range(first, count, len(paths)):
            y, x = rng.integers(np.array(photo.shape[:2]) - (height, width))
            crop = photo[y : y + height, x : x + width][:, :: rng.choice([-1, 1])]
            cv2.imwrite(str(folder / f"{rng.integers(10**9):09d}-{number}.jpg"), crop)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=Path, default=SHARED / "voc2007" / "JPEGImages")
    parser.add_argument("--sizes", type=int, nargs="+", default=[2000, 20000])
    parser.add_argument("--workers", type=int, nargs="+", default=[2])
    parser.add_argument("settings", nargs="*", help="options of `coloc run`, after --")
    options = parser.parse_args()
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as scratch:
            images = write_crops(options.photos, Path(scratch, "class"), size)
            for workers in options.workers:
                where = "--out", f"{scratch}/{workers}", "--workers", workers
                cost = coloc("run", images, *where, *options.settings)
                print(f"{size:,} images on {workers}: {cost}", flush=True)


if __name__ == "__main__":
    main()
