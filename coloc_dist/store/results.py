"""A class's results, image by image, and between the sampled frames of its videos."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from coloc_dist.boxes import iou
from coloc_dist.store.run import Run
from coloc_dist.store.tables import CORNERS

SAME_INSTANCE = 0.2
"""IoU from which further instances in neighbouring samples are taken for one object."""


@dataclass(frozen=True, slots=True)
class Result:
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
    boxes: NDArray
    """`(ranks, 4)`."""
    scores: NDArray
    """`(ranks,)`."""
    row: int
    """In the class's `images` table."""


def corners_of(table: pa.Table) -> NDArray:
    return np.stack([table[name].to_numpy() for name in CORNERS], axis=1).astype(float)


def read_results(run: Run, label: str) -> list[Result]:
    table, images = run.table("boxes", label), run.table("images", label)
    starts = np.flatnonzero(table["rank"].to_numpy() == 0)
    firsts = table.take(starts)
    columns = [firsts[name] for name in ("path", "frame", "width", "height", "present", "given")]
    columns += [
        images[name] for name in ("shot", "fingerprint", "group", "outsider", "outsider_alone")
    ]
    boxes, scores = corners_of(table), table["score"].to_numpy()
    spans = [*map(slice, starts, [*starts[1:], len(table)])]
    values = [column.to_pylist() for column in columns]
    values += [[boxes[span] for span in spans], [scores[span] for span in spans]]
    return list(map(Result, *values, range(len(spans))))


def by_path(results: list[Result]) -> Iterator[tuple[str, list[Result]]]:
    """Each still, or each video's samples."""
    return ((path, list(rows)) for path, rows in groupby(results, lambda result: result.path))


def neighbours(samples: list[Result], frame: int) -> tuple[Result, Result, float]:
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


def between(near: Result, far: Result, share: float, frame: int) -> Result:
    """The nearer sample's boxes, each moved towards its counterpart if it has one."""
    overlaps = iou(near.boxes, far.boxes)
    partners = far.boxes[overlaps.argmax(axis=1)]
    targets = np.where(overlaps.max(axis=1, keepdims=True) >= SAME_INSTANCE, partners, near.boxes)
    targets[0] = far.boxes[0]
    boxes = near.boxes + share * (targets - near.boxes)
    return replace(near, frame=frame, boxes=boxes, given=near.given and near is far)
