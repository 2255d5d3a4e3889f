"""A class's results, image by image, and between the sampled frames of its videos."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from itertools import groupby, pairwise

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from coloc_dist.boxes import Boxes, iou
from coloc_dist.store.run import Run
from coloc_dist.store.tables import CORNERS

SAME_INSTANCE = 0.2
"""In formats 1 and 2, which have no tracks: the IoU from which two boxes are of one object."""
_FROM_BOXES = ("path", "frame", "width", "height", "present", "given")
_FROM_IMAGES = ("shot", "fingerprint", "group", "outsider", "outsider_alone")


@dataclass(frozen=True, slots=True)
class ImageResult:
    """What a run says of one class in a still or a frame."""

    path: str
    frame: int | None
    width: int
    height: int
    present: bool
    given: bool
    shot: int | None
    fingerprint: str
    group: int
    outsider: float | None
    outsider_alone: float | None
    boxes: Boxes
    """By rank, in pixels, with a column `track` that is -1 where the table has none."""
    row: int
    """In the class's `images` table."""

    @property
    def score(self) -> float:
        """Of the rank-0 box."""
        return self.boxes.score.item(0)


def read_results(run: Run, label: str) -> list[ImageResult]:
    table, images = run.table("boxes", label), run.table("images", label)
    tracks = table["track"].fill_null(-1).to_numpy()
    boxes = replace(_boxes(table, position="rank", score="score"), data={"track": tracks})
    firsts, rows = table.take(boxes.offsets[:-1]), range(len(images))
    columns: dict[str, Iterable] = {name: firsts[name].to_pylist() for name in _FROM_BOXES}
    columns |= {name: images[name].to_pylist() for name in _FROM_IMAGES}
    columns |= {"boxes": map(boxes.image, rows), "row": rows}
    return list(map(ImageResult, *(columns[field.name] for field in fields(ImageResult))))


def read_candidates(run: Run, label: str) -> tuple[Boxes, list[int]]:
    """A class's candidates, with their priors for scores, and which each image has chosen."""
    table = run.table("candidates", label)
    boxes, chosen = _boxes(table, position="order", score="prior"), table["chosen"].to_numpy()
    return boxes, [int(chosen[start:end].argmax()) for start, end in pairwise(boxes.offsets)]


def _boxes(table: pa.Table, position: str, score: str) -> Boxes:
    """Of a table whose column `position` counts from 0 in each image."""
    corners = np.stack([table[name].to_numpy() for name in CORNERS], axis=1).astype(float)
    starts = np.flatnonzero(table[position].to_numpy() == 0)
    return Boxes(corners, table[score].to_numpy(), np.append(starts, len(table)))


def by_path(results: list[ImageResult]) -> Iterator[tuple[str, list[ImageResult]]]:
    """Each still, or each video's samples."""
    return ((path, list(rows)) for path, rows in groupby(results, lambda result: result.path))


def neighbours(samples: list[ImageResult], frame: int) -> tuple[ImageResult, ImageResult, float]:
    """The sample nearest to a frame, the one on its other side, and the share of the way there.

    Both are the nearest one where a cut, a dropped sample or the video's end is in between.
    """
    at = bisect_left(samples, frame, key=lambda sample: sample.frame or 0)
    near, far = samples[max(at - 1, 0)], samples[min(at, len(samples) - 1)]
    to_near, to_far = abs(frame - (near.frame or 0)), abs(frame - (far.frame or 0))
    if to_far < to_near:
        near, far, to_near, to_far = far, near, to_far, to_near
    if near is far or not to_near or near.shot != far.shot or near.present != far.present:
        return near, near, 0.0
    return near, far, to_near / (to_near + to_far)


def between(near: ImageResult, far: ImageResult, share: float, frame: int) -> ImageResult:
    """The nearer sample's boxes, each moved along its track if that reaches the other sample."""
    here, there = _counterparts(near.boxes, far.boxes)
    xyxy = near.boxes.xyxy.copy()
    xyxy[here] += share * (far.boxes.xyxy[there] - xyxy[here])
    boxes = replace(near.boxes, xyxy=xyxy)
    return replace(near, frame=frame, boxes=boxes, given=near.given and near is far)


def _counterparts(a: Boxes, b: Boxes) -> tuple[NDArray, NDArray]:
    """The ranks, in each of two samples, of the objects that are in both."""
    if a.data["track"][0] >= 0:
        return np.intersect1d(a.data["track"], b.data["track"], return_indices=True)[1:]
    overlaps = iou(a.xyxy, b.xyxy)
    overlaps[0, 0] = np.inf
    ranks = np.flatnonzero(overlaps.max(axis=1) >= SAME_INSTANCE)
    return ranks, overlaps[ranks].argmax(axis=1)
