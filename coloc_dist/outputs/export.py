"""A run's boxes as a detector's training set."""

import os
from dataclasses import dataclass
from pathlib import Path

from coloc_dist.errors import ColocError
from coloc_dist.evaluation.results import read_results
from coloc_dist.outputs import formats
from coloc_dist.outputs.destination import local_path, refuse_existing, refuse_holding, staged
from coloc_dist.outputs.selection import gather, interpolated, select
from coloc_dist.outputs.split import held_out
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
    """Images under `min_score` or outside `keep`."""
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
    if not overwrite:
        refuse_existing(folder / entry for entry in entries)
    labels = run.labels()
    results = {label: read_results(run, label) for label in labels}
    everything = [result for rows in results.values() for result in rows]
    precious = {f"{run.folder}/run.json", *(result.path for result in everything)}
    refuse_holding([folder / entry for entry in entries], precious)

    classes = {label: select(results[label], min_score, keep) for label in labels}
    if interpolate:
        damaged = set(run.table("skipped")["path"].to_pylist())
        classes = {label: interpolated(rows, damaged) for label, rows in classes.items()}
    if not (scenes := gather(classes)):
        remedy = "Lower --min-score." if everything else "`coloc status` shows how far it is."
        raise ColocError(f"{run.folder} has no boxes to export. {remedy}")
    held = held_out(scenes, validation, seed) if format in ("yolo", "voc") else None
    with staged(folder, entries) as scratch:
        if format == "csv":
            formats.write_csv(scratch / to.name, classes)
        elif format == "coco":
            formats.write_coco(scratch / to.name, scenes, labels)
        elif format == "yolo":
            formats.write_yolo(scratch, scenes, labels, held or set())
        else:
            formats.write_voc(scratch, scenes, held or set())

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


def _place(format: str, to: Path) -> tuple[Path, tuple[str, ...]]:
    """The folder that an export goes into, and what it puts there."""
    if format in ("yolo", "voc"):
        if to.is_file():
            raise ColocError(f"{to} is a file. For {format}, --to names a folder.")
        return to, formats.YOLO_ENTRIES if format == "yolo" else formats.VOC_ENTRIES
    if to.is_dir():
        raise ColocError(f"{to} is a folder. For {format}, --to names a file.")
    return to.parent, formats.coco_entries(to) if format == "coco" else (to.name,)
