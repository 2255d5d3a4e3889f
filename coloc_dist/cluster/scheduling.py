"""Lets the classes of a run through a bounded window, the large ones first."""

import errno
import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, suppress
from functools import partial
from typing import TypeVar

from distributed import Client
from threadpoolctl import threadpool_limits

from coloc_dist.cluster.checks import check_code, check_models, check_versions
from coloc_dist.cluster.clients import connected, default_workers, embedded
from coloc_dist.cluster.detection import DetectionCoordinator
from coloc_dist.cluster.merging import MergeFailed, merge_classes
from coloc_dist.cluster.tasks import DaskWorkers
from coloc_dist.errors import ColocError
from coloc_dist.io import ClassSource, forget_archives
from coloc_dist.settings import Settings
from coloc_dist.stages.job import UNLABELLED, Job
from coloc_dist.stages.keys import result_modules
from coloc_dist.stages.negatives import Extracted
from coloc_dist.stages.plan import Plan
from coloc_dist.stages.progress import Progress
from coloc_dist.stages.shard_index import ShardIndex
from coloc_dist.store.records import ClassRecord
from coloc_dist.store.run import Displaced
from coloc_dist.threads import thread_map

T = TypeVar("T")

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
    check_models(client, settings)
    return client


class ClassScheduler:
    """A future for each class. It gives the class's record, whether done or failed.

    `ended` gives them all, once the classes are merged. A fault that no class could survive, a lost
    scheduler or a full disk, is raised by every future.
    """

    def __init__(self, client: Client, plan: Plan, drop_features: bool) -> None:
        self.futures: dict[str, Future[ClassRecord]] = {it: Future() for it in plan.labels}
        self.ended: Future[list[ClassRecord]] = Future()
        sizes = {job.label: source.size for job, source in plan.classes}
        self.progress = Progress(dict.fromkeys(plan.labels, 0) | sizes)
        self._client, self._plan, self._drop_features = client, plan, drop_features
        self._shard_index = ShardIndex()
        self._extracted = Extracted()
        self._changed = threading.Condition()
        self._running: set[str] = set()
        self._fault: BaseException | None = None
        thread_map(self._mark_waiting, plan.labels)
        self.progress.threads = sum(client.nthreads().values())
        threading.Thread(target=self._count_threads, daemon=True).start()
        threading.Thread(target=self._guarded, args=[self._work], daemon=True).start()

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
                for label in self._plan.labels if UNLABELLED in self._running else self._running:
                    record = self._plan.run.record(label)
                    if record and record.state == "running":
                        self._plan.run.write_record(self._plan.record(label, "waiting"))
            futures: list[Future] = [*self.futures.values(), self.ended]
            for future in futures:
                if not future.done():
                    future.set_exception(fault)
            self._changed.notify_all()

    def _work(self) -> None:
        if self._plan.learned_in:
            records = self._each(self._apply, self._plan.classes)[UNLABELLED]
        else:
            own = self._each(self._run, self._plan.classes)
            records = [*filter(None, map(own.get, self._plan.labels))]
            records = merge_classes(self._plan, records, self._try_each, self.progress)
        with self._changed:
            if not self._fault:
                self.ended.set_result(records)

    def _run(self, coordinator: DetectionCoordinator) -> ClassRecord | None:
        if not self.futures[label := coordinator.job.label].set_running_or_notify_cancel():
            return None
        record = self._or_reason(coordinator.run)
        return self._report(label, record)

    def _apply(self, coordinator: DetectionCoordinator) -> list[ClassRecord]:
        labels, learned_in = self._plan.labels, self._plan.learned_in
        assert learned_in
        found = self._or_reason(partial(coordinator.apply, learned_in, labels))
        each = [found] * len(labels) if isinstance(found, str) else found
        return list(map(self._report, labels, each))

    def _report(self, label: str, record: ClassRecord | str) -> ClassRecord:
        """`record` may be the reason why the class failed."""
        if isinstance(record, str):
            self._plan.run.write_record(record := self._plan.record(label, "failed", reason=record))
        with self._changed:
            self.progress.finish(label)
            if not self.futures[label].done():
                self.futures[label].set_result(record)
        return record

    def _try_each(
        self,
        function: Callable[[DetectionCoordinator], T],
        classes: Sequence[tuple[Job, ClassSource]],
    ) -> dict[str, T | str]:
        return self._each(lambda it: self._or_reason(partial(function, it)), classes)

    def _each(
        self,
        function: Callable[[DetectionCoordinator], T],
        classes: Sequence[tuple[Job, ClassSource]],
    ) -> dict[str, T]:
        """By label. Each class has a thread, and the largest go first."""
        results: dict[str, T] = {}

        def call(job: Job, source: ClassSource, order: int) -> None:
            workers = DaskWorkers(self._client, priority=-order)
            shared = self._shard_index, self._extracted, self.progress, self._drop_features
            results[job.label] = function(DetectionCoordinator(job, source, workers, *shared))
            with self._changed:
                self._running.remove(job.label)
                self._changed.notify_all()

        with self._changed:
            for order, (job, source) in enumerate(sorted(classes, key=lambda it: -it[1].size)):
                self._changed.wait_for(lambda: self._fault or self._has_room())
                if not self._fault:
                    self._running.add(job.label)
                    action = partial(call, job, source, order)
                    threading.Thread(target=self._guarded, args=[action], daemon=True).start()
            self._changed.wait_for(lambda: self._fault or not self._running)
        if self._fault:
            raise self._fault
        return results

    def _has_room(self) -> bool:
        return len(self._running) < min(2 * self.progress.threads + 2, MOST_CLASSES_AT_ONCE)

    def _count_threads(self) -> None:
        while not self._fault:
            with suppress(Exception):  # the classes notice a lost scheduler themselves
                self.progress.threads = sum(self._client.nthreads().values())
            with self._changed:
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._fault, RECOUNT_SECONDS)

    def _or_reason(self, action: Callable[[], T]) -> T | str:
        """What it returns, or else why it failed, if the other classes can go on."""
        try:
            return action()
        except Exception as error:
            if self._fault or self._ends_the_run(error):
                raise
            logger.debug("a class failed", exc_info=True)
            return _reason(error)

    def _guarded(self, action: Callable[[], None]) -> None:
        try:
            action()
        except BaseException as error:
            logger.debug("the run failed", exc_info=True)
            lost = (
                f"Cannot write to {self._plan.run.folder} ({_reason(error)}). Run the same command "
                "again once it is back: finished work is kept."
            )
            self.stop(self._ends_the_run(error) or ColocError(lost))

    def _mark_waiting(self, label: str) -> None:
        if self._plan.run.record(label) is None:
            self._plan.run.write_record(self._plan.record(label, "waiting"))

    def _ends_the_run(self, error: BaseException) -> ColocError | None:
        if isinstance(error, Displaced | MergeFailed):
            return error
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return ColocError(
                f"The disk is full. Make room for {self._plan.run.folder} and run the same "
                "command again: finished work is kept."
            )
        if isinstance(error, CancelledError) or self._client.status != "running":
            return ColocError(
                "Lost the Dask cluster. Run the same command again once it is back: "
                "finished work is kept."
            )
        return None


def _reason(error: BaseException) -> str:
    text = " ".join(str(error).split())
    return text if isinstance(error, ColocError) else f"{type(error).__name__}: {text}"
