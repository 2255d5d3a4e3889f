"""Random access to the members of zip and tar archives."""

import bz2
import gzip
import io
import lzma
import posixpath
import struct
import tarfile
import tempfile
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property, partial
from typing import IO, Any

from coloc_dist.errors import Unreachable, Unreadable
from coloc_dist.io.names import as_text, name_of, role_of, stem_of
from coloc_dist.io.storage import NOT_THE_FILES_FAULT, Blob, Handle, StorageFault

# Past FREE_BYTES, content may unpack to MAX_EXPANSION times its size. Annotations reach about 50.
MAX_EXPANSION = 200
FREE_BYTES = 1 << 28
# Unpacked content above this size goes to a temporary file: memory against speed.
MEMORY_BYTES = 1 << 22
# An LZMA stream names its own dictionary's size. The presets of xz and 7-Zip stay below this.
LZMA_BYTES = 1 << 29
# The most that is unpacked in one step.
UNPACK_BYTES = 1 << 20

_TOO_LARGE = f"unpacks to over {MAX_EXPANSION} times its size"
_DECOMPRESSORS = {
    b"BZh": bz2.BZ2Decompressor,
    b"\xfd7z": partial(lzma.LZMADecompressor, memlimit=LZMA_BYTES),
}


class Archive:
    """The index of one archive: as much as can be listed, and why that may not be all."""

    def __init__(self, blob: Blob, stamp: str, outer_size: int, on_web: bool) -> None:
        """`outer_size` is that of the outermost archive, so that nesting gains a bomb nothing."""
        self.stamp, self._on_web = stamp, on_web
        self.sizes: dict[str, int] = {}
        self.damage: str | None = None
        self._places: dict[str, int | zipfile.ZipInfo] = {}
        self._unpacked: tuple[zipfile.ZipInfo, Blob] | None = None
        self._blob, self._namesakes = blob, Counter[str]()
        self._limit = max(FREE_BYTES, MAX_EXPANSION * min(blob.size, outer_size or blob.size))
        magic = blob.read(0, 4)
        try:
            if magic in (b"PK\x03\x04", b"PK\x05\x06"):
                self._index_zip()
                return
            # A compressed stream cannot seek, so it is unpacked once.
            if magic[:3] == b"\x1f\x8b\x08":
                chunks = _chunks(gzip.GzipFile(fileobj=blob.stream()))
                self._blob, self.damage = _unpack(chunks, self._limit)
            elif magic[:3] in _DECOMPRESSORS:
                chunks = _decompress(_DECOMPRESSORS[magic[:3]], blob.stream())
                self._blob, self.damage = _unpack(chunks, self._limit)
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
        if self.damage:
            return Unreadable(self.damage)
        return Unreachable("no such file in the archive")

    def _member_name(self, name: str) -> str:
        name = as_text(posixpath.normpath("/" + name).lstrip("/"))
        return name.replace("?", "%3F").replace("#", "%23") if self._on_web else name

    def _add(self, name: str, place: int | zipfile.ZipInfo, size: int) -> None:
        self._rename_earlier(name)
        self._places[name], self.sizes[name] = place, size

    def _rename_earlier(self, name: str) -> None:
        """The last member of a name keeps it, as in unpacking. An earlier one becomes `a~1.jpg`."""
        if name in self._places and role_of(name) != "other":
            self._namesakes[name] += 1
            cut = len(name) - len(name_of(name)) + len(stem_of(name))
            other = f"{name[:cut]}~{self._namesakes[name]}{name[cut:]}"
            self._add(other, self._places.pop(name), self.sizes.pop(name))

    def _index_tar(self) -> None:
        links = dict[str, str]()
        headers = _Headers(self._blob.stream().detach())
        with tarfile.open(fileobj=headers, mode="r:", encoding="utf-8") as tar:
            while member := tar.next():
                tar.members.clear()  # type: ignore[attr-defined]  # it would keep every header
                headers.taken = 0
                name = self._member_name(member.name)
                if member.isfile():
                    links.pop(name, None)
                    self._add(name, member.offset_data, member.size)
                elif member.islnk() or member.issym():
                    base = posixpath.dirname(member.name) if member.issym() else ""
                    links[name] = self._member_name(posixpath.join(base, member.linkname))
                    if links[name] != name:  # as tar stores a file that it is given twice
                        self._rename_earlier(name)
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
        self._is_bomb = sum(member.file_size for member in self._zip.infolist()) > self._limit
        for member in self._zip.infolist():
            name = member.filename
            if not member.flag_bits & 0x800 and member.create_system == 3:
                # Unix tools store a name's bytes as they are, which zipfile reads as DOS text.
                name = member.orig_filename.encode("cp437").decode(errors="surrogateescape")
            name = name.replace("\\", "/")
            if not name.endswith("/"):
                self._add(self._member_name(name), member, member.file_size)

    def _packed(self, member: zipfile.ZipInfo) -> Blob:
        header = member.header_offset  # 30 bytes, then a name and an extra field
        lengths = struct.unpack("<HH", self._blob.read(header + 26, 4))
        return self._blob.part(header + 30 + sum(lengths), member.compress_size)

    def _open_zipped(self, member: zipfile.ZipInfo) -> Blob:
        if member.flag_bits & 1:
            raise Unreadable("protected by a password")
        limit = max(0 if self._is_bomb else FREE_BYTES, MAX_EXPANSION * member.compress_size)
        if member.file_size > min(limit, self._limit):
            raise Unreadable(_TOO_LARGE)
        try:
            with self._zip.open(member) as stream:
                if member.compress_type == zipfile.ZIP_STORED and member.file_size > MEMORY_BYTES:
                    return self._packed(member)
                # With the other methods, zipfile unpacks a whole bomb in one step.
                bounded = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
                chunks = _chunks(stream) if bounded else _unzip(self._packed(member), member)
                blob, damage = _unpack(chunks, member.file_size)
        except (Unreadable, *NOT_THE_FILES_FAULT):
            raise
        except Exception as error:
            raise Unreadable(f"cannot be unpacked: {error}") from None
        if damage:
            raise Unreadable(damage)
        return blob


