"""Whole-file reads and writes on a disk or in an object store."""

import hashlib
import io
import json
import os
import re
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO, Any

import fsspec
import numpy as np
from fsspec.implementations.local import LocalFileSystem
from numpy.typing import NDArray

from coloc_dist.errors import ColocError
from coloc_dist.io import public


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


def pack_arrays(arrays: Mapping[str, NDArray]) -> bytes:
    np.savez(sink := io.BytesIO(), allow_pickle=False, **arrays)
    return sink.getvalue()


def unpack_arrays(data: bytes) -> dict[str, NDArray]:
    return dict(np.load(io.BytesIO(data)))


@contextmanager
def as_os_errors() -> Iterator[None]:
    """An object store's client raises errors of its own when the store does not answer."""
    try:
        yield
    except (OSError, MemoryError, ColocError):
        raise
    except Exception as error:
        raise OSError(f"the store does not answer ({error})") from error


@dataclass(frozen=True)
class Folder:
    """A folder whose files appear whole or not at all."""

    fs: fsspec.AbstractFileSystem
    path: str

    @classmethod
    def at(cls, url: "str | os.PathLike[str] | Folder") -> "Folder":
        if isinstance(url, Folder):
            return url
        url = os.fspath(url)
        if "://" not in url:
            # Not through the URL parser, to which `::` in a name means a chain.
            fs = LocalFileSystem(auto_mkdir=True)
            return cls(fs, fs._strip_protocol(os.path.abspath(os.path.expanduser(url))))
        try:
            # Other processes write here too, so a remembered listing would be stale.
            fs, path = fsspec.url_to_fs(url, use_listings_cache=False)
        except (ImportError, ValueError) as error:
            raise ColocError(f"Cannot open {public(url)}: {error}") from None
        return cls(LocalFileSystem(auto_mkdir=True) if _is_local(fs) else fs, path.rstrip("/"))

    @property
    def is_local(self) -> bool:
        return _is_local(self.fs)

    def __str__(self) -> str:
        return self.path if self.is_local else self.fs.unstrip_protocol(self.path)

    def __truediv__(self, name: str) -> "Folder":
        return Folder(self.fs, f"{self.path}/{name}")

    @as_os_errors()
    def names(self) -> list[str]:
        """What it holds, less unfinished files; nothing if it does not exist."""
        try:
            paths = self.fs.ls(self.path, detail=False)
        except FileNotFoundError:
            return []
        names = (path.rstrip("/").rsplit("/", 1)[-1] for path in paths)
        return sorted(name for name in names if not name.startswith("."))

    @as_os_errors()
    def has(self, name: str) -> bool:
        return self.fs.exists(f"{self.path}/{name}")

    @as_os_errors()
    def read(self, name: str) -> bytes:
        return self.fs.cat_file(f"{self.path}/{name}")

    @as_os_errors()
    def write(self, name: str, data: bytes | IO[bytes]) -> None:
        if not self.is_local:  # an object store publishes atomically by itself
            self._put(name, data)
            return
        unfinished = f".{uuid.uuid4().hex}"  # Parquet readers pass over dot files
        try:
            self._put(unfinished, data)
            os.replace(f"{self.path}/{unfinished}", f"{self.path}/{name}")
        except BaseException:
            self.remove(unfinished)
            raise

    def _put(self, name: str, data: bytes | IO[bytes]) -> None:
        if isinstance(data, bytes):
            self.fs.pipe_file(f"{self.path}/{name}", data)
        else:
            with self.fs.open(f"{self.path}/{name}", "wb") as file:
                shutil.copyfileobj(data, file)

    @as_os_errors()
    def move(self, name: str, to: "Folder") -> None:
        with suppress(FileNotFoundError):  # another submitter was quicker
            to.write(name, self.read(name))
            self.fs.rm_file(f"{self.path}/{name}")

    @as_os_errors()
    def remove(self, name: str) -> None:
        # `rm` would read `[`, `*` and `?` in the user's folder name as a pattern.
        path = f"{self.path}/{name}"
        if not self.fs.exists(path):
            return
        with suppress(FileNotFoundError):  # another submitter was quicker
            if self.is_local and os.path.isdir(path):
                shutil.rmtree(path)
            for file in self.fs.find(path):
                self.fs.rm_file(file)


def _is_local(fs: fsspec.AbstractFileSystem) -> bool:
    return isinstance(fs, LocalFileSystem)
