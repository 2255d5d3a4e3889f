"""From what the user names to classes, without opening what need not be opened."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from coloc_dist.errors import ColocError, Unreadable
from coloc_dist.io import storage, tree
from coloc_dist.io.credentials import public
from coloc_dist.io.listing import (
    ClassSource,
    Root,
    frames_in,
    inputs_in,
    is_export,
    outermost,
    pack,
    role_of_file,
)
from coloc_dist.io.manifest import read_manifest
from coloc_dist.io.names import OTHER_ARCHIVE_SUFFIX, is_split, name_of, role_of, stem_of
from coloc_dist.io.storage import Entry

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
    return [replace(merge_sources(by_label[label]), exclude=excluded) for label in sorted(by_label)]


def merge_sources(parts: list[ClassSource]) -> ClassSource:
    """The inputs of them all, under the first one's label."""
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
    exports: bool = False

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
        loose, groups, unread = dict[Entry, int](), dict[Entry, int](), list[Entry]()
        for entry in found.entries:
            if entry.is_folder and tree.is_within(real, storage.real_path(entry.path)):
                continue
            if size := self._size(entry):
                (groups if self._is_group(entry) else loose)[entry] = size
            elif self._may_be_class(entry):
                unread.append(entry)
        if not loose and not groups and not self.exports and is_export(source.path):
            return replace(self, exports=True)._classes_in(source)
        if not loose and not groups and not unread:
            raise ColocError(
                f"Cannot read {public(source.path)}: {top.error}. Replace it."
                if top.error
                else f"{public(source.path)} holds no images or videos. Check the path."
            )
        if not loose:
            classes = self._by_group(groups)
            classes += [self._class(entry, 1, alone=not entry.is_folder) for entry in unread]
            # Whole classes may be lost, so the archive itself is reported as one.
            return [*classes, self._class(source, 1, alone=True)] if top.error else classes
        if len(groups) > 1 and len(loose) <= max(groups.values()):
            raise ColocError(
                f"{public(found.path)} may be one class or {len(groups)}: it holds loose files "
                f"such as {name_of(next(iter(loose)).path)} beside folders such as "
                f"{name_of(next(iter(groups)).path)}. For a class per folder, move the loose files "
                "away or name the folders; for one class, list the folder in a manifest."
            )
        return [self._class(source, sum(loose.values()) + sum(groups.values()))]

    def _by_group(self, groups: dict[Entry, int]) -> list[ClassSource]:
        """A class for each, or for each inside `train` and `val`. Beside `bus`, `train` is one."""
        splits = [entry for entry in groups if is_split(_label(entry))]
        if len(splits) < min(2, len(groups)):
            splits = []
        classes = [self._class(entry, groups[entry]) for entry in groups if entry not in splits]
        for entry in splits:
            try:
                classes += self._classes_in(entry)
            except ColocError:
                if self._look(entry.path).entries:
                    raise
                classes.append(self._class(entry, groups[entry]))  # its items say what is wrong
        return classes

    def _look(self, path: str) -> tree.Listing:
        return inputs_in(path, self.exclude, self.exports)

    def _may_be_class(self, entry: Entry) -> bool:
        """Whether something with no readable picture is reported: it is more than documents."""
        if entry.is_folder:
            listings = tree.walk(entry.path, self._look)
            return any(not each.is_folder for found in listings for each in found.entries)
        try:
            tree.open_blob(entry.path)
        except Unreadable:  # a dangling link, for one
            return True
        return OTHER_ARCHIVE_SUFFIX.search(name_of(entry.path)) is not None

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

    def _class(self, entry: Entry, size: int, alone: bool = False) -> ClassSource:
        probe = outermost(entry.path)
        if not (entry.is_folder or entry.status or tree.exists(probe)):
            probe = probe.rpartition("/")[0]
        roots = [Root(entry.path, self.frame_folders, alone)]
        return ClassSource(_label(entry), size, probe, pack(roots))


def _label(entry: Entry) -> str:
    """A dangling link stands for a folder, and keeps the dot in `st. bernard`."""
    name = name_of(public(entry.path))
    has_suffix = role_of(name) != "unknown" or OTHER_ARCHIVE_SUFFIX.search(name) or entry.status
    return stem_of(name) if has_suffix and not entry.is_folder else name


def _file_size(entry: Entry, role: str) -> int:
    if role in ("video", "archive"):
        return 1 + tree.status_of(entry).size // BYTES_PER_IMAGE
    return int(role == "image")
