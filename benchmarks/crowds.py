"""Tiny objects in huge photos: 500 drawn rings of 12 pixels in each, and one image as the example.

python -m benchmarks.crowds --out runs [--megapixels 50]
"""

import argparse
import csv
from pathlib import Path

import cv2
import numpy as np

from benchmarks.measure import coloc
from coloc_dist import evaluate

IMAGES, OBJECTS, RADIUS = 3, 500, 6


def draw(path: Path, megapixels: float, seed: int) -> list[list]:
    """Squares of the same size and colour lie among the rings. Returns the rows of the truth."""
    rng, height = np.random.default_rng(seed), round((megapixels * 0.75e6) ** 0.5)
    size = height * 4 // 3, height
    ground = rng.normal([70, 110, 90], 18, (height // 40, height // 30, 3)).astype(np.uint8)
    image, rows = cv2.resize(ground, size, interpolation=cv2.INTER_CUBIC), []
    for index, (x, y) in enumerate(
        rng.integers(10, np.subtract(size, 10), (2 * OBJECTS, 2)).tolist()
    ):
        box = x - RADIUS, y - RADIUS, x + RADIUS + 1, y + RADIUS + 1
        if index % 2:
            cv2.rectangle(image, box[:2], box[2:], (220, 220, 230), -1)
        else:
            cv2.circle(image, (x, y), RADIUS, (220, 220, 230), -1, cv2.LINE_AA)
            cv2.circle(image, (x, y), RADIUS // 2, (40, 40, 160), -1, cv2.LINE_AA)
            rows.append([path.name, "ring", *box])
    cv2.imwrite(str(path), image)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="a new folder")
    parser.add_argument("--megapixels", type=float, default=50)
    options = parser.parse_args()
    (folder := options.out / "images" / "ring").mkdir(parents=True)
    truth = [draw(folder / f"{seed}.jpg", options.megapixels, seed) for seed in range(IMAGES)]
    for name, parts in ("examples", truth[:1]), ("truth", truth):
        with (options.out / f"{name}.csv").open("w", newline="") as file:
            rows = (row for part in parts for row in part)
            csv.writer(file).writerows([["path", "label", "x0", "y0", "x1", "y1"], *rows])
    run = options.out / "run"
    print(coloc("run", folder, "--out", run, "--examples", options.out / "examples.csv"))
    figures = evaluate(run, options.out / "truth.csv").mean
    print(*(f"{name} {figures[name]:.1f}" for name in ("recall_all", "ap50_all", "ap75_all")))


if __name__ == "__main__":
    main()
