"""From what is stored of one image to its candidate boxes and their priors."""

import cv2
import numpy as np
from numpy.typing import NDArray

from coloc_dist.recipes.interface import Arrays
from coloc_dist.recipes.sift.objectness import suppress
from coloc_dist.recipes.sift.priors import agreement, regions, support
from coloc_dist.settings import Settings

GAP = np.ones((5, 5), np.uint8)  # bridges the parts of a mover that happen to match the scenery
ON_THE_MOVE = 0.5  # least support by motion, as a share of the best; less would admit scenery
MOTION_TRUST = 4  # power of that support in the prior: higher leaves less to appearance


def candidates(
    image: Arrays, motion: NDArray | None, given: NDArray | None, settings: Settings
) -> tuple[NDArray, NDArray]:
    """`(boxes, 4)`, at least one, and `(boxes,)` priors."""
    windows = image["windows"][:, :4].astype(float)
    boxes, prior = _still(image, given, settings)
    if motion is None:
        return boxes, prior
    # The map's peak says how far to trust it, and the two priors are mixed accordingly.
    trust = float(motion.max())
    movers, belief = _moving(windows, motion, given, settings.candidates)
    if given is not None:
        return given, trust * belief + (1 - trust) * prior
    boxes, prior = np.vstack([movers, boxes]), np.append(trust * belief, (1 - trust) * prior)
    kept = np.argsort(-prior, kind="stable")[: min(settings.candidates, np.count_nonzero(prior))]
    return boxes[kept], prior[kept]


def _still(image: Arrays, given: NDArray | None, settings: Settings) -> tuple[NDArray, NDArray]:
    windows, objectness = image["windows"][:, :4].astype(float), image["windows"][:, 4]
    boxes = windows[: settings.candidates] if given is None else given
    if settings.box_prior == "saliency":
        return boxes, agreement(image["saliency"] / 255, boxes)
    return boxes, objectness[: len(boxes)] if given is None else support(given, windows, objectness)


def _moving(
    windows: NDArray, motion: NDArray, given: NDArray | None, count: int
) -> tuple[NDArray, NDArray]:
    """Before a fixed camera: the regions that move, and the windows that fit one of them."""
    movers, shares = regions(cv2.morphologyEx(motion.astype(np.float32), cv2.MORPH_CLOSE, GAP))
    boxes = np.vstack([movers, windows]) if given is None else given
    belief = support(boxes, movers, shares / shares.max())
    if given is None:
        kept = suppress(boxes, belief)[:count]
        kept = kept[belief[kept] >= ON_THE_MOVE]
        boxes, belief = boxes[kept], belief[kept]
    return boxes, belief**MOTION_TRUST
