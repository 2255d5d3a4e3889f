"""Disks, URLs and archives as one tree of paths, in which an archive opens like a folder."""

import os
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import NamedTuple, TypeVar

from coloc_dist.errors import Changed, ColocError, Unreachable, Unreadable
from coloc_dist.io import storage
from coloc_dist.io.archives import Archive
from coloc_dist.io.credentials import public
from coloc_dist.io.names import (
    ARCHIVE_SUFFIX,
    HEADER_BYTES,
    is_litter,
    is_web,
    name_of,
    role_of,
    split_query,
)
from coloc_dist.io.storage import Blob, Entry, Status

T = TypeVar("T")

MAX_NESTING = 3
MAX_FILE_BYTES = 2 << 30
# More archives kept open are indexed again less often, but hold memory and temporary files.
OPEN_ARCHIVES = 32

_INDEXING = threading.RLock()  # so that threads do not each unpack the same archive


class Listing(NamedTuple):
    """What a folder or an archive directly holds, by name, and why that may not be all."""

    path: str
    entries: list[Entry]
    error: Unreadable | None


def status(path: str) -> Status:
    archive, name = _locate(path)
    return storage.status(path) if archive is None else _member_status(archive, name)


def status_of(entry: Entry) -> Status:
    """Empty if the entry cannot be reached: reading it will say why."""
    try:
        return entry.status or status(entry.path)
    except Unreadable:
        return Status(False, 0, "")


def exists(path: str) -> bool:
    try:
        status(path)
    except ColocError:
        return False
    return True


def open_blob(path: str) -> Blob:
    archive, name = _locate(path)
    return storage.open_file(path) if archive is None else archive.open(name)


def header_of(path: str) -> bytes:
    return open_blob(path).read(0, HEADER_BYTES)


def read_bytes(path: str, limit: int = MAX_FILE_BYTES, fingerprint: str | None = None) -> bytes:
    """The content of a file or an archive's member, which must have the fingerprint, if given."""
    with read_before(fingerprint):
        blob = open_blob(path)
    return content_of(blob, limit, fingerprint)


def content_of(blob: Blob, limit: int, fingerprint: str | None) -> bytes:
    data = blob.whole() if blob.size <= limit else None
    if fingerprint:
        expect(fingerprint, blob.fingerprint() if data is None else storage.hash_of([data]))
    if data is None:
        raise Unreadable(f"larger than the limit of {limit >> 20:,} MB")
    return data


def expect(before: object, now: object) -> None:
    if now != before:
        raise Changed("changed since it was first read")


@contextmanager
def read_before(fingerprint: str | None) -> Iterator[None]:
    """What has a fingerprint could be opened once. If it no longer can be, it has changed."""
    try:
        yield
    except Unreadable as error:
        if fingerprint and not isinstance(error, Unreachable):
            raise Changed(f"changed since it was first read: {error}") from None
        raise


def once_per_stamp(function: Callable[[str], T]) -> Callable[[str, str], T]:
    """Remember a function of a path while the stamp stays the same, unless that is empty."""
    remembered = lru_cache(8)(lambda path, stamp: function(path))
    return lambda path, stamp: remembered(path, stamp) if stamp else function(path)


def forget_archives() -> None:
    """For the start of a run: a server with no ETag or time does not tell that one has changed."""
    _index.cache_clear()


def is_archive(entry: Entry) -> bool:
    return not entry.is_folder and role_of(entry.path) == "archive"


def listing(path: str) -> Listing:
    """List a folder or an archive, less its litter."""
    bare, query = split_query(path)
    try:
        archive, name = _locate(f"{bare}/{query}")
        if archive is None:
            with storage.reading(path):
                entries, damage = storage.list_folder(path), None
        else:
            entries, damage = [], None if name else archive.damage
            for member in archive.folders.get(name.rstrip("/"), ()):
                state = _member_status(archive, member)
                entries.append(Entry(f"{bare}/{name_of(member)}{query}", state.is_folder, state))
    except Unreadable as error:
        return Listing(path, [], error)
    entries = sorted(entry for entry in entries if not is_litter(entry.path, entry.is_folder))
    return Listing(path, entries, Unreadable(damage) if damage else None)


