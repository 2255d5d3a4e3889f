"""Box features: how the object's tokens change across a box.

Whole objects of a class agree in this, with the head above the feet and the body between the
sides. Parts and groups do not. Mirroring changes nothing.
"""

import numpy as np
from numpy.typing import NDArray

from coloc_dist.recipes.dino import generic
from coloc_dist.recipes.dino.view import View
from coloc_dist.recipes.interface import Arrays

ON_OBJECT = 0.4  # share of the peak response; less lets the background into the features
OFF_OBJECT = 0.01  # weight of other patches, which count only in a box that holds nothing else
LEAST_VARIANCE = 1e-4  # of a profile; a box of one row of patches has none


def moments(view: View, learned: Arrays, boxes: NDArray) -> NDArray:
    """`(boxes, 3, 384)`: the tokens' covariance with y, x² and y², from the middle of the box."""
    _, broad = view.respond(learned["directions"], learned["origin"])
    weights = view.covered(boxes) * ((broad > ON_OBJECT * broad.max()) + OFF_OBJECT) + 1e-9
    weights = (weights / weights.sum(axis=1, keepdims=True))[:, None]
    low, high = boxes[:, :2, None], boxes[:, 2:, None]
    x, y = ((view.places - low) / np.maximum(high - low, 1e-6) - 0.5).swapaxes(0, 1)
    profiles = np.stack([y, x * x, y * y], axis=1)
    profiles -= (weights * profiles).sum(axis=2, keepdims=True)
    profiles /= np.sqrt((weights * profiles**2).sum(axis=2, keepdims=True) + LEAST_VARIANCE)
    return (weights * profiles).astype(np.float32) @ view.tokens


def whitened(moments: NDArray) -> NDArray:
    """`(boxes, 1152)`, in units of how much tokens vary in any photo."""
    rows = moments.reshape(-1, moments.shape[-1]) @ generic.load().whitening
    return rows.reshape(len(moments), -1).astype(np.float16)
