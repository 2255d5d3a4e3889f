"""A class's sources, and the items that they hold."""

import json
import os
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import NamedTuple, Self

from coloc_dist.errors import ColocError, Unreadable
from coloc_dist.io import storage, tree
from coloc_dist.io.credentials import names_file, public, short_digest
from coloc_dist.io.items import Item
from coloc_dist.io.names import (
    ARCHIVE_SUFFIX,
    EXPORT_MARKER,
    Role,
    is_mask_folder,
    name_of,
    natural_order,
    role_of,
    role_of_header,
    split_query,
    stem_of,
)
from coloc_dist.io.storage import Entry
from coloc_dist.threads import thread_map

# How many listed paths are tried for one that exists: time, against a run of missing files.
PROBE_TRIES = 100
# How many subfolders of `Annotations` are searched for a picture: time, against a missed class.
MASK_FOLDER_TRIES = 20
MASK_SUFFIXES = (".png", ".bmp", ".gif", ".tif", ".tiff", ".pgm", ".pbm", ".ppm")


class Root(NamedTuple):
    """A file, or a folder or archive with all below it."""

    path: str
    frame_folders: bool = False
    alone: bool = False
    """Is only reported, not looked into: a damaged archive of other classes, for one."""


@dataclass(frozen=True)
class ClassSource:
    """Where one class's inputs are."""

    label: str
    size: int
    """An estimate of its number of images."""
    probe: str
    """A path that a worker must be able to see."""
    packed_roots: bytes = field(repr=False)
    """Compressed, since the client holds those of every class."""
    exclude: tuple[str, ...] = ()
    origins: tuple[str, ...] = ()
    """The folders, archives and manifests, as the user named them, that it was found in."""

    @classmethod
    def of(
        cls, label: str, paths: Iterable[str | os.PathLike[str]], *, frame_folders: bool = False
    ) -> Self:
        """A class of the given files, folders and archives."""
        roots = [Root(storage.absolute(path), frame_folders) for path in paths]
        if not roots:
            raise ColocError(f"Class {label!r} has no paths. Give it at least one.")
        return cls(label, len(roots), choose_probe([root.path for root in roots]), pack(roots))

    @property
    def roots(self) -> list[Root]:
        return [Root(*root) for root in json.loads(zlib.decompress(self.packed_roots))]


def pack(roots: Sequence[Root | tuple[str, bool]]) -> bytes:
    return zlib.compress(json.dumps(roots).encode(), 1)


