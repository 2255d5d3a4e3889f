"""A run directory: its records and tables."""

import os
import re
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from typing import IO, Any, Self

import pyarrow as pa
from numpy.typing import NDArray
from pydantic import ValidationError

from coloc_dist.errors import ColocError
from coloc_dist.io.folder import Folder
from coloc_dist.store.names import file_stem
from coloc_dist.store.records import FORMAT_VERSION, ClassRecord, RunRecord
from coloc_dist.store.stage_files import DAMAGE, pack_arrays, unpack_arrays
from coloc_dist.store.tables import SCHEMAS, read_parquet, to_parquet
from coloc_dist.threads import thread_map

DRAFTS = "drafts"
_SAVED_ARRAY = re.compile(r"/(inputs/[^/]+/\d{6,}-[0-9a-f]{12}\.png)$")


class Displaced(ColocError):
    """A run with other settings has taken over the directory."""


@dataclass(frozen=True)
class Run:
    """The results in a run directory. Finished classes can be read while others run."""

    folder: Folder
    settings: dict[str, Any]
    format_version: int = FORMAT_VERSION

    @classmethod
    def open(cls, url: str | os.PathLike[str] | Folder) -> Self:
        folder = Folder.at(url)
        try:
            record = RunRecord.model_validate_json(folder.read("run.json"))
        except (FileNotFoundError, NotADirectoryError, ValidationError):
            raise ColocError(
                f"{folder} is not a run directory. Name the folder that was given to --out."
            ) from None
        if record.format_version > FORMAT_VERSION:
            raise ColocError(
                f"{folder} was written by coloc_dist {record.package_version}. Upgrade to read it."
            )
        return cls(folder, record.settings, record.format_version)

    @classmethod
    def create(cls, url: str | os.PathLike[str] | Folder, settings: dict[str, Any]) -> Self:
        folder = Folder.at(url)
        record = RunRecord(
            format_version=FORMAT_VERSION, package_version=version("coloc_dist"), settings=settings
        )
        folder.write("run.json", record.model_dump_json(indent=1).encode())
        return cls(folder, settings)

    def check_current(self) -> None:
        """Called before each write, so that a displaced run leaves the new one's results alone."""
        if Run.open(self.folder).settings != self.settings:
            raise Displaced(
                f"A run with other settings has taken over {self.folder}. Give each its own --out."
            )

    def locate(self, path: str, fingerprint: str) -> str:
        """Where to read an input of the tables. The run directory has its own copy of some."""
        if saved := _SAVED_ARRAY.search(path):
            return f"{self._root.path}/{saved[1]}" if self._root.has(saved[1]) else path
        return self.fetched_path(fingerprint) if fingerprint in self._fetched else path

    def fetched_path(self, fingerprint: str) -> str:
        """Of the copy of an input that only a password or a signed link opens."""
        return f"{self._root.path}/inputs/fetched/{fingerprint}"

    def save_fetched(self, name: str, stream: IO[bytes]) -> None:
        self.folder.write(f"inputs/fetched/{name}", stream)

    @cached_property
    def _root(self) -> Folder:
        """Results under `earlier/` share the inputs of the run around them."""
        outer, found, name = self.folder.path.rpartition("/earlier/")
        around = Folder(outer)
        return around if found and "/" not in name and around.has("run.json") else self.folder

    @cached_property
    def _fetched(self) -> set[str]:
        return set((self._root / "inputs/fetched").names())

    def record(self, label: str) -> ClassRecord | None:
        return self._record(f"{file_stem(label)}.json")

    def _record(self, name: str) -> ClassRecord | None:
        """A damaged record is as none: the class is run again."""
        try:
            return ClassRecord.model_validate_json((self.folder / "classes").read(name))
        except (FileNotFoundError, ValidationError):
            return None

    def records(self, without: Iterable[str] = ()) -> list[ClassRecord]:
        """Every class, by label, but for those `without`."""
        left_out = {f"{file_stem(label)}.json" for label in without}
        names = [name for name in (self.folder / "classes").names() if name not in left_out]
        records = filter(None, thread_map(self._record, names, not self.folder.is_local))
        return sorted(records, key=lambda record: record.label)

    def labels(self) -> list[str]:
        """The finished classes."""
        return [record.label for record in self.records() if record.state == "done"]

    def table(self, name: str, label: str | None = None) -> pa.Table:
        """One of `SCHEMAS`, for one class or for all that are finished."""
        if label is None:
            parts = [self.table(name, label) for label in self.labels()]
            return pa.concat_tables([SCHEMAS[name].empty_table(), *parts])
        file = f"{name}.parquet/{file_stem(label)}.parquet"
        try:
            table = read_parquet(self.folder.read(file))
        except (FileNotFoundError, ValueError):
            raise ColocError(
                f"{self.folder}/{file}, a table of {label!r}, is missing or damaged. "
                "Run that class again."
            ) from None
        if name == "boxes" and "listed" not in table.column_names:
            table = table.append_column("listed", pa.repeat(True, len(table)))
        # Any other column that an earlier format lacks is null.
        return pa.concat_tables([SCHEMAS[name].empty_table(), table], promote_options="default")

    def is_published(self, record: ClassRecord, digest: str) -> bool:
        """Whether a class is done under this digest, and its files are as they were written."""
        if record.state != "done" or record.digest != digest:
            return False
        try:
            return all(zlib.crc32(self.folder.read(f)) == it for f, it in record.checksums.items())
        except FileNotFoundError:
            return False

    def publish(
        self, record: ClassRecord, tables: Mapping[str, pa.Table], model: Mapping[str, NDArray]
    ) -> ClassRecord:
        """Write a class's results, and return its record with their checksums."""
        stem = file_stem(record.label)
        files = {f"learned/{stem}.npz": pack_arrays(model)}
        # The boxes go last: whoever sees them finds the rest.
        for name in sorted(tables, key=lambda name: name == "boxes"):
            files[f"{name}.parquet/{stem}.parquet"] = to_parquet(tables[name].cast(SCHEMAS[name]))
        self.check_current()
        (self.folder / DRAFTS).remove(f"{stem}.parquet")
        return self._write(record, files)

    def drafts(self, label: str) -> pa.Table:
        """A class's boxes as it published them, before any merge with the other classes'."""
        boxes = self.table("boxes", label)  # first, as a merge replaces them after the drafts
        with suppress(FileNotFoundError, ValueError):
            return read_parquet(self.folder.read(f"{DRAFTS}/{file_stem(label)}.parquet"))
        return boxes.filter(boxes["listed"])

    def replace_boxes(self, record: ClassRecord, drafts: pa.Table, boxes: pa.Table) -> ClassRecord:
        """Publish a merge, unless another submitter has run the class again meanwhile."""
        now, name = self.record(record.label), f"{file_stem(record.label)}.parquet"
        if not now or (now.state, now.digest) != (record.state, record.digest):
            return record
        self.check_current()
        tables = {f"{DRAFTS}/{name}": drafts, f"boxes.parquet/{name}": boxes}
        return self._write(record, {file: to_parquet(it) for file, it in tables.items()})

    def _write(self, record: ClassRecord, files: Mapping[str, bytes]) -> ClassRecord:
        for file, data in files.items():
            self.folder.write(file, data)
        checksums = record.checksums | {file: zlib.crc32(data) for file, data in files.items()}
        self.write_record(record := record.model_copy(update={"checksums": checksums}))
        return record

    def write_record(self, record: ClassRecord) -> None:
        self.check_current()
        name = f"classes/{file_stem(record.label)}.json"
        self.folder.write(name, record.model_dump_json().encode())

    def learned_labels(self) -> tuple[str, ...]:
        """The classes that have a model."""
        return tuple(it.label for it in self.records() if it.state == "done" and it.images)

    def learned(self, label: str) -> dict[str, NDArray]:
        """The class's model, as the recipe fitted it."""
        file = f"learned/{file_stem(label)}.npz"
        try:
            return unpack_arrays(self.folder.read(file))
        except DAMAGE:
            raise ColocError(
                f"{self.folder}/{file}, the model of {label!r}, is missing or damaged. "
                "Run that class again."
            ) from None
