"""From items to pictures."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import TYPE_CHECKING

from coloc_dist.errors import Unreadable
from coloc_dist.sources import prefetch, tree
from coloc_dist.sources.clips import folder_frames, video_frames
from coloc_dist.sources.cuts import frames_to_see, mark_cuts
from coloc_dist.sources.images import decode_image
from coloc_dist.sources.items import Item, Picture, Span
from coloc_dist.sources.listing import frames_in
from coloc_dist.sources.names import HEADER_BYTES, image_format, role_of
from coloc_dist.sources.storage import Blob, is_url

if TYPE_CHECKING:
    from coloc_dist.sources.video import Timeline

MAX_IMAGE_BYTES = 1 << 30
CHUNK_BYTES = 1 << 20


def fingerprint(item: Item) -> str:
    """A hash of the item's content."""
    if item.kind != "frames":
        return _hash(_open(item.path))
    digest = hashlib.sha256(b"frames")
    for path in _folder(item.path, item.stamp)[0]:
        try:
            digest.update(_hash(tree.open_blob(path)).encode())
        except Unreadable:  # it costs that frame alone
            digest.update(b"unreadable")
    return digest.hexdigest()[:32]


def split(item: Item, frame_step: int, size: int) -> list[Span]:
    """Cut an item into spans of at most `size` sampled frames."""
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
    parts = [sampled[start : start + size] for start in range(0, len(sampled), size)]
    return [
        Span(
            item,
            part,
            timeline.keyframes_for(frames_to_see(part)) if timeline else (),
            damage if part is parts[-1] else None,
        )
        for part in parts
    ]


def decode(span: Span, side: int | None) -> Iterator[Picture]:
    """The span's pictures, no longer than `side`. All that decode come before any error."""
    path, sampled = span.item.path, span.frames
    if sampled is None:
        yield _still(path, side)
        return
    seen, faults = frames_to_see(sampled), dict[int, str]()
    if span.item.kind == "frames":
        frames = folder_frames(_folder(path, span.item.stamp)[0], seen, sampled, side, faults)
    else:
        frames = video_frames(path, span.keyframes, seen[-1], seen, sampled, side)
    yield from _all_of(sampled, mark_cuts(frames, sampled.step), faults, span.damage)


def read_pictures(path: str, frames: Sequence[int] | None, side: int | None) -> Iterator[Picture]:
    """The pictures of a path in the results: a still, or some ascending frames.

    The pixels are those that `decode` gives. Cuts are not looked for.
    """
    if frames is None:
        yield _still(path, side)
        return
    status, wanted, faults = tree.status(path), set(frames), dict[int, str]()
    if status.is_folder or role_of(path) == "archive":
        # A remote folder has no stamp by which to tell that a remembered listing is stale.
        paths = (_folder.__wrapped__ if is_url(path) else _folder)(path, status.stamp)[0]
        found = folder_frames(paths, sorted(wanted), wanted, side, faults)
    else:
        found = chain.from_iterable(
            video_frames(path, keyframes, stretch[-1], wanted, wanted, side)
            for stretch, keyframes in _timeline(path, status.stamp).stretches(sorted(wanted))
        )
    yield from _all_of(wanted, (frame.picture for frame in found if frame.picture), faults)


def _all_of(
    wanted: Iterable[int],
    pictures: Iterable[Picture],
    faults: dict[int, str],
    damage: str | None = None,
) -> Iterator[Picture]:
    """Pass the pictures on, and then complain of damage, or of the first frame that failed."""
    missing: set = set(wanted)
    for picture in pictures:
        missing.discard(picture.frame)
        yield picture
    if damage:
        raise Unreadable(damage)
    if missing or faults:
        first = min(missing or faults)
        raise Unreadable(f"frame {first}: {faults.get(first, 'the video is damaged or has ended')}")


def _still(path: str, side: int | None) -> Picture:
    blob = _open(path)
    if blob.size > MAX_IMAGE_BYTES:
        raise Unreadable(f"not an image, or over the limit of {MAX_IMAGE_BYTES >> 20:,} MB")
    return decode_image(blob.read(0, blob.size), side)


def _open(path: str) -> Blob:
    """Open an item's file. A folder or an archive is an item only because it failed: say why."""
    try:
        if role_of(path) != "archive":
            return prefetch.open_blob(path)
    except Unreadable:
        if not tree.status(path).is_folder:
            raise
    raise Unreadable(tree.listing(path).damage or "holds no images or videos")


def _hash(blob: Blob) -> str:
    digest = hashlib.sha256()
    for offset in range(0, blob.size, CHUNK_BYTES):
        digest.update(blob.read(offset, CHUNK_BYTES))
    return digest.hexdigest()[:32]


def _is_still(path: str) -> bool:
    return image_format(tree.open_blob(path).read(0, HEADER_BYTES)) is not None


@lru_cache(8)
def _timeline(path: str, stamp: str) -> "Timeline":
    from coloc_dist.sources.video import scan

    return scan(tree.open_blob(path))


@lru_cache(8)
def _folder(path: str, stamp: str) -> tuple[list[str], str | None]:
    """The paths of a folder's frames, and why some may be missing."""
    found = tree.listing(path)
    paths = [entry.path for entry in frames_in(found)]
    if not paths:
        raise Unreadable(found.damage or "holds no frames")
    return paths, found.damage
