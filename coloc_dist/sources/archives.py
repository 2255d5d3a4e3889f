"""Random access to the members of zip and tar archives."""

import bz2
import gzip
import lzma
import posixpath
import struct
import tarfile
import tempfile
import zipfile
from collections import defaultdict
from functools import cached_property
from io import BufferedIOBase
from typing import IO

from coloc_dist.errors import Unreachable, Unreadable
from coloc_dist.sources.names import as_text
from coloc_dist.sources.storage import NOT_THE_FILES_FAULT, Blob, Handle, StorageFault

# Past FREE_BYTES, content may unpack to MAX_EXPANSION times its size. Annotations reach about 50.
MAX_EXPANSION = 200
FREE_BYTES = 1 << 28
# Unpacked content above this size goes to a temporary file: memory against speed.
MEMORY_BYTES = 1 << 22

_DECOMPRESSORS = {b"\x1f\x8b\x08": gzip.open, b"BZh": bz2.open, b"\xfd7z": lzma.open}


class Archive:
    """The index of one archive: as much as can be listed, and why that may not be all."""

    def __init__(self, blob: Blob, stamp: str, on_web: bool) -> None:
        self.stamp, self._on_web = stamp, on_web
        self.sizes: dict[str, int] = {}
        self.damage: str | None = None
        self._places: dict[str, int | zipfile.ZipInfo] = {}
        self._unpacked: tuple[zipfile.ZipInfo, Blob] | None = None
        self._blob = blob
        magic = blob.read(0, 4)
        try:
            if magic in (b"PK\x03\x04", b"PK\x05\x06"):
                self._index_zip()
                return
            if magic[:3] in _DECOMPRESSORS:  # such a stream cannot seek, so it is unpacked once
                stream = _DECOMPRESSORS[magic[:3]](blob.stream())  # type: ignore[operator]
                self._blob, self.damage = _unpack(stream, blob.size)
            self._index_tar()
        except NOT_THE_FILES_FAULT:
            raise
        except Unreadable as error:
            self.damage = str(error)
        except Exception as error:
            self.damage = self.damage or f"damaged archive: {error}"

    @cached_property
    def folders(self) -> dict[str, set[str]]:
        """The full names of what each folder holds. The top folder is `""`."""
        folders = defaultdict(set, {"": set[str]()})
        for name in self.sizes:
            while name and name not in (siblings := folders[name.rpartition("/")[0]]):
                siblings.add(name)
                name = name.rpartition("/")[0]
        return dict(folders)

    def open(self, name: str) -> Blob:
        place = self._places.get(name)
        if place is None:
            raise self.missing()
        if isinstance(place, int):
            return self._blob.part(place, self.sizes[name])
        unpacked = self._unpacked  # a video is opened once for each of its spans
        if unpacked is None or unpacked[0] is not place:
            unpacked = self._unpacked = place, self._open_zipped(place)
        return unpacked[1]

    def missing(self) -> Unreadable:
        return (
            Unreadable(self.damage) if self.damage else Unreachable("no such file in the archive")
        )

    def _member_name(self, name: str) -> str:
        name = as_text(posixpath.normpath("/" + name).lstrip("/"))
        return name.replace("?", "%3F").replace("#", "%23") if self._on_web else name

    def _add(self, name: str, place: int | zipfile.ZipInfo, size: int) -> None:
        self._places[name], self.sizes[name] = place, size

    def _index_tar(self) -> None:
        links = {}
        with tarfile.open(fileobj=self._blob.stream(), mode="r:", encoding="utf-8") as tar:
            while member := tar.next():
                name = self._member_name(member.name)
                if member.isfile():
                    self._add(name, member.offset_data, member.size)
                elif member.islnk() or member.issym():
                    base = posixpath.dirname(member.name) if member.issym() else ""
                    links[name] = self._member_name(posixpath.join(base, member.linkname))
                    self._link(name, links[name])
            # tarfile takes a broken header for the end, which should be a block of zeros.
            if self._blob.read(tar.offset, tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                raise tarfile.ReadError("it breaks off part-way")
        for name, target in links.items():  # again, for targets that came later
            self._link(name, target)

    def _link(self, name: str, target: str) -> None:
        """A link that leads to no member is listed all the same, and fails when it is opened."""
        self.sizes[name] = self.sizes.get(target, 0)
        if target in self._places:
            self._places[name] = self._places[target]

    def _index_zip(self) -> None:
        try:
            self._zip = zipfile.ZipFile(self._blob.stream())
        except zipfile.BadZipFile:
            raise Unreadable("damaged archive: its table of contents is missing") from None
        for member in self._zip.infolist():
            name = member.filename
            if not member.flag_bits & 0x800 and member.create_system == 3:
                # Unix tools store a name's bytes as they are, which zipfile reads as DOS text.
                name = member.orig_filename.encode("cp437").decode(errors="surrogateescape")
            name = name.replace("\\", "/")
            if not name.endswith("/"):
                self._add(self._member_name(name), member, member.file_size)

    def _open_zipped(self, member: zipfile.ZipInfo) -> Blob:
        if member.flag_bits & 1:
            raise Unreadable("protected by a password")
        try:
            with self._zip.open(member) as stream:
                if member.compress_type == zipfile.ZIP_STORED and member.file_size > MEMORY_BYTES:
                    header = member.header_offset  # 30 bytes, then a name and an extra field
                    lengths = struct.unpack("<HH", self._blob.read(header + 26, 4))
                    return self._blob.part(header + 30 + sum(lengths), member.file_size)
                blob, damage = _unpack(stream, member.compress_size)
        except (Unreadable, *NOT_THE_FILES_FAULT):
            raise
        except Exception as error:
            raise Unreadable(f"cannot be unpacked: {error}") from None
        if damage:
            raise Unreadable(damage)
        return blob


def _unpack(stream: BufferedIOBase | IO[bytes], packed_size: int) -> tuple[Blob, str | None]:
    """Copy what can be read of a stream to where it can be read at random; say why not all."""
    file = tempfile.SpooledTemporaryFile(MEMORY_BYTES)  # noqa: SIM115
    handle = Handle(file, "a temporary file")
    while file.tell() <= max(FREE_BYTES, MAX_EXPANSION * packed_size):
        try:
            chunk = stream.read1(1 << 20)  # type: ignore[union-attr]
        except NOT_THE_FILES_FAULT:
            raise
        except Exception as error:
            return Blob(handle, 0, file.tell()), f"damaged archive: {error}"
        if not chunk:
            return Blob(handle, 0, file.tell()), None
        try:
            file.write(chunk)
        except OSError as error:
            raise StorageFault(
                f"Cannot unpack an archive in {tempfile.gettempdir()}: {error.strerror}. "
                "Set TMPDIR to a larger disk, or use archives without compression."
            ) from error
    raise Unreadable(f"unpacks to over {MAX_EXPANSION} times its size")
