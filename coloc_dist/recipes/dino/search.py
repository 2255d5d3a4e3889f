"""The boxes that one view suggests, and a closer look at the best of them."""

from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.typing import NDArray

from coloc_dist.boxes import area, intersection
from coloc_dist.recipes.dino.moments import moments
from coloc_dist.recipes.dino.outline import colour_weights, outline
from coloc_dist.recipes.dino.regions import regions
from coloc_dist.recipes.dino.view import View
from coloc_dist.recipes.interface import Arrays

LEVEL = 0.5  # share of the peak response at which an object ends
LOW_LEVEL, LOW_TRUST = 0.37, 0.3  # a second, less trusted, reading takes in its fainter parts
EDGE = 1.1  # a box's side lies at this multiple of the level
SMOOTHING = 0.35  # share of a patch's response that comes from its links; it fills holes
BY_SIZE, BY_STRENGTH = 1.1, 2.0  # how much a larger, or a clearer, object is preferred
IN_FOCUS = 0.75  # focus from which a patch may set the peak response
STILL = 0.02  # weight of a patch that does not move in front of a fixed camera
ON_MOVER = 0.25  # least focus on a mover; low, since parts of it match the scenery's colour
MOVER_RESPONSE = 0.3, 0.6  # of the peak: from a mover that is something else to one of the class

MARGIN, PADDING = 1.4, 0.7  # a window is the box enlarged so many times, plus so many patches
ASIDE = 0.5  # focus, in a window, on patches off the box that it was opened for
CUT_OFF = 0.33  # what is left of the belief in a box for each side that its window cuts off
SUPERSEDED = 0.5  # and of the belief in a first box that a window has seen better


@dataclass(frozen=True)
class Found:
    """Each array has a row for each box."""

    boxes: NDArray
    whole: NDArray
    """Belief that the box holds one whole object."""
    size: NDArray
    """Its patches, as far as they are in focus."""
    strength: NDArray
    """Their mean response."""
    moments: NDArray

    @property
    def belief(self) -> NDArray:
        """That it is the best box in the image, up to a factor."""
        return self.whole * self.size**BY_SIZE * np.exp(BY_STRENGTH * self.strength.clip(-2, 2))

    @property
    def best(self) -> NDArray:
        return self.boxes[self.belief.argmax()]


def search(view: View, learned: Arrays, moving: NDArray) -> Found:
    """`moving`, from `motion_focus`, favours what moves, as far as that looks like the class."""
    trust = float(moving.max())
    if not trust:
        return _search(view, learned, np.ones_like(moving))
    focus = (STILL + moving / trust) / (STILL + 1)
    narrow, _ = view.respond(learned["directions"], learned["origin"])
    return _search(view, learned, focus, trust * trust_in_motion(narrow, focus))


def trust_in_motion(response: NDArray, focus: NDArray) -> float:
    """From 1, where what moves responds as the object does, to 0, where it is something else."""
    likeness = response[focus >= ON_MOVER].max() / max(response.max(), 1e-3)
    return float(np.interp(likeness, MOVER_RESPONSE, [0, 1]))


def _search(view: View, learned: Arrays, focus: NDArray, trust: float = 1.0) -> Found:
    """`focus`, `(patches,)` with a peak of 1, favours some objects. At a `trust` of 0, none."""
    favour = focus**trust
    responses = view.respond(learned["directions"], learned["origin"])
    spread = responses @ view.links / view.links.sum(axis=0)
    narrow, broad = responses + SMOOTHING * (spread - responses)
    weights = colour_weights(view.colours.astype(np.float32))
    rows = []
    fitting = narrow + learned["breadth"] * (broad - narrow)
    for response, level, belief in (fitting, LEVEL, 1.0), (broad, LOW_LEVEL, LOW_TRUST):
        relative = _relative(response, focus, trust)
        for patches, whole in regions(view, relative, level):
            own = np.where(relative < level, relative, 0)
            own[patches] = relative[patches]
            box = outline(view, weights, own, patches, EDGE * level)
            rows.append((box, belief * whole, favour[patches].sum(), narrow[patches].mean()))
    boxes, wholes, sizes, strengths = map(np.array, zip(*rows, strict=True))
    return Found(boxes, wholes, sizes, strengths, moments(view, learned, boxes))


def motion_focus(view: View, motion: NDArray | None) -> NDArray:
    """`(patches,)`: what moves. As in the motion map, the peak says how far to trust it."""
    if motion is None:
        return np.zeros_like(view.attention)
    moving = view.resampled(motion)
    return moving / max(moving.max(), 1e-9) * motion.max()


def _relative(response: NDArray, focus: NDArray, trust: float) -> NDArray:
    """As a share of the peak in focus. An image without the object still gets its best box."""
    peak = response[focus >= IN_FOCUS].max()
    peak += np.float32(1 - trust) * (response.max() - peak)
    return response / peak if peak > 1e-3 else response - peak + 1


def window_around(box: NDArray, view: View) -> NDArray:
    centre = (box[:2] + box[2:]) / 2
    reach = MARGIN * (box[2:] - centre) + PADDING / np.array(view.grid[::-1])
    return np.clip(np.concatenate([centre - reach, centre + reach]), 0, 1)


def search_window(first: Found, window: NDArray, view: View, learned: Arrays) -> Found:
    """Add what `view` shows, of the window that was opened for the best of the first boxes."""
    origin, size = np.tile(window[:2], 2), np.tile(window[2:] - window[:2], 2)
    [covered] = view.covered((first.best[None] - origin) / size)
    closer = _search(view, learned, ASIDE + (1 - ASIDE) * covered / max(covered.max(), 1e-9))
    cut_off = ((closer.boxes == [0, 0, 1, 1]) & (window != [0, 0, 1, 1])).sum(axis=1)
    boxes = np.clip(origin + closer.boxes * size, 0, 1)
    closer = replace(closer, boxes=boxes, whole=closer.whole * CUT_OFF**cut_off)
    seen = intersection(first.boxes, window[None])[:, 0] > 0.9 * area(first.boxes)
    first = replace(first, whole=first.whole * np.where(seen, SUPERSEDED, 1))
    pairs = ((getattr(closer, field.name), getattr(first, field.name)) for field in fields(Found))
    return Found(*map(np.concatenate, pairs))
