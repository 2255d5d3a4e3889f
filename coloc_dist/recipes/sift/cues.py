"""What objectness knows of a window: saliency, colour contrast, edges, straddling and shape."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from coloc_dist.boxes import size_within
from coloc_dist.kernels import kernel
from coloc_dist.recipes.sift import maps
from coloc_dist.recipes.sift.maps import COLOURS
from coloc_dist.recipes.sift.saliency import barrier_saliency, rarity, spectral_residual
from coloc_dist.recipes.sift.superpixels import superpixels

SIDE = 128  # pixels at which cues are measured; more finds smaller objects, slower
# Grey is 0, and hue counts double: shading changes lightness within an object, but not hue.
CENTRED_LAB = np.array([[1, 0, 0, 0], [0, 2, 0, -256], [0, 0, 2, -256]], np.float32)
MOSTLY = 0.7  # of a superpixel, for a window to hold it; higher ignores more that stick out
STRIP = 0.2  # of a window's side: the depth of the strips that line it, inside and out

# In fractions of a window: all of it, its middle, four strips inside and the same four outside.
_S, _T = STRIP, 1 - STRIP
PARTS = np.array(
    [
        *[(0, 0, 1, 1), (_S, _S, _T, _T)],
        *[(0, 0, _S, 1), (0, 0, 1, _S), (_T, 0, 1, 1), (0, _T, 1, 1)],
        *[(-_S, 0, 0, 1), (0, -_S, 1, 0), (1, 0, 1 + _S, 1), (0, 1, 1, 1 + _S)],
    ],
    np.float32,
)
COMPARED = np.array([0, 1, 1, 1, 1, 1, 2, 3, 4, 5])  # for each part, the next one inward


@dataclass(frozen=True)
class Cues:
    """One image, prepared so that a window of any size is described in constant time."""

    sums: NDArray
    """`(height + 1, width + 1, COLOURS + maps)`: integral images."""
    segments: list[NDArray]
    """For each segmentation, `(segments, 5)`: a box and an area, in fractions of the image."""
    saliency: NDArray
    """`(height, width)` in [0, 1]."""

    @classmethod
    def of(cls, image: NDArray) -> Self:
        fine = shrink(image, 2 * SIDE)
        lab = to_lab(shrink(fine, SIDE))
        height, width, _ = lab.shape
        smooth = cv2.GaussianBlur(lab, (3, 3), 0.6)
        segmentations = superpixels(smooth)
        colours = maps.quantised_colours(smooth)
        saliency = barrier_saliency(smooth)
        residuals = (
            spectral_residual(lab[..., 0], max(4, max(height, width) // n)) for n in (2, 4)
        )
        planes = [
            *map(maps.relative, [saliency, rarity(colours, COLOURS), *residuals]),
            *maps.colour_maps(lab),
            *maps.edge_maps(lab),
            *maps.texture_maps(cv2.cvtColor(fine, cv2.COLOR_RGB2GRAY), (width, height)),
            *maps.segment_maps(segmentations),
        ]
        segments = [segments for _, segments in segmentations]
        return cls(integrals(colours, np.array(planes)), segments, saliency)

    def describe(self, windows: NDArray) -> NDArray:
        """`(windows, cues)` for float32 windows in fractions of the image."""
        height, width = self.saliency.shape
        size = windows[:, 2:] - windows[:, :2]
        return np.hstack(
            [
                part_cues(self.sums, windows),
                *(straddling(segments, windows) for segments in self.segments),
                windows,
                np.log(size),
                np.log(size[:, :1] * width / (size[:, 1:] * height)),
            ]
        )


def to_lab(image: NDArray) -> NDArray:
    return cv2.transform(cv2.cvtColor(image, cv2.COLOR_RGB2Lab).astype(np.float32), CENTRED_LAB)


def shrink(image: NDArray, side: int) -> NDArray:
    """The image, reduced if need be so that neither side is longer than `side`."""
    height, width = image.shape[:2]
    scale = side / max(height, width)
    if scale >= 1:
        return image
    # Down to a half, the faster filter still sees every pixel.
    method = cv2.INTER_AREA if scale < 0.5 else cv2.INTER_LINEAR
    return cv2.resize(image, size_within(width, height, side), interpolation=method)


@kernel()
def integrals(colours: NDArray, planes: NDArray) -> NDArray:
    """The integral image of each colour's count, then of each of `(maps, height, width)`."""
    count, height, width = planes.shape
    sums = np.zeros((height + 1, width + 1, COLOURS + count), np.float32)
    for y in range(height):
        row = np.zeros(COLOURS + count, np.float32)
        for x in range(width):
            row[colours[y, x]] += 1
            for c in range(count):
                row[COLOURS + c] += planes[c, y, x]
            above, here = sums[y, x + 1], sums[y + 1, x + 1]
            for c in range(len(row)):
                here[c] = above[c] + row[c]
    return sums


