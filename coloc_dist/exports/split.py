"""A train and validation split with no look-alikes across it."""

from collections import defaultdict
from contextlib import suppress

import cv2
import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from coloc_dist.errors import Unreadable
from coloc_dist.exports.labelled import LabelledImage
from coloc_dist.io import read_pictures
from coloc_dist.io.duplicates import THUMBNAIL_SIZE, duplicate_groups
from coloc_dist.store.names import digest
from coloc_dist.store.results import ImageResult, by_path
from coloc_dist.store.run import Run
from coloc_dist.threads import each


def near_duplicate_groups(run: Run, results: list[ImageResult]) -> dict[str, int]:
    """By fingerprint, a number shared by near-duplicates. A video is known by its middle sample."""
    middles = (samples[len(samples) // 2] for _, samples in by_path(results))
    files = list({result.fingerprint: result for result in middles}.values())
    thumbnails = np.zeros((len(files), *THUMBNAIL_SIZE, 3), np.uint8)

    def read(index: int) -> None:
        file = files[index]
        place = run.locate(file.path, file.fingerprint)
        frames = None if file.frame is None else [file.frame]
        with suppress(Unreadable):  # writing the images reports it
            for picture in read_pictures(place, frames, 4 * max(THUMBNAIL_SIZE)):
                small = cv2.resize(picture.pixels, THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA)
                thumbnails[index] = small

    each(read, range(len(files)))
    groups = duplicate_groups(thumbnails).tolist()
    return {file.fingerprint: group for file, group in zip(files, groups, strict=True)}


def held_out(
    images: list[LabelledImage], copies: dict[str, int], share: float, seed: int
) -> set[int]:
    """The validation images: about `share` of each class, in whole videos and sets of copies.

    The backgrounds count as one more class.
    """
    files = DisjointSet(labelled.image.fingerprint for labelled in images)
    first_of_copies: dict[int, str] = {}
    first_of_group: dict[tuple[str, int], str] = {}
    for labelled in images:
        file = labelled.image.fingerprint
        if copies:
            files.merge(file, first_of_copies.setdefault(copies[file], file))
        for group in labelled.groups:
            files.merge(file, first_of_group.setdefault(group, file))
    units = defaultdict(list)
    for index, labelled in enumerate(images):
        units[files[labelled.image.fingerprint]].append(index)

    def seeded_hash(unit: list[int]) -> str:
        return digest([seed, min(images[index].image.fingerprint for index in unit)])

    by_class = defaultdict(list)
    for unit in sorted(units.values(), key=seeded_hash):
        by_class[_class_of([images[index] for index in unit])].append(unit)
    return {index for units in by_class.values() for index in _take(units, share)}


def _class_of(images: list[LabelledImage]) -> str | None:
    """The first label that has a box, and one that lists its image before one that does not."""
    labels = ((not it.listed, label) for image in images for label, it in image.results.items())
    return min(labels, default=(True, None))[1]


def _take(units: list[list[int]], share: float) -> list[int]:
    """Each unit that brings the count nearer to the share; at least one, and never all."""
    if not share or len(units) < 2:
        return []
    total = sum(map(len, units))
    taken: list[int] = []
    for unit in units:
        if len(taken) + len(unit) / 2 < share * total and len(taken) + len(unit) < total:
            taken += unit
    return taken or min(units, key=len)
