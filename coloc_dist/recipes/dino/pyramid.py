"""The windows that an image is searched in. Each level has twice the resolution of the last."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from coloc_dist.boxes import area
from coloc_dist.recipes.dino import constants as const
from coloc_dist.recipes.dino.backbone.patches import PATCH
from coloc_dist.settings import Settings

WHOLE = np.array([0.0, 0, 1, 1])
NO_WINDOWS = np.zeros((0, 4))
STEPS = 4  # places for a window along its own side; on so coarse a lattice, cached ones recur


@dataclass(frozen=True)
class Pyramid:
    size: NDArray
    """The image's width and height, in pixels."""
    settings: Settings

    @property
    def depth(self) -> int:
        """The last level that the image has pixels for. Level 0 is the whole image."""
        pitch = np.sqrt(self.size.prod() / self.settings.patches)
        levels = int(np.log2(max(const.MAX_ENLARGEMENT * pitch / PATCH, 1)))
        return levels if self.settings.zoom_area else 0

    def span(self, boxes: NDArray, level: int) -> NDArray:
        """The patches along a side of each box, were it square."""
        return np.sqrt(area(boxes) * self.settings.patches) * 2**level

    def smallness(self, boxes: NDArray, level: int) -> NDArray:
        """From 1, where a box needs the next level, to 0, where this one shows it well."""
        return np.interp(self.span(boxes, level), const.SMALL_SPANS, [1, 0])

    def first_level(self, sides: NDArray) -> NDArray:
        """The coarsest at which an object leaves a trace, for each row of `log_sides`."""
        span = np.exp(sides.mean(axis=-1)) * self.settings.patches**0.5
        return np.ceil(np.log2(const.MIN_SPAN / span)).clip(0, self.depth)

    def tiles(self, level: int) -> NDArray:
        """Overlapping windows over all of the image."""
        shape = self._shape(level)
        counts = np.ceil((1 - shape) / shape * STEPS / (STEPS - 1)).astype(int) + 1
        starts = np.meshgrid(*map(np.linspace, [0, 0], 1 - shape, counts))
        low = np.stack(starts, axis=-1).reshape(-1, 2)
        return np.hstack([low, low + shape])

    def cover(self, boxes: NDArray, needs: NDArray, level: int, most: int | None = None) -> NDArray:
        """Few windows that hold the boxes, greedily from the top. Each meets enough need.

        Of more than `most`, those that meet the most need are kept.
        """
        if level > self.depth or needs.sum() < const.MIN_NEED:
            return NO_WINDOWS
        shape = self._shape(level)
        last = np.maximum(np.ceil((1 - shape) / shape * STEPS), 1)
        stride, margin = (1 - shape) / last, const.WINDOW_MARGIN * shape
        boxes, needs = boxes[needs > 0], needs[needs > 0]
        low, high = (boxes[:, :2] - margin).clip(0), (boxes[:, 2:] + margin).clip(0, 1 - 1e-9)
        around, windows = np.indices((STEPS + 2, STEPS + 2)).reshape(2, -1).T, []
        met = []
        for seed in np.argsort(low[:, 1], kind="stable"):
            if not needs[seed]:
                continue
            starts = (low[seed] // np.maximum(stride, 1e-9) - around).clip(0, last) * stride
            near = np.flatnonzero((needs > 0) & (abs(low - low[seed]) <= shape).all(axis=1))
            holds = (starts[:, None] <= low[near]) & (high[near] <= starts[:, None] + shape)
            holds = holds.all(axis=2) & holds[:, near == seed].all(axis=2)
            gains = holds @ needs[near]
            if gains.max() >= const.MIN_NEED:
                best = gains.argmax()
                windows.append([*starts[best], *starts[best] + shape])
                met.append(gains[best])
                needs[near[holds[best]]] = 0
        kept = np.sort(np.argsort(np.negative(met), kind="stable")[:most])
        return np.reshape(windows, (-1, 4))[kept].clip(0, 1)

    def _shape(self, level: int) -> NDArray:
        """A window's width and height. It is square, as far as the image allows."""
        share = self.settings.zoom_patches / self.settings.patches / 4**level
        share = min(share, self.settings.zoom_area)
        shape = np.sqrt(share * self.size.prod()) / self.size
        return shape.clip(share, 1)


def into(boxes: NDArray, window: NDArray) -> NDArray:
    """From fractions of the image to fractions of a window."""
    return (boxes - np.tile(window[:2], 2)) / np.tile(window[2:] - window[:2], 2)


def out_of(boxes: NDArray, window: NDArray) -> NDArray:
    return np.tile(window[:2], 2) + boxes * np.tile(window[2:] - window[:2], 2)
