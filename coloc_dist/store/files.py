"""Whole-file reads and writes on a disk or in an object store."""

import hashlib
import json
import os
import re
import uuid
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import fsspec
from fsspec.implementations.local import LocalFileSystem

from coloc_dist.errors import ColocError


def digest(value: Any) -> str:
    """A short, stable name for a JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def file_stem(label: str) -> str:
    """A name for a label that is safe and distinct on any file system, case-blind ones too.

    >>> file_stem("../Red Fox")[:-9]
    'Red_Fox'
    """
    readable = re.sub(r"[^A-Za-z0-9]+", "_", label).strip("_")[:48] or "class"
    return f"{readable}-{digest(label)[:8]}"


@dataclass(frozen=True)
class Folder:
    """A folder whose files appear whole or not at all."""

    fs: fsspec.AbstractFileSystem
    path: str

    @classmethod
    def at(cls, url: str | os.PathLike[str]) -> Self:
        url = os.fspath(url)
        if "://" not in url:
            # Not through the URL parser, to which `::` in a name means a chain.
            fs = LocalFileSystem(auto_mkdir=True)
            return cls(fs, fs._strip_protocol(os.path.abspath(os.path.expanduser(url))))
        try:
            # Other processes write here too, so a remembered listing would be stale.
            fs, path = fsspec.url_to_fs(url, use_listings_cache=False)
        except (ImportError, ValueError) as error:
            raise ColocError(f"Cannot open {url}: {error}") from None
        return cls(LocalFileSystem(auto_mkdir=True) if _is_local(fs) else fs, path.rstrip("/"))

    @property
    def is_local(self) -> bool:
        return _is_local(self.fs)

    def __str__(self) -> str:
        return self.path if self.is_local else self.fs.unstrip_protocol(self.path)

    def __truediv__(self, name: str) -> "Folder":
        return Folder(self.fs, f"{self.path}/{name}")

    def names(self) -> list[str]:
        """What it holds, less unfinished files; nothing if it does not exist."""
        try:
            paths = self.fs.ls(self.path, detail=False)
        except FileNotFoundError:
            return []
        names = (path.rstrip("/").rsplit("/", 1)[-1] for path in paths)
        return sorted(name for name in names if not name.startswith("."))

    def has(self, name: str) -> bool:
        return self.fs.exists(f"{self.path}/{name}")

    def read(self, name: str, start: int | None = None) -> bytes:
        return self.fs.cat_file(f"{self.path}/{name}", start=start)

    def write(self, name: str, data: bytes) -> None:
        if not self.is_local:  # an object store publishes atomically by itself
            self.fs.pipe_file(f"{self.path}/{name}", data)
            return
        unfinished = f".{uuid.uuid4().hex}"  # Parquet readers pass over dot files
        try:
            self.fs.pipe_file(f"{self.path}/{unfinished}", data)
            os.replace(f"{self.path}/{unfinished}", f"{self.path}/{name}")
        except BaseException:
            self.remove(unfinished)
            raise

    def move(self, name: str, to: "Folder") -> None:
        with suppress(FileNotFoundError):  # another submitter was quicker
            to.write(name, self.read(name))
            self.fs.rm_file(f"{self.path}/{name}")

    def remove(self, name: str) -> None:
        # `rm` would read `[`, `*` and `?` in the user's folder name as a pattern.
        path = f"{self.path}/{name}"
        if not self.fs.exists(path):
            return
        for file in self.fs.find(path):
            self.fs.rm_file(file)
        if self.is_local:
            for folder, _, _ in os.walk(path, topdown=False):
                os.rmdir(folder)


def _is_local(fs: fsspec.AbstractFileSystem) -> bool:
    return isinstance(fs, LocalFileSystem)
