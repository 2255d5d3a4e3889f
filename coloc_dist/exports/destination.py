"""Writing into a user's folder without losing anything of theirs."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from coloc_dist.errors import ColocError
from coloc_dist.io.names import as_system, is_url
from coloc_dist.store.directory import RUN_PARTS
from coloc_dist.store.run import Run


def local_path(to: str | os.PathLike[str]) -> Path:
    if "://" in os.fspath(to):
        raise ColocError(f"Cannot write to {to}. Give --to a path on this machine.")
    return Path(os.path.abspath(os.path.expanduser(to)))


def occupied(paths: Iterable[Path]) -> list[Path]:
    return [p for p in paths if p.is_symlink() or p.is_file() or (p.is_dir() and any(p.iterdir()))]


def refuse_existing(paths: Iterable[Path]) -> None:
    if found := occupied(paths):
        raise ColocError(f"{found[0]} exists. Give --to another place, or add --overwrite.")


def refuse_losing(paths: Sequence[Path], run: Run, inputs: Iterable[str] = ()) -> None:
    """Not even `--overwrite` may replace a run directory's parts, or a run's inputs."""
    for path in paths:
        owner = enclosing_run(path) or run
        if inside(f"{owner.folder}/{part}" for part in RUN_PARTS)(str(path)):
            raise ColocError(f"{path} belongs to the run {owner.folder}. Give --to another place.")
    for path in occupied(paths):
        runs = map(str, path.rglob("run.json")) if path.is_dir() else ()
        if lost := next(filter(inside([str(path)]), [*inputs, *runs, *_inputs(run)]), None):
            raise ColocError(f"Replacing {path} would lose {lost}. Give --to another place.")


def enclosing_run(path: Path) -> Run | None:
    """The nearest run directory above a path."""
    for folder in Path(os.path.realpath(path)).parents:
        with suppress(ColocError, OSError):
            return Run.open(folder)
    return None


def _inputs(run: Run) -> Iterator[str]:
    """Every path that a run needs or has recorded, in its earlier results too."""
    yield from (f"{run.folder}/{part}" for part in RUN_PARTS)
    for record in run.records():
        yield from record.sources + record.annotations
        for table in ("images", "skipped"):
            with suppress(ColocError):  # the class has not got that far
                yield from run.table(table, record.label)["path"].unique().to_pylist()
    for name in (run.folder / "earlier").names():
        with suppress(ColocError):
            yield from _inputs(Run.open(run.folder / "earlier" / name))


def inside(places: Iterable[str]) -> Callable[[str], bool]:
    """A test of whether the way to a path, links included, leads through one of the places."""
    local = [as_system(place) for place in places if not is_url(place)]
    identities = {_identity(spelling) for p in local for spelling in (p, os.path.realpath(p))}

    @cache
    def test(path: str) -> bool:
        parent = os.path.dirname(path)
        if _identity(path) in identities or (parent != path and test(parent)):
            return True
        is_link = os.path.islink(path) and os.path.exists(path)  # false for a loop of links
        return is_link and test(os.path.join(parent, os.readlink(path)))

    return lambda path: not is_url(path) and test(as_system(path))


def _identity(path: str) -> object:
    """The same for every spelling of a file, also where case is ignored. A link is its own file."""
    try:
        status = os.lstat(path)
    except (OSError, ValueError):
        return os.path.normpath(path)
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.normpath(path)


@contextmanager
def writing(place: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ColocError(
            f"Cannot write to {place}: {error.strerror or error}. Give --to another place."
        ) from None
