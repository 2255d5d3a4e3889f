"""The per-pixel evidence that objectness averages over windows. No map is negative."""

import cv2
import numpy as np
from numpy.typing import NDArray

from coloc_dist.recipes.sift.superpixels import Segmentation

COLOURS = 27  # low, middle and high in each of L, a and b


def relative(values: NDArray) -> NDArray:
    """A map in units of its mean."""
    return values * (1 / (cv2.mean(values)[0] + 1e-3))


def quantised_colours(lab: NDArray) -> NDArray:
    """Each pixel's number among `COLOURS`, cut by the image's own mean and spread."""
    mean, spread = (value.ravel() for value in cv2.meanStdDev(lab))
    standardise: NDArray = np.column_stack([np.eye(3), -mean]) / (spread[:, None] + 4)
    levels = np.rint(cv2.transform(lab, standardise)).clip(-1, 1)
    return (levels @ np.array([9, 3, 1], np.float32) + COLOURS // 2).astype(np.intp)


def colour_maps(lab: NDArray) -> list[NDArray]:
    """Lightness, red, green, yellow and blue: foliage and sky are seldom the object."""
    lightness, a, b = cv2.split(lab)
    return [relative(lightness), *(np.maximum(hue, 0) for hue in (a, -a, b, -b))]


def edge_maps(lab: NDArray) -> list[NDArray]:
    """Edges by direction, the strongest ones, those that stand alone, and those of hue."""
    dx, dy = (cv2.split(np.abs(cv2.Sobel(lab, -1, d, 1 - d))) for d in (1, 0))
    hue_x, hue_y = dx[1] + dx[2], dy[1] + dy[2]
    across, down = dx[0] + hue_x, dy[0] + hue_y
    edges = across + down
    strong = np.maximum(relative(edges) - 2, 0)
    alone = np.maximum(edges / (cv2.blur(edges, (9, 9)) + 20) - 1, 0) ** 2
    return [relative(across), relative(down), relative(strong), alone, hue_x + hue_y]


def texture_maps(grey: NDArray, size: tuple[int, int]) -> list[NDArray]:
    """Sharpness, lines, corners, straightness and slant, from a finer image than the maps."""
    dx, dy = cv2.Sobel(grey, cv2.CV_32F, 1, 0), cv2.Sobel(grey, cv2.CV_32F, 0, 1)
    fine = [np.abs(cv2.Laplacian(grey, cv2.CV_32F)), dx * dx, dy * dy, 2 * dx * dy]
    sharpness, *tensor = (cv2.resize(each, size) for each in fine)
    xx, yy, xy = (cv2.GaussianBlur(each, (7, 7), 1.5) for each in tensor)
    energy, lines = xx + yy, np.sqrt((xx - yy) ** 2 + xy**2)
    corners = np.maximum(energy - lines, 0)
    energy += 100  # so that a flat area has no direction
    shapes = [np.sqrt(lines), np.sqrt(corners), (lines / energy) ** 2, np.abs(xy) / energy]
    return [relative(sharpness), *shapes]


def segment_maps(segmentations: list[Segmentation]) -> list[NDArray]:
    """Which superpixels stay clear of the border, how wide they are, and where large ones meet."""
    maps = []
    for labels, segments in segmentations[:-1]:
        clear = (segments[:, :2] > 0).all(axis=1) & (segments[:, 2:4] < 1).all(axis=1)
        widths = (segments[:, 2] - segments[:, 0]) ** 2
        maps += [clear.astype(np.float32).take(labels), widths.take(labels)]
    outlines = np.zeros_like(maps[0])
    for labels, _ in segmentations[1:]:
        outlines[:, 1:] += labels[:, 1:] != labels[:, :-1]
        outlines[1:] += labels[1:] != labels[:-1]
    return [*maps, relative(outlines)]
