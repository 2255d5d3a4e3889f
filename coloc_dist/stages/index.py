"""Stage 1: list a class's files, and hash those that are new or have changed."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from coloc_dist.errors import ColocError, Unreachable, Unreadable
from coloc_dist.io import ClassSource, Item, files_of, fingerprint, list_items, prefetch, public
from coloc_dist.io.items import Kind
from coloc_dist.stages.code import code_digest
from coloc_dist.stages.job import Job
from coloc_dist.stages.keys import stage_keys
from coloc_dist.store.run import Run
from coloc_dist.store.stage_files import Damaged, StageFiles
from coloc_dist.workers import INLINE, Workers, chunks

ITEMS_A_TASK = 256  # hashing is quick


class Input(NamedTuple):
    """An item, and what its content is."""

    path: str
    """Without any credentials."""
    kind: Kind
    stamp: str
    fingerprint: str = ""
    reason: str = ""
    """Why it cannot be used."""
    reachable: bool = True
    copied: bool = False
    """Whether the run directory has a copy, because the path alone does not open it."""

    def item(self, run: Run) -> Item:
        path = run.fetched_path(self.fingerprint) if self.copied else self.path
        return Item(path, self.kind, self.stamp)


def run(
    job: Job,
    source: ClassSource,
    workers: Workers = INLINE,
    suspects: Collection[str] = (),
    failed: Mapping[str, Unreadable] | None = None,
) -> Job:
    """Return the job with its keys.

    `suspects` are paths to hash even if they look unchanged. Those in `failed` are skipped.
    """
    [items] = workers.map(list_items, [source])
    return _index(job, items, read_known(job.files), workers, suspects, failed or {})


def load(job: Job) -> list[Input]:
    return [Input(*row) for row in job.files.read_json("index")["inputs"]]


def first_by_content(inputs: Sequence[Input]) -> dict[str, Input]:
    """The first input of each content, by fingerprint."""
    first: dict[str, Input] = {}
    for one in inputs:
        if not one.reason:
            first.setdefault(one.fingerprint, one)
    return first


def paths_by_content(inputs: Sequence[Input]) -> dict[str, list[str]]:
    paths: dict[str, list[str]] = {}
    for one in inputs:
        paths.setdefault(one.fingerprint, []).append(one.path)
    return paths


def is_finished(job: Job, source: ClassSource) -> bool:
    """Whether the published tables are up to date. It reads no more files than were skipped."""
    record = job.run.record(job.label)
    if not record or record.state != "done":
        return False
    try:
        items, known = list_items(source), read_known(job.files)
        if sum((public(item.path), item.stamp) not in known for item in items) > record.skipped:
            return False
        return job.run.is_published(record, _index(job, items, known).keys["publish"])
    except ColocError:  # a run of the class will report it
        return False


def identify(
    run: Run,
    items: Sequence[Item],
    known: Mapping[tuple[str, str], Input],
    workers: Workers = INLINE,
    suspects: Collection[str] = (),
    failed: Mapping[str, Unreadable] = {},
) -> dict[str, Input]:
    """By path. Only what is not `known`, or is among the `suspects`, is hashed."""
    found: dict[str, Input] = {}
    new = []
    for item in items:
        path = public(item.path)
        if path in failed:
            found[path] = _unusable(item, failed[path])
        elif (path, item.stamp) in known and path not in suspects:
            found[path] = known[path, item.stamp]
        else:
            new.append(item)
    for part in workers.map(_hash, chunks(new, ITEMS_A_TASK), run=run):
        found |= {one.path: one for one in part}
    return found


def _index(
    job: Job,
    items: Sequence[Item],
    known: Mapping[tuple[str, str], Input],
    workers: Workers = INLINE,
    suspects: Collection[str] = (),
    failed: Mapping[str, Unreadable] = {},
) -> Job:
    found = identify(job.run, items, known, workers, suspects, failed)
    inputs = [found[path] for path in sorted(found)]
    if not any(one.reachable for one in inputs):
        raise ColocError(
            f"None of its files can be reached ({inputs[0].path}: {inputs[0].reason}). "
            "Run the same command again once they can."
        )
    job = replace(job, keys=stage_keys(job, inputs))
    changed = any(known.get((one.path, one.stamp)) != one for one in filter(_lasts, inputs))
    if changed or suspects or not known or not job.files.has("index"):
        save(job.files, inputs)
    return job


def save(files: StageFiles, inputs: Sequence[Input]) -> None:
    files.write_json("index", {"code": code_digest("stages.index"), "inputs": inputs})


def read_known(files: StageFiles) -> dict[tuple[str, str], Input]:
    """What earlier indexes found, by path and stamp."""
    known: dict[tuple[str, str], Input] = {}
    for key in files.keys_of("index"):
        with suppress(Damaged):
            stored = StageFiles(files.folder, {"index": key}).read_json("index")
            if stored["code"] == code_digest("stages.index"):
                inputs = filter(_lasts, (Input(*row) for row in stored["inputs"]))
                known |= {(one.path, one.stamp): one for one in inputs}
    return known


def _lasts(one: Input) -> bool:
    """Whether it holds until the stamp changes. An access error never does."""
    return bool(one.stamp) and one.reachable


def _hash(items: Sequence[Item], run: Run) -> list[Input]:
    inputs = []
    for item, fetched in zip(items, prefetch([item.path for item in items]), strict=True):
        try:
            path, content = public(item.path), fingerprint(item, fetched)
            if copied := path != item.path:
                for suffix, stream in files_of(item, fetched):
                    run.save_fetched(content + suffix, stream)
            inputs.append(Input(path, item.kind, item.stamp, content, copied=copied))
        except Unreadable as error:
            inputs.append(_unusable(item, error))
    return inputs


def _unusable(item: Item, error: Unreadable) -> Input:
    reachable = not isinstance(error, Unreachable)
    return Input(public(item.path), item.kind, item.stamp, "", str(error), reachable)
