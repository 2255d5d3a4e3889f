"""From items to pictures."""

import io
from bisect import bisect_left
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import chain
from typing import IO, TYPE_CHECKING, TypeVar

from coloc_dist.errors import Unreachable, Unreadable
from coloc_dist.io import tree
from coloc_dist.io.clips import folder_frames, video_frames
from coloc_dist.io.cuts import Frame, frames_to_see, mark_cuts
from coloc_dist.io.images import decode_image
from coloc_dist.io.items import Item, Picture, Span
from coloc_dist.io.listing import frames_in
from coloc_dist.io.names import (
    HEADER_BYTES,
    image_format,
    name_of,
    role_of,
)
from coloc_dist.io.opening import Fetched, open_item
from coloc_dist.io.storage import hash_of, takes_many_requests
from coloc_dist.threads import thread_map

if TYPE_CHECKING:
    from coloc_dist.io.video import Timeline

T = TypeVar("T")

MAX_IMAGE_BYTES = 1 << 30
# A frame that cannot be read is hashed, and copied, as an empty file. So it keeps its number.
_NO_FRAME = hash_of([])


def fingerprint(item: Item, fetched: Fetched = None) -> str:
    """A hash of the item's content."""
    if item.kind == "frames":
        return _hash_frames(item.path, item.stamp)[0]
    return open_item(item.path, fetched).fingerprint()


def split(item: Item, frame_step: int, size: int, extra: Iterable[int] = ()) -> list[Span]:
    """Cut an item into spans of at most `size` sampled frames, plus those of `extra`.

    An extra frame joins the span of the next regular sample, whose `after_cut` it affects.
    """
    timeline = None
    if item.kind == "frames":
        paths, damage = _folder(item.path, item.stamp)
        length = len(paths)
    elif item.kind == "video" and not _is_still(item.path):
        timeline = _timeline(item.path, tree.status(item.path).stamp)
        length, damage = timeline.length, timeline.damage
    else:
        return [Span(item)]
    sampled = range(0, length, frame_step)
    parts: list[Sequence[int]] = [sampled[i : i + size] for i in range(0, len(sampled), size)]
    for frame in map(int, extra):
        if 0 <= frame < length and frame not in sampled:
            index = bisect_left(parts, frame, hi=len(parts) - 1, key=lambda part: part[-1])
            parts[index] = tuple(sorted({*parts[index], frame}))
    spans, previous = [], -1
    for part in parts:
        keyframes = timeline.keyframes_for(frames_to_see(part, previous)) if timeline else ()
        spans.append(Span(item, part, keyframes, damage if part is parts[-1] else None, previous))
        previous = part[-1]
    return spans


def decode(
    span: Span, side: int | None, fingerprint: str | None = None, fetched: Fetched = None
) -> Iterator[Picture]:
    """The span's pictures, no longer than `side`. All that decode come before any error.

    Given a fingerprint, it raises `Changed`, at the latest after the last picture, unless they
    are of that content. Pictures that come before an `Unreachable` must not be kept.
    """
    path, stamp, sampled = span.item.path, span.item.stamp, span.frames
    if sampled is None:
        yield _still(path, side, fingerprint, fetched)
        return
    seen, faults = frames_to_see(sampled, span.previous), dict[int, Unreadable]()
    is_folder = span.item.kind == "frames"
    with _unchanged(path, None if is_folder else fingerprint, stamp):
        if is_folder:
            frames = _folder_frames(path, stamp, fingerprint, seen, sampled, side, faults)
        else:
            frames = video_frames(path, span.keyframes, seen[-1], seen, sampled, side)
        yield from _all_of(sampled, mark_cuts(frames, sampled, span.previous), faults, span.damage)


def read_pictures(
    path: str,
    frames: Sequence[int] | None,
    side: int | None,
    fingerprint: str | None = None,
    fetched: Fetched = None,
) -> Iterator[Picture]:
    """The pictures of a path in the results: a still, or some ascending frames.

    The pixels and the check of the fingerprint are those of `decode`. Cuts are not looked for.
    """
    if frames is None:
        yield _still(path, side, fingerprint, fetched)
        return
    with tree.read_before(fingerprint):
        status, wanted, faults = tree.status(path), set(frames), dict[int, Unreadable]()
    is_folder, seen = status.is_folder or role_of(path) == "archive", sorted(wanted)
    with _unchanged(path, None if is_folder else fingerprint):
        if is_folder:
            found = _folder_frames(path, status.stamp, fingerprint, seen, wanted, side, faults)
        else:
            found = chain.from_iterable(
                video_frames(path, keyframes, stretch[-1], wanted, wanted, side)
                for stretch, keyframes in _timeline(path, status.stamp).stretches(seen)
            )
        yield from _all_of(wanted, (frame.picture for frame in found if frame.picture), faults)


