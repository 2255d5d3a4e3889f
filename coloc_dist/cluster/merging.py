"""The merge of a command's classes, in three rounds: prepare, host and publish."""

from collections.abc import Callable, Sequence
from typing import Any

from coloc_dist.cluster.detection import DetectionCoordinator
from coloc_dist.errors import ColocError
from coloc_dist.io import ClassSource
from coloc_dist.stages import merge
from coloc_dist.stages.job import Job
from coloc_dist.stages.plan import Plan
from coloc_dist.stages.progress import Progress
from coloc_dist.store.records import ClassRecord

Each = Callable[
    [Callable[[DetectionCoordinator], Any], Sequence[tuple[Job, ClassSource]]], dict[str, Any]
]
"""Calls a function for each class. Returns, by label, its result, or as text why it failed."""


def merge_classes(
    plan: Plan, own: list[ClassRecord], each: Each, progress: Progress
) -> list[ClassRecord]:
    """Return the command's `own` records, as they stand after the merge."""
    merged = None
    while True:  # again only if another submitter has finished meanwhile
        records, key = plan.to_merge(own)
        if not records or key == merged:
            return own
        records, merged = _merge(plan, records, key, each, progress), key
        own = [records.get(record.label, record) for record in own]


def _merge(
    plan: Plan, records: dict[str, ClassRecord], key: str, each: Each, progress: Progress
) -> dict[str, ClassRecord]:
    hosts = [plan.published(record, key) for record in records.values()]
    progress.merged = 0, len(hosts)
    [(detector, shared)] = _all(each(lambda it: it.prepare(tuple(records)), hosts[:1])).values()
    hosted = each(lambda it: it.host(detector, shared[it.job.label]), hosts)
    failures = {label: it for label, it in hosted.items() if isinstance(it, str)}
    received = merge.exchange(it for label, it in hosted.items() if label not in failures)

    def publish(coordinator: DetectionCoordinator) -> ClassRecord:
        label = coordinator.job.label
        state = {"merged": key, "unmerged": failures.get(label, "")}
        return coordinator.publish(records[label].model_copy(update=state), received[label])

    return _all(each(publish, hosts))


class MergeFailed(ColocError):
    """Every class keeps the boxes that it had."""


def _all(results: dict[str, Any]) -> dict[str, Any]:
    for reason in (it for it in results.values() if isinstance(it, str)):
        raise MergeFailed(f"Cannot merge the classes. {reason}")
    return results
