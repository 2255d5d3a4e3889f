"""Lets the classes of a run through a bounded window, the large ones first."""

import errno
import logging
import threading
from collections.abc import Sequence
from concurrent.futures import CancelledError, Future
from contextlib import suppress

from distributed import Client

from coloc_dist.errors import ColocError
from coloc_dist.pipeline.cache import Cache
from coloc_dist.pipeline.coordinator import Coordinator
from coloc_dist.pipeline.job import Job
from coloc_dist.pipeline.progress import Progress
from coloc_dist.pipeline.tasks import DaskWorkers
from coloc_dist.sources import ClassSource
from coloc_dist.store.records import ClassRecord
from coloc_dist.workers import request_each

MOST_CLASSES_AT_ONCE = 256  # each has a thread, and its list of inputs, on the client
RECOUNT_SECONDS = 5  # a cluster may grow or shrink

logger = logging.getLogger(__name__)


class Study:
    """A future for each class. It gives the class's record, whether done or failed.

    A fault that no class could survive, a lost scheduler or a full disk, is raised by them all.
    """

    def __init__(
        self,
        client: Client,
        classes: Sequence[tuple[Job, ClassSource]],
        threads: int | None,
        drop_features: bool,
    ) -> None:
        self.futures: dict[str, Future[ClassRecord]] = {job.label: Future() for job, _ in classes}
        self.progress = Progress({source.label: source.size for _, source in classes})
        self._client, self._drop_features = client, drop_features
        self._cache = Cache(classes[0][0].shards)
        self._changed = threading.Condition()
        self._running: dict[str, Job] = {}
        self._fault: BaseException | None = None
        request_each(_enlist, (job for job, _ in classes))
        if threads is None:  # not an embedded cluster, whose size is known before it is up
            threads = sum(client.nthreads().values())
            threading.Thread(target=self._count_threads, daemon=True).start()
        self.progress.threads = threads
        largest_first = sorted(classes, key=lambda pair: -pair[1].size)
        threading.Thread(target=self._admit, args=[largest_first], daemon=True).start()

    def stop(self, fault: BaseException) -> None:
        """End every unfinished future with `fault`. The same run again carries on from here."""
        with self._changed:
            if self._fault:
                return
            self._fault = fault
            for label, job in self._running.items():
                with suppress(OSError):
                    record = job.run.record(label)
                    if record and record.state == "running":
                        job.run.note(ClassRecord(label=label, state="waiting"))
            for future in self.futures.values():
                if not future.done():
                    future.set_exception(fault)
            self._changed.notify_all()

    def _admit(self, classes: Sequence[tuple[Job, ClassSource]]) -> None:
        for order, (job, source) in enumerate(classes):
            with self._changed:
                self._changed.wait_for(lambda: self._fault or self._has_room())
                if self._fault:
                    return
                if not self.futures[job.label].set_running_or_notify_cancel():
                    continue
                self._running[job.label] = job
            threading.Thread(target=self._run, args=[job, source, order], daemon=True).start()

    def _has_room(self) -> bool:
        return len(self._running) < min(2 * self.progress.threads + 2, MOST_CLASSES_AT_ONCE)

    def _count_threads(self) -> None:
        while not self._fault:
            with suppress(Exception):  # the classes notice a lost scheduler themselves
                self.progress.threads = sum(self._client.nthreads().values())
            with self._changed:
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._fault, RECOUNT_SECONDS)

    def _run(self, job: Job, source: ClassSource, order: int) -> None:
        coordinator = Coordinator(
            job,
            source,
            DaskWorkers(self._client, priority=-order),
            self._cache,
            self.progress,
            self._drop_features,
        )
        try:
            try:
                record = coordinator.run()
            except Exception as error:
                if self._fault or self._ends_the_run(error, job):
                    raise
                logger.debug("class %s failed", job.label, exc_info=True)
                record = ClassRecord(label=job.label, state="failed", reason=_reason(error))
                job.run.note(record)
        except BaseException as error:
            self.stop(self._ends_the_run(error, job) or ColocError(_reason(error)))
            return
        with self._changed:
            if not self._fault:
                del self._running[job.label]
                self.progress.finish(job.label)
                self.futures[job.label].set_result(record)
                self._changed.notify_all()

    def _ends_the_run(self, error: BaseException, job: Job) -> ColocError | None:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return ColocError(
                f"The disk is full. Make room for {job.run.folder} and run the same command "
                "again: finished work is kept."
            )
        if isinstance(error, CancelledError) or self._client.status != "running":
            return ColocError(
                "Lost the Dask cluster. Run the same command again once it is back: "
                "finished work is kept."
            )
        return None


def _enlist(job: Job) -> None:
    if job.run.record(job.label) is None:
        job.run.note(ClassRecord(label=job.label, state="waiting"))


def _reason(error: BaseException) -> str:
    text = " ".join(str(error).split())
    return text if isinstance(error, ColocError) else f"{type(error).__name__}: {text}"
