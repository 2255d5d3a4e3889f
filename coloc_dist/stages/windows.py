"""The features of zoom windows, cached by the image and the window."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from coloc_dist.errors import Unreachable
from coloc_dist.io import prefetch, read_pictures
from coloc_dist.recipes.interface import Arrays
from coloc_dist.stages.extract import InputsLost
from coloc_dist.stages.images import Image
from coloc_dist.stages.index import Input
from coloc_dist.stages.job import Job
from coloc_dist.store.shards import Shards, Slot, StoredSpan
from coloc_dist.store.stage_files import Damaged


@dataclass
class Windows:
    """The zoom windows of one block."""

    job: Job
    images: Sequence[Image]
    inputs: Mapping[str, Input]
    """By fingerprint."""
    stored: Mapping[str, Slot]
    """The windows that were cached before, by key."""
    used: set[str] = field(default_factory=set)
    """The shards that hold the windows that were asked for."""

    def __call__(self, windows: Mapping[int, NDArray]) -> list[Arrays]:
        shards, recipe = window_shards(self.job), self.job.recipe
        keys = {i: f"{_image_key(self.images[i])} {it.tolist()}" for i, it in windows.items()}
        found: dict[int, Arrays] = {}
        with suppress(Damaged):  # then they are extracted again
            slots = {i: self.stored[key] for i, key in keys.items() if key in self.stored}
            found = dict(zip(slots, shards.read([*slots.values()], recipe.stored), strict=True))
            self.used.update(shard for shard, _ in slots.values())
        if new := [i for i in windows if i not in found]:
            spans = {}
            for i, pixels in zip(new, self._read(new), strict=True):
                window = crop(pixels, windows[i])
                found[i] = recipe.extract_window(window)
                spans[keys[i]] = StoredSpan([(window.shape[1], window.shape[0], None, False)])
            meanings = {name: stored.meaning for name, stored in recipe.stored.items()}
            self.used.add(shards.write(spans, [found[i] for i in new], meanings))
        return [found[i] for i in windows]

    def _read(self, indices: Sequence[int]) -> Iterator[NDArray]:
        by_file = groupby((self.images[i] for i in indices), key=lambda image: image.fingerprint)
        files = [(self.inputs[key], [it.frame for it in same]) for key, same in by_file]
        paths, side = [one.item(self.job.run).path for one, _ in files], 2 * self.job.recipe.side
        for (one, frames), path, fetched in zip(files, paths, prefetch(paths), strict=True):
            wanted = [frame for frame in frames if frame is not None] or None
            try:
                for picture in read_pictures(path, wanted, side, one.fingerprint, fetched):
                    yield picture.pixels
            except Unreachable as error:
                raise InputsLost({one.path: error}) from None


def window_shards(job: Job) -> Shards:
    return Shards(job.files.subfolder("windows"))


def windows_by_block(
    job: Job, blocks: Sequence[Sequence[Image]], inputs: Mapping[str, Input]
) -> list[Windows]:
    """Each block is told of its own images' files and cached windows only."""
    cached: dict[str, dict[str, Slot]] = defaultdict(dict)
    for shard, keys in window_shards(job).span_keys().items():
        for row, key in enumerate(keys):
            cached[key.partition(" ")[0]][key] = shard, row
    return [
        Windows(
            job.without_boxes(),
            images,
            {image.fingerprint: inputs[image.fingerprint] for image in images},
            {key: slot for image in images for key, slot in cached[_image_key(image)].items()},
        )
        for images in blocks
    ]


def _image_key(image: Image) -> str:
    return f"{image.fingerprint}-{image.frame}"


def crop(pixels: NDArray, window: NDArray) -> NDArray:
    height, width = pixels.shape[:2]
    x0, y0, x1, y1 = np.rint(window * [width, height, width, height]).astype(int).tolist()
    x0, y0 = min(x0, width - 1), min(y0, height - 1)
    return pixels[y0 : max(y1, y0 + 1), x0 : max(x1, x0 + 1)].copy()
