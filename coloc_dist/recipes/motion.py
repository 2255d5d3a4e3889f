"""What moves in front of a fixed camera. There the scenery, not the object, is what is common."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

MIN_FRAMES = 3  # fewer have no meaningful median
NOISE_LEVEL = 10  # grey levels within which a pixel is scenery; less takes compression for motion
SURE_LEVEL = 40  # grey levels at which a pixel surely differs; more misses faint movers
NEAR = np.ones((3, 3), np.uint8)  # wider forgives faster pans, and hides movers in a busy scene
# Trust in a map rises from 0 to 1 over each of these ranges.
FIXED_SHARE = 0.66, 0.74  # of the scenery's edges that stay put; lower would admit slow pans
MOVED_SHARE = 0.0005, 0.002  # of a frame that differs; lower would admit flicker


def motion_maps(thumbnails: Sequence[NDArray], shots: NDArray) -> list[NDArray | None]:
    """For each `(height, width, 3)` thumbnail, where it differs from its shot's median frame.

    A map's peak says how far to trust it. That fades to 0 as the camera begins to move, or as ever
    less of the frame differs. At 0, and for a still, the map is None.
    """
    maps: list[NDArray | None] = [None] * len(shots)
    for shot in np.unique(shots):
        images = np.flatnonzero(shots == shot).tolist()
        if len(images) < MIN_FRAMES:
            continue
        frames = np.stack([thumbnails[image] for image in images]).astype(np.float32)
        scenery = np.median(frames, axis=0)
        frames -= np.median(frames - scenery, axis=(1, 2), keepdims=True)  # exposure drifts
        difference = np.abs(frames - scenery).max(axis=-1)
        darkest = np.stack([cv2.erode(frame, NEAR) for frame in frames])
        lightest = np.stack([cv2.dilate(frame, NEAR) for frame in frames])
        fixed = np.interp(_static_edge_share(lightest - darkest, difference), FIXED_SHARE, [0, 1])
        # A slow pan shifts edges, but brings no colour that the scenery lacks nearby.
        novelty = np.maximum(np.median(darkest, 0) - frames, frames - np.median(lightest, 0))
        shares = np.mean(_foreground(novelty.max(axis=-1)) ** 2, axis=(1, 2))
        trusts = [float(fixed * np.interp(share, MOVED_SHARE, [0, 1])) for share in shares]
        for image, trust, moved in zip(images, trusts, _foreground(difference), strict=True):
            if trust and moved.any():
                maps[image] = moved / moved.max() * trust
    return maps


def _foreground(difference: NDArray) -> NDArray:
    """The probability that a pixel which differs so much from the scenery is not scenery."""
    return np.clip((difference - NOISE_LEVEL) / (SURE_LEVEL - NOISE_LEVEL), 0, 1)


def _static_edge_share(contrast: NDArray, difference: NDArray) -> float:
    """The median share of a frame's edges that match the scenery. Flat sky matches any camera."""
    edges = contrast.max(axis=-1) > 2 * NOISE_LEVEL
    matched = (edges & (difference < NOISE_LEVEL)).sum(axis=(1, 2))
    return float(np.median(matched / np.maximum(edges.sum(axis=(1, 2)), 1)))
