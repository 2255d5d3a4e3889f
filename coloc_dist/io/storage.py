"""Files and folders on a disk or behind a URL, and whose fault it is when they fail."""

import errno
import hashlib
import io
import os
import stat
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

from coloc_dist.errors import ColocError, Unreachable, Unreadable
from coloc_dist.io.credentials import cause_of, public
from coloc_dist.io.names import as_system, as_text, is_url, is_web, name_of, split_query

# Larger requests read a remote archive in fewer round trips, but fetch more that is not needed.
REQUEST_BYTES = 1 << 20
# A remote file up to this size is fetched in one request.
WHOLE_BYTES = 1 << 23
# The most that is read at once. A remote file holds several copies of that in memory.
READ_BYTES = 1 << 23

_LASTING_ERRORS = (errno.EACCES, errno.EPERM, errno.ELOOP, errno.ENAMETOOLONG)
_VERSION_KEYS = ("ETag", "etag", "generation", "mtime", "LastModified", "Last-Modified", "created")


class StorageFault(ColocError):
    """A disk or network failed. The file is not to blame, and another try may succeed."""


NOT_THE_FILES_FAULT = (StorageFault, Unreachable, MemoryError)


class Status(NamedTuple):
    is_folder: bool
    size: int
    stamp: str
    """Empty where the storage does not tell when the content changes."""


class Entry(NamedTuple):
    """Something in a folder. It carries its status where the listing gave that for free."""

    path: str
    is_folder: bool
    status: Status | None = None


def absolute(path: str | os.PathLike[str]) -> str:
    """The spelling of a user's path that items and results use."""
    path = os.fspath(path).removeprefix("file://")
    if is_url(path):
        bare, query = split_query(path)
        return path if query else bare.rstrip("/")
    path = os.path.expanduser(path)
    # After a symbolic link, `..` does not undo the name before it.
    climb, dots, rest = path.replace(os.sep, "/").rpartition("../")
    if dots and (not climb or climb.endswith("/")):
        path = os.path.join(os.path.realpath(climb + dots), rest.lstrip("/"))
    return as_text(os.path.abspath(path).replace(os.sep, "/"))


def real_path(path: str) -> str:
    """The path with its symbolic links followed."""
    if is_url(path):
        return path
    return as_text(os.path.realpath(as_system(path)).replace(os.sep, "/"))


def file_system(path: str) -> Any:
    """The fsspec file system that holds a path. It takes the whole path or URL as a name."""
    import fsspec

    if not is_url(path):
        return fsspec.filesystem("file")
    # Only the root is parsed, since `::` further on would be taken for a chain of URLs.
    root = "/".join(split_query(path)[0].split("/", 3)[:3])
    # Other processes write too, so a remembered listing would be stale.
    return fsspec.url_to_fs(root, use_listings_cache=False)[0]


def takes_many_requests(path: str) -> bool:
    """Whether it lies in an object store or on a web server, and threads may ask at once."""
    try:
        return is_url(path) and file_system(path).async_impl
    except Exception:  # reading it will say why
        return False


@contextmanager
def reading(path: str) -> Iterator[None]:
    """Turn any failure into `Unreachable`, which skips the file, or `StorageFault`."""
    try:
        yield
    except Exception as error:
        raise _blame(path, error) from None


def status(path: str) -> Status:
    with reading(path):
        if is_url(path):
            return _remote_status(file_system(path).info(path))
        found = os.stat(as_system(path))
    if not stat.S_ISDIR(found.st_mode) and not stat.S_ISREG(found.st_mode):
        raise Unreachable("not a regular file")
    stamp = f"{found.st_size}-{found.st_mtime_ns}-{found.st_ctime_ns}"
    return Status(stat.S_ISDIR(found.st_mode), found.st_size, stamp)


