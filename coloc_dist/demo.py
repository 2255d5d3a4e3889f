"""Drawn scenes with a known common object, for `coloc demo`, tests and benchmarks."""

import csv
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from coloc_dist.errors import ColocError

SPRITE = 160
MARKER = "demo-truth.csv"


def _ladybird(canvas: NDArray) -> None:
    cv2.circle(canvas, (80, 34), 32, (25, 25, 25, 255), -1)
    cv2.ellipse(canvas, (80, 94), (78, 65), 0, 0, 360, (215, 35, 30, 255), -1)
    cv2.line(canvas, (80, 30), (80, 158), (25, 25, 25, 255), 4)
    for x, y in [(22, 88), (52, 62), (56, 102), (42, 128)]:
        for side in (x, SPRITE - x):
            cv2.circle(canvas, (side, y), 11, (25, 25, 25, 255), -1)


def _house(canvas: NDArray) -> None:
    cv2.rectangle(canvas, (10, 56), (150, 159), (245, 225, 170, 255), -1)
    cv2.fillPoly(canvas, [np.array([(0, 58), (40, 0), (120, 0), (159, 58)])], (130, 45, 35, 255))
    for x in (20, 65, 110):
        for y in (70, 116):
            cv2.rectangle(canvas, (x, y), (x + 30, y + 32), (35, 65, 125, 255), -1)
            cv2.drawMarker(canvas, (x + 15, y + 16), (255, 255, 255, 255), cv2.MARKER_CROSS, 30, 3)


def _fish(canvas: NDArray) -> None:
    cv2.fillPoly(canvas, [np.array([(105, 80), (159, 15), (159, 145)])], (235, 95, 10, 255))
    cv2.ellipse(canvas, (66, 80), (66, 78), 0, 0, 360, (255, 150, 15, 255), -1)
    for x, reach in [(46, 72), (68, 76), (90, 70), (112, 54)]:
        cv2.line(canvas, (x, 80 - reach), (x, 80 + reach), (30, 30, 60, 255), 8)
    cv2.circle(canvas, (24, 64), 10, (255, 255, 255, 255), -1)
    cv2.circle(canvas, (23, 64), 5, (0, 0, 0, 255), -1)


OBJECTS: dict[str, Callable[[NDArray], None]] = {
    "fish": _fish,
    "house": _house,
    "ladybird": _ladybird,
}


def scenery(rng: np.random.Generator, width: int = 320, height: int = 240) -> NDArray:
    """Soft colours, with a few plain shapes that could be taken for the object."""
    wash = rng.integers(90, 200, 3) + rng.integers(-30, 30, (3, 4, 3))
    image = cv2.resize(wash.astype(np.uint8), (width, height), interpolation=cv2.INTER_CUBIC)
    for _ in range(3):
        centre = rng.uniform(0, 1, 2) * (width, height)
        corners = centre + rng.normal(0, 0.1 * height, (rng.integers(3, 7), 2))
        colour = rng.integers(50, 230, 3).tolist()
        cv2.fillConvexPoly(image, cv2.convexHull(corners.astype(np.int32)), colour, cv2.LINE_AA)
    return image


def paste(image: NDArray, label: str, box: tuple[int, int, int, int]) -> NDArray:
    """A copy of the image, with the object filling the box."""
    x0, y0, x1, y1 = box
    sprite = np.zeros((SPRITE, SPRITE, 4), np.uint8)
    OBJECTS[label](sprite)
    scaled = cv2.resize(sprite, (x1 - x0, y1 - y0), interpolation=cv2.INTER_AREA)
    image = image.copy()
    behind = image[y0:y1, x0:x1] * (1 - scaled[..., 3:] / 255)
    image[y0:y1, x0:x1] = np.minimum(behind + scaled[..., :3], 255)
    return image


def scene(
    label: str, rng: np.random.Generator, width: int = 320, height: int = 240
) -> tuple[NDArray, tuple[int, int, int, int]]:
    """An RGB image with the object somewhere in it, and the object's box."""
    side = rng.uniform(0.35, 0.6) * min(width, height)
    w, h = min(int(side * rng.uniform(1, 1.25)), width), int(side)
    x, y = int(rng.integers(width - w + 1)), int(rng.integers(height - h + 1))
    box = x, y, x + w, y + h
    return paste(scenery(rng, width, height), label, box), box


def write_demo(folder: Path, images: int = 12) -> tuple[Path, Path]:
    """Write a folder of class folders and its true boxes, unless there, and return their paths."""
    pictures, truth = folder / "images", folder / MARKER
    if folder.exists() and any(folder.iterdir()) and not truth.exists():
        raise ColocError(f"{folder} is in use for something else. Give --out a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    with truth.open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["path", "label", "x0", "y0", "x1", "y1"])
        for label in OBJECTS:
            (pictures / label).mkdir(parents=True, exist_ok=True)
            for number in range(images):
                image, box = scene(label, rng)
                path = pictures / label / f"{number:02d}.png"
                if not path.exists():
                    path.write_bytes(cv2.imencode(".png", image[..., ::-1])[1].tobytes())
                rows.writerow([f"images/{label}/{path.name}", label, *box])
    return pictures, truth
