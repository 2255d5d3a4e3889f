"""Writing to a disk so that nobody sees half a result: write beside it, then rename."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from coloc_dist.errors import ColocError


@contextmanager
def staged_file(path: Path) -> Iterator[IO[bytes]]:
    """A file to write, which replaces `path` in one step: readers never find it missing."""
    path.parent.mkdir(parents=True, exist_ok=True)
    new = path.with_name(f".{uuid.uuid4().hex}")  # Parquet readers pass over dot files
    try:
        with new.open("wb") as file:
            yield file
        new.replace(path)
    finally:
        new.unlink(missing_ok=True)


@contextmanager
def staged(folder: Path, names: Sequence[str]) -> Iterator[Path]:
    """A scratch folder for an export, whose `names` replace those in `folder`: all, or none."""
    folder.mkdir(parents=True, exist_ok=True)
    new = Path(tempfile.mkdtemp(prefix=".coloc-new-", dir=folder))
    try:
        yield new
        _swap(new, folder, names)
    finally:
        shutil.rmtree(new, ignore_errors=True)


def _swap(new: Path, folder: Path, names: Sequence[str]) -> None:
    old = Path(tempfile.mkdtemp(prefix=".coloc-old-", dir=folder))
    # All that is old goes first, so that not even a killed process leaves old beside new.
    moves = [(folder / name, old / name) for name in names if os.path.lexists(folder / name)]
    moves += [(new / name, folder / name) for name in names]
    begun = []
    try:
        for source, target in moves:
            begun.append((source, target))
            source.rename(target)
    except BaseException:
        try:
            for source, target in reversed(begun):
                if not os.path.lexists(source):
                    target.rename(source)
        except OSError as error:
            raise ColocError(
                f"Cannot write to {folder}: {error.strerror}. Move the previous export back "
                f"from {old}."
            ) from None
        old.rmdir()
        raise
    shutil.rmtree(old, ignore_errors=True)
