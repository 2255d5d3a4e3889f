"""Takes one class through its stages, from the client, and mends what a cluster breaks."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import groupby, takewhile
from typing import TypeVar

from distributed import KilledWorker

from coloc_dist.cluster.crash_isolation import find_crashes
from coloc_dist.errors import ColocError, Unreadable
from coloc_dist.io import ClassSource, Item, list_items, public
from coloc_dist.stages import extract, fit, images, index, negatives, propose, publish, solve
from coloc_dist.stages.job import Job
from coloc_dist.stages.progress import Progress
from coloc_dist.stages.prompt import run as run_prompt
from coloc_dist.stages.shard_index import ShardIndex
from coloc_dist.store.records import ClassRecord
from coloc_dist.store.stage_files import Damaged
from coloc_dist.workers import INLINE, Workers, chunks

T = TypeVar("T")

ATTEMPTS = 5
MODEL_STAGES = {"fit": fit, "propose": propose, "solve": solve}


@dataclass
class Coordinator:
    job: Job
    source: ClassSource
    workers: Workers
    shard_index: ShardIndex
    extracted: negatives.Extracted
    progress: Progress
    drop_features: bool
    _suspects: set[str] = field(default_factory=set)
    _failed: dict[str, Unreadable] = field(default_factory=dict)

    def run(self) -> ClassRecord:
        return self._recovering(self._attempt)

    def _recovering(self, attempt: Callable[[], T]) -> T:
        try:
            attempts = 0
            while attempts < ATTEMPTS:
                try:
                    return attempt()
                except KilledWorker:
                    # Dask blames every task of a dead worker, so this class may well be innocent.
                    cause = "Its tasks keep killing their workers. Give the workers more memory."
                    self._isolate_crashes()
                except Damaged as error:
                    cause = f"What it stored does not read back ({error})."
                    self._discard_damaged()
                except extract.InputsLost as lost:
                    if gone := lost.errors.keys() & self._negatives().keys():
                        self.extracted.lost.update(gone)
                        continue  # the sample shrinks, which costs this class no attempt
                    # A file is hashed again after its first loss, and skipped after its second.
                    cause = str(lost)
                    self._failed |= {p: it for p, it in lost.errors.items() if p in self._suspects}
                    self._suspects.update(lost.errors)
                attempts += 1
            raise ColocError(cause)
        finally:
            self.shard_index.release(self.job.label)

    def _attempt(self) -> ClassRecord:
        seconds: dict[str, float] = {}
        if sample := self.job.negatives:
            self.job = replace(self.job, negatives=sample.without(self.extracted.lost))
        with _timed(seconds, "index"):
            job = index.run(self.job, self.source, self.workers, self._suspects, self._failed)
        self.job, record = job, job.run.record(job.label)
        if record and job.run.is_published(record, job.keys["publish"]):
            return record

        job.run.write_record(job.record("running"))
        missing = [*takewhile(lambda stage: not job.files.has(stage), reversed(MODEL_STAGES))]
        # The sample goes first, so that it has shards of its own, which --drop-features leaves.
        if "fit" in missing:
            negatives.run(job, self.workers, self.shard_index, self.progress, self.extracted)
        with _timed({} if job.files.has("extract") else seconds, "extract"):
            listed = self._extract()
        pending = missing[::-1] if listed.images else []
        if job.prompt and "fit" in pending:
            with _timed(seconds, "prompt"):
                run_prompt(job, self.workers)

        # The one rule: a stage is mapped if the class has more blocks than one of its tasks takes.
        # Otherwise it runs whole on one worker, in the same task as its neighbours.
        def is_mapped(stage: str) -> bool:
            return stage in MODEL_STAGES and len(listed.blocks) > MODEL_STAGES[stage].BLOCKS_A_TASK

        for mapped, stages in groupby([*pending, "publish"], is_mapped):
            if mapped:
                seconds, record = run_stages([*stages], job, seconds, self.workers)
            else:
                [(seconds, record)] = self.workers.map(run_stages, [[*stages]], [job], [seconds])
        assert record
        job.run.write_record(record := record.model_copy(update={"seconds": seconds}))
        self._drop_features()
        return record

    def _extract(self) -> images.ImageList:
        if not self.job.files.has("extract"):
            extract.run(self.job, self.workers, self.shard_index, self.progress)
        listed = images.load(self.job)
        self.progress.update(self.job.label, len(listed.images), len(listed.images))
        return listed

    def _drop_features(self) -> None:
        if self.drop_features and (job := self.job).files.has("extract"):
            shards = images.load(job).shards
            job.files.remove_stale("extract", "negatives", "windows", "detect", *MODEL_STAGES)
            self.shard_index.discard(job.shards, self.shard_index.release(job.label, shards))

    def _negatives(self) -> dict[str, Item]:
        """By path."""
        inputs = self.job.negatives.inputs if self.job.negatives else []
        return {one.path: one.item(self.job.run) for one in inputs}

    def _isolate_crashes(self) -> None:
        step, side = self.job.settings.frame_step, self.job.recipe.side
        for _ in range(ATTEMPTS):
            with suppress(KilledWorker):
                [items] = self.workers.map(list_items, [self.source])
                items = [item for item in items if public(item.path) not in self._failed]
                parts = chunks([*items, *self._negatives().values()], index.ITEMS_A_TASK)
                for paths in self.workers.map(find_crashes, parts, frame_step=step, side=side):
                    crash = Unreadable("it crashes the decoder")
                    self._failed |= dict.fromkeys(map(public, paths), crash)
                    lost = (path for path, it in self._negatives().items() if it.path in paths)
                    self.extracted.lost.update(lost)
                return

    def _discard_damaged(self) -> None:
        job = self.job
        job.run.check_current()
        shards = self.shard_index.used_by(job.label) | self.shard_index.used_by(negatives.USER)
        with suppress(Damaged):
            shards |= images.load(job).shards
        names = list(extract.stored_arrays(job))
        whole = self.workers.map(job.shards.is_whole, shards, names=names)
        damaged = [shard for shard, fine in zip(shards, whole, strict=True) if not fine]
        with self.extracted.lock:
            self.shard_index.discard(job.shards, damaged)
            self.extracted.images.clear()
        job.files.remove_stale("extract", "detect", *MODEL_STAGES)


def run_stages(
    stages: Sequence[str], job: Job, seconds: dict[str, float], workers: Workers = INLINE
) -> tuple[dict[str, float], ClassRecord | None]:
    """Return the times with these stages' added, and the record if the class was published."""
    seconds, record = dict(seconds), None
    for stage in stages:
        with _timed(seconds, stage):
            if stage == "publish":
                record = publish.run(job)
            else:
                MODEL_STAGES[stage].run(job, workers)
    return seconds, record


@contextmanager
def _timed(seconds: dict[str, float], stage: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    seconds[stage] = round(time.perf_counter() - start, 3)