def files_of(item: Item, fetched: Fetched = None) -> Iterator[tuple[str, IO[bytes]]]:
    """What a copy of the item consists of: each file's content, and what to add to its name."""
    if item.kind != "frames":
        yield "", open_item(item.path, fetched).stream()
        return
    for path in _folder(item.path, item.stamp)[0]:
        try:
            stream: IO[bytes] = tree.open_blob(path).stream()
        except Unreachable:
            raise
        except Unreadable:
            stream = io.BytesIO()
        yield f"/{name_of(path)}", stream


def _all_of(
    wanted: Iterable[int],
    pictures: Iterable[Picture],
    faults: dict[int, Unreadable],
    damage: str | None = None,
) -> Iterator[Picture]:
    """Pass the pictures on, and then complain of damage, or of the first frame that failed."""
    missing: set = set(wanted)
    for picture in pictures:
        missing.discard(picture.frame)
        yield picture
    for fault in faults.values():
        if isinstance(fault, Unreachable):
            raise fault
    if damage:
        raise Unreadable(damage)
    if missing or faults:
        first = min(missing or faults)
        raise faults.get(first) or Unreadable(f"frame {first}: the video is damaged or has ended")


@contextmanager
def _unchanged(path: str, fingerprint: str | None, hashed_at: str = "") -> Iterator[None]:
    """Check a video file before and after it is decoded. `hashed_at` is a stamp known to match."""

    def check() -> str:
        if not fingerprint:
            return ""
        with tree.read_before(fingerprint):
            stamp = tree.status(path).stamp
            if not stamp or stamp != hashed_at:
                tree.expect(fingerprint, _hash_file(path, stamp))
        return stamp

    before = check()
    try:
        yield
    except Unreadable:
        tree.expect(before, check())
        raise
    tree.expect(before, check())


def _folder_frames(
    path: str,
    stamp: str,
    fingerprint: str | None,
    seen: Sequence[int],
    sampled: Container[int],
    side: int | None,
    faults: dict[int, Unreadable],
) -> Iterator[Frame]:
    """Decode a folder's frames, each checked against its own part of the fingerprint."""
    with tree.read_before(fingerprint):
        paths = _folder(path, stamp)[0]
        hashes = _frame_hashes(path, stamp, fingerprint) if fingerprint else [None] * len(paths)
    tree.expect(len(hashes), len(paths))

    def read(number: int) -> bytes:
        try:
            with tree.read_before(None if hashes[number] == _NO_FRAME else hashes[number]):
                blob = tree.open_blob(paths[number])
        except Unreadable as error:
            if hashes[number] == _NO_FRAME:  # the fingerprint says that this frame is missing
                raise Unreadable(str(error)) from None
            raise
        return tree.content_of(blob, MAX_IMAGE_BYTES, hashes[number])

    return folder_frames(paths, read, seen, sampled, side, faults)


def _still(path: str, side: int | None, fingerprint: str | None, fetched: Fetched) -> Picture:
    with tree.read_before(fingerprint):
        blob = open_item(path, fetched)
    return decode_image(tree.content_of(blob, MAX_IMAGE_BYTES, fingerprint), side)


def _is_still(path: str) -> bool:
    return image_format(tree.open_blob(path).read(0, HEADER_BYTES)) is not None


def _once_per_stamp(function: Callable[[str], T]) -> Callable[[str, str], T]:
    """Remember a function of a path while the stamp stays the same, unless that is empty."""
    remembered = lru_cache(8)(lambda path, stamp: function(path))
    return lambda path, stamp: remembered(path, stamp) if stamp else function(path)


@_once_per_stamp
def _hash_file(path: str) -> str:
    return tree.open_blob(path).fingerprint()


@_once_per_stamp
def _timeline(path: str) -> "Timeline":
    from coloc_dist.io.video import scan

    return scan(tree.open_blob(path))


@_once_per_stamp
def _folder(path: str) -> tuple[list[str], str | None]:
    """The paths of a folder's frames, and the damage to its archive that may hide some."""
    found = tree.listing(path)
    paths = [entry.path for entry in frames_in(found)]
    if not paths:
        raise found.error or Unreachable("holds no frames")
    return paths, str(found.error) if found.error else None


def _hash_frame(path: str) -> str:
    try:
        return tree.open_blob(path).fingerprint()
    except Unreadable:
        return _NO_FRAME


def _hash_frames(path: str, stamp: str) -> tuple[str, list[str]]:
    """A folder's fingerprint, and those of its frames."""
    paths = _folder(path, stamp)[0]
    hashes = thread_map(_hash_frame, paths, takes_many_requests(path))
    if set(hashes) == {_NO_FRAME}:
        tree.open_blob(paths[0])  # where the whole folder is away, this says why
    return hash_of([b"frames", *map(str.encode, hashes)]), hashes


@lru_cache(8)
def _frame_hashes(path: str, stamp: str, fingerprint: str) -> Sequence[str | None]:
    """These follow from the fingerprint, so they cannot go stale."""
    found, hashes = _hash_frames(path, stamp)
    tree.expect(fingerprint, found)
    return hashes
