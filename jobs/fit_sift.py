"""Fit the `sift` recipe's package data on generic photos in YOLO layout.

    python -m jobs.fit_sift ../shared/data/generic

The boxes train the objectness network. Their classes are never read.
"""

import argparse
from itertools import chain, pairwise
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.special import expit

from coloc_dist.boxes import Boxes, area, iou
from coloc_dist.recipes.sift.cues import Cues
from coloc_dist.recipes.sift.descriptors import dense_sift
from coloc_dist.recipes.sift.objectness import sides, sliding_windows
from coloc_dist.recipes.sift.pooling import CELLS, pyramids
from coloc_dist.recipes.sift.weights import PATH
from coloc_dist.recipes.sift.words import Codebook

AXES, BRANCHES, LEAVES = 32, 25, 40
PROJECTION_AXES = 32
CROPS, COLLAGES = 20, 3  # views of each photo
NEAR, SLIDING = 48, 80  # windows of each view: around its objects, and anywhere
HIDDEN = (128, 64)
EPOCHS, BATCH, RATE, DECAY = 4, 512, 3e-3, 0.05

Photo = tuple[NDArray, NDArray]  # pixels, and boxes in fractions of them


def read_photos(folder: Path) -> list[Photo]:
    photos = []
    for path in sorted((folder / "images").rglob("*.jpg")):
        labels = (folder / "labels" / path.relative_to(folder / "images")).with_suffix(".txt")
        rows = np.array(labels.read_text().split() if labels.exists() else [], float).reshape(-1, 5)
        centre, half = rows[:, 1:3], rows[:, 3:] / 2
        pixels = np.asarray(Image.open(path).convert("RGB"))
        photos.append((pixels, np.hstack([centre - half, centre + half]).clip(0, 1)))
    return photos


def principal_axes(points: NDArray, count: int) -> NDArray:
    return np.linalg.eigh(np.cov(points.T))[1][:, : -count - 1 : -1].astype(np.float32)


def k_means(points: NDArray, count: int) -> tuple[NDArray, NDArray]:
    cv2.setRNGSeed(0)
    stop = (cv2.TERM_CRITERIA_MAX_ITER, 20, 0)
    _, labels, centres = cv2.kmeans(points, count, None, stop, 1, cv2.KMEANS_PP_CENTERS)
    return labels.ravel(), centres


def fit_codebook(photos: list[Photo], rng: np.random.Generator) -> Codebook:
    sample = np.vstack(
        [rng.choice(dense_sift(pixels, 4).reshape(-1, 128), 600) for pixels, _ in photos]
    )
    axes = principal_axes(sample, AXES)
    points = sample @ axes
    labels, branches = k_means(points, BRANCHES)
    leaves = [k_means(points[labels == branch], LEAVES)[1] for branch in range(BRANCHES)]
    return Codebook(axes, branches, np.stack(leaves))


def fit_projection(photos: list[Photo], codebook: Codebook, rng: np.random.Generator) -> NDArray:
    """Whitened principal axes of word shares, under the χ² metric and less the mean share."""
    maps = [codebook.quantise(dense_sift(pixels, 4)) for pixels, _ in photos]
    windows = [Boxes.of(pick(sliding_windows(40, 40), 8, rng), np.ones(8)) for _ in photos]
    size = BRANCHES * LEAVES
    shares = CELLS * pyramids(maps, Boxes.concatenate(windows), size)[:, 1:].reshape(-1, size)
    mean = shares.mean(axis=0)
    metric = (mean + 1e-4) ** -0.5
    projection = metric[:, None] * principal_axes(shares * metric, PROJECTION_AXES)
    return (projection - mean @ projection) / (shares @ projection).std(axis=0)


def crop(photo: Photo, rng: np.random.Generator) -> Photo:
    """A crop around one object, as someone who meant to show it might take."""
    pixels, boxes = photo
    subject = pick(boxes, 1, rng)[0]
    size = np.maximum(np.sqrt(area(subject)), 0.25)
    margins = rng.uniform(0, 1, 4) * rng.uniform(0, 3) * size * [-1, -1, 1, 1]
    unit = np.tile(pixels.shape[1::-1], 2)
    x0, y0, x1, y1 = corners = ((subject + margins).clip(0, 1) * unit + [0, 0, 1, 1]).astype(int)
    boxes = (boxes * unit - corners[[0, 1, 0, 1]]) / sides(corners[None])
    return pixels[y0:y1, x0:x1], boxes.clip(0, 1)[area(boxes.clip(0, 1)) > 0.4 * area(boxes)]


def collage(photo: Photo, scenery: NDArray, rng: np.random.Generator) -> Photo:
    """A rounded cut of one object on a calm background, which cluttered photos seldom show."""
    pixels, boxes = photo
    unit = np.tile(pixels.shape[1::-1], 2)
    x0, y0, x1, y1 = (pick(boxes, 1, rng)[0] * unit + [0, 0, 1, 1]).astype(int)
    side = int(2 ** rng.uniform(0, 7))  # from one flat colour to a part of a scene
    top, left = (rng.integers(max(n - side, 1)) for n in scenery.shape[:2])
    canvas = cv2.resize(scenery[top : top + side, left : left + side], (256, 192))
    size = np.minimum(rng.uniform(0.15, 0.8) * 2 ** rng.uniform(-0.6, 0.6, 2), 0.95)
    w, h = (size * (256, 192)).astype(int)
    x, y = rng.integers(256 - w), rng.integers(192 - h)
    power = 2 ** rng.uniform(0, 2.5)  # from a diamond to nearly a rectangle
    across, down = (np.abs(np.linspace(-1, 1, n)) ** power for n in (w, h))
    mask = across + down[:, None] <= 1
    cut = cv2.resize(pixels[y0:y1, x0:x1], (w, h), interpolation=cv2.INTER_AREA)
    canvas[y : y + h, x : x + w][mask] = cut[mask]
    return canvas, np.array([[x, y, x + w, y + h]]) / [256, 192, 256, 192]