class _Headers(io.BufferedReader):
    """A tar's headers. tarfile would read one of any length into memory."""

    taken = 0
    """The bytes read for one member. Newer Pythons read a long header in pieces."""

    def read(self, size: int | None = -1) -> bytes:
        self.taken += size or 0
        if self.taken > UNPACK_BYTES:
            raise tarfile.ReadError("a header is too long")
        return super().read(size)


def _chunks(stream: Any) -> Iterator[bytes]:
    return iter(partial(stream.read1, UNPACK_BYTES), b"")


def _decompress(start: Any, stream: IO[bytes], data: bytes = b"") -> Iterator[bytes]:
    """The content of bzip2 or LZMA streams in a row, a bounded piece at a time."""
    while data := data or stream.read(UNPACK_BYTES).lstrip(b"\0"):  # zeros may pad a stream
        decompressor = start()
        while not decompressor.eof:
            if decompressor.needs_input and not (data := data or stream.read(UNPACK_BYTES)):
                raise EOFError("it breaks off part-way")
            if chunk := decompressor.decompress(data, UNPACK_BYTES):
                yield chunk
            data = b""
        data = decompressor.unused_data.lstrip(b"\0")


def _unzip(packed: Blob, member: zipfile.ZipInfo) -> Iterator[bytes]:
    """The content of a bzip2 or LZMA member, as far as its stated size."""
    stream, left, checksum = packed.stream(), member.file_size, 0
    if member.compress_type == zipfile.ZIP_LZMA:
        header = stream.read(9)[4:] + b"\xff" * 8  # that of an .lzma file of unknown size
        chunks = _decompress(
            partial(lzma.LZMADecompressor, lzma.FORMAT_ALONE, LZMA_BYTES), stream, header
        )
    else:
        chunks = _decompress(bz2.BZ2Decompressor, stream)
    while left and (chunk := next(chunks, b"")[:left]):
        left, checksum = left - len(chunk), zlib.crc32(chunk, checksum)
        yield chunk
    if checksum != member.CRC:
        raise zipfile.BadZipFile("bad CRC-32")


def _unpack(chunks: Iterator[bytes], limit: int) -> tuple[Blob, str | None]:
    """Copy what can be read of a stream to where it can be read at random; say why not all."""
    file = tempfile.SpooledTemporaryFile(MEMORY_BYTES)  # noqa: SIM115
    handle = Handle(file, "a temporary file")
    while file.tell() <= limit:
        try:
            chunk = next(chunks, b"")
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
    raise Unreadable(_TOO_LARGE)
