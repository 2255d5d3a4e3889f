"""What one command has to do in a run directory."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from coloc_dist.io import ClassSource
from coloc_dist.settings import Settings
from coloc_dist.stages.index import is_finished
from coloc_dist.stages.job import Job
from coloc_dist.store.examples import read_examples
from coloc_dist.store.names import digest
from coloc_dist.store.records import ClassRecord
from coloc_dist.store.run import Run


@dataclass(frozen=True)
class Plan:
    run: Run
    settings: Settings
    classes: Sequence[tuple[Job, ClassSource]]
    """Those to run. Images without a label are one entry."""
    labels: Sequence[str]
    """The classes to publish."""
    sources: Sequence[ClassSource]
    """Every class of the command's sources, whatever `--only` says."""
    learned_in: Run | None = None
    """Where the images have no label: the run whose classes are looked for."""

    def record(self, label: str, state: str, **fields: Any) -> ClassRecord:
        job = self._jobs.get(label) or replace(self.classes[0][0], label=label)
        return job.record(state, **fields)

    def finished(self) -> list[ClassRecord] | None:
        """The records, if nothing is left to do."""
        if self.learned_in or not all(is_finished(*it) for it in self.classes):
            return None
        records = [*filter(None, map(self.run.record, self.labels))]
        return None if self.to_merge(records)[0] else records

    def to_merge(self, own: Sequence[ClassRecord]) -> tuple[dict[str, ClassRecord], str]:
        """The classes to merge, or none if they are merged already, and the key of that merge.

        They are the command's `own`, or all of the sources' once no submitter has any left to run.
        """
        records = {record.label: record for record in own}
        for source in (it for it in self.sources if it.label not in records):
            record = self.run.record(source.label)
            if not record or record.state in ("waiting", "running"):
                records = {record.label: record for record in own}
                break
            records[source.label] = record
        done = {
            name: it for name, it in sorted(records.items()) if it.state == "done" and it.images
        }
        is_needed = self.settings.masks or (len(done) > 1 and self.settings.seeks_other_classes)
        key = digest([(label, it.digest) for label, it in done.items()]) if is_needed else ""
        is_merged = all(it.merged == key and not it.unmerged for it in done.values())
        return {} if is_merged else done, key

    def published(self, record: ClassRecord, merge_key: str) -> tuple[Job, ClassSource]:
        """A finished class as it was published, perhaps by another submitter."""
        examples = tuple(read_examples(self.run, record.label))  # they may add frames to a video
        keys = record.keys | {"merge": merge_key}
        job = Job(record.label, self.run, self.settings, examples, keys=keys)
        return job, self._sources[record.label]

    @cached_property
    def _jobs(self) -> dict[str, Job]:
        return {job.label: job for job, _ in self.classes}

    @cached_property
    def _sources(self) -> dict[str, ClassSource]:
        return {source.label: source for source in self.sources}
