"""What is stored of an image: a map of dense SIFT words, objectness windows, and saliency."""

import numpy as np
from numpy.typing import NDArray

from coloc_dist.nms import nms
from coloc_dist.recipes.interface import Arrays, Stored
from coloc_dist.recipes.sift.cues import Cues, shrink, to_lab
from coloc_dist.recipes.sift.descriptors import dense_sift
from coloc_dist.recipes.sift.objectness import NMS_IOU
from coloc_dist.recipes.sift.saliency import barrier_saliency, blobs
from coloc_dist.recipes.sift.weights import load_weights
from coloc_dist.settings import Settings

THUMBNAIL = 48  # pixels; up to here an image is too small for the cues, and saliency alone serves
SALIENCY_SIDE = 32  # of the stored map; more gives a sharper saliency prior, and takes more room

STORED = {
    "words": Stored(np.uint16, "`(rows, columns)`: the visual word at each point of the grid"),
    "saliency": Stored(np.uint8, "`(height, width)`: a small saliency map"),
    "windows": Stored(np.float32, "`(boxes, 5)`: a box and its objectness, best first"),
}


def side(settings: Settings) -> int:
    return settings.sift_side


def extract(pixels: NDArray, settings: Settings) -> Arrays:
    image, weights = shrink(pixels, settings.sift_side), load_weights()
    if max(image.shape[:2]) > THUMBNAIL:
        cues = Cues.of(image)
        saliency, windows = cues.saliency, weights.objectness.candidates(cues)
    else:
        saliency = barrier_saliency(to_lab(image))
        windows = blobs(saliency)
        windows = windows[nms(windows.xyxy.astype(np.float32), windows.score, NMS_IOU)]
    return {
        "words": weights.codebook.quantise(dense_sift(image, settings.sift_step)),
        "saliency": np.rint(255 * shrink(saliency, SALIENCY_SIDE)).astype(np.uint8),
        "windows": np.column_stack([windows.xyxy, windows.score]).astype(np.float32),
    }
