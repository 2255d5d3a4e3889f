"""A run's boxes as a detector's training set."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from coloc_dist.annotations.annotation import Annotation, Dataset, Writer
from coloc_dist.annotations.formats import WRITERS
from coloc_dist.annotations.matching import some_of
from coloc_dist.atomic import staged
from coloc_dist.errors import ColocError
from coloc_dist.exports.destination import (
    local_path,
    refuse_existing,
    refuse_losing,
    writing,
)
from coloc_dist.exports.guards import refuse_possible_inputs
from coloc_dist.exports.images import image_names, refuse_changed, write_images
from coloc_dist.exports.selection import LabelledImage, filter_results, merge_classes
from coloc_dist.exports.split import held_out, near_duplicate_groups
from coloc_dist.io.names import EXPORT_MARKER
from coloc_dist.store.results import ImageResult, read_results
from coloc_dist.store.run import Run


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
    """Finished classes with no box in the export."""
    unfinished: dict[str, str]
    """The state of each class that is not among the export's classes."""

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
            lines += [f"Classes with no box: {len(self.missing):,}, such as {self.missing[0]!r}."]
        if self.unfinished:
            named = [f"{label!r} ({state})" for label, state in self.unfinished.items()]
            lines += [
                f"Unfinished classes, left out: {some_of(named, str)}. Their "
                "objects have no box, even in an image that is exported for another class."
            ]
        return "\n".join(lines)


def export(
    run_dir: str | os.PathLike[str],
    format: str,
    to: str | os.PathLike[str],
    *,
    min_score: float | Mapping[str | None, float] | None = None,
    keep: float = 1.0,
    interpolate: bool = False,
    validation: float = 0.2,
    seed: int = 0,
    overwrite: bool = False,
) -> Exported:
    """Write the finished classes to a file (`coco`, `csv`) or into a folder (`yolo`, `voc`).

    `min_score` is a number, or one by label, where the key None stands for the other classes.
    `keep` is the best-scored share of each class. `interpolate` adds the frames between a video's
    samples. `validation` and `seed` set the split of `yolo` and `voc`.
    """
    _check(format, keep, validation)
    run, to, writer = Run.open(run_dir), local_path(to), WRITERS[format]
    folder, entries = _place(writer, to)
    paths = [folder / entry for entry in entries]
    if not overwrite:
        refuse_existing(paths)
    refuse_losing(paths, run)
    refuse_possible_inputs(paths, run, writer, to)

    # An unfinished class may still have tables from before. They are not read.
    states = {record.label: record.state for record in run.records()}
    labels = [label for label, state in states.items() if state == "done"]
    min_scores = _min_scores(min_score, states)
    results = {label: read_results(run, label) for label in labels}
    everything = [result for rows in results.values() for result in rows]
    skipped = {label: set(run.table("skipped", label)["path"].to_pylist()) for label in labels}
    classes = filter_results(results, skipped, min_scores, keep, interpolate)
    if not (images := merge_classes(classes)):
        remedy = "Lower --min-score." if everything else "`coloc status` shows how far it is."
        raise ColocError(f"{run.folder} has no boxes to export. {remedy}")
    held = set[int]()
    if writer.entries:
        # The run has grouped the near-duplicates within each class.
        copies = near_duplicate_groups(run, everything) if validation and len(labels) > 1 else {}
        held = held_out(images, copies, validation, seed)

    with writing(folder), staged(folder, entries) as scratch:
        place = scratch if writer.entries else scratch / to.name
        if writer.pictures:
            originals = [labelled.image for labelled in images]
            # A folder's loaders look for `.jpg` or `.png`. A single file names its pictures.
            names = image_names(originals, own_extension=not writer.entries)
            annotations = list(map(LabelledImage.annotation, images, names))
            names = writer.write(place, Dataset(labels, annotations, held))
            pictures = scratch / entries[0]
            pictures.mkdir(exist_ok=True)
            (pictures / EXPORT_MARKER).touch()
            write_images(run, originals, [f"{pictures}/{name}" for name in names])
        else:
            refuse_changed(run, [result for rows in classes.values() for result in rows])
            annotations = _with_own_paths(classes, run)
            writer.write(place, Dataset(labels, annotations, held))

    present = sum(result.present for result in everything)
    return Exported(
        path=to,
        images=len(images),
        boxes=sum(len(image.boxes) for image in annotations),
        classes=sum(map(bool, classes.values())),
        validation=len(held) if writer.entries else None,
        dropped=len(everything) - present,
        filtered=present - sum(len({result.row for result in rows}) for rows in classes.values()),
        missing=[label for label in labels if not classes[label]],
        unfinished={label: state for label, state in states.items() if state != "done"},
    )


def _with_own_paths(classes: dict[str, list[ImageResult]], run: Run) -> list[Annotation]:
    # With no fingerprint, `locate` follows arrays into a moved run, and leaves a URL as it is.
    return [
        LabelledImage(result, {label: result}).annotation(run.locate(result.path, ""))
        for label, results in classes.items()
        for result in results
    ]


def _min_scores(
    min_score: float | Mapping[str | None, float] | None, labels: Collection[str]
) -> dict[str, float]:
    """By label, for the classes that are given one."""
    if min_score is None:
        return {}
    given: Mapping[str | None, float]
    given = min_score if isinstance(min_score, Mapping) else {None: min_score}
    for label, score in given.items():
        if label is not None and label not in labels:
            raise ColocError(
                f"--min-score names {label!r}, which is not a class of this run. "
                f"Its classes are {some_of(labels)}."
            )
        if not 0 <= score <= 1:
            raise ColocError(f"--min-score cannot be {score}. Scores lie between 0 and 1.")
    scores = {label: given.get(label, given.get(None)) for label in labels}
    return {label: score for label, score in scores.items() if score is not None}


def _check(format: str, keep: float, validation: float) -> None:
    if format not in WRITERS:
        raise ColocError(f"There is no format {format!r}. Choose one of: {', '.join(WRITERS)}.")
    if not 0 < keep <= 1:
        raise ColocError(f"--keep cannot be {keep}. Give a share above 0, up to 1, such as 0.5.")
    if not 0 <= validation < 1:
        raise ColocError(f"--validation cannot be {validation}. Give a share below 1, such as 0.2.")


def _place(writer: Writer, to: Path) -> tuple[Path, tuple[str, ...]]:
    """The folder that an export goes into, and what it puts there, the pictures first."""
    pictures = (writer.pictures.format(stem=to.stem),) if writer.pictures else ()
    if writer.entries:
        if to.is_file():
            raise ColocError(f"{to} is a file. For {writer.name}, --to names a folder.")
        return to, (*pictures, *writer.entries)
    if to.is_dir():
        raise ColocError(f"{to} is a folder. For {writer.name}, --to names a file.")
    return to.parent, (*pictures, to.name)
