"""Opens a run directory for writing, so that results of different settings never mix."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

from coloc_dist.errors import ColocError
from coloc_dist.io.folder import Folder
from coloc_dist.store.examples import add_examples, examples_in_results
from coloc_dist.store.names import digest, file_stem
from coloc_dist.store.run import DRAFTS, Run
from coloc_dist.store.tables import SCHEMAS

RESULTS = ["learned", DRAFTS, *(f"{name}.parquet" for name in SCHEMAS), "classes"]
RUN_PARTS = [
    "run.json",
    "earlier",
    "examples",
    "features",
    "inputs",
    "negatives",
    "prompts",
    "stages",
    *RESULTS,
]


def resumed(folder: Folder, settings: dict[str, Any]) -> Run | None:
    """The run in the folder, if it has these settings."""
    with suppress(ColocError, OSError):
        if (run := Run.open(folder)).settings == settings:
            return run
    return None


def open_for_writing(folder: Folder, settings: dict[str, Any]) -> tuple[Run, Run | None]:
    """The run, and where results under other settings were moved, if there were any."""
    try:
        names = folder.names()
        if names and "run.json" not in names:
            raise ColocError(f"{folder} is in use for something else. Give --out a new folder.")
        if not names:
            return Run.create(folder, settings), None
        run = Run.open(folder)
        if run.settings == settings:
            return run, None
        if run.format_version == 1:
            _keep_examples(run)
        earlier = _archive(run, digest(run.settings)[:8])
        return Run.create(folder, settings), earlier
    except OSError as error:
        raise ColocError(
            f"Cannot write to {folder}: {error.strerror or error}. Give --out another folder."
        ) from None


def retire(run: Run, labels: Collection[str]) -> Run:
    """Move some classes out of the run. Their examples stay, in case they come back."""
    run.check_current()
    stems = {file_stem(label) for label in labels}
    for stem in stems:
        (run.folder / "stages").remove(stem)
    return _archive(run, f"retired-{digest(run.settings)[:8]}", stems)


def _archive(run: Run, name: str, stems: Collection[str] | None = None) -> Run:
    """Move results into a run directory of their own, under `earlier/`."""
    earlier = run.folder / "earlier" / name
    earlier.write("run.json", run.folder.read("run.json"))
    for part in RESULTS:
        for file in (run.folder / part).names():
            if stems is None or file.partition(".")[0] in stems:
                (run.folder / part).move(file, earlier / part)
    return Run.open(earlier)


def _keep_examples(run: Run) -> None:
    """Format 1 has no `examples/`."""
    for label in run.labels():
        with suppress(ColocError):  # a damaged table holds nothing to keep
            add_examples(run, label, examples_in_results(run, label), forget=False)
