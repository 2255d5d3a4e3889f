"""A folder that the package writes to, on a disk or in an object store."""

import io
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from coloc_dist.atomic import staged_file
from coloc_dist.errors import ColocError
from coloc_dist.io.credentials import cause_of, public
from coloc_dist.io.names import as_system, as_text, is_url, name_of
from coloc_dist.io.storage import absolute, file_system, list_folder


@dataclass(frozen=True)
class Folder:
    """Its files appear whole or not at all, and every failure of its storage is an `OSError`."""

    path: str
    """Absolute, or a URL. `str` gives it without credentials."""

    @classmethod
    def at(cls, url: "str | os.PathLike[str] | Folder") -> "Folder":
        if isinstance(url, Folder):
            return url
        path = absolute(url)
        if not is_url(path):
            if "://" in os.fspath(url).removeprefix("file://"):
                raise ColocError("Cannot write through a chain of URLs. Give a path or one URL.")
            return cls(as_system(path))
        try:
            file_system(path)
        except (ImportError, ValueError) as error:
            raise ColocError(f"Cannot open {public(path)}: {cause_of(error, path)}.") from None
        return cls(path)

    @property
    def is_local(self) -> bool:
        return not is_url(self.path)

    def __str__(self) -> str:
        return public(self.path)

    def __truediv__(self, name: str) -> "Folder":
        return Folder(f"{self.path}/{name}")

    def names(self) -> list[str]:
        """What it holds, less unfinished files; nothing if it does not exist."""
        with suppress(FileNotFoundError), self._storage():
            entries = list_folder(as_text(self.path) if self.is_local else self.path)
            names = (as_system(name_of(entry.path)) for entry in entries)
            return sorted(name for name in names if not name.startswith("."))
        return []

    def has(self, name: str) -> bool:
        with self._storage() as system:
            return system.exists(f"{self.path}/{name}")

    def read(self, name: str) -> bytes:
        with self._storage() as system:
            return system.cat_file(f"{self.path}/{name}")

    def write(self, name: str, data: bytes | IO[bytes]) -> None:
        """`name` may lead through subfolders, which are made as needed."""
        path = f"{self.path}/{name}"
        with self._storage() as system:
            if isinstance(data, bytes) and not self.is_local:
                system.pipe_file(path, data)
                return
            # An object store shows a file only once it is closed.
            with staged_file(Path(path)) if self.is_local else system.open(path, "wb") as file:
                shutil.copyfileobj(io.BytesIO(data) if isinstance(data, bytes) else data, file)

    def move(self, name: str, to: "Folder") -> None:
        with (
            suppress(FileNotFoundError),
            self._storage() as system,
        ):  # another submitter was quicker
            to.write(name, self.read(name))
            system.rm_file(f"{self.path}/{name}")

    def remove(self, name: str) -> None:
        """Remove a file or a subfolder, if it is there."""
        path = f"{self.path}/{name}"
        with suppress(FileNotFoundError), self._storage() as system:
            if self.is_local and os.path.isdir(path):
                shutil.rmtree(path)
            # `rm` would read `[`, `*` and `?` in the user's folder name as a pattern.
            for file in system.find(path):
                system.rm_file(file)

    @contextmanager
    def _storage(self) -> Iterator[Any]:
        """The file system. A store's client raises errors of its own when there is no answer."""
        try:
            yield file_system(self.path)
        except (OSError, MemoryError, ColocError):
            raise
        except Exception as error:
            raise OSError(f"the store does not answer ({cause_of(error, self.path)})") from None
