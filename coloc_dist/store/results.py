"""A class's results, image by image, and between the sampled frames of its videos."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from itertools import groupby, pairwise
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from coloc_dist.boxes import Boxes, iou
from coloc_dist.masks import moved
from coloc_dist.store.run import Run
from coloc_dist.store.tables import CORNERS

T = TypeVar("T")

SURE = 0.5
"""The score from which a box is more likely an object than not."""
SAME_INSTANCE = 0.2
"""In formats 1 and 2, which have no tracks: the IoU from which two boxes are of one object."""
_FROM_BOXES = ("path", "frame", "width", "height", "present", "given", "listed")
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
    listed: bool
    """False in an image of other classes. All but `boxes` is then as one of those has it."""
    shot: int | None
    fingerprint: str
    group: int
    outsider: float | None
    outsider_alone: float | None
    boxes: Boxes
    """By rank, in pixels, with the columns `track` and `mask`: -1 and None where there is none."""
    row: int
    """In the class's `images` table."""

    @property
    def score(self) -> float:
        """Of the first box."""
        return self.boxes.score.item(0)


def is_applied(run: Run) -> bool:
    """Whether `coloc apply` made the run. Most of a class's images may then lack it."""
    return bool(run.settings.get("learned_in"))


def read_results(run: Run, label: str) -> list[ImageResult]:
    """In the images that are listed under the class."""
    table, images = run.table("boxes", label), run.table("images", label)
    table = table[: pc.sum(table["listed"], min_count=0).as_py()]  # those rows come first
    boxes = _ranked(table, first_rank=0)
    firsts, rows = table.take(boxes.offsets[:-1]), range(len(images))
    columns: dict[str, Iterable] = {name: firsts[name].to_pylist() for name in _FROM_BOXES}
    columns |= {name: images[name].to_pylist() for name in _FROM_IMAGES}
    columns |= {"boxes": map(boxes.image, rows), "row": rows}
    return list(map(ImageResult, *(columns[field.name] for field in fields(ImageResult))))


def read_unlisted(
    run: Run, labels: Iterable[str], hosts: Iterable[ImageResult], min_score: float = 0
) -> dict[str, list[ImageResult]]:
    """By label, a class's boxes from `min_score` in other classes' images, once for identical ones.

    `hosts` are the results of the finished classes. Boxes in none of their images are left out.
    """
    waiting, found = defaultdict(list), dict[str, dict[tuple, ImageResult]]()
    for label in labels:
        table, found[label] = run.table("boxes", label), {}
        table = table.filter(~table["listed"].to_numpy() & (table["score"].to_numpy() >= min_score))
        boxes = _ranked(table, first_rank=1)
        firsts = table.select(["path", "frame", "width", "height"]).take(boxes.offsets[:-1])
        for index, place in enumerate(zip(*firsts.to_pydict().values(), strict=True)):
            waiting[place].append((label, boxes.image(index)))
    for host in hosts if waiting else ():
        for label, boxes in waiting.pop((host.path, host.frame, host.width, host.height), ()):
            result = replace(host, boxes=boxes, present=True, given=False, listed=False)
            found[label].setdefault((host.fingerprint, host.frame), result)
    return {label: list(results.values()) for label, results in found.items()}


def read_candidates(run: Run, label: str) -> tuple[Boxes, list[int]]:
    """A class's candidates, with their priors for scores, and which each image has chosen."""
    table = run.table("candidates", label)
    boxes, chosen = _boxes(table, position="order", score="prior"), table["chosen"].to_numpy()
    return boxes, [int(chosen[start:end].argmax()) for start, end in pairwise(boxes.offsets)]


def _ranked(table: pa.Table, first_rank: int) -> Boxes:
    data = {"track": table["track"].fill_null(-1).to_numpy(), "mask": table["mask"].to_numpy()}
    return replace(_boxes(table, position="rank", score="score", first=first_rank), data=data)


def _boxes(table: pa.Table, position: str, score: str, first: int = 0) -> Boxes:
    """Of a table whose column `position` counts from `first` in each image."""
    corners = np.stack([table[name].to_numpy() for name in CORNERS], axis=1).astype(float)
    starts = np.flatnonzero(table[position].to_numpy() == first)
    return Boxes(corners, table[score].to_numpy(), np.append(starts, len(table)))


def by_path(results: list[ImageResult]) -> Iterator[tuple[str, list[ImageResult]]]:
    """Each still, or each video's samples."""
    return ((path, list(rows)) for path, rows in groupby(results, lambda result: result.path))


def neighbours(samples: list[ImageResult], frame: int) -> tuple[ImageResult, ImageResult, float]:
    """The sample nearest to a frame, the one on its other side, and the share of the way there.

    Both are the nearest one where a cut, a dropped sample or the video's end is in between.
    """
    at = bisect_left(samples, frame, key=lambda sample: sample.frame or 0)
    a, b = samples[max(at - 1, 0)], samples[min(at, len(samples) - 1)]
    near, far, share = nearer_first(a, b, abs(frame - (a.frame or 0)), abs(frame - (b.frame or 0)))
    if near is far or not share or near.shot != far.shot or near.present != far.present:
        return near, near, 0.0
    return near, far, share


def nearer_first(a: T, b: T, to_a: int, to_b: int) -> tuple[T, T, float]:
    """Two samples at these distances, and the share of the way from the nearer to the other."""
    share = min(to_a, to_b) / max(to_a + to_b, 1)
    return (b, a, share) if to_b < to_a else (a, b, share)


def between(near: ImageResult, far: ImageResult, share: float, frame: int) -> ImageResult:
    """The nearer sample's boxes, each moved along its track if that reaches the other sample.

    A mask moves with its box.
    """
    here, there = _counterparts(near.boxes, far.boxes, near.listed)
    xyxy, masks = near.boxes.xyxy.copy(), near.boxes.data["mask"].copy()
    xyxy[here] += share * (far.boxes.xyxy[there] - xyxy[here])
    for rank in here[masks[here].astype(bool)]:
        masks[rank] = moved(masks[rank], near.boxes.xyxy[rank], xyxy[rank], near.width, near.height)
    boxes = replace(near.boxes, xyxy=xyxy, data={**near.boxes.data, "mask": masks})
    return replace(near, frame=frame, boxes=boxes, given=near.given and near is far)


def _counterparts(a: Boxes, b: Boxes, has_rank_0: bool) -> tuple[NDArray, NDArray]:
    """The ranks, in each of two samples, of the objects that are in both."""
    if a.data["track"][0] >= 0:
        return np.intersect1d(a.data["track"], b.data["track"], return_indices=True)[1:]
    overlaps = iou(a.xyxy, b.xyxy)
    if has_rank_0:
        overlaps[0, 0] = np.inf
    ranks = np.flatnonzero(overlaps.max(axis=1) >= SAME_INSTANCE)
    return ranks, overlaps[ranks].argmax(axis=1)
