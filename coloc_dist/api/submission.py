"""A run in progress, and its result."""

import shutil
import tempfile
import weakref
from concurrent.futures import Future, wait
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Self

import pyarrow as pa

from coloc_dist.stages.job import UNLABELLED
from coloc_dist.stages.progress import Progress
from coloc_dist.store.records import ClassRecord
from coloc_dist.store.run import Run
from coloc_dist.store.tables import SCHEMAS


class Scratch:
    """A folder that lasts as long as something refers to it."""

    def __init__(self) -> None:
        self.path = tempfile.mkdtemp(prefix="coloc-")
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


@dataclass(frozen=True, repr=False)
class Result:
    """The classes of one call. The run directory may hold others too."""

    run: Run
    classes: list[ClassRecord]
    extracted: int
    """How many images this call extracted; the others were in the run directory."""
    unused_examples: list[str]
    """The examples that steered nothing, each with the reason."""
    unlabelled: int = 0
    """How many images without a label `apply` has searched."""
    _scratch: Scratch | None = None

    @property
    def out(self) -> str:
        return str(self.run.folder)

    @property
    def boxes(self) -> pa.Table:
        return self._table("boxes")

    @property
    def skipped(self) -> pa.Table:
        return self._table("skipped")

    @property
    def failed(self) -> dict[str, str]:
        """The reason, by label."""
        return {record.label: record.reason for record in self.classes if record.state == "failed"}

    def __repr__(self) -> str:
        images = sum(record.images for record in self.classes)
        return f"<Result: {images} images, {len(self.classes)} classes, in {self.out}>"

    def _table(self, name: str) -> pa.Table:
        parts = [self.run.table(name, it.label) for it in self.classes if it.state == "done"]
        return pa.concat_tables([SCHEMAS[name].empty_table(), *parts])


@dataclass(frozen=True)
class Submission:
    """Use it in a `with` block. Leaving the block stops the classes that have not finished.

    If all have, it waits for their merge.
    """

    run: Run
    earlier: Run | None
    """Where the directory's results under other settings were moved."""
    retired: list[str]
    """The classes that the sources no longer hold, which were moved to `earlier/`."""
    dashboard: str | None
    futures: dict[str, Future[ClassRecord]]
    """By label. Each gives the class's record, done or failed, once its tables are readable."""
    progress: Progress
    _ended: Future[list[ClassRecord]]
    _unused_examples: list[str]
    _resources: ExitStack
    _scratch: Scratch | None

    def wait(self, timeout: float | None = None) -> bool:
        """Whether every class has ended, and the classes are merged."""
        return not wait([self._ended], timeout).not_done

    def result(self) -> Result:
        """Wait for every class, and for their merge."""
        records = self._ended.result()
        gone = (name for record in records for name in record.unused_examples)
        unused = self._unused_examples + [f"{it}: it has changed, or is not there" for it in gone]
        extracted, unlabelled = self.progress.extracted, self.progress.done.get(UNLABELLED, 0)
        return Result(self.run, records, extracted, unused, unlabelled, self._scratch)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type | None, *_: object) -> None:
        with self._resources:
            ended = (it.done() and not it.cancelled() for it in self.futures.values())
            if not error and all(ended):
                self.wait()
