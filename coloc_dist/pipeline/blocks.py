"""Compute blocks, cut from a class's sorted images whatever shards hold them."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from itertools import groupby, pairwise
from operator import itemgetter
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from coloc_dist.pipeline.job import Job
from coloc_dist.pipeline.layout import Image, Layout
from coloc_dist.recipes.interface import Arrays, Block
from coloc_dist.recipes.motion import motion_maps
from coloc_dist.sources import prefetching, read_pictures
from coloc_dist.store.shards import Shards, Slot

if TYPE_CHECKING:
    from coloc_dist.evaluation.truth import Truth

BLOCK_IMAGES = 128  # larger blocks mean fewer tasks, and more memory in each


def cut_blocks(layout: Layout, job: Job) -> list[Block]:
    sizes, names = layout.sizes, tuple(job.recipe.stored)
    weights = 1 / np.bincount(layout.groups)[layout.groups]
    examples = user_boxes(job.guidance.examples, job.label, layout.images)
    candidates = user_boxes(job.guidance.candidates, job.label, layout.images)
    given = [own if true is None else true for true, own in zip(examples, candidates, strict=True)]

    def block(rows: slice) -> Block:
        images = layout.images[rows]
        slots = tuple(image.slot for image in images)
        return Block(
            load=partial(_load, job.shards, slots, names),
            read=partial(_read, [(image.paths[0], image.frame) for image in images]),
            motion=partial(_motion, job.shards, slots, layout.shots[rows]),
            sizes=sizes[rows],
            shots=layout.shots[rows],
            groups=layout.groups[rows],
            weights=weights[rows],
            examples=examples[rows],
            given=given[rows],
        )

    return [block(slice(*ends)) for ends in pairwise(block_bounds(layout.shots, BLOCK_IMAGES))]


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
    return [*bounds, end]


def user_boxes(truth: "Truth | None", label: str, images: Sequence[Image]) -> list[NDArray | None]:
    """The boxes that the user gave for each image, in fractions of its size."""
    found: list[NDArray | None] = [None] * len(images)
    if truth is None:
        return found
    for i, image in enumerate(images):
        for path in image.paths:
            boxes = truth.boxes(label, path, image.frame, image.width, image.height)
            if boxes is not None and len(boxes):
                found[i] = boxes / ([image.width, image.height] * 2)
    return found


@lru_cache(maxsize=1)  # a recipe passes over a block several times, and shards never change
def _load(shards: Shards, slots: tuple[Slot, ...], names: tuple[str, ...]) -> list[Arrays]:
    return shards.read(slots, names)


def _read(
    places: Sequence[tuple[str, int | None]], indices: Sequence[int], side: int
) -> Iterator[NDArray]:
    by_path = groupby((places[i] for i in indices), key=itemgetter(0))
    files = [(path, [frame for _, frame in same if frame is not None]) for path, same in by_path]
    for path, frames in prefetching(files, itemgetter(0)):
        for picture in read_pictures(path, frames or None, side):
            yield picture.pixels


def _motion(shards: Shards, slots: tuple[Slot, ...], shots: NDArray) -> list[NDArray | None]:
    if len(set(shots)) == len(shots):
        return [None] * len(shots)
    return motion_maps([arrays["thumbnail"] for arrays in shards.read(slots, ["thumbnail"])], shots)
