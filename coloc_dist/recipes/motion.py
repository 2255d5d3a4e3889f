"""What moves in front of a fixed camera. There the scenery, not the object, is what is common."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

LEAST_FRAMES = 3  # fewer have no meaningful median
STILL = 10  # grey levels within which a pixel is scenery: above compression noise, below objects
FULL = 40  # grey levels at which a pixel surely differs
FIXED_SHARE = 0.7  # of the scenery's edges that stay put; lower would admit slow pans
LEAST_MOTION = 0.002  # share of a frame that must differ for anything to have moved


def motion_maps(thumbnails: Sequence[NDArray], shots: NDArray) -> list[NDArray | None]:
    """For each `(height, width, 3)` thumbnail, where it differs from its shot's median frame.

    None for a still, for a moving camera, and for a frame in which nothing differs.
    """
    maps: list[NDArray | None] = [None] * len(shots)
    for shot in np.unique(shots):
        images = np.flatnonzero(shots == shot).tolist()
        if len(images) < LEAST_FRAMES:
            continue
        frames = np.stack([thumbnails[image] for image in images]).astype(np.float32)
        scenery = np.median(frames, axis=0)
        change = frames - scenery
        change -= np.median(change, axis=(1, 2), keepdims=True)  # exposure drifts
        difference = np.abs(change).max(axis=-1)
        if _stays_put(frames, difference) < FIXED_SHARE:
            continue
        for image, moved in zip(images, (difference - STILL) / (FULL - STILL), strict=True):
            if np.mean(moved > 0.5) >= LEAST_MOTION:
                maps[image] = np.clip(moved, 0, 1)
    return maps


def _stays_put(frames: NDArray, difference: NDArray) -> float:
    """The median share of a frame's edges that match the scenery. Flat sky matches any camera."""
    kernel = np.ones((3, 3), np.uint8)
    contrast = [cv2.morphologyEx(frame, cv2.MORPH_GRADIENT, kernel) for frame in frames]
    edges = np.max(contrast, axis=-1) > 2 * STILL
    matched = (edges & (difference < STILL)).sum(axis=(1, 2))
    return float(np.median(matched / np.maximum(edges.sum(axis=(1, 2)), 1)))