def walk(
    root: str, look: Callable[[str], Listing] = listing, *, archives: bool = True
) -> Iterator[Listing]:
    """List `root` and all below it, each real folder once, by a way with no link if there is one.

    A link to a folder above itself or above the root is a loop, and is not followed.
    """
    real_root = storage.real_path(root)
    direct, linked, seen = [(root, real_root)], list[tuple[str, str]](), set()
    while direct or linked:
        path, real = (direct or linked).pop()
        if real in seen:
            continue
        seen.add(real)
        found = look(path)
        yield found
        for entry in reversed(found.entries):
            plain = f"{real}/{name_of(entry.path)}"
            if entry.is_folder:
                target = plain if entry.status else storage.real_path(entry.path)
                if target == plain:
                    direct.append((entry.path, target))
                elif not is_within(real, target) and not is_within(real_root, target):
                    linked.append((entry.path, target))
            elif archives and is_archive(entry):
                direct.append((entry.path, plain))


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(folder.rstrip("/") + "/")


def entry_at(path: str) -> Entry:
    """The entry for a path that the user gave, which must exist."""
    try:
        found = status(path)
    except Unreadable as error:
        raise ColocError(f"Cannot read {public(path)}: {error}. Check the path.") from None
    return Entry(path, found.is_folder, found)


def walk_files(
    path: str | os.PathLike[str], suffixes: Collection[str], limit: int = MAX_FILE_BYTES
) -> Iterator[tuple[str, bytes]]:
    """The path and content of each file at or below `path` that ends in a suffix, in any case.

    A file that cannot be read, or has over `limit` bytes, is an error.
    """
    root = entry_at(storage.absolute(path))
    endings = tuple(suffix.lower() for suffix in suffixes)
    opens = root.is_folder or is_archive(root)
    try:
        for found in walk(root.path) if opens else [Listing(root.path, [root], None)]:
            place = found.path
            if found.error:
                raise found.error
            for place, is_folder, _ in found.entries:
                if not is_folder and name_of(place).lower().endswith(endings):
                    yield place, read_bytes(place, limit)
    except Unreadable as error:
        raise ColocError(f"Cannot read {public(place)}: {error}. Replace or remove it.") from None


def _locate(path: str) -> tuple[Archive | None, str]:
    """The innermost archive that a path leads into, and the rest of the path.

    A web address keeps its query at the end: `https://host/a.zip/1.jpg?signature`.
    """
    path, query = split_query(path)
    archive, start, depth = None, 0, 0
    for suffix in ARCHIVE_SUFFIX.finditer(path):
        end = suffix.end()
        if end == len(path):
            break
        if archive is None:
            is_folder, size, stamp = storage.status(path[:end] + query)
        else:
            is_folder = path[start:end] not in archive.sizes
        if not is_folder:
            if (depth := depth + 1) > MAX_NESTING:
                raise Unreadable(f"archives are nested more than {MAX_NESTING} deep")
            with _INDEXING:
                archive, start = _index(path[:end] + query, stamp, size), end + 1
    return archive, path[start:]


@lru_cache(OPEN_ARCHIVES)
def _index(path: str, stamp: str, size: int) -> Archive:
    """`stamp` and `size` are those of the outermost archive, so a changed one is indexed anew."""
    return Archive(open_blob(path), stamp, size, is_web(path))


def _member_status(archive: Archive, name: str) -> Status:
    if name in archive.sizes:
        return Status(False, archive.sizes[name], archive.stamp)
    if name in archive.folders:
        return Status(True, 0, archive.stamp)
    raise archive.missing()
