"""Shards: immutable Zarr groups of what was extracted from a few inputs.

A shard `NAME.zarr` holds one flat array for each kind of array, the images' one after another. It
counts only once `NAME.json`, which lists its spans, is there.
"""

import json
import uuid
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.abc.store import Store
from zarr.storage import FsspecStore, LocalStore

from coloc_dist.io.folder import Folder
from coloc_dist.io.storage import takes_many_requests
from coloc_dist.store.stage_files import Damaged
from coloc_dist.threads import thread_map

CHUNK_BYTES = 2**21  # smaller chunks waste less on a partial read, and make more files


class StoredSpan(NamedTuple):
    """What a still or a stretch of video gave. A window has a key and no pictures."""

    pictures: Sequence[tuple[int, int, int | None, bool]]
    """The width, height, frame and `after_cut` of each image."""
    reason: str = ""
    """Why decoding stopped, if it did."""


Slot = tuple[str, int]
"""Where an image's arrays are: a shard, and a row in it."""


@dataclass(frozen=True)
class Shards:
    """The shards of one set of extraction settings."""

    folder: Folder

    def write(
        self,
        spans: Mapping[str, StoredSpan],
        rows: Sequence[Mapping[str, NDArray]],
        meanings: Mapping[str, str],
    ) -> str:
        """Store the arrays of each of the spans' images, and return the shard's name."""
        shard = uuid.uuid4().hex
        try:
            store = self._store(shard)
            zarr.create_group(store)
            thread_map(
                lambda name: _write_array(store, name, [row[name] for row in rows], meanings[name]),
                meanings if rows else (),
                takes_many_requests(self.folder.path),
            )
            self.folder.write(f"{shard}.json", json.dumps(spans).encode())
        except BaseException:
            self.remove(shard)
            raise
        return shard

    def names(self) -> list[str]:
        return [name[: -len(".json")] for name in self.folder.names() if name.endswith(".json")]

    def spans(self, shard: str) -> dict[str, StoredSpan]:
        try:
            listed = json.loads(self.folder.read(f"{shard}.json"))
        except (FileNotFoundError, ValueError) as error:
            raise Damaged(f"the list of shard {shard}: {error}") from None
        return {key: StoredSpan(*span) for key, span in listed.items()}

    def span_keys(self, names: Sequence[str] | None = None) -> dict[str, list[str]]:
        """The keys of the spans in some shards, or in all, in order. A damaged shard has none."""

        def keys_in(shard: str) -> list[str]:
            try:
                return list(self.spans(shard))
            except Damaged:
                return []

        names = self.names() if names is None else names
        return dict(zip(names, thread_map(keys_in, names), strict=True))

    def read(self, slots: Sequence[Slot], names: Iterable[str]) -> list[dict[str, NDArray]]:
        rows = defaultdict(list)
        for shard, row in slots:
            rows[shard].append(row)
        found: dict[Slot, dict[str, NDArray]] = {slot: {} for slot in slots}
        stores = {shard: self._store(shard) for shard in rows}

        def fill(place: tuple[str, str]) -> None:
            name, shard = place
            try:
                for row, array in _read_array(stores[shard], name, rows[shard]):
                    found[shard, row][name] = array
            except (FileNotFoundError, KeyError, TypeError, ValueError) as error:
                raise Damaged(f"{name} of shard {shard}: {error}") from None

        thread_map(fill, product(names, rows), takes_many_requests(self.folder.path))
        return [found[slot] for slot in slots]

    def is_whole(self, shard: str, names: Iterable[str]) -> bool:
        try:
            rows = sum(len(span.pictures) for span in self.spans(shard).values())
            self.read([(shard, row) for row in range(rows)], names)
        except Damaged:
            return False
        return True

    def remove(self, shard: str) -> None:
        self.folder.remove(f"{shard}.json")
        self.folder.remove(f"{shard}.zarr")

    def _store(self, shard: str) -> Store:
        group = self.folder / f"{shard}.zarr"
        return LocalStore(group.path) if group.is_local else FsspecStore.from_url(group.path)


def _write_array(store: Store, name: str, parts: Sequence[NDArray], meaning: str) -> None:
    flat = np.concatenate([part.ravel() for part in parts])
    # Zarr reads a lost chunk as zeros, so each image carries a checksum.
    checksums = [zlib.crc32(part.tobytes()) for part in parts]
    zarr.create_array(
        store,
        name=name,
        data=flat,
        chunks=(max(min(len(flat), CHUNK_BYTES // flat.itemsize), 1),),
        compressors=None,
        attributes={"meaning": meaning, "shapes": [p.shape for p in parts], "crc32": checksums},
    )


def _read_array(store: Store, name: str, rows: Sequence[int]) -> Iterator[tuple[int, NDArray]]:
    array = zarr.open_array(store, path=name, mode="r", zarr_format=3)
    attributes: dict = array.attrs.asdict()
    shapes = attributes["shapes"]
    bounds = np.cumsum([0, *(np.prod(shape, dtype=int) for shape in shapes)])
    start = bounds[min(rows)]
    flat = np.asarray(array[start : bounds[max(rows) + 1]])
    for row in rows:
        part = flat[bounds[row] - start : bounds[row + 1] - start].copy()
        if zlib.crc32(part.data) != attributes["crc32"][row]:
            raise ValueError("its checksum differs")
        yield row, part.reshape(shapes[row])