@kernel(fastmath=True, error_model="numpy")
def part_cues(sums: NDArray, windows: NDArray) -> NDArray:
    """For each of `PARTS`: the root of each map's mean, and two χ² contrasts of colour.

    The contrasts are with the whole window and with the next part inward.
    """
    height, width, channels = sums.shape[0] - 1, sums.shape[1] - 1, sums.shape[2]
    count = channels - COLOURS
    cues = np.empty((len(windows), len(PARTS), count + 2), np.float32)
    means = np.empty((len(PARTS), channels), np.float32)
    for i in range(len(windows)):
        x, y = windows[i, 0] * width, windows[i, 1] * height
        w, h = windows[i, 2] * width - x, windows[i, 3] * height - y
        for r in range(len(PARTS)):
            x0 = min(max(int(x + PARTS[r, 0] * w + 0.5), 0), width)
            y0 = min(max(int(y + PARTS[r, 1] * h + 0.5), 0), height)
            x1 = min(max(int(x + PARTS[r, 2] * w + 0.5), 0), width)
            y1 = min(max(int(y + PARTS[r, 3] * h + 0.5), 0), height)
            share = np.float32(1 / max((x1 - x0) * (y1 - y0), 1))
            for c in range(channels):
                total = sums[y1, x1, c] - sums[y0, x1, c] - sums[y1, x0, c] + sums[y0, x0, c]
                means[r, c] = max(total, np.float32(0)) * share
        for r in range(len(PARTS)):
            for c in range(count):
                cues[i, r, c] = np.sqrt(means[r, COLOURS + c])
            for column, other in ((count, 0), (count + 1, COMPARED[r])):
                contrast = np.float32(0)
                for c in range(COLOURS):
                    a, b = means[r, c], means[other, c]
                    contrast += (a - b) * (a - b) / (a + b + np.float32(1e-6))
                cues[i, r, column] = contrast
    return cues.reshape(len(windows), len(PARTS) * (count + 2))


@kernel(fastmath=True, error_model="numpy")
def straddling(segments: NDArray, windows: NDArray) -> NDArray:
    """How superpixels, each spread evenly over its box, lie across each window.

    The columns are the straddled share of the window (Alexe et al., 2012), the share that whole
    segments fill, and how far each side is from the box of the segments that lie mostly inside.
    """
    zero, one = np.float32(0), np.float32(1)
    x0, y0, x1, y1 = [np.ascontiguousarray(windows[:, side]) for side in range(4)]
    left, top, right, bottom = x1.copy(), y1.copy(), x0.copy(), y0.copy()
    straddled, filled = np.zeros_like(x0), np.zeros_like(x0)
    for s in range(len(segments)):
        u0, v0, u1, v1 = segments[s, 0], segments[s, 1], segments[s, 2], segments[s, 3]
        share, density = segments[s, 4], one / ((u1 - u0) * (v1 - v0))
        for i in range(len(x0)):  # without branches, so that it takes several windows at a time
            across = max(min(x1[i], u1) - max(x0[i], u0), zero)
            inside = across * max(min(y1[i], v1) - max(y0[i], v0), zero) * density
            straddled[i] += min(inside, one - inside) * share
            held = np.float32(inside > np.float32(MOSTLY))
            filled[i] += held * share
            far = one - held  # beyond any side
            left[i], top[i] = min(left[i], u0 + far), min(top[i], v0 + far)
            right[i], bottom[i] = max(right[i], u1 - far), max(bottom[i], v1 - far)
    w, h, any_held = x1 - x0, y1 - y0, (filled > 0).astype(np.float32)
    gaps = np.stack(((left - x0) / w, (top - y0) / h, (right - x1) / w, (bottom - y1) / h))
    return np.vstack((np.stack((straddled, filled)) / (w * h), gaps * any_held)).T