def list_folder(path: str) -> list[Entry]:
    """What a folder directly holds. Errors are those of the system or of the store's client."""
    if not is_url(path):
        with os.scandir(as_system(path)) as entries:
            return [Entry(f"{path}/{as_text(e.name)}", _is_folder(e)) for e in entries]
    system = file_system(path)
    found = {info["name"].rstrip("/"): _remote_status(info) for info in system.ls(path, True)}
    found.pop(system._strip_protocol(path).rstrip("/"), None)  # a store may hold a marker for it
    return [Entry(f"{path}/{name_of(name)}", each.is_folder, each) for name, each in found.items()]


class Handle:
    """An open file that threads may share. It closes when nothing refers to it."""

    def __init__(self, file: IO[bytes], path: str) -> None:
        self._file, self._path, self._lock = file, path, threading.Lock()

    def __del__(self) -> None:
        self._file.close()

    def read(self, offset: int, count: int) -> bytes:
        with reading(self._path), self._lock:
            self._file.seek(offset)
            return self._file.read(count)


@dataclass(frozen=True, slots=True)
class Blob:
    """The content of a file or of an archive's member: a stretch of an open file."""

    handle: Handle
    start: int
    size: int

    def read(self, offset: int, count: int) -> bytes:
        count = min(count, self.size - offset)
        return self.handle.read(self.start + offset, count) if count > 0 else b""

    def pieces(self) -> Iterator[bytes]:
        return (self.read(offset, READ_BYTES) for offset in range(0, self.size, READ_BYTES))

    def whole(self) -> bytes:
        content = io.BytesIO()
        content.writelines(self.pieces())
        return content.getvalue()

    def fingerprint(self) -> str:
        return hash_of(self.pieces())

    def part(self, offset: int, size: int) -> "Blob":
        if offset + size > self.size:
            raise Unreadable("the archive ends before this file does")
        return Blob(self.handle, self.start + offset, size)

    def stream(self) -> io.BufferedReader:
        """A file object with a position of its own, and no name for a decoder to go by."""
        return io.BufferedReader(_Stream(self))


def hash_of(chunks: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()[:32]


def open_file(path: str) -> Blob:
    found = status(path)
    if found.is_folder:
        raise Unreachable("a folder, not a file")
    with reading(path):
        if not is_url(path):
            return Blob(Handle(open(as_system(path), "rb"), path), 0, found.size)
        if found.size > WHOLE_BYTES:
            file = file_system(path).open(path, "rb", block_size=REQUEST_BYTES)
            return Blob(Handle(file, path), 0, found.size)
        data = file_system(path).cat_file(path)  # also where a server does not tell the size
        return Blob(Handle(io.BytesIO(data), path), 0, len(data))


class _Stream(io.RawIOBase):
    def __init__(self, blob: Blob) -> None:
        self._blob, self._position = blob, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._blob.size)[whence]
        if position < 0:
            raise OSError(errno.EINVAL, "it points before its own start")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        data = self._blob.read(self._position, len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link to itself: it fails with its reason when it is read
        return False


def _remote_status(info: dict[str, Any]) -> Status:
    version = next((info[key] for key in _VERSION_KEYS if info.get(key)), "")
    is_folder, size = info["type"] == "directory", info.get("size") or 0
    return Status(is_folder, size, f"{size}-{version}" if version and not is_folder else "")


def _blame(path: str, error: BaseException) -> ColocError:
    """The error to raise instead. The library's own may spell out a URL's credentials."""
    if is_web(path):
        error = error.__cause__ or error  # fsspec calls every failed request a missing file
        code = getattr(error, "status", 404 if isinstance(error, FileNotFoundError) else None)
        if code in (401, 403, 404, 410):
            return Unreachable(f"the server answers {code}")
    elif isinstance(error, FileNotFoundError | NotADirectoryError):
        return Unreachable("no such file")
    elif not is_url(path):  # an object store's refusal may be credentials that ran out
        if isinstance(error, ValueError):
            return Unreachable("not a valid file name")
        if isinstance(error, OSError) and error.errno in _LASTING_ERRORS:
            return Unreachable(os.strerror(error.errno).lower())
    cause = cause_of(error, path)
    return StorageFault(f"Cannot read {public(path)}: {cause}. Check the storage and run again.")
