"""Near-duplicates of a photo: recompressed, resized, brightened or slightly trimmed.

Low frequencies propose pairs. A pair counts only if, aligned and matched in brightness, the two
agree everywhere: photos that share a backdrop or a layout differ somewhere.
"""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import fft

SIDE = 32
THUMBNAIL_SIZE = (SIDE, SIDE)
FREQUENCIES = 8  # a side; higher ones do not survive trimming
SIMILAR = 0.75  # cosine from which a pair is compared; unrelated photos scatter by about 0.15
COMPARISONS = 2  # for each image; more find a few more duplicates among photos on one backdrop
MOST_TRIMMED = 0.1  # of a side; more merges photos of an object moved on a plain backdrop
MOST_GAIN, MOST_OFFSET = 1.6, 50  # more merges products of one shape and two shades
BLUR = 0.7  # pixels; less misses trimmed photos through aliasing, more hides small objects
# The error allowed in a pixel: grey levels, a share of the contrast around it, and a share of the
# whole image's. Larger ones find harsher edits, and merge pages of text and small objects.
NOISE, EDGE_ERROR, TONE_ERROR = 5, 0.25, 0.2
ROWS_AT_ONCE = 256
_AROUND = np.ones((3, 3), np.uint8)


def duplicate_groups(thumbnails: NDArray) -> NDArray:
    """From `(images, SIDE, SIDE, 3)` uint8 to `(images,)`: a number that duplicates share.

    An image is compared with the first of each group only, so likeness does not chain.
    """
    count = len(thumbnails)
    starts = range(0, count, ROWS_AT_ONCE)
    keys = np.concatenate([_low_frequencies(thumbnails[i : i + ROWS_AT_ONCE]) for i in starts])
    first = np.arange(count)
    for start in starts:
        stop = start + ROWS_AT_ONCE
        for image, cosines in enumerate(keys[start:stop] @ keys[:stop].T, start):
            similar = np.flatnonzero(cosines[:image] > SIMILAR)
            similar = similar[first[similar] == similar]
            if len(similar) > COMPARISONS:
                similar = similar[np.argpartition(-cosines[similar], COMPARISONS)[:COMPARISONS]]
            for other in similar:
                if _is_duplicate(thumbnails[image], thumbnails[other]):
                    first[image] = other
                    break
    return np.unique(first, return_inverse=True)[1]


def _low_frequencies(thumbnails: NDArray) -> NDArray:
    """`(images, 64)` unit vectors, weighted by frequency so that the coarsest do not dominate."""
    grey = thumbnails.mean(axis=-1, dtype=np.float32)
    spectrum = fft.dctn(grey, axes=(1, 2), norm="ortho")[:, :FREQUENCIES, :FREQUENCIES]
    levelled = (spectrum * np.hypot(*np.indices(spectrum.shape[1:]))).reshape(len(grey), -1)
    # The floor keeps blank images from matching by their noise.
    lengths = np.maximum(np.linalg.norm(levelled, axis=1, keepdims=True), 40)
    return (levelled / lengths).astype(np.float32)


def _is_duplicate(first: NDArray, second: NDArray) -> bool:
    smooth = (cv2.GaussianBlur(it.astype(np.float32), (0, 0), BLUR) for it in (first, second))
    dark, bright = sorted(smooth, key=np.sum)
    # Alignment can drift along stripes, so the pair is tried as it is first.
    return _agree(dark, bright) or ((pair := _aligned(dark, bright)) is not None and _agree(*pair))


def _agree(dark: NDArray, bright: NDArray) -> bool:
    """Whether one gain and offset explain every pixel, in all three colours."""
    highest = cv2.dilate(bright, _AROUND)
    unclipped = highest < 235
    x, y = (dark[unclipped], bright[unclipped]) if unclipped.sum() > 30 else (dark, bright)
    gain = np.clip(y.std() / max(x.std(), 1e-3), 1 / MOST_GAIN, MOST_GAIN)
    offset = np.clip(y.mean() - gain * x.mean(), -MOST_OFFSET, MOST_OFFSET)
    brightened = np.clip(gain * dark + offset, 0, 255)
    # A thumbnail's pixel may hold highlights that were clipped, and so have gained less.
    error = np.maximum(bright - brightened, np.minimum(dark, brightened) - bright)
    edges = (highest - cv2.erode(bright, _AROUND)).max(axis=2, keepdims=True)
    return bool((error < NOISE + EDGE_ERROR * edges + TONE_ERROR * bright.std()).all())


def _aligned(moving: NDArray, fixed: NDArray) -> tuple[NDArray, NDArray] | None:
    """The part that both show, by ECC alignment; None if that takes more than a slight trim."""
    grey = [cv2.cvtColor(it, cv2.COLOR_RGB2GRAY) for it in (fixed, moving)]
    identity = np.eye(2, 3, dtype=np.float32)
    steps = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 1e-3
    everywhere = np.ones(THUMBNAIL_SIZE, np.uint8)
    try:
        _, warp = cv2.findTransformECC(
            grey[0], grey[1], identity.copy(), cv2.MOTION_AFFINE, steps, everywhere, 1
        )
    except cv2.error:  # it did not converge
        return None
    shift = np.abs((warp - identity) @ [[0, SIDE, 0, SIDE], [0, 0, SIDE, SIDE], [1] * 4]).max()
    if not shift < MOST_TRIMMED * SIDE:
        return None
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    moved = cv2.warpAffine(moving, warp, THUMBNAIL_SIZE, None, flags, cv2.BORDER_REPLICATE)
    shared = slice(1 + round(shift), -1 - round(shift))
    return moved[shared, shared], fixed[shared, shared]
