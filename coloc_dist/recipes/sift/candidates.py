"""From what is stored of each image to its candidate boxes and their priors."""

import cv2
import numpy as np
from numpy.typing import NDArray

from coloc_dist.boxes import Boxes, area, iou
from coloc_dist.nms import nms
from coloc_dist.recipes.interface import Arrays, Block
from coloc_dist.recipes.sift.objectness import NMS_IOU
from coloc_dist.recipes.sift.saliency import blobs
from coloc_dist.settings import Settings

CLOSING = np.ones((5, 5), np.uint8)  # bridges the parts of a mover that match the scenery
MIN_MOTION_SUPPORT = 0.5  # as a share of the best; less would admit scenery
MOTION_POWER = 4  # of that support in the prior: higher leaves less to appearance


def candidates(block: Block, settings: Settings) -> list[Boxes]:
    """At least one for each image. A box's `score` is its prior."""
    images = zip(block.load(), block.motion(), block.given, strict=True)
    return [_of_image(arrays, motion, given, settings) for arrays, motion, given in images]


def _of_image(
    arrays: Arrays, motion: NDArray | None, given: NDArray | None, settings: Settings
) -> Boxes:
    windows = Boxes.of(arrays["windows"][:, :4].astype(float), arrays["windows"][:, 4])
    still = windows[: settings.candidates] if given is None else _supported(given, windows)
    if settings.box_prior == "saliency":
        still = Boxes.of(still.xyxy, soft_iou(arrays["saliency"] / 255, still.xyxy))
    if motion is None:
        return still
    # The map's peak says how far to trust it, and the two priors are mixed accordingly.
    trust, moving = (
        float(motion.max()),
        _on_movers(windows.xyxy, motion, given, settings.candidates),
    )
    priors = trust * moving.score, (1 - trust) * still.score
    if given is not None:
        return Boxes.of(given, np.add(*priors))
    both = Boxes.of(np.vstack([moving.xyxy, still.xyxy]), np.concatenate(priors))
    count = min(settings.candidates, np.count_nonzero(both.score))
    return both[np.argsort(-both.score, kind="stable")[:count]]


def _on_movers(windows: NDArray, motion: NDArray, given: NDArray | None, count: int) -> Boxes:
    """Before a fixed camera: the blobs that move, and the windows that fit one of them."""
    movers = blobs(cv2.morphologyEx(motion.astype(np.float32), cv2.MORPH_CLOSE, CLOSING))
    movers = Boxes.of(movers.xyxy, movers.score / movers.score.max())
    boxes = _supported(np.vstack([movers.xyxy, windows]) if given is None else given, movers)
    if given is None:
        boxes = boxes[nms(boxes.xyxy.astype(np.float32), boxes.score, NMS_IOU)[:count]]
        boxes = boxes[boxes.score >= MIN_MOTION_SUPPORT]
    return Boxes.of(boxes.xyxy, boxes.score**MOTION_POWER)


def _supported(xyxy: NDArray, others: Boxes) -> Boxes:
    """Score each box by the highest IoU × score among the others."""
    return Boxes.of(xyxy, (iou(xyxy, others.xyxy) * others.score).max(axis=1))


def soft_iou(saliency: NDArray, xyxy: NDArray) -> NDArray:
    """Of each box with a map in [0, 1]: s / (box area + map's sum − s), s being the sum inside."""
    height, width = saliency.shape
    by_column = _lengths(xyxy[:, 1::2], height) @ saliency * _lengths(xyxy[:, ::2], width)
    inside = by_column.sum(axis=1)
    return inside / np.maximum(area(xyxy) + saliency.mean() - inside, 1e-9)


def _lengths(intervals: NDArray, pixels: int) -> NDArray:
    """`(intervals, pixels)`: the length that each interval shares with each pixel."""
    return np.diff(np.clip(np.arange(pixels + 1) / pixels, intervals[:, :1], intervals[:, 1:]))
