"""Takes a class's images, or images without a label, through the search for many classes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import pyarrow as pa

from coloc_dist.cluster.coordinator import Coordinator
from coloc_dist.errors import ColocError
from coloc_dist.stages import detect, index, merge, outline, pool
from coloc_dist.stages.detect import Detector, Shared
from coloc_dist.store.records import ClassRecord
from coloc_dist.store.run import Run


class DetectionCoordinator(Coordinator):
    def prepare(self, labels: tuple[str, ...]) -> tuple[Detector | None, dict[str, Shared]]:
        """What the hosts of a merge need. Any one of the classes can do this."""
        return self._recovering(partial(self._prepare, labels))

    def host(self, detector: Detector | None, shared: Shared) -> dict[str, pa.Table]:
        """Merge the images of a published class. Return the other classes' rows in them."""
        try:
            return self._recovering(partial(self._host, detector, shared))
        finally:
            self.progress.add_merged()

    def publish(self, record: ClassRecord, received: pa.Table) -> ClassRecord:
        task = partial(self.workers.map, merge.publish, [self.job], [record], [received])
        return self._recovering(task)[0]

    def apply(self, learned_in: Run, labels: Sequence[str]) -> list[ClassRecord]:
        """Look for some of a run's classes in images that have no label."""
        return self._recovering(partial(self._apply, learned_in, labels))

    def _prepare(self, labels: tuple[str, ...]) -> tuple[Detector | None, dict[str, Shared]]:
        run, detector = self.job.run, None
        [shared] = self.workers.map(merge.shared_contents, [run], [labels])
        if len(labels) > 1 and self.job.settings.seeks_other_classes:
            [detector] = self.workers.map(Detector.of, [labels], [run], [run], [self.job.recipe])
        return detector, shared

    def _host(self, detector: Detector | None, shared: Shared) -> dict[str, pa.Table]:
        job = self.job
        if not job.files.has("index"):  # the user may delete `stages/`
            index.run(job, self.source, self.workers)
        if detector:
            self._detect(detector, shared)
        [rows] = self.workers.map(merge.hosted_rows, [job], [shared], [detector])
        self._drop_features()
        return merge.store(job, self._outlined(rows, job.run))

    def _apply(self, learned_in: Run, labels: Sequence[str]) -> list[ClassRecord]:
        job = index.run(self.job, self.source, self.workers, self._suspects, self._failed)
        for label in labels:
            job.run.write_record(replace(job, label=label).record("running"))
        # Every class takes part, so that an object of one is not taken for another.
        self.job, every = job, learned_in.learned_labels()
        [detector] = self.workers.map(Detector.of, [every], [learned_in], [job.run], [job.recipe])
        self._detect(detector, None, labels)
        [rows] = self.workers.map(pool.found_rows, [job], [detector], [labels])
        records = pool.publish_classes(job, self._outlined(rows, learned_in), labels, learned_in)
        self._drop_features()
        return records

    def _detect(self, detector: Detector, shared: Shared | None, only: Sequence[str] = ()) -> None:
        if not self._extract().images:
            [first, *_] = index.load(self.job)
            raise ColocError(f"None of its files could be read, such as {first.path}.")
        if not detect.is_done(self.job, detector, shared, only):
            detect.run(self.job, detector, shared, only, self.workers)

    def _outlined(self, rows: pa.Table, learned_in: Run) -> pa.Table:
        if not self.job.settings.masks:
            return rows
        return outline.run(self.job, rows, self.workers, learned_in)
