"""The tasks that turn a class's inputs into shards."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter

import cv2
import numpy as np
from numpy.typing import NDArray

from coloc_dist.errors import Unreadable
from coloc_dist.recipes.interface import Recipe, Stored
from coloc_dist.sources import decode, fingerprint, prefetching, split
from coloc_dist.sources.duplicates import THUMBNAIL_SIZE
from coloc_dist.sources.items import Item, Picture, Span
from coloc_dist.store.files import digest
from coloc_dist.store.shards import Entry, Shards

SHARD_IMAGES = 64  # larger shards mean fewer files, and more work lost with a worker
SPAN_FRAMES = 32  # sampled frames that one seek into a video serves
THUMBNAIL = Stored(np.uint8, "a tiny RGB copy, to find near-copies and what moves")
STILL_THUMBNAIL, FRAME_THUMBNAIL = THUMBNAIL_SIZE, (96, 64)


@dataclass(frozen=True)
class Input:
    """An item once its content is known."""

    path: str
    fingerprint: str = ""
    spans: tuple[Span, ...] = ()
    reason: str = ""
    """Why it cannot be read."""

    def key(self, span: Span) -> str:
        """Names what the span decodes to, wherever the file lies."""
        frames = span.frames
        if frames is None:
            return self.fingerprint
        return digest([self.fingerprint, frames.start, frames.stop, frames.step])


def inspect(items: Sequence[Item], frame_step: int) -> list[Input]:
    return [_inspect(item, frame_step) for item in prefetching(items, attrgetter("path"))]


def _inspect(item: Item, frame_step: int) -> Input:
    try:
        return Input(item.path, fingerprint(item), tuple(split(item, frame_step, SPAN_FRAMES)))
    except Unreadable as error:
        return Input(item.path, reason=str(error))


def count_images(span: Span) -> int:
    return 1 if span.frames is None else len(span.frames)


def stored_arrays(recipe: Recipe) -> dict[str, Stored]:
    return recipe.stored | {"thumbnail": THUMBNAIL}


def extract(spans: Sequence[tuple[str, Span]], recipe: Recipe, shards: Shards) -> str:
    """Decode and describe the keyed spans, write them as one shard, and return its name."""
    entries: dict[str, Entry] = {}
    declared = stored_arrays(recipe)
    arrays: dict[str, list[NDArray]] = {name: [] for name in declared}

    def pixels() -> Iterator[NDArray]:
        for key, span in prefetching(spans, lambda keyed: keyed[1].item.path):
            pictures, reason = [], ""
            try:
                for picture in decode(span, recipe.side):
                    pictures.append(
                        (picture.width, picture.height, picture.frame, bool(picture.after_cut))
                    )
                    arrays["thumbnail"].append(_thumbnail(picture))
                    yield picture.pixels
            except Unreadable as error:
                reason = str(error)
            entries[key] = Entry(pictures, reason)

    for described in recipe.extract(pixels()):
        for name, array in described.items():
            arrays[name].append(np.asarray(array, declared[name].dtype))
    return shards.write(entries, arrays, {name: it.meaning for name, it in declared.items()})


def _thumbnail(picture: Picture) -> NDArray:
    size = STILL_THUMBNAIL if picture.frame is None else FRAME_THUMBNAIL
    return cv2.resize(picture.pixels, size, interpolation=cv2.INTER_AREA)
