"""The training views: whole photos, crops at any scale, mosaics and drawings, with their boxes."""

import csv
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator, default_rng
from numpy.typing import NDArray

from coloc_dist.boxes import area
from coloc_dist.recipes.dino.backbone.patches import PATCH
from coloc_dist.recipes.dino.extract import extract
from coloc_dist.recipes.interface import Arrays
from coloc_dist.settings import Settings
from jobs.box_head.drawings import log_uniform, scene

# Rows and columns, with their shares. They are few, so that views can be batched.
GRIDS = {(15, 20): 0.36, (20, 15): 0.12, (17, 17): 0.2, (14, 14): 0.24, (9, 12): 0.08}
MIN_VISIBLE = 0.2  # of a box that a crop cuts, for it to count
FAMILY_SCENES = 5
FAMILIES, SMALL_FAMILIES = 1200, 900  # of drawings; the rest have larger objects


@dataclass(frozen=True)
class View:
    arrays: Arrays
    boxes: NDArray
    """In fractions of the view."""
    labels: NDArray
    source: str
    """Views of one photo share it."""


@dataclass(frozen=True)
class Corpus:
    """A folder with `images/`, and `boxes.csv` whose columns are path, label, x0, y0, x1, y1."""

    folder: Path

    @property
    def photos(self) -> dict[str, tuple[NDArray, NDArray]]:
        """Each photo's boxes in pixels, and their labels."""
        return _read_boxes(self.folder / "boxes.csv")

    def pixels(self, name: str) -> NDArray:
        return cv2.imread(str(self.folder / "images" / name), cv2.IMREAD_COLOR_RGB)

    def texture(self, rng: Generator, of_object: bool) -> NDArray:
        name = list(self.photos)[rng.integers(len(self.photos))]
        pixels, boxes = self.pixels(name), self.photos[name][0]
        x0, y0, x1, y1 = rng.choice(boxes).astype(int).clip(0)
        if not of_object or min(pixels[y0:y1, x0:x1].shape[:2]) < 8:
            side = int(min(pixels.shape[:2]) * log_uniform(rng, 0.15, 1))
            y0, x0 = rng.integers(0, np.array(pixels.shape[:2]) - side + 1)
            x1, y1 = x0 + side, y0 + side
        return pixels[y0:y1, x0:x1]


@cache
def _read_boxes(table: Path) -> dict[str, tuple[NDArray, NDArray]]:
    rows = defaultdict(list)
    with table.open(newline="") as file:
        for path, *row in list(csv.reader(file))[1:]:
            rows[path].append(row)
    return {
        path: (np.array(own)[:, 1:].astype(float), np.array(own)[:, 0])
        for path, own in rows.items()
    }


def photo_views(corpus: Corpus, index: int) -> list[View]:
    """The whole photo, two crops and, for every third photo, a mosaic of one of its classes."""
    rng, name = default_rng([1, index]), list(corpus.photos)[index]
    pixels, (boxes, labels) = corpus.pixels(name), corpus.photos[name]
    views = [_view(pixels, boxes, labels, _nearest_grid(pixels), name)]
    for _ in range(2):
        grid, label = _grid(rng), rng.choice(np.unique(labels))
        crop, moved = _crop(pixels, boxes, rng.choice(boxes[labels == label]), grid, rng)
        views.append(_view(*_augment(crop, moved, rng), labels, grid, name))
    if index % 3 == 0:
        views.append(_mosaic(corpus, rng.choice(np.unique(labels)), rng, name))
    return views


