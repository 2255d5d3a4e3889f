"""What moves in front of a fixed camera. There the scenery, not the object, is what is common."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

LEAST_FRAMES = 3  # fewer have no meaningful median
STILL = 10  # grey levels within which a pixel is scenery: above compression noise, below objects
FULL = 40  # grey levels at which a pixel surely differs
# Trust in a map rises from 0 to 1 over each of these ranges.
FIXED_SHARE = 0.6, 0.8  # of the scenery's edges that stay put; lower would admit slow pans
MOVED_SHARE = 0.0005, 0.0025  # of a frame that differs; lower would admit flicker


def motion_maps(thumbnails: Sequence[NDArray], shots: NDArray) -> list[NDArray | None]:
    """For each `(height, width, 3)` thumbnail, where it differs from its shot's median frame.

    A map's peak says how far to trust it. That fades to 0 as the camera begins to move, or as ever
    less of the frame differs. At 0, and for a still, the map is None.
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
        fixed = np.interp(_stays_put(frames, difference), FIXED_SHARE, [0, 1])
        moved = np.clip((difference - STILL) / (FULL - STILL), 0, 1)
        for image, own in zip(images, moved, strict=True):
            if trust := float(fixed * np.interp(np.mean(own**2), MOVED_SHARE, [0, 1])):
                maps[image] = trust * own / own.max()
    return maps


def _stays_put(frames: NDArray, difference: NDArray) -> float:
    """The median share of a frame's edges that match the scenery. Flat sky matches any camera."""
    kernel = np.ones((3, 3), np.uint8)
    contrast = [cv2.morphologyEx(frame, cv2.MORPH_GRADIENT, kernel) for frame in frames]
    edges = np.max(contrast, axis=-1) > 2 * STILL
    matched = (edges & (difference < STILL)).sum(axis=(1, 2))
    return float(np.median(matched / np.maximum(edges.sum(axis=(1, 2)), 1)))
