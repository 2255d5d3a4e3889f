"""Takes one class through its stages, from the client, and mends what a cluster breaks."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import cloudpickle
from distributed import Future, KilledWorker

from coloc_dist.errors import ColocError
from coloc_dist.pipeline import blocks
from coloc_dist.pipeline.cache import Batch, Cache
from coloc_dist.pipeline.extraction import (
    SHARD_IMAGES,
    Input,
    count_images,
    extract,
    inspect,
    stored_arrays,
)
from coloc_dist.pipeline.job import Guidance, Job
from coloc_dist.pipeline.progress import Progress
from coloc_dist.pipeline.screening import find_crashes
from coloc_dist.pipeline.solving import solve_class, timed
from coloc_dist.pipeline.tasks import DaskWorkers
from coloc_dist.sources import ClassSource, list_items
from coloc_dist.sources.items import Item
from coloc_dist.store.files import digest
from coloc_dist.store.records import ClassRecord
from coloc_dist.store.shards import Damaged

T = TypeVar("T")

ATTEMPTS = 4
ITEMS_A_TASK = 256  # for hashing and screening, which are quick


@dataclass
class Coordinator:
    job: Job
    source: ClassSource
    workers: DaskWorkers
    cache: Cache
    progress: Progress
    drop_features: bool
    _keys: dict[str, list[str]] = field(default_factory=dict)
    """The class's spans, by the shard that holds them."""
    _crashed: set[str] = field(default_factory=set)
    _items: list[Item] = field(default_factory=list)

    def run(self) -> ClassRecord:
        for attempt in range(1, ATTEMPTS + 1):
            try:
                return self._attempt()
            except KilledWorker:
                # Dask blames every task of a dead worker, so this class may well be innocent.
                self._screen()
            except Damaged as error:
                if attempt == ATTEMPTS:
                    raise ColocError(f"Its features do not read back ({error}).") from None
                self._discard_damaged()
            finally:
                self.cache.release(self._keys)
        raise ColocError("Its tasks keep killing their workers. Give the workers more memory.")

    def _attempt(self) -> ClassRecord:
        job, run = self.job, self.job.run
        self._keys = {}
        [self._items] = self.workers.map(list_items, [self.source])
        inputs_digest = self._digest()
        record = run.record(job.label)
        done = record and record.state == "done" and record.digest == inputs_digest
        if record and done and run.is_published(job.label):
            return record

        run.note(ClassRecord(label=job.label, state="running"))
        seconds: dict[str, float] = {}
        with timed(seconds, "extract"):
            inputs = self._inspect()
            images = self._extract(inputs)
        if images <= blocks.BLOCK_IMAGES:
            [record] = self.workers.map(solve_class, [job], [inputs], [self._keys])
        else:
            record = solve_class(job, inputs, self._keys, self.workers)
        assert record
        seconds |= record.seconds
        record = ClassRecord(
            **record.model_dump(exclude={"since"}) | {"digest": inputs_digest, "seconds": seconds}
        )
        run.note(record)
        if self.drop_features:
            unused, keys = self.cache.release(self._keys), self._keys
            self._keys = {}
            self.cache.discard(unused, (key for shard in unused for key in keys[shard]))
        return record

    def _digest(self) -> str:
        guidance = self.job.guidance
        advice = b"" if guidance == Guidance() else cloudpickle.dumps(guidance)
        stamps = [(item.path, item.kind, item.stamp) for item in self._items]
        return digest([stamps, self.job.run.settings, hashlib.sha256(advice).hexdigest()])

    def _inspect(self) -> list[Input]:
        items = [item for item in self._items if item.path not in self._crashed]
        parts = self.workers.map(inspect, _chunks(items), frame_step=self.job.settings.frame_step)
        crashed = [Input(path, reason="it crashes the decoder") for path in sorted(self._crashed)]
        return [one for part in parts for one in part] + crashed

    def _extract(self, inputs: Sequence[Input]) -> int:
        """Wait until every span is in a shard, and count the images."""
        spans = {one.key(span): span for one in inputs for span in one.spans}
        images = sum(map(count_images, spans.values()))
        self.progress.update(self.job.label, 0, images)
        # A small run is cut finer, to keep every worker busy.
        share = self.progress.images()[1] / max(self.progress.threads, 1)
        size = min(SHARD_IMAGES, math.ceil(share / 4))
        size = math.ceil(images / math.ceil(images / size)) if images else 1
        own = set()

        def submit(batch: Batch) -> Future:
            own.add(task := self.workers.submit(extract, batch, self.job.recipe, self.job.shards))
            return task

        done = 0
        for place, keys in self.cache.request(spans, size, submit).items():
            shard = place if isinstance(place, str) else place.result()
            count = sum(count_images(spans[key]) for key in keys)
            if place in own:
                self.progress.add_extracted(count)
            self.cache.written(keys, shard)
            if shard not in self._keys:
                self.cache.use([shard])
            self._keys.setdefault(shard, []).extend(keys)
            self.progress.update(self.job.label, done := done + count, images)
        return images

    def _screen(self) -> None:
        items = [item for item in self._items if item.path not in self._crashed]
        step, side = self.job.settings.frame_step, self.job.recipe.side
        for _ in range(ATTEMPTS):
            try:
                found = self.workers.map(find_crashes, _chunks(items), frame_step=step, side=side)
            except KilledWorker:
                continue
            self._crashed.update(*found)
            return

    def _discard_damaged(self) -> None:
        names = list(stored_arrays(self.job.recipe))
        whole = self.workers.map(self.job.shards.is_whole, self._keys, names=names)
        damaged = [shard for shard, fine in zip(self._keys, whole, strict=True) if not fine]
        self.cache.discard(damaged, (key for shard in damaged for key in self._keys[shard]))


def _chunks(items: Sequence[T]) -> list[Sequence[T]]:
    return [items[start : start + ITEMS_A_TASK] for start in range(0, len(items), ITEMS_A_TASK)]
