"""The features of windows, cached by the image, the window and the number of patches.

A class's windows lie in one folder of shards. A stage leaves an empty file for each shard that a
block has used. These tell the block's later tasks what is new, and at the end what to keep.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from coloc_dist.errors import Unreachable
from coloc_dist.io import prefetch, read_pictures
from coloc_dist.io.folder import Folder
from coloc_dist.recipes.interface import Arrays
from coloc_dist.stages.extract import InputsLost
from coloc_dist.stages.images import Image, ImageList
from coloc_dist.stages.index import Input
from coloc_dist.stages.job import Job
from coloc_dist.store.names import digest
from coloc_dist.store.shards import Shards, Slot, StoredSpan
from coloc_dist.store.stage_files import Damaged
from coloc_dist.workers import chunks

SHARD_WINDOWS = 64  # also read or extracted at once; more means fewer files, and more memory
MAX_DECODED_PIXELS = 64_000_000  # a larger image is reduced, so that a worker stays under 2 GB


class _Window(NamedTuple):
    image: Image
    box: tuple[float, ...]
    patches: int

    @property
    def key(self) -> str:
        return f"{_image_key(self.image)} {self.patches} {self.box}"

    def side(self, patch_side: int) -> int:
        """The image's longest side, halved for as long as the window keeps enough pixels."""
        (x0, y0, x1, y1), pixels = self.box, self.image.width * self.image.height
        spare = max((x1 - x0) * (y1 - y0) * pixels / (self.patches * patch_side**2), 1)
        halvings = max(int(math.log(spare, 4)), math.ceil(math.log(pixels / MAX_DECODED_PIXELS, 4)))
        return max(self.image.width, self.image.height) >> halvings


_Decoded = dict[tuple[Image, int], NDArray]
"""Pixels, by the image and the side that it was decoded at."""


@dataclass(frozen=True)
class Windows:
    """The `zoom` of one block in one stage."""

    job: Job
    images: Sequence[Image]
    inputs: Mapping[str, Input]
    """By fingerprint."""
    earlier: set[str]
    """The shards that held windows of these images when the stage began."""
    used: Folder

    def __call__(self, windows: Mapping[int, NDArray], patches: int) -> Iterator[Arrays]:
        wanted = [
            _Window(self.images[i], tuple(map(float, box)), int(patches))
            for i, boxes in windows.items()
            for box in boxes
        ]
        if not wanted:
            return
        marked, held = set(self.used.names()), _Decoded()
        stored = self._stored(self.earlier | marked)
        for batch in chunks(wanted, SHARD_WINDOWS):
            found = self._read(batch, stored)
            if new := self._extract([it for it in batch if it.key not in found], held):
                shard = self._write(new)
                stored |= {key: (shard, row) for row, key in enumerate(new)}
                found |= new
            for shard in {stored[key][0] for key in found} - marked:
                self.used.write(shard, b"")
                marked.add(shard)
            yield from (found[it.key] for it in batch)

    def _stored(self, shards: set[str]) -> dict[str, Slot]:
        stored: dict[str, Slot] = {}
        for shard, keys in window_shards(self.job).span_keys(sorted(shards)).items():
            stored |= {key: (shard, row) for row, key in enumerate(keys)}
        return stored

    def _read(self, batch: Sequence[_Window], stored: Mapping[str, Slot]) -> dict[str, Arrays]:
        shards, by_shard = window_shards(self.job), defaultdict(list)
        for key in (it.key for it in batch if it.key in stored):
            by_shard[stored[key][0]].append(key)
        found: dict[str, Arrays] = {}
        for shard, keys in by_shard.items():
            try:
                rows = shards.read([stored[key] for key in keys], self.job.recipe.stored)
                found.update(zip(keys, rows, strict=True))
            except Damaged:  # its windows are extracted again
                shards.remove(shard)
        return found

    def _write(self, new: Mapping[str, Arrays]) -> str:
        meanings = {name: it.meaning for name, it in self.job.recipe.stored.items()}
        spans = dict.fromkeys(new, StoredSpan([]))
        return window_shards(self.job).write(spans, [*new.values()], meanings)

    def _extract(self, new: Sequence[_Window], held: _Decoded) -> dict[str, Arrays]:
        """`held` keeps the last image's pixels, since the next batch may go on with that image."""
        recipe, groups = self.job.recipe, defaultdict(list)
        for window in dict.fromkeys(new):
            groups[window.image, window.side(recipe.patch_side)].append(window)
        found = {}
        for place, pixels in self._decode([*groups], held):
            for it in groups[place]:
                found[it.key] = recipe.extract_window(crop(pixels, np.array(it.box)), it.patches)
            if place[0] == new[-1].image:
                held[place] = pixels
        return found

    def _decode(
        self, places: Sequence[tuple[Image, int]], held: _Decoded
    ) -> Iterator[tuple[tuple[Image, int], NDArray]]:
        files = defaultdict(list)
        for image, side in (it for it in places if it not in held):
            files[self.inputs[image.fingerprint], side].append(image)
        yield from ((it, held[it]) for it in places if it in held)
        for old in [it for it in held if places and it[0] != places[-1][0]]:
            del held[old]
        paths = [one.item(self.job.run).path for one, _ in files]
        for (one, side), path, fetched in zip(files, paths, prefetch(paths), strict=True):
            images = files[one, side]
            frames = [it.frame for it in images if it.frame is not None] or None
            try:
                pictures = read_pictures(path, frames, side, one.fingerprint, fetched)
                for image, picture in zip(images, pictures, strict=True):
                    yield (image, side), picture.pixels
            except Unreachable as error:
                raise InputsLost({one.path: error}) from None


def window_shards(job: Job) -> Shards:
    return Shards(job.files.subfolder("windows"))


def zooms(job: Job, stage: str, listed: ImageList, inputs: Mapping[str, Input]) -> list[Windows]:
    """One for each block. It is told of its own images' files and shards only."""
    shards_of = defaultdict(set)
    for shard, keys in window_shards(job).span_keys().items():
        for key in keys:
            shards_of[key.partition(" ")[0]].add(shard)

    def zoom(images: Sequence[Image]) -> Windows:
        keys = [*map(_image_key, images)]
        own = {image.fingerprint: inputs[image.fingerprint] for image in images}
        earlier = {shard for key in keys for shard in shards_of[key]}
        return Windows(job.without_boxes(), images, own, earlier, _used(job, stage) / digest(keys))

    return [zoom(listed.images[rows]) for rows in listed.blocks]


def remove_unused(job: Job) -> None:
    """Delete the shards that none of the current stages has used."""
    shards, stages = window_shards(job), [_used(job, it) for it in ("fit", "propose", "detect")]
    used = ((stage / block).names() for stage in stages for block in stage.names())
    for shard in set(shards.names()).difference(*used):
        shards.remove(shard)


def _used(job: Job, stage: str) -> Folder:
    return job.files.subfolder(stage) / "windows"


def _image_key(image: Image) -> str:
    return f"{image.fingerprint}-{image.frame}"


def crop(pixels: NDArray, window: NDArray) -> NDArray:
    height, width = pixels.shape[:2]
    x0, y0, x1, y1 = np.rint(window * [width, height, width, height]).astype(int).tolist()
    x0, y0 = min(max(x0, 0), width - 1), min(max(y0, 0), height - 1)
    return pixels[y0 : max(y1, y0 + 1), x0 : max(x1, x0 + 1)].copy()
