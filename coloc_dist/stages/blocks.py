"""A class's images as the blocks that a recipe works on."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from coloc_dist.recipes.interface import Arrays, Block, Zoom
from coloc_dist.recipes.motion import motion_maps
from coloc_dist.stages import index
from coloc_dist.stages.images import Image, ImageList
from coloc_dist.stages.job import Job
from coloc_dist.store.shards import Shards, Slot

ABSENT_WEIGHT = 1e-6  # of an image said to lack the object; at 0, weights could sum to nothing


def cut_blocks(job: Job, listed: ImageList, zooms: Sequence[Zoom] = ()) -> list[Block]:
    """`zooms` has one for each block, in a stage that may zoom."""
    drawn = examples_of(job, listed.images)
    absent = np.array([boxes is not None and not len(boxes) for boxes in drawn])
    examples = [None if gone else boxes for boxes, gone in zip(drawn, absent, strict=True)]
    candidates = _user_candidates(job, listed.images)
    given = [own if true is None else true for true, own in zip(examples, candidates, strict=True)]
    weights = np.where(absent, ABSENT_WEIGHT, 1) / np.bincount(listed.groups)[listed.groups]

    def block(rows: slice, zoom: Zoom) -> Block:
        slots = tuple((image.shard, image.row) for image in listed.images[rows])
        return Block(
            load=partial(_load, job.shards, slots, tuple(job.recipe.stored)),
            motion=partial(_motion, job.shards, slots, listed.shots[rows]),
            groups=listed.groups[rows],
            weights=weights[rows],
            examples=examples[rows],
            given=given[rows],
            sizes=np.array([(image.width, image.height) for image in listed.images[rows]]),
            zoom=zoom,
        )

    return list(map(block, listed.blocks, zooms or repeat(_no_zoom)))


def _no_zoom(windows: Mapping[int, NDArray], patches: int) -> Iterator[Arrays]:
    raise RuntimeError("Only fit and propose can zoom.")


def examples_of(job: Job, images: Sequence[Image]) -> list[NDArray | None]:
    """Each image's example boxes, in fractions of its size. None where it is no example."""
    boxes = {(it.fingerprint, it.frame): np.reshape(it.boxes, (-1, 4)) for it in job.examples}
    # An example without a frame speaks for the whole file.
    return [
        boxes.get((it.fingerprint, it.frame), boxes.get((it.fingerprint, None))) for it in images
    ]


def _user_candidates(job: Job, images: Sequence[Image]) -> list[NDArray | None]:
    found: list[NDArray | None] = [None] * len(images)
    if job.candidates is None:
        return found
    paths = index.paths_by_content(index.load(job))
    for i, image in enumerate(images):
        for path in paths[image.fingerprint]:
            boxes = job.candidates.boxes(job.label, path, image.frame, image.width, image.height)
            if boxes is not None and len(boxes):
                found[i] = boxes / ([image.width, image.height] * 2)
    return found


@lru_cache(maxsize=1)  # a recipe passes over a block several times, and shards never change
def _load(shards: Shards, slots: tuple[Slot, ...], names: tuple[str, ...]) -> list[Arrays]:
    return shards.read(slots, names)


def _motion(shards: Shards, slots: tuple[Slot, ...], shots: NDArray) -> list[NDArray | None]:
    if len(set(shots)) == len(shots):
        return [None] * len(shots)
    return motion_maps([arrays["thumbnail"] for arrays in shards.read(slots, ["thumbnail"])], shots)
