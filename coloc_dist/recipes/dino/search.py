"""The boxes that one view suggests, and a closer look at the best of them."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from coloc_dist.boxes import area, intersection
from coloc_dist.recipes.dino.outline import colour_weights, outline
from coloc_dist.recipes.dino.regions import regions
from coloc_dist.recipes.dino.view import View

LEVELS = {0.5: 1.0, 0.35: 0.3, 0.65: 0.3}  # shares of the peak to cut at, and the trust in each
EDGE = 1.1  # a box's edge lies at this multiple of the level
SMOOTHING = 0.35  # share of a patch's response that comes from its links; it fills holes
MARGIN, PADDING = 1.4, 0.7  # a window is the box enlarged so many times, plus so many patches
ASIDE = 0.2  # weight, in a window, of patches off the box that it was opened for
SUPERSEDED = 0.3  # what is left of the belief in the first boxes once a window is searched


@dataclass(frozen=True)
class Found:
    """Boxes, and for each a value in every other array."""

    boxes: NDArray
    whole: NDArray
    """Belief that the box holds one whole object."""
    rank: NDArray
    """In (0, 1]: how it compares with the image's most prominent object."""
    strength: NDArray
    """Its mean response."""

    @property
    def belief(self) -> NDArray:
        return self.whole * self.rank

    def __add__(self, other: Self) -> "Found":
        names = (field.name for field in fields(self))
        return Found(*(np.concatenate([getattr(self, n), getattr(other, n)]) for n in names))


def search(view: View, response: NDArray, focus: NDArray) -> Found:
    """`focus`, `(patches,)` in (0, 1], favours the objects in some part of the view."""
    response = response + SMOOTHING * (view.links @ response / view.links.sum(axis=1) - response)
    peak = response[focus >= 0.75 * focus.max()].max()
    # An image without the object still gets its best box.
    relative = response / peak if peak > 1e-3 else response - peak + 1
    weights = colour_weights(view)
    rows = []
    for level, trust in LEVELS.items():
        found = regions(view, relative, level)
        masses = np.array([relative[r.patches] @ focus[r.patches] for r in found])
        beliefs = np.array([region.belief for region in found])
        ranks = np.minimum(
            masses / masses[np.argmax(masses * (beliefs >= min(0.5, beliefs.max())))], 1
        )
        for region, rank in zip(found, ranks, strict=True):
            own = np.where(relative < level, relative, 0)
            own[region.patches] = relative[region.patches]
            box = outline(view, weights, own, region.patches, EDGE * level)
            rows.append((box, trust * region.belief, rank, response[region.patches].mean()))
    return Found(*map(np.array, zip(*rows, strict=True)))


def window_around(box: NDArray, view: View) -> NDArray:
    centre = (box[:2] + box[2:]) / 2
    reach = MARGIN * (box[2:] - centre) + PADDING / np.array(view.grid[::-1])
    return np.clip(np.concatenate([centre - reach, centre + reach]), 0, 1)


def search_window(
    first: Found, box: NDArray, window: NDArray, view: View, response: NDArray
) -> Found:
    """Add what `view`, of the window opened for `box`, shows."""
    origin, size = np.tile(window[:2], 2), np.tile(window[2:] - window[:2], 2)
    focus = ASIDE + (1 - ASIDE) * view.covered(((box - origin) / size)[None])[0]
    closer = search(view, response, focus)
    closer = replace(closer, boxes=origin + closer.boxes * size)
    seen = intersection(first.boxes, window[None])[:, 0] > 0.9 * area(first.boxes)
    whole = np.where(seen, SUPERSEDED * first.whole, first.whole)
    rank = np.where(seen, first.rank, SUPERSEDED * first.rank)
    return closer + replace(first, whole=whole, rank=rank)
