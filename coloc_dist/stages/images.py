"""A class's images in order: where each is stored, and its shot and group."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from coloc_dist.io.duplicates import duplicate_groups
from coloc_dist.stages.job import Job
from coloc_dist.store.shards import Shards, StoredSpan
from coloc_dist.workers import Workers

BLOCK_IMAGES = 128  # larger blocks mean fewer tasks, and more memory in each


class Image(NamedTuple):
    """A still or a sampled frame. Identical files are one image, so they cannot outvote others."""

    fingerprint: str
    frame: int | None
    shot: int | None
    """Counted from 0 in its video."""
    width: int
    height: int
    shard: str
    row: int


class Content(NamedTuple):
    """The keys of a file's spans, or why it has none."""

    keys: list[str]
    reason: str


@dataclass(frozen=True)
class ImageList:
    images: list[Image]
    shots: NDArray
    """`(images,)`: a number shared by the frames of a shot. A still has its own."""
    groups: NDArray
    """`(images,)`: a number shared by one video's frames, or by near-duplicates."""
    bounds: NDArray
    """`(blocks + 1,)`: where each compute block starts, whatever shards hold its images."""
    skipped: dict[str, str]
    """The reason, by fingerprint."""

    @property
    def blocks(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(self.bounds.tolist())]

    @property
    def shards(self) -> set[str]:
        return {image.shard for image in self.images}


def save(job: Job, listed: ImageList) -> None:
    numbers = [it.tolist() for it in (listed.shots, listed.groups, listed.bounds)]
    job.files.write_json("extract", [listed.images, numbers, listed.skipped])


def load(job: Job) -> ImageList:
    images, numbers, skipped = job.files.read_json("extract")
    shots, groups, bounds = (np.array(it, int) for it in numbers)
    return ImageList([Image(*row) for row in images], shots, groups, bounds, skipped)


class _Located(NamedTuple):
    span: StoredSpan
    shard: str
    first_row: int
    thumbnail: NDArray | None
    """Of a still."""


def list_images(
    contents: Mapping[str, Content], shard_of: Mapping[str, str], shards: Shards, workers: Workers
) -> ImageList:
    """`contents` is by fingerprint, and `shard_of` by a span's key."""
    keys_in = defaultdict(list)
    for key, shard in shard_of.items():
        keys_in[shard].append(key)
    parts = workers.map(_look_up, keys_in, keys_in.values(), shards=shards)
    located = {key: it for part in parts for key, it in part.items()}

    images: list[Image] = []
    skipped, thumbnails = {}, []
    for fingerprint, (keys, reason) in contents.items():
        found = [located[key] for key in keys]
        images += (own := _images(fingerprint, found))
        thumbnails += [it.thumbnail for it in found if it.thumbnail is not None]
        reason = next((it.span.reason for it in found if it.span.reason), reason)
        if reason or not own:
            skipped[fingerprint] = reason or "it has no frames"

    groups = _number_runs([image.fingerprint for image in images]) + len(images)
    if thumbnails:
        stills = np.array([image.frame is None for image in images])
        [groups[stills]] = workers.map(duplicate_groups, [np.stack(thumbnails)])
    shots = _number_runs([(image.fingerprint, image.shot) for image in images])
    bounds = np.array(block_bounds(shots, BLOCK_IMAGES))
    return ImageList(images, shots, np.unique(groups, return_inverse=True)[1], bounds, skipped)


def block_bounds(shots: NDArray, size: int) -> list[int]:
    """Blocks of at most `size` images. Only a longer shot is split, and then evenly.

    >>> block_bounds(np.array([0, 1, 2, 2, 2, 3, 3, 3, 3, 3, 3]), 4)
    [0, 2, 5, 8, 11]
    """
    bounds, end = [0], 0
    for length in np.bincount(shots).tolist():
        pieces = math.ceil(length / size)
        for piece in range(pieces):
            step = (length + piece) // pieces
            if end + step - bounds[-1] > size:
                bounds.append(end)
            end += step
    return [*bounds, end] if end else bounds


def _look_up(shard: str, keys: Sequence[str], shards: Shards) -> dict[str, _Located]:
    spans = shards.spans(shard)
    counts = [len(span.pictures) for span in spans.values()]
    first = dict(zip(spans, np.cumsum([0, *counts]).tolist(), strict=False))
    stills = [key for key in keys if any(it[2] is None for it in spans[key].pictures)]
    rows = shards.read([(shard, first[key]) for key in stills], ["thumbnail"])
    thumbnails = {key: row["thumbnail"] for key, row in zip(stills, rows, strict=True)}
    return {key: _Located(spans[key], shard, first[key], thumbnails.get(key)) for key in keys}


def _images(fingerprint: str, located: Sequence[_Located]) -> list[Image]:
    images: list[Image] = []
    shot, broken = 0, False
    for span, shard, first_row, _ in located:
        for row, (width, height, frame, after_cut) in enumerate(span.pictures, first_row):
            shot += bool(images) and (after_cut or broken)
            broken = False
            own_shot = None if frame is None else shot
            images.append(Image(fingerprint, frame, own_shot, width, height, shard, row))
        broken = broken or bool(span.reason)  # no path leads across frames that are lost
    return images


def _number_runs(values: Sequence[object]) -> NDArray:
    """0, 1, 2, ..., moving on wherever the value changes."""
    return np.cumsum(
        [i > 0 and value != values[i - 1] for i, value in enumerate(values)], dtype=int
    )
