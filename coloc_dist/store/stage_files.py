"""What the stages of one class leave for each other, under `stages/CLASS/STAGE-KEY`."""

import gzip
import io
import json
import zipfile
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from coloc_dist.io.folder import Folder
from coloc_dist.store.tables import read_parquet, to_parquet


class Damaged(Exception):
    """Something that can be computed again does not read back as it was written."""


def pack_arrays(arrays: Mapping[str, NDArray]) -> bytes:
    np.savez(sink := io.BytesIO(), allow_pickle=False, **arrays)
    return sink.getvalue()


def unpack_arrays(data: bytes) -> dict[str, NDArray]:
    return dict(np.load(io.BytesIO(data)))


@dataclass(frozen=True)
class StageFiles:
    """A stage has one file, written last, and perhaps a folder. Every format carries a checksum."""

    folder: Folder
    keys: Mapping[str, str]

    def has(self, stage: str) -> bool:
        return self.keys[stage] in self.keys_of(stage)

    def keys_of(self, stage: str) -> list[str]:
        """Of all of a stage's files, stale ones too."""
        stems = (name.partition(".")[0] for name in self.folder.names() if "." in name)
        return [stem.partition("-")[2] for stem in stems if stem.startswith(f"{stage}-")]

    def subfolder(self, stage: str) -> Folder:
        return self.folder / self._stem(stage)

    def write_json(self, stage: str, value: Any) -> None:
        data = gzip.compress(json.dumps(value).encode(), compresslevel=1)
        self.folder.write(f"{self._stem(stage)}.json.gz", data)

    def read_json(self, stage: str) -> Any:
        return self._read(stage, "json.gz", lambda data: json.loads(gzip.decompress(data)))

    def write_arrays(self, stage: str, arrays: Mapping[str, NDArray]) -> None:
        self.folder.write(f"{self._stem(stage)}.npz", pack_arrays(arrays))

    def read_arrays(self, stage: str) -> dict[str, NDArray]:
        return self._read(stage, "npz", unpack_arrays)

    def write_table(self, stage: str, table: pa.Table) -> None:
        self.folder.write(f"{self._stem(stage)}.parquet", to_parquet(table))

    def read_table(self, stage: str) -> pa.Table:
        return self._read(stage, "parquet", read_parquet)

    def remove(self, stage: str) -> None:
        """Delete a stage's file and its folder."""
        for name in self.folder.names():
            if name.partition(".")[0] == self._stem(stage):
                self.folder.remove(name)

    def remove_stale(self, *also: str) -> None:
        """Delete what lies under other keys, and `also` the output of some stages."""
        current = {self._stem(stage) for stage in self.keys if stage not in also}
        for name in self.folder.names():
            if name.partition(".")[0] not in current:
                self.folder.remove(name)

    def _stem(self, stage: str) -> str:
        return f"{stage}-{self.keys[stage]}"

    def _read(self, stage: str, suffix: str, parse: Callable[[bytes], Any]) -> Any:
        try:
            return parse(self.folder.read(f"{self._stem(stage)}.{suffix}"))
        except DAMAGE as error:
            raise Damaged(f"the output of {stage}: {error}") from None


DAMAGE = FileNotFoundError, EOFError, ValueError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error
