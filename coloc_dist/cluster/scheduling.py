"""Lets the classes of a run through a bounded window, the large ones first."""

import errno
import logging
import threading
from collections.abc import Sequence
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, suppress

from distributed import Client
from threadpoolctl import threadpool_limits

from coloc_dist.cluster.checks import check_code, check_recipe, check_versions
from coloc_dist.cluster.clients import connected, default_workers, embedded
from coloc_dist.cluster.coordinator import Coordinator
from coloc_dist.cluster.tasks import DaskWorkers
from coloc_dist.errors import ColocError
from coloc_dist.io import ClassSource, forget_archives
from coloc_dist.recipes.interface import Recipe
from coloc_dist.settings import Settings
from coloc_dist.stages.job import Job
from coloc_dist.stages.keys import result_modules
from coloc_dist.stages.negatives import Extracted
from coloc_dist.stages.progress import Progress
from coloc_dist.stages.shard_index import ShardIndex
from coloc_dist.store.records import ClassRecord
from coloc_dist.store.run import Displaced
from coloc_dist.threads import thread_map

MOST_CLASSES_AT_ONCE = 256  # each has a thread, and its list of inputs, on the client
RECOUNT_SECONDS = 5  # a cluster may grow or shrink

logger = logging.getLogger(__name__)


def connect(
    resources: ExitStack,
    client: Client | None,
    scheduler: str | None,
    workers: int | None,
    dashboard: bool,
    settings: Settings,
) -> Client:
    """A client whose workers are ready for the recipe. Whatever it starts ends with `resources`."""
    resources.enter_context(threadpool_limits(1))  # as on the workers, for the same sums
    if scheduler is not None:
        client = resources.enter_context(connected(scheduler))
    if client is None:
        client = resources.enter_context(embedded(workers or default_workers(), dashboard))
    else:
        check_versions(client)
        check_code(client, result_modules(settings))
        client.run(forget_archives)
    check_recipe(client, Recipe(settings))
    return client


class ClassScheduler:
    """A future for each class. It gives the class's record, whether done or failed.

    A fault that no class could survive, a lost scheduler or a full disk, is raised by them all.
    """

    def __init__(
        self,
        client: Client,
        classes: Sequence[tuple[Job, ClassSource]],
        drop_features: bool,
    ) -> None:
        self.futures: dict[str, Future[ClassRecord]] = {job.label: Future() for job, _ in classes}
        self.progress = Progress({source.label: source.size for _, source in classes})
        self._client, self._drop_features = client, drop_features
        self._shard_index = ShardIndex()
        self._extracted = Extracted()
        self._changed = threading.Condition()
        self._running: dict[str, Job] = {}
        self._fault: BaseException | None = None
        thread_map(_mark_waiting, (job for job, _ in classes))
        self.progress.threads = sum(client.nthreads().values())
        threading.Thread(target=self._count_threads, daemon=True).start()
        largest_first = sorted(classes, key=lambda pair: -pair[1].size)
        threading.Thread(target=self._schedule, args=[largest_first], daemon=True).start()

    def __enter__(self) -> "ClassScheduler":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(ColocError("The run was stopped. Run it again to carry on."))

    def stop(self, fault: BaseException) -> None:
        """End every unfinished future with `fault`. The same run again carries on from here."""
        with self._changed:
            if self._fault:
                return
            self._fault = fault
            with suppress(OSError, ColocError):  # the directory may be out of reach, or not ours
                for label, job in self._running.items():
                    record = job.run.record(label)
                    if record and record.state == "running":
                        job.run.write_record(job.record("waiting"))
            for future in self.futures.values():
                if not future.done():
                    future.set_exception(fault)
            self._changed.notify_all()

    def _schedule(self, classes: Sequence[tuple[Job, ClassSource]]) -> None:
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
            self._shard_index,
            self._extracted,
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
                job.run.write_record(record := job.record("failed", reason=_reason(error)))
        except BaseException as error:
            lost = (
                f"Cannot write to {job.run.folder} ({_reason(error)}). Run the same command again "
                "once it is back: finished work is kept."
            )
            self.stop(self._ends_the_run(error, job) or ColocError(lost))
            return
        with self._changed:
            if not self._fault:
                del self._running[job.label]
                self.progress.finish(job.label)
                self.futures[job.label].set_result(record)
                self._changed.notify_all()

    def _ends_the_run(self, error: BaseException, job: Job) -> ColocError | None:
        if isinstance(error, Displaced):
            return error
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


def _mark_waiting(job: Job) -> None:
    if job.run.record(job.label) is None:
        job.run.write_record(job.record("waiting"))


def _reason(error: BaseException) -> str:
    text = " ".join(str(error).split())
    return text if isinstance(error, ColocError) else f"{type(error).__name__}: {text}"
