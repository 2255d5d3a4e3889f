"""A run's boxes as a detector's training set."""

import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from coloc_dist.annotations.annotation import Dataset, Writer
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
from coloc_dist.exports.labelled import with_own_paths
from coloc_dist.exports.samples import gather
from coloc_dist.exports.selection import Selection, best_rows, with_unsure_present
from coloc_dist.exports.split import held_out, near_duplicate_groups
from coloc_dist.exports.summary import Exported
from coloc_dist.io.names import EXPORT_MARKER
from coloc_dist.store.results import SURE, is_applied, read_results, read_unlisted
from coloc_dist.store.run import Run


def export(
    run_dir: str | os.PathLike[str],
    format: str,
    to: str | os.PathLike[str],
    *,
    only: str | Iterable[str] = (),
    min_score: float | Mapping[str | None, float] | None = None,
    keep: float = 1.0,
    interpolate: bool = False,
    background: bool = False,
    masks: bool = True,
    validation: float = 0.2,
    seed: int = 0,
    overwrite: bool = False,
) -> Exported:
    """Write the finished classes to a file (`coco`, `csv`) or into a folder (`yolo`, `voc`).

    `only` names the classes to write, by default all. `min_score` is a number, or one by label,
    where the key None stands for the other classes. `keep` is the best-scored share of each class.
    `interpolate` adds the frames between a video's samples, and `background` the images that
    surely hold nothing. `masks=False` leaves a run's masks out of `coco` and `yolo`. `validation`
    and `seed` set the split of `yolo` and `voc`.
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
    finished = [label for label, state in states.items() if state == "done"]
    wanted, min_scores = _wanted(only, states), _min_scores(min_score, states)
    labels = [label for label in finished if label in wanted]
    # A class that is not wanted may still list the images in which a wanted one was found.
    results = {label: read_results(run, label) for label in finished}
    for label in labels if is_applied(run) else ():
        results[label] = with_unsure_present(results[label], min_scores.get(label, SURE))
    everything = [result for rows in results.values() for result in rows]
    skipped = {label: run.table("skipped", label)["path"].to_pylist() for label in finished}
    best = {label: best_rows(results[label], keep) for label in labels}
    images, dropped, filtered = Selection(best, min_scores, interpolate, background).images(
        gather(results, read_unlisted(run, labels, everything), skipped)
    )
    if not images:
        remedy = (
            "Lower --min-score." if everything and labels else "`coloc status` shows how far it is."
        )
        raise ColocError(f"{run.folder} has no boxes to export. {remedy}")
    held = set[int]()
    if writer.entries:
        # The run has grouped the near-duplicates within each class.
        copies = near_duplicate_groups(run, everything) if validation and len(finished) > 1 else {}
        held = held_out(images, copies, validation, seed)
    own_masks = [mask for it in images for mask in it.masks] if masks and writer.has_masks else []
    masked = len(own_masks) - own_masks.count(None)

    with writing(folder), staged(folder, entries) as scratch:
        place = scratch if writer.entries else scratch / to.name
        if writer.pictures:
            originals = [labelled.image for labelled in images]
            # A folder's loaders look for `.jpg` or `.png`. A single file names its pictures.
            names = image_names(originals, own_extension=not writer.entries)
            annotations = [
                labelled.annotation(name, with_masks=masked > 0)
                for labelled, name in zip(images, names, strict=True)
            ]
            names = writer.write(place, Dataset(labels, annotations, held))
            pictures = scratch / entries[0]
            pictures.mkdir(exist_ok=True)
            (pictures / EXPORT_MARKER).touch()
            write_images(run, originals, [f"{pictures}/{name}" for name in names])
        else:
            refuse_changed(run, [r for it in images for r in (it.image, *it.results.values())])
            annotations = with_own_paths(images, run)
            writer.write(place, Dataset(labels, annotations, held))

    boxed = {label for labelled in images for label in labelled.results}
    return Exported(
        path=to,
        images=len(images),
        boxes=sum(len(image.boxes) for image in annotations),
        unlisted=sum(len(r.boxes) for it in images for r in it.results.values() if not r.listed),
        masks=masked,
        backgrounds=sum(not labelled.results for labelled in images),
        classes=len(boxed),
        validation=len(held) if writer.entries else None,
        dropped=dropped,
        filtered=filtered,
        missing=[label for label in labels if label not in boxed],
        unfinished={it: state for it, state in states.items() if state != "done" and it in wanted},
    )


def _wanted(only: str | Iterable[str], labels: Collection[str]) -> set[str]:
    named = [only] if isinstance(only, str) else list(only)
    _refuse_unknown("--only", named, labels)
    return set(named or labels)


def _refuse_unknown(option: str, named: Iterable[str | None], labels: Collection[str]) -> None:
    for label in named:
        if label is not None and label not in labels:
            raise ColocError(
                f"{option} names {label!r}, which is not a class of this run. "
                f"Its classes are {some_of(labels)}."
            )


def _min_scores(
    min_score: float | Mapping[str | None, float] | None, labels: Collection[str]
) -> dict[str, float]:
    """By label, for the classes that are given one."""
    if min_score is None:
        return {}
    given: Mapping[str | None, float]
    given = min_score if isinstance(min_score, Mapping) else {None: min_score}
    _refuse_unknown("--min-score", given, labels)
    for score in given.values():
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
