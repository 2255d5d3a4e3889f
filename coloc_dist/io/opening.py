"""Opening an item's file, and fetching remote images before their turn."""

from collections.abc import Iterator, Sequence
from itertools import repeat

from coloc_dist.errors import Unreachable, Unreadable
from coloc_dist.io import tree
from coloc_dist.io.names import OTHER_ARCHIVE_SUFFIX, is_mask_folder, name_of, role_of
from coloc_dist.io.storage import Blob, takes_many_requests
from coloc_dist.threads import REQUESTS_AT_ONCE, thread_imap

Fetched = Blob | Unreadable | None
"""A file that was opened ahead of time, or why that failed; None if it was not tried."""


def prefetch(paths: Sequence[str]) -> Iterator[Fetched]:
    """One value for each path. Remote images are fetched several at a time, a few paths ahead."""
    if not any(map(_is_remote_image, paths)):
        return repeat(None, len(paths))
    return thread_imap(_fetch, paths, REQUESTS_AT_ONCE, ahead=REQUESTS_AT_ONCE)


def open_item(path: str, fetched: Fetched = None) -> Blob:
    """Open an item's file. A folder or an archive is an item only because it failed: say why."""
    if isinstance(fetched, Unreadable):
        raise fetched
    if fetched:
        return fetched
    if role_of(path) == "archive" and not tree.status(path).is_folder:
        raise tree.listing(path).error or Unreadable("holds no images or videos")
    try:
        blob = tree.open_blob(path)
    except Unreadable:
        if tree.status(path).is_folder:
            raise _why_skipped(path) from None
        raise
    if OTHER_ARCHIVE_SUFFIX.search(name_of(path)):
        raise Unreadable("only zip and tar archives can be opened: unpack this one")
    return blob


def _why_skipped(folder: str) -> Unreadable:
    found = tree.listing(folder)
    if is_mask_folder(folder) and found.entries:
        return Unreadable(
            "named like a folder of masks: to box it, rename it or give it as a source"
        )
    return found.error or Unreachable("holds no images or videos")


def _is_remote_image(path: str) -> bool:
    return takes_many_requests(path) and role_of(path) == "image"


def _fetch(path: str) -> Fetched:
    try:
        return open_item(path) if _is_remote_image(path) else None
    except Unreadable as error:
        return error
