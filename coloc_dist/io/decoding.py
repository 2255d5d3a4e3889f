"""From items to pictures."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from typing import IO

from coloc_dist.errors import Unreachable, Unreadable
from coloc_dist.io import tree
from coloc_dist.io.cuts import frames_to_see, mark_cuts
from coloc_dist.io.frame_folders import folder_frames, frame_files, frame_paths, hash_frames
from coloc_dist.io.images import MAX_IMAGE_BYTES, decode_image
from coloc_dist.io.items import Item, Picture, Span
from coloc_dist.io.names import image_format, role_of
from coloc_dist.io.opening import Fetched, open_item
from coloc_dist.io.video_files import timeline_of, video_frames


def fingerprint(item: Item, fetched: Fetched = None) -> str:
    """A hash of the item's content."""
    if item.kind == "frames":
        return hash_frames(item.path, item.stamp)[0]
    return open_item(item.path, fetched).fingerprint()


def split(item: Item, frame_step: int, size: int, extra: Iterable[int] = ()) -> list[Span]:
    """Cut an item into spans of at most `size` sampled frames, plus those of `extra`.

    An extra frame joins the span of the next regular sample, whose `after_cut` it affects.
    """
    timeline = None
    if item.kind == "frames":
        paths, damage = frame_paths(item.path, item.stamp)
        length = len(paths)
    elif item.kind == "video" and not image_format(tree.header_of(item.path)):
        timeline = timeline_of(item.path, tree.status(item.path).stamp)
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
    if span.item.kind == "frames":
        frames = folder_frames(path, stamp, fingerprint, seen, sampled, side, faults)
    else:
        frames = video_frames(path, stamp, fingerprint, seen, sampled, side, span.keyframes)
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
        status = tree.status(path)
    wanted, seen, faults = set(frames), sorted(set(frames)), dict[int, Unreadable]()
    if status.is_folder or role_of(path) == "archive":
        found = folder_frames(path, status.stamp, fingerprint, seen, wanted, side, faults)
    else:
        found = video_frames(path, "", fingerprint, seen, wanted, side)
    yield from _all_of(wanted, (frame.picture for frame in found if frame.picture), faults)


def files_of(item: Item, fetched: Fetched = None) -> Iterator[tuple[str, IO[bytes]]]:
    """What a copy of the item consists of: each file's content, and what to add to its name."""
    if item.kind == "frames":
        return frame_files(item.path, item.stamp)
    return iter([("", open_item(item.path, fetched).stream())])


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


def _still(path: str, side: int | None, fingerprint: str | None, fetched: Fetched) -> Picture:
    with tree.read_before(fingerprint):
        blob = open_item(path, fetched)
    return decode_image(tree.content_of(blob, MAX_IMAGE_BYTES, fingerprint), side)