def vary(photo: Photo, rng: np.random.Generator) -> Photo:
    """The photo stretched, in other tones, and perhaps mirrored."""
    pixels, boxes = photo
    size = np.ceil(pixels.shape[1::-1] * 2 ** rng.uniform(-0.3, 0.3, 2)).astype(int)
    tones = 255 * np.linspace(0, 1, 256)[:, None] ** 2 ** rng.normal(rng.normal(0, 0.3), 0.08, 3)
    pixels = cv2.LUT(cv2.resize(pixels, size), tones.astype(np.uint8)[None])
    if rng.random() < 0.5:
        return cv2.flip(pixels, 1), boxes[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [1, 0, 1, 0]
    return pixels, boxes


def pick(boxes: NDArray, count: int, rng: np.random.Generator) -> NDArray:
    """Boxes drawn in proportion to their side."""
    weights = np.sqrt(area(boxes), dtype=float)
    return rng.choice(boxes, count, p=weights / weights.sum())


def training_windows(photo: Photo, rng: np.random.Generator) -> tuple[NDArray, NDArray]:
    """Windows' cues, and their targets: a score, then the shifts of four sides or NaN."""
    pixels, boxes = photo
    cues = Cues.of(pixels)
    near = pick(boxes, NEAR, rng)
    near += sides(near) * rng.normal(size=near.shape) * rng.uniform(0.03, 0.3, (NEAR, 1))
    windows = np.vstack(
        [near.clip(0, 1), pick(sliding_windows(*cues.saliency.shape), SLIDING, rng)]
    )
    windows = windows[sides(windows).min(axis=1) > 0.06].astype(np.float32)
    overlaps = iou(windows, boxes)
    prominence = (area(boxes) / area(boxes).max()) ** 0.25
    score = (np.clip((overlaps - 0.3) / 0.5, 0, 1) * prominence).max(axis=1)
    shifts = (boxes[overlaps.argmax(axis=1)] - windows) / sides(windows)
    shifts[overlaps.max(axis=1) < 0.35] = np.nan
    return cues.describe(windows), np.column_stack([score, shifts]).astype(np.float32)


def fit_network(cues: NDArray, targets: NDArray, rng: np.random.Generator) -> list[NDArray]:
    """AdamW on the logistic loss of the score plus the Huber loss of the shifts."""
    mean, spread = cues[::16].mean(axis=0), cues[::16].std(axis=0) + 1e-3
    layers = [
        rng.normal(0, rows**-0.5, (rows + 1, columns)).astype(np.float32)
        for rows, columns in pairwise([cues.shape[1], *HIDDEN, targets.shape[1]])
    ]
    moments = [np.zeros((2, *layer.shape), np.float32) for layer in layers]
    steps = EPOCHS * len(cues) // BATCH
    for step in range(steps):
        batch = rng.integers(len(cues), size=BATCH)
        inputs = [(cues[batch] - mean) / spread]
        for layer in layers[:-1]:
            inputs.append(np.maximum(inputs[-1] @ layer[:-1] + layer[-1], 0))
        output = inputs[-1] @ layers[-1][:-1] + layers[-1][-1]
        error = np.nan_to_num(np.clip(10 * (output - targets[batch]), -0.5, 0.5))
        error[:, 0] = expit(output[:, 0]) - targets[batch, 0]
        rate = RATE * min(step / 100, 1 - step / steps)
        for layer, values, (first, second) in reversed(
            [*zip(layers, inputs, moments, strict=True)]
        ):
            gradient = np.vstack([values.T @ error, error.sum(axis=0)])
            error = error @ layer[:-1].T * (values > 0)
            first += 0.1 * (gradient - first)
            second += 0.01 * (gradient**2 - second)
            layer -= rate * (first / (np.sqrt(second) + 1e-6) + DECAY * layer)
    layers[0][:-1] /= spread[:, None]  # so that the network takes cues as they come
    layers[0][-1] -= mean @ layers[0][:-1]
    return layers


def fit_objectness(photos: list[Photo], rng: np.random.Generator) -> list[NDArray]:
    boxed = [photo for photo in photos if len(photo[1])]
    crops = (crop(photo, rng) for photo in boxed * CROPS)
    collages = (
        collage(photo, photos[rng.integers(len(photos))][0], rng) for photo in boxed * COLLAGES
    )
    views = (vary(view, rng) for view in chain(crops, collages))
    cues, targets = zip(*(training_windows(view, rng) for view in views), strict=True)
    return fit_network(np.vstack(cues), np.vstack(targets), rng)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder with images/ and labels/")
    parser.add_argument("--to", type=Path, default=PATH)
    arguments = parser.parse_args()
    photos = read_photos(arguments.photos)
    if not any(len(boxes) for _, boxes in photos):
        parser.error(f"{arguments.photos} has no images/*.jpg with boxes in labels/*.txt")
    cv2.ipp.setUseIPP(False)  # as in a worker; its rounding depends on memory alignment
    rng = np.random.default_rng(0)
    codebook = fit_codebook(photos, rng)
    np.savez_compressed(
        arguments.to,
        axes=codebook.axes,
        branches=codebook.branches,
        leaves=codebook.leaves.astype(np.float16),
        topics=fit_projection(photos, codebook, rng).astype(np.float16),
        **{f"layer{i}": layer for i, layer in enumerate(fit_objectness(photos, rng))},
    )
    print(f"Fitted on {len(photos)} photos: {arguments.to}")


if __name__ == "__main__":
    main()
