"""A folder of frames as one video."""

import io
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import IO

import numpy as np
from PIL import Image

from coloc_dist.errors import Unreachable, Unreadable
from coloc_dist.io import tree
from coloc_dist.io.cuts import THUMBNAIL_SIDE, Frame
from coloc_dist.io.images import MAX_IMAGE_BYTES, decode_image
from coloc_dist.io.listing import frames_in
from coloc_dist.io.names import name_of
from coloc_dist.io.storage import hash_of, takes_many_requests
from coloc_dist.threads import thread_map

# A frame that cannot be read is hashed, and copied, as an empty file. So it keeps its number.
_NO_FRAME = hash_of([])


@tree.once_per_stamp
def frame_paths(path: str) -> tuple[list[str], str | None]:
    """The paths of a folder's frames, and the damage to its archive that may hide some."""
    found = tree.listing(path)
    paths = [entry.path for entry in frames_in(found)]
    if not paths:
        raise found.error or Unreachable("holds no frames")
    return paths, str(found.error) if found.error else None


def hash_frames(path: str, stamp: str) -> tuple[str, list[str]]:
    """A folder's fingerprint, and those of its frames."""
    paths = frame_paths(path, stamp)[0]
    hashes = thread_map(_hash_frame, paths, takes_many_requests(path))
    if set(hashes) == {_NO_FRAME}:
        tree.open_blob(paths[0])  # where the whole folder is away, this says why
    return hash_of([b"frames", *map(str.encode, hashes)]), hashes


def frame_files(path: str, stamp: str) -> Iterator[tuple[str, IO[bytes]]]:
    """Each frame's name, after a `/`, and its content."""
    for frame in frame_paths(path, stamp)[0]:
        try:
            stream: IO[bytes] = tree.open_blob(frame).stream()
        except Unreachable:
            raise
        except Unreadable:
            stream = io.BytesIO()
        yield f"/{name_of(frame)}", stream


def folder_frames(
    path: str,
    stamp: str,
    fingerprint: str | None,
    seen: Sequence[int],
    sampled: Container[int],
    side: int | None,
    faults: dict[int, Unreadable],
) -> Iterator[Frame]:
    """The `seen` frames, each checked against its own hash. Those that fail go to `faults`."""
    with tree.read_before(fingerprint):
        paths = frame_paths(path, stamp)[0]
        hashes = _known_hashes(path, stamp, fingerprint) if fingerprint else [None] * len(paths)
    tree.expect(len(hashes), len(paths))
    for number in seen:
        if number >= len(paths):
            return
        try:
            data = _read_frame(paths[number], hashes[number])
            small = Image.fromarray(decode_image(data, 4 * THUMBNAIL_SIDE).pixels)
            picture = replace(decode_image(data, side), frame=number) if number in sampled else None
        except Unreadable as error:
            faults[number] = type(error)(f"frame {number}: {name_of(paths[number])}: {error}")
            continue
        thumbnail = small.resize((THUMBNAIL_SIDE, THUMBNAIL_SIDE), Image.Resampling.BOX)
        yield Frame(number, np.asarray(thumbnail), picture)


def _read_frame(path: str, fingerprint: str | None) -> bytes:
    if fingerprint == _NO_FRAME:
        try:
            tree.open_blob(path)
        except Unreadable as error:  # as when it was hashed, so the failure may be cached
            raise Unreadable(str(error)) from None
    return tree.read_bytes(path, MAX_IMAGE_BYTES, fingerprint)


def _hash_frame(path: str) -> str:
    try:
        return tree.open_blob(path).fingerprint()
    except Unreadable:
        return _NO_FRAME


@lru_cache(8)
def _known_hashes(path: str, stamp: str, fingerprint: str) -> Sequence[str | None]:
    """These follow from the fingerprint, so they cannot go stale."""
    found, hashes = hash_frames(path, stamp)
    tree.expect(fingerprint, found)
    return hashes
