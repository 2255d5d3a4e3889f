"""Maps of what stands out in one image."""

import cv2
import numpy as np
from numpy.typing import NDArray

from coloc_dist.boxes import Boxes
from coloc_dist.kernels import kernel
from coloc_dist.recipes.sift.components import components

SWEEPS = 3  # raster scans of the barrier transform; more change little
BLOB_LEVELS = (0.25, 0.5)  # shares of a map's peak at which its blobs are outlined
MAX_BLOBS = 32  # the heaviest at each level; a noisy map has thousands


def blobs(weights: NDArray) -> Boxes:
    """At least one box of a map's bright components, each scored by its share of the map."""
    parts = []
    for level in BLOB_LEVELS:
        found = components(weights >= level * weights.max())
        mass = np.bincount(found.labels.ravel(), weights.ravel() + 1e-9)
        heaviest = np.argsort(-mass[1:], kind="stable")[:MAX_BLOBS]
        parts.append(Boxes.of(found.xyxy, mass[1:] / mass.sum())[heaviest])
    return Boxes.concatenate(parts)[:]  # as the boxes of one image


def spectral_residual(lightness: NDArray, side: int) -> NDArray:
    """What the image's smooth spectrum does not explain, at one scale (Hou and Zhang, 2007)."""
    small = cv2.resize(lightness, (side, side), interpolation=cv2.INTER_AREA)
    spectrum = cv2.dft(small, flags=cv2.DFT_COMPLEX_OUTPUT)
    amplitude = np.hypot(spectrum[..., 0], spectrum[..., 1]) + 1
    expected = np.exp(cv2.blur(np.log(amplitude), (3, 3)))
    residual = cv2.idft(spectrum / expected[..., None], flags=cv2.DFT_REAL_OUTPUT)
    return cv2.resize(cv2.blur(residual**2, (3, 3)), lightness.shape[::-1])


def rarity(colours: NDArray, count: int) -> NDArray:
    """How much more common each pixel's quantised colour is in the image than along its border."""
    band = 1 + min(colours.shape) // 12
    everywhere = np.bincount(colours.ravel(), minlength=count)
    border = everywhere - np.bincount(colours[band:-band, band:-band].ravel(), minlength=count)
    share = everywhere / everywhere.sum()
    return (share / (share + 3 * border / border.sum() + 1e-9)).astype(np.float32)[colours]


def barrier_saliency(lab: NDArray) -> NDArray:
    """Each pixel's minimum barrier distance to the image's border, scaled to [0, 1]."""
    distance = barrier(lab)
    return distance / (distance.max() + 1e-6)


@kernel(fastmath=True)
def barrier(lab: NDArray) -> NDArray:
    """The least range of colour on any path to the border, summed over channels.

    This is the raster-scan minimum barrier distance of Zhang et al., 2015.
    """
    height, width, _ = lab.shape
    low, high = lab.copy(), lab.copy()
    distance = np.zeros((height, width), np.float32)
    for sweep in range(SWEEPS):
        back = 1 if sweep % 2 else -1
        for row in range(1, height - 1):
            y = height - 1 - row if sweep % 2 else row
            for column in range(1, width - 1):
                x = width - 1 - column if sweep % 2 else column
                if sweep == 0:
                    distance[y, x] = np.inf
                for v, u in ((y + back, x), (y, x + back)):
                    cost = np.float32(0)
                    for c in range(3):
                        cost += max(high[v, u, c], lab[y, x, c]) - min(low[v, u, c], lab[y, x, c])
                    if cost < distance[y, x]:
                        distance[y, x] = cost
                        for c in range(3):
                            high[y, x, c] = max(high[v, u, c], lab[y, x, c])
                            low[y, x, c] = min(low[v, u, c], lab[y, x, c])
    return distance