def altered_views(corpus: Corpus, index: int) -> list[View]:
    """Most of the photo, and one object: cut out exactly or not, and often at a low resolution."""
    rng, name = default_rng([3, index]), list(corpus.photos)[index]
    pixels, (boxes, labels) = corpus.pixels(name), corpus.photos[name]
    size = np.array(pixels.shape[1::-1])
    x0, y0, x1, y1 = (np.tile(size, 2) * abs([0, 0, 1, 1] - 0.2 * rng.random(4) ** 2)).astype(int)
    parts = [(pixels[y0:y1, x0:x1], boxes - [x0, y0, x0, y0])]
    target = rng.choice(boxes[labels == rng.choice(np.unique(labels))])
    if rng.random() < 0.3 and min(target[2:] - target[:2]) > 40:
        x0, y0, x1, y1 = target.astype(int).clip(0)
        part, moved = pixels[y0:y1, x0:x1], boxes - [x0, y0, x0, y0]
    else:
        part, moved = _crop(pixels, boxes, target, _grid(rng), rng)
    if rng.random() < 0.3:
        shrink = min(log_uniform(rng, 48, 160) / min(part.shape[:2]), 1)
        small = cv2.resize(part, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
        part = cv2.resize(small, part.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    parts = [_augment(*it, rng) for it in (*parts, (part, moved))]
    return [_view(part, moved, labels, _nearest_grid(part), name) for part, moved in parts]


def drawn_views(corpus: Corpus, family: int) -> list[View]:
    rng, views = default_rng([2, family]), []
    for number in range(FAMILY_SCENES):
        grid = _grid(rng)
        pixels, boxes, kinds = scene(
            family, family >= SMALL_FAMILIES, rng, _size(grid), corpus.texture
        )
        labels = np.array([f"drawn {family} {kind}" for kind in kinds], str)
        views.append(_view(pixels, boxes, labels, grid, f"drawn {family} {number}"))
    return views


def _grid(rng: Generator) -> tuple[int, int]:
    return list(GRIDS)[rng.choice(len(GRIDS), p=list(GRIDS.values()))]


def _nearest_grid(pixels: NDArray) -> tuple[int, int]:
    height, width = pixels.shape[:2]
    return min(list(GRIDS)[:3], key=lambda it: abs(np.log(it[0] / it[1] * width / height)))


def _size(grid: tuple[int, int]) -> tuple[int, int]:
    return grid[1] * PATCH, grid[0] * PATCH


def _crop(
    pixels: NDArray, boxes: NDArray, target: NDArray, grid: tuple[int, int], rng: Generator
) -> tuple[NDArray, NDArray]:
    """A window in which `target` spans from two patches to nearly all of them."""
    whole, shape = np.array(pixels.shape[1::-1]), np.array(grid[::-1])
    step = area(target) ** 0.5 / log_uniform(rng, 2, 0.9 * shape.prod() ** 0.5)
    size = max(step, PATCH / 3) * shape * np.exp(rng.normal(0, 0.08, 2))
    size = np.maximum(size / max((size / whole).max(), 1), 1).astype(int)
    ends = np.sort([target[:2], target[2:] - size], axis=0)
    x, y = np.clip(rng.uniform(*ends), 0, whole - size).astype(int)
    crop = pixels[y : y + size[1], x : x + size[0]]
    resized = cv2.resize(crop, _size(grid), interpolation=cv2.INTER_AREA if step > PATCH else 2)
    return resized, (boxes - [x, y, x, y]) * np.tile(_size(grid) / size, 2)


def _augment(pixels: NDArray, boxes: NDArray, rng: Generator) -> tuple[NDArray, NDArray]:
    height, width = pixels.shape[:2]
    if rng.random() < 0.6:
        pixels, boxes = pixels[:, ::-1], boxes[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [width, 0] * 2
    if rng.random() < 0.08:
        pixels, boxes = pixels[::-1], boxes[:, [0, 3, 2, 1]] * [1, -1, 1, -1] + [0, height] * 2
    if rng.random() < 0.08 and height == width:
        pixels, boxes = pixels.swapaxes(0, 1), boxes[:, [1, 0, 3, 2]]
    if rng.random() < 0.15:
        pixels = pixels[..., [rng.integers(3)] * 3]
    if rng.random() < 0.05:
        pixels = 255 - pixels
    gamma = np.exp(rng.normal(0, 0.2) + rng.normal(0, 0.05, 3))
    return (255 * (pixels / 255) ** gamma).astype(np.uint8), boxes


def _mosaic(corpus: Corpus, label: str, rng: Generator, source: str) -> View:
    names = [name for name, (_, labels) in corpus.photos.items() if label in labels]
    across, grid = rng.choice([2, 3]), (17, 17)
    width, height = _size(grid)
    parts, found, named = [], [], []
    for cell in range(across**2):
        name = names[rng.integers(len(names))]
        boxes, labels = corpus.photos[name]
        target = rng.choice(boxes[labels == label])
        part, moved = _crop(corpus.pixels(name), boxes, target, grid, rng)
        moved, kept = _visible(moved / ([width, height] * 2))
        parts.append(part)
        found.append((moved[kept] + [cell % across, cell // across] * 2) * ([width, height] * 2))
        named.append(labels[kept])
    pixels = np.vstack([np.hstack(parts[row * across :][:across]) for row in range(across)])
    return _view(pixels, np.concatenate(found), np.concatenate(named), grid, source)


def _visible(boxes: NDArray) -> tuple[NDArray, NDArray]:
    clipped = boxes.clip(0, 1)
    return clipped, area(clipped) > MIN_VISIBLE * area(boxes)


def _view(
    pixels: NDArray, boxes: NDArray, labels: NDArray, grid: tuple[int, int], source: str
) -> View:
    boxes, kept = _visible(boxes / np.tile(pixels.shape[1::-1], 2))
    pixels = cv2.resize(pixels, _size(grid), interpolation=cv2.INTER_AREA)
    arrays = extract(pixels, Settings.of(patches=grid[0] * grid[1]))
    return View(arrays, boxes[kept].astype(np.float32), labels[kept], source)
