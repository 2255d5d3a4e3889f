"""A run directory: its records and tables."""

import io
import os
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from pydantic import ValidationError

from coloc_dist.errors import ColocError
from coloc_dist.store.files import Folder, digest, file_stem
from coloc_dist.store.records import FORMAT_VERSION, ClassRecord, RunRecord
from coloc_dist.store.tables import SCHEMAS

RESULTS = ["classes", "learned", *(f"{name}.parquet" for name in SCHEMAS)]


@dataclass(frozen=True)
class Run:
    """The results in a run directory. Finished classes can be read while others run."""

    folder: Folder
    settings: dict[str, Any]

    @classmethod
    def open(cls, url: str | os.PathLike[str]) -> Self:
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
        return cls(folder, record.settings)

    @classmethod
    def create(cls, url: str | os.PathLike[str], settings: dict[str, Any]) -> Self:
        folder = Folder.at(url)
        record = RunRecord(
            format_version=FORMAT_VERSION, package_version=version("coloc_dist"), settings=settings
        )
        folder.write("run.json", record.model_dump_json(indent=1).encode())
        return cls(folder, settings)

    def locate(self, path: str, fingerprint: str) -> str:
        """Where to read an input of the tables. The run directory has its own copy of some."""
        _, found, name = path.rpartition("/inputs/")
        return (
            f"{self.folder}/inputs/{name}" if found and self.folder.has(f"inputs/{name}") else path
        )

    def set_aside(self) -> "Run":
        """Move the results into a run directory of their own, leaving the extracted features."""
        earlier = Run.create(
            str(self.folder / "earlier" / digest(self.settings)[:8]), self.settings
        )
        for part in RESULTS:
            for name in (self.folder / part).names():
                (self.folder / part).move(name, earlier.folder / part)
        return earlier

    def record(self, label: str) -> ClassRecord | None:
        return self._record(f"{file_stem(label)}.json")

    def _record(self, name: str) -> ClassRecord | None:
        """A damaged record is as none: the class is run again."""
        try:
            return ClassRecord.model_validate_json((self.folder / "classes").read(name))
        except (FileNotFoundError, ValidationError):
            return None

    def records(self) -> list[ClassRecord]:
        """Every class, by label."""
        records = filter(None, map(self._record, (self.folder / "classes").names()))
        return sorted(records, key=lambda record: record.label)

    def labels(self) -> list[str]:
        """The finished classes."""
        return [record.label for record in self.records() if record.state == "done"]

    def table(self, name: str, label: str | None = None) -> pa.Table:
        """One of `SCHEMAS`, for one class or for all that are finished."""
        if label is None:
            parts = [self.table(name, label) for label in self.labels()]
            return pa.concat_tables([SCHEMAS[name].empty_table(), *parts])
        try:
            data = (self.folder / f"{name}.parquet").read(f"{file_stem(label)}.parquet")
            return pq.ParquetFile(pa.BufferReader(data)).read(use_threads=False)
        except (FileNotFoundError, pa.ArrowInvalid):
            raise ColocError(
                f"{self.folder} has no whole {name} table for {label!r}. Run that class again."
            ) from None

    def is_published(self, label: str) -> bool:
        """Whether all of a class's tables are there, and end as Parquet files do."""
        try:
            tails = [
                (self.folder / f"{name}.parquet").read(f"{file_stem(label)}.parquet", start=-4)
                for name in SCHEMAS
            ]
        except FileNotFoundError:
            return False
        return set(tails) == {b"PAR1"}

    def publish(self, label: str, tables: Mapping[str, pa.Table]) -> None:
        for name, table in tables.items():
            sink = pa.BufferOutputStream()
            pq.write_table(table.cast(SCHEMAS[name]), sink, compression="zstd")
            folder = self.folder / f"{name}.parquet"
            folder.write(f"{file_stem(label)}.parquet", sink.getvalue().to_pybytes())

    def note(self, record: ClassRecord) -> None:
        name = f"{file_stem(record.label)}.json"
        (self.folder / "classes").write(name, record.model_dump_json().encode())

    def save_learned(self, label: str, arrays: Mapping[str, NDArray]) -> None:
        sink = io.BytesIO()
        np.savez(sink, allow_pickle=False, **arrays)
        (self.folder / "learned").write(f"{file_stem(label)}.npz", sink.getvalue())

    def learned(self, label: str) -> dict[str, NDArray]:
        """What the recipe learned of a class."""
        return dict(np.load(io.BytesIO((self.folder / "learned").read(f"{file_stem(label)}.npz"))))
