"""Writing into a user's folder without losing anything of theirs."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from coloc_dist.errors import ColocError


def local_path(to: str | os.PathLike[str]) -> Path:
    if "://" in os.fspath(to):
        raise ColocError(f"Cannot write to {to}. Give --to a path on this machine.")
    return Path(os.path.abspath(os.path.expanduser(to)))


def refuse_existing(paths: Iterable[Path]) -> None:
    for path in paths:
        if path.is_symlink() or path.is_file() or (path.is_dir() and any(path.iterdir())):
            raise ColocError(f"{path} exists. Give --to another place, or add --overwrite.")


def refuse_holding(paths: Iterable[Path], precious: Iterable[str]) -> None:
    """Not even `--overwrite` may replace a run or what it was made from."""
    existing = {path.resolve() for path in paths if path.exists()}
    for file in precious if existing else ():
        real = Path(os.path.realpath(file))
        if held := existing.intersection([real, *real.parents, *Path(file).parents]):
            raise ColocError(f"Replacing {held.pop()} would lose {file}. Give --to another place.")


@contextmanager
def writing(place: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ColocError(
            f"Cannot write to {place}: {error.strerror or error}. Give --to another place."
        ) from None


@contextmanager
def staged(folder: Path, names: Sequence[str]) -> Iterator[Path]:
    """A scratch folder, whose `names` replace those in `folder` once all are written."""
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".coloc-", dir=folder) as scratch:
            new, old = Path(scratch, "new"), Path(scratch, "old")
            new.mkdir()
            old.mkdir()
            yield new
            for name in names:
                if os.path.lexists(folder / name):
                    (folder / name).rename(old / name)
                (new / name).rename(folder / name)
