"""A run's boxes as a detector's training set."""

import os
from dataclasses import dataclass
from pathlib import Path

from coloc_dist.errors import ColocError
from coloc_dist.exports import formats
from coloc_dist.exports.destination import (
    enclosing_run,
    inside,
    local_path,
    occupied,
    refuse_existing,
    refuse_losing,
    staged,
)
from coloc_dist.exports.images import refuse_changed, write_images
from coloc_dist.exports.selection import gather, select
from coloc_dist.exports.split import copies_among, held_out
from coloc_dist.io.names import EXPORT_MARKER
from coloc_dist.store.results import read_results
from coloc_dist.store.run import Run

FORMATS = ("coco", "yolo", "voc", "csv")


@dataclass(frozen=True)
class Exported:
    path: Path
    images: int
    boxes: int
    classes: int
    validation: int | None
    """Images held out; None in a format without a split."""
    dropped: int
    """Images judged not to show their class's object."""
    filtered: int
    """Images under `min_score` or outside `keep`, in this or another of their classes."""
    missing: list[str]
    """Classes with no box in the export."""

    def __str__(self) -> str:
        lines = [
            f"Wrote {self.path}: {self.boxes:,} boxes, {self.images:,} images, "
            f"{self.classes:,} classes."
        ]
        if self.validation is not None:
            lines += [f"Train: {self.images - self.validation:,}. Validation: {self.validation:,}."]
        if self.dropped or self.filtered:
            lines += [f"Left out: {self.dropped:,} without the object, {self.filtered:,} by score."]
        if self.missing:
            lines += [
                f"Classes with no box, being unfinished or filtered out: {len(self.missing):,}, "
                f"such as {self.missing[0]!r}."
            ]
        return "\n".join(lines)


def export(
    run_dir: str | os.PathLike[str],
    format: str,
    to: str | os.PathLike[str],
    *,
    min_score: float = 0.0,
    keep: float = 1.0,
    interpolate: bool = False,
    validation: float = 0.2,
    seed: int = 0,
    overwrite: bool = False,
) -> Exported:
    """Write the finished classes to a file (`coco`, `csv`) or into a folder (`yolo`, `voc`).

    `keep` is the best-scored share of each class. `interpolate` adds the frames between a video's
    samples. `validation` and `seed` set the split of `yolo` and `voc`.
    """
    _check(format, min_score, keep, validation)
    run, to = Run.open(run_dir), local_path(to)
    folder, entries = _place(format, to)
    paths = [folder / entry for entry in entries]
    if not overwrite:
        refuse_existing(paths)
    refuse_losing(paths, run)
    _refuse_possible_inputs(paths, run, format, to)
    labels = run.labels()
    results = {label: read_results(run, label) for label in labels}
    everything = [result for rows in results.values() for result in rows]
    skipped = {label: set(run.table("skipped", label)["path"].to_pylist()) for label in labels}
    classes = select(results, skipped, min_score, keep, interpolate)
    if not (scenes := gather(classes)):
        remedy = "Lower --min-score." if everything else "`coloc status` shows how far it is."
        raise ColocError(f"{run.folder} has no boxes to export. {remedy}")
    held = None
    if format in ("yolo", "voc"):
        # The run has grouped the near-copies within each class.
        copies = copies_among(run, everything) if validation and len(labels) > 1 else {}
        held = held_out(scenes, copies, validation, seed)
    with staged(folder, entries) as scratch:
        if format == "csv":
            refuse_changed(run, [result for rows in classes.values() for result in rows])
            formats.write_csv(scratch / to.name, classes)
        else:
            if format == "coco":
                targets = formats.write_coco(scratch / to.name, scenes, labels)
            elif format == "yolo":
                targets = formats.write_yolo(scratch, scenes, labels, held or set())
            else:
                targets = formats.write_voc(scratch, scenes, held or set())
            (scratch / entries[0] / EXPORT_MARKER).touch()
            write_images(run, [scene.image for scene in scenes], targets)

    parts = classes.values() if format == "csv" else [scene.results.values() for scene in scenes]
    present = sum(result.present for result in everything)
    return Exported(
        path=to,
        images=len(scenes),
        boxes=sum(len(result.boxes) for part in parts for result in part),
        classes=sum(map(bool, classes.values())),
        validation=None if held is None else len(held),
        dropped=len(everything) - present,
        filtered=present - sum(len({result.row for result in rows}) for rows in classes.values()),
        missing=[record.label for record in run.records() if not classes.get(record.label)],
    )


def _check(format: str, min_score: float, keep: float, validation: float) -> None:
    if format not in FORMATS:
        raise ColocError(f"There is no format {format!r}. Choose one of: {', '.join(FORMATS)}.")
    if not 0 <= min_score <= 1:
        raise ColocError(f"--min-score cannot be {min_score}. Scores lie between 0 and 1.")
    if not 0 < keep <= 1:
        raise ColocError(f"--keep cannot be {keep}. Give a share above 0, up to 1, such as 0.5.")
    if not 0 <= validation < 1:
        raise ColocError(f"--validation cannot be {validation}. Give a share below 1, such as 0.2.")


def _refuse_possible_inputs(paths: list[Path], run: Run, format: str, to: Path) -> None:
    """Where a run may have inputs that it does not list, only an export may be replaced."""
    records = run.records()
    in_examples = inside({path for record in records for path in record.annotations})
    in_sources = inside({path for record in records for path in record.sources})
    lists_all = all(record.sources and record.state == "done" for record in records)
    for path in occupied(paths):
        if in_examples(str(path)):
            raise ColocError(f"Replacing {path} would lose examples. Give --to another place.")
        is_clear = lists_all and not in_sources(str(path)) and not enclosing_run(path)
        is_empty = path.is_file() and not path.stat().st_size
        if not (
            is_clear or is_empty or (path / EXPORT_MARKER).exists() or formats.is_export(format, to)
        ):
            raise ColocError(
                f"{path} is not an export, and the run may need it. Give --to another place, "
                "or remove it yourself."
            )


def _place(format: str, to: Path) -> tuple[Path, tuple[str, ...]]:
    """The folder that an export goes into, and what it puts there."""
    if format in ("yolo", "voc"):
        if to.is_file():
            raise ColocError(f"{to} is a file. For {format}, --to names a folder.")
        return to, formats.YOLO_ENTRIES if format == "yolo" else formats.VOC_ENTRIES
    if to.is_dir():
        raise ColocError(f"{to} is a folder. For {format}, --to names a file.")
    return to.parent, formats.coco_entries(to) if format == "coco" else (to.name,)
