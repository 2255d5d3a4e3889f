"""Images without a label, in which `coloc apply` looks for every class of a run."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from coloc_dist.boxes import Boxes, offsets_of
from coloc_dist.model.instances import MIN_SCORE
from coloc_dist.stages import detect, images, index, publish, rows
from coloc_dist.stages.job import Job
from coloc_dist.store.records import ClassRecord
from coloc_dist.store.results import SURE
from coloc_dist.store.run import Run
from coloc_dist.store.tables import CORNERS, SCHEMAS

MAX_ABSENT_CLASSES = 32  # with more, a class that nothing in an image suggests has no row there


def found_rows(job: Job, detector: detect.Detector, only: Sequence[str]) -> pa.Table:
    """A class's best box has rank 0, and the class is present if that is likelier than not."""
    classes = np.flatnonzero(np.isin(detector.labels, only))
    boxes = _with_absent(detect.load(job, detector, None, only), classes)
    found = rows.contested(rows.detected(job, boxes, detector.labels))
    found = rows.ranked(rows.with_column(found, "listed", np.ones(len(found), bool)))
    firsts = np.arange(len(found)) - found["rank"].to_numpy()
    found = rows.with_column(found, "present", found["score"].to_numpy()[firsts] >= SURE)
    return found.filter((pc.field("rank") == 0) | (pc.field("score") >= MIN_SCORE))


def _with_absent(found: Boxes, classes: NDArray) -> Boxes:
    """A class that has no box in an image gets the whole image, with a score of 0."""
    image, label, count = found.image_of, found.data["label"], len(found.counts)
    if len(classes) > MAX_ABSENT_CLASSES:
        empty = np.flatnonzero(found.counts == 0)  # these still have to be listed somewhere
        absent = np.full(len(empty), classes[0])
    else:
        lacks = np.ones((count, len(classes)), bool)
        lacks[image, np.searchsorted(classes, label)] = False
        empty, absent = np.nonzero(lacks)[0], classes[np.nonzero(lacks)[1]]
    whole = Boxes.of(np.tile([0.0, 0, 1, 1], (len(empty), 1)), np.zeros(len(empty)), label=absent)
    every = Boxes.concatenate([found, whole])[np.argsort(np.r_[image, empty], kind="stable")]
    return replace(every, offsets=offsets_of(np.bincount(np.r_[image, empty], minlength=count)))


def publish_classes(
    job: Job, found: pa.Table, labels: Sequence[str], learned_in: Run
) -> list[ClassRecord]:
    """The files that could not be read are listed once, with the first class."""
    listed, parts, records = images.load(job), rows.by_label(found), list[ClassRecord]()
    places = {
        (image.fingerprint, image.frame): {"shot": image.shot, "group": group}
        for image, group in zip(listed.images, listed.groups.tolist(), strict=True)
    }
    for label in labels:
        own, boxes = replace(job, label=label), parts.get(label, found[:0])
        firsts = boxes.filter(pc.field("rank") == 0)
        scores, heads = firsts["score"].to_numpy(), firsts.select(["label", "path", "frame"])
        keys = zip(firsts["fingerprint"].to_pylist(), firsts["frame"].to_pylist(), strict=True)
        where = pa.Table.from_pylist([places[key] for key in keys], SCHEMAS["images"])
        skipped = publish.skipped_table(label, index.load(job) if not records else [], listed)
        tables = {
            "boxes": boxes.drop("fingerprint"),
            "images": publish.beside(
                heads,
                shot=where["shot"],
                fingerprint=firsts["fingerprint"],
                group=where["group"],
                outsider=1 - scores,
                outsider_alone=pa.nulls(len(heads)),
            ),
            "candidates": publish.beside(
                heads,
                order=firsts["rank"],
                **{name: firsts[name] for name in CORNERS},
                prior=np.ones(len(heads)),
                chosen=firsts["listed"],
            ),
            "skipped": skipped,
        }
        present = firsts["present"].to_numpy()
        record = own.record(
            "done",
            keys=job.keys,
            images=len(heads),
            absent=int((~present).sum()),
            skipped=len(skipped),
            mean_score=float(scores[present].mean()) if present.any() else 0,
        )
        records.append(job.run.publish(record, tables, learned_in.learned(label)))
    job.files.remove_stale()
    return records