def choose_probe(paths: Sequence[str]) -> str:
    """One of the paths that exists, if any does."""
    tried = [outermost(path) for path in paths[:: -(-len(paths) // PROBE_TRIES)]]
    return next(filter(tree.exists, tried), tried[0])


def outermost(path: str) -> str:
    """The part of a path that can be looked for without opening an archive."""
    bare, query = split_query(path)
    suffix = ARCHIVE_SUFFIX.search(bare)
    return bare[: suffix.end()] + query if suffix else path


def list_items(source: ClassSource) -> list[Item]:
    """The class's items, by name. What cannot be read is listed too, and fails when decoded."""
    together = storage.takes_many_requests(source.probe)
    lists = thread_map(partial(_items, exclude=source.exclude), source.roots, together)
    by_name = defaultdict(list)
    for item in {item.path: item for found in lists for item in found}.values():
        by_name[public(item.path)].append(item)
    items = (item for namesakes in by_name.values() for item in _told_apart(namesakes))
    return sorted(items, key=lambda item: public(item.path))


def _told_apart(items: list[Item]) -> list[Item]:
    """URLs that differ only in credentials are one file signed twice, or files named by a token.

    The latter each get a fragment, which shows in their public names and is not sent to a server.
    """
    if len(items) == 1 or (names_file(items[0].path) and len({i.stamp for i in items}) == 1):
        return items[:1]
    return [replace(i, path=f"{i.path.partition('#')[0]}#{short_digest(i.path)}") for i in items]


def inputs_in(path: str, exclude: Sequence[str] = (), exports: bool = False) -> tree.Listing:
    """List a folder or an archive, less annotations, results and, unless wanted, exports.

    A folder that may or may not hold masks is listed as a file, so that it is reported.
    """
    found = tree.listing(path)
    names = {name_of(entry.path) for entry in found.entries}
    if {"run.json", "boxes.parquet"} <= names or (EXPORT_MARKER in names and not exports):
        return found._replace(entries=[])
    entries = []
    for entry in found.entries:
        if not entry.is_folder:
            if role_of(entry.path) != "other":
                entries.append(entry)
        elif not (exclude and storage.real_path(entry.path) in exclude):
            is_truth = is_mask_folder(entry.path) and _holds_truth(entry.path, found)
            if not is_truth:
                entries.append(Entry(entry.path, False) if is_truth is None else entry)
    return found._replace(entries=entries)


def _holds_truth(folder: str, parent: tree.Listing) -> bool | None:
    """Whether a folder with a name like `Annotations` is what it says. None if that is unclear."""
    beside = {name_of(entry.path).lower() for entry in parent.entries if entry.is_folder}
    if "jpegimages" in beside:
        return True
    for found in islice(tree.walk(folder), MASK_FOLDER_TRIES):
        files = [entry.path for entry in found.entries if not entry.is_folder]
        pictures = [path for path in files if role_of(path) in ("image", "video")]
        if pictures:
            masks = all(name_of(path).lower().endswith(MASK_SUFFIXES) for path in pictures)
            photos = {stem_of(entry.path) for entry in frames_in(parent)}
            paired = not photos.isdisjoint(map(stem_of, pictures))
            if masks:
                return paired or "images" in beside or None
            return None if paired else False
        if found.error:
            return None
    return True


def is_export(path: str) -> bool:
    """Whether a source is an export's folder of pictures, or the folder around that."""
    inside = [entry.path for entry in tree.listing(path).entries if entry.is_folder]
    entries = (entry for folder in (path, *inside) for entry in tree.listing(folder).entries)
    return role_of(path) == "archive" or any(name_of(e.path) == EXPORT_MARKER for e in entries)


def frames_in(found: tree.Listing) -> list[Entry]:
    """The images directly in a folder, in natural order."""
    frames = (e for e in found.entries if not e.is_folder and role_of(e.path) == "image")
    return sorted(frames, key=lambda entry: natural_order(entry.path))


def role_of_file(path: str) -> Role:
    """What a file is, by its name or else by its first bytes."""
    role = role_of(path)
    if role != "unknown":
        return role
    try:
        return role_of_header(tree.header_of(path))
    except Unreadable:
        return role


def _items(root: Root, exclude: Sequence[str], exports: bool = False) -> list[Item]:
    try:
        status = tree.status(root.path)
    except Unreadable:
        return [_file_item(Entry(root.path, False))]
    entry = Entry(root.path, status.is_folder, status)
    if root.alone or not (entry.is_folder or tree.is_archive(entry)):
        return [_file_item(entry)]
    listings = tree.walk(root.path, partial(inputs_in, exclude=exclude, exports=exports))
    items = [item for found in listings for item in _items_in(found, root.frame_folders)]
    if not items and not exports and is_export(root.path):
        return _items(root, exclude, exports=True)
    return items or [Item(root.path, "image", "")]


def _items_in(found: tree.Listing, frame_folders: bool) -> Iterator[Item]:
    frames = frames_in(found) if frame_folders else []
    if frames:
        stamps = {name_of(frame.path): tree.status_of(frame).stamp for frame in frames}
        stamp = storage.hash_of([json.dumps(stamps).encode()]) if all(stamps.values()) else ""
        yield Item(found.path, "frames", stamp)
    elif found.error:
        yield Item(found.path, "image", "")
    taken = {frame.path for frame in frames}
    for entry in found.entries:
        if not entry.is_folder and entry.path not in taken and not tree.is_archive(entry):
            yield _file_item(entry)


def _file_item(entry: Entry) -> Item:
    is_video = role_of_file(entry.path) == "video"
    return Item(entry.path, "video" if is_video else "image", tree.status_of(entry).stamp)
