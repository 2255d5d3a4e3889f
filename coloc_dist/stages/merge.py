"""Once the classes are published: put together all that they find in an image, and publish again.

Each image is merged by one class, its *host*: the first that lists it.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from coloc_dist.stages import detect, rows
from coloc_dist.stages.detect import MIN_UNLISTED_SCORE, Detector, Shared
from coloc_dist.stages.job import Job
from coloc_dist.store.records import ClassRecord
from coloc_dist.store.results import SURE
from coloc_dist.store.run import Run
from coloc_dist.store.stage_files import Damaged


def shared_contents(run: Run, labels: Sequence[str]) -> dict[str, Shared]:
    """For each label, the contents that it lists and another class lists too."""
    parts = (run.table("images", label).select(["fingerprint", "label"]) for label in labels)
    pairs = pa.concat_tables(it.group_by(it.column_names).aggregate([]) for it in parts)
    listings = pairs.group_by("fingerprint").aggregate([("label", "list")])
    listings = listings.filter(pc.greater(pc.list_value_length(listings["label_list"]), 1))
    shared: dict[str, dict] = defaultdict(dict)
    for fingerprint, own in zip(*(it.to_pylist() for it in listings.columns), strict=True):
        for label in (own := sorted(own)):
            shared[label][fingerprint] = own
    return {label: shared[label] for label in labels}


def hosted_rows(job: Job, shared: Shared, detector: Detector | None) -> pa.Table:
    """All classes' rows in the images that this class hosts."""
    guests = defaultdict(list)
    for fingerprint, (host, *others) in shared.items():
        for label in others if host == job.label else ():
            guests[label].append(fingerprint)
    away = [fingerprint for fingerprint, labels in shared.items() if labels[0] != job.label]
    parts = [_drafts(job.run, job.label).filter(~_among(away))]
    parts += [_drafts(job.run, label).filter(_among(guests[label])) for label in sorted(guests)]
    if not detector:
        return rows.ranked(pa.concat_tables(parts))
    found = rows.detected(job, detect.load(job, detector, shared), detector.labels)
    every = rows.contested(pa.concat_tables([*parts, found]))
    return rows.ranked(every.filter(pc.field("listed") | (pc.field("score") >= MIN_UNLISTED_SCORE)))


def store(job: Job, hosted: pa.Table) -> dict[str, pa.Table]:
    """Keep the class's own rows for `publish`, and return those of the others."""
    parts = rows.by_label(hosted)
    job.files.write_table("merge", parts.pop(job.label, rows.SCHEMA.empty_table()))
    return parts


def exchange(stored: Iterable[Mapping[str, pa.Table]]) -> dict[str, pa.Table]:
    """From what `store` has returned for each host, to the rows that each class receives."""
    parts = defaultdict(list)
    for by_label in stored:
        for label, table in by_label.items():
            parts[label].append(table)
    joined = {label: pa.concat_tables(own).combine_chunks() for label, own in parts.items()}
    return defaultdict(rows.SCHEMA.empty_table, joined)


def publish(job: Job, record: ClassRecord, received: pa.Table) -> ClassRecord:
    """Replace a class's boxes. An image whose host has failed keeps those that it had."""
    own = []
    if not record.unmerged:
        try:
            own = [job.files.read_table("merge")]
        except Damaged:
            if (now := job.run.record(job.label)) and now.merged == record.merged:
                return now  # another submitter has made the same merge
            raise
    merged, drafts = pa.concat_tables([*own, received]), _drafts(job.run, job.label)
    covered = merged.filter(merged["listed"])["fingerprint"].unique()
    boxes = rows.ranked(pa.concat_tables([merged, drafts.filter(~_among(covered))]))
    is_sure = ~pc.field("listed") & (pc.field("score") >= SURE)
    record = record.model_copy(update={"unlisted": len(boxes.filter(is_sure))})
    record = job.run.replace_boxes(record, *(it.drop("fingerprint") for it in (drafts, boxes)))
    job.files.remove("merge")
    return record


def _drafts(run: Run, label: str) -> pa.Table:
    boxes, images = run.drafts(label), run.table("images", label)
    fingerprints = images["fingerprint"].take(pc.index_in(boxes["path"], images["path"]))
    return boxes.append_column("fingerprint", fingerprints)


def _among(fingerprints: Sequence[str]) -> pc.Expression:
    return pc.field("fingerprint").isin(pa.array(fingerprints, pa.string()))
