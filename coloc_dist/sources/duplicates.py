"""Near-copies of a photo: recompressed, resized, brightened or slightly trimmed."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import fft, sparse

THUMBNAIL_SIZE = (16, 16)  # of what `signatures` is given
FREQUENCIES = 8  # a side; higher ones do not survive trimming
SAME_PHOTO = 0.9  # cosine; unrelated photos scatter around 0 by about 0.15
ROWS_AT_ONCE = 512


def signatures(thumbnails: Sequence[NDArray]) -> NDArray:
    """`(images, 64)` unit vectors: low frequencies, levelled so that the coarsest do not rule."""
    grey = np.stack(thumbnails).mean(axis=-1, dtype=np.float32)
    spectrum = fft.dctn(grey, axes=(1, 2), norm="ortho")[:, :FREQUENCIES, :FREQUENCIES]
    levelled = (spectrum * np.hypot(*np.indices(spectrum.shape[1:]))).reshape(len(grey), -1)
    # The floor keeps blank images from matching by their noise.
    lengths = np.maximum(np.linalg.norm(levelled, axis=1, keepdims=True), 20)
    return (levelled / lengths).astype(np.float32)


def near_copies(signatures: NDArray) -> NDArray:
    """`(images,)`: a number shared by the copies of one photo."""
    count = len(signatures)
    first = np.arange(count)
    for start in range(0, count, ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        alike = signatures[rows] @ signatures[: rows.stop].T > SAME_PHOTO
        first[rows] = np.where(alike.any(axis=1), alike.argmax(axis=1), first[rows])
    links = sparse.csr_array((np.ones(count), (np.arange(count), first)), (count, count))
    return sparse.csgraph.connected_components(links, directed=False)[1]
