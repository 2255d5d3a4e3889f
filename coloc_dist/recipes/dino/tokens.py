"""An image's stored arrays, unpacked, and the per-patch maps that follow from them."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from coloc_dist.recipes.dino import constants as const
from coloc_dist.recipes.dino.extract import CELLS, LINKS
from coloc_dist.recipes.interface import Arrays


@dataclass(frozen=True)
class PatchFeatures:
    """Of an image or a zoom window. Patches are numbered row by row."""

    arrays: Arrays

    @property
    def grid(self) -> tuple[int, int]:
        rows, columns = self.arrays["grid"].tolist()
        return rows, columns

    @cached_property
    def tokens(self) -> NDArray:
        """`(patches, 384)`, at unit length."""
        tokens = self.arrays["tokens"].astype(np.float32)
        tokens /= np.sqrt(np.einsum("ij,ij->i", tokens, tokens))[:, None]
        return tokens

    @cached_property
    def attention(self) -> NDArray:
        """`(patches,)`, positive and summing to 1."""
        attention = self.arrays["attention"].astype(np.float32) + 1e-7
        return attention / attention.sum()

    @cached_property
    def affinity(self) -> NDArray:
        """`(patches, patches)`, symmetric: high between nearby patches of one object."""
        patches = len(self.arrays["links"])
        links = np.zeros((patches, max(patches, LINKS)), np.float32)
        np.put_along_axis(links, self.arrays["linked"], self.arrays["links"], axis=1)
        return (links[:, :patches] + links[:, :patches].T) / 2

    @property
    def colours(self) -> NDArray:
        """`(rows × CELLS, columns × CELLS, 3)`."""
        return self.arrays["colours"].reshape(self.grid[0] * CELLS, -1, 3)

    def head_inputs(self, maps: NDArray) -> tuple[NDArray, ...]:
        """What the box head takes, given the `(patches, probes)` responses to a class."""
        colours, maps = self.colours.astype(np.float32), maps.reshape(*self.grid, -1)
        return self.tokens, self.affinity, self.attention, colours, maps

    def mean_token(self, weights: NDArray) -> NDArray:
        return (weights / weights.sum()).astype(np.float32) @ self.tokens

    def coverage(self, boxes: NDArray) -> NDArray:
        """`(boxes, patches)`: the share of each patch that lies in each box."""
        rows, columns = self.grid
        down, across = _coverage(boxes[:, 1::2], rows), _coverage(boxes[:, ::2], columns)
        return (down[:, :, None] * across[:, None, :]).reshape(len(boxes), -1)

    def positions(self, boxes: NDArray) -> NDArray:
        """`(boxes, patches, 2)`: x and y of each patch's centre in each box, from -1 to 1."""
        centres = (np.indices(self.grid).reshape(2, -1).T[:, ::-1] + 0.5) / self.grid[::-1]
        low, high = boxes[:, None, :2], boxes[:, None, 2:]
        positions = (2 * centres - low - high) / np.maximum(high - low, 1e-6)
        return positions.clip(-1, 1).astype(np.float32)

    def moving(self, motion: NDArray | None) -> NDArray:
        """`(patches,)`: a motion map on this grid. It keeps its peak, which is the trust in it."""
        if motion is None:
            return np.zeros_like(self.attention)
        moving = cv2.resize(motion, self.grid[::-1], interpolation=cv2.INTER_AREA).ravel()
        return moving / max(moving.max(), 1e-9) * motion.max()


def mover_likeness(heatmap: NDArray, moving: NDArray) -> float:
    """From 1, where what moves responds as the object does, to 0, where it is something else."""
    likeness = heatmap[moving >= const.MOVER_FOCUS].max() / max(heatmap.max(), const.MIN_PEAK)
    return float(np.interp(likeness, const.MOVER_RESPONSES, [0, 1]))


def _coverage(intervals: NDArray, steps: int) -> NDArray:
    """`(intervals, steps)`: how much of each equal step of [0, 1] an interval covers."""
    passed = np.clip(intervals[:, :, None] * steps - np.arange(steps), 0, 1)
    return (passed[:, 1] - passed[:, 0]).astype(np.float32)
