"""From what the user names to classes, without opening what need not be opened."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from coloc_dist.errors import ColocError, Unreadable
from coloc_dist.sources import storage, tree
from coloc_dist.sources.credentials import public
from coloc_dist.sources.listing import (
    ClassSource,
    Root,
    frames_in,
    inputs_in,
    outermost,
    pack,
    role_of_file,
)
from coloc_dist.sources.manifest import read_manifest
from coloc_dist.sources.names import name_of, role_of, stem_of
from coloc_dist.sources.storage import Entry

MANIFEST_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet")
# About one photo, or one sampled frame, of an archive or video. It only orders classes.
BYTES_PER_IMAGE = 100_000


def find_classes(
    sources: Sequence[str | os.PathLike[str]],
    *,
    frame_folders: bool = False,
    exclude: Sequence[str] = (),
) -> list[ClassSource]:
    """The classes of some sources, by label. Nothing in a folder of `exclude` is input."""
    if not sources or not all(map(os.fspath, sources)):
        raise ColocError("No source was given. Name a folder, an archive or a manifest.")
    excluded = tuple(storage.real_path(storage.absolute(folder)) for folder in exclude)
    finder = _Finder(frame_folders, excluded)
    by_label = defaultdict(list)
    for source in sources:
        origin = storage.absolute(source)
        for found in finder.classes(tree.entry_at(origin)):
            by_label[found.label].append(replace(found, origins=(origin,)))
    return [replace(_merge(by_label[label]), exclude=excluded) for label in sorted(by_label)]


def _merge(parts: list[ClassSource]) -> ClassSource:
    if len(parts) == 1:
        return parts[0]
    roots = [root for part in parts for root in part.roots]
    origins = tuple(dict.fromkeys(origin for part in parts for origin in part.origins))
    size = sum(part.size for part in parts)
    return replace(parts[0], size=size, packed_roots=pack(roots), origins=origins)


@dataclass(frozen=True)
class _Finder:
    frame_folders: bool
    exclude: tuple[str, ...]

    def classes(self, source: Entry) -> list[ClassSource]:
        if source.is_folder or tree.is_archive(source):
            return self._classes_in(source)
        if name_of(source.path).lower().endswith(MANIFEST_SUFFIXES):
            return read_manifest(source.path, self.frame_folders)
        if size := self._size(source):
            return [self._class(source, size)]
        raise ColocError(
            f"{public(source.path)} is not an image, a video, an archive or a manifest. "
            f"A manifest's name ends in {', '.join(MANIFEST_SUFFIXES)}."
        )

    def _classes_in(self, source: Entry) -> list[ClassSource]:
        top = self._look(source.path)
        found = top
        if not source.is_folder:  # archives often wrap their content in one folder
            while len(found.entries) == 1 and found.entries[0].is_folder:
                found = self._look(found.entries[0].path)
        real = storage.real_path(found.path)
        loose, groups = dict[Entry, int](), dict[Entry, int]()
        for entry in found.entries:
            if entry.is_folder and tree.is_within(real, storage.real_path(entry.path)):
                continue
            if size := self._size(entry):
                (groups if self._is_group(entry) else loose)[entry] = size
        if not loose and not groups:
            raise ColocError(
                f"Cannot read {public(source.path)}: {top.error}. Replace it."
                if top.error
                else f"{public(source.path)} holds no images or videos. Check the path."
            )
        if not loose:
            classes = [self._class(entry, size) for entry, size in groups.items()]
            # Whole classes may be lost, so the archive itself is reported as one.
            return [*classes, self._remains(source)] if top.error else classes
        if len(groups) > 1 and len(loose) <= max(groups.values()):
            raise ColocError(
                f"{public(found.path)} may be one class or {len(groups)}: it holds loose files "
                f"such as {name_of(next(iter(loose)).path)} beside folders such as "
                f"{name_of(next(iter(groups)).path)}. For a class per folder, move the loose files "
                "away or name the folders; for one class, list the folder in a manifest."
            )
        return [self._class(source, sum(loose.values()) + sum(groups.values()))]

    def _look(self, path: str) -> tree.Listing:
        return inputs_in(path, self.exclude)

    def _is_group(self, entry: Entry) -> bool:
        """Whether it could be a class. A folder of frames is a video."""
        if entry.is_folder:
            return not (self.frame_folders and frames_in(self._look(entry.path)))
        return tree.is_archive(entry)

    def _size(self, entry: Entry) -> int:
        """Estimate the images at or below an entry: 0 only if there are none."""
        if not entry.is_folder:
            return _file_size(entry, role_of_file(entry.path))
        size = 0
        for found in tree.walk(entry.path, self._look, archives=False):
            size += bool(found.error)
            for file in found.entries:
                if not file.is_folder:  # once it is a class, no file need be opened to tell
                    size += _file_size(file, (role_of if size else role_of_file)(file.path))
        return size

    def _class(self, entry: Entry, size: int) -> ClassSource:
        label = (name_of if entry.is_folder else stem_of)(public(entry.path))
        roots = [Root(entry.path, self.frame_folders)]
        return ClassSource(label, size, outermost(entry.path), pack(roots))

    def _remains(self, archive: Entry) -> ClassSource:
        roots = [Root(archive.path, alone=True)]
        return replace(self._class(archive, 1), packed_roots=pack(roots))


def _file_size(entry: Entry, role: str) -> int:
    if role not in ("video", "archive"):
        return int(role == "image")
    try:
        return 1 + (entry.status or tree.status(entry.path)).size // BYTES_PER_IMAGE
    except Unreadable:
        return 1
