"""A run against the truth."""

import math
import os
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa

from coloc_dist.annotations.reading import read_truth
from coloc_dist.annotations.truth import ANY_LABEL, Truth
from coloc_dist.errors import ColocError
from coloc_dist.evaluation.scoring import KEPT, score_class
from coloc_dist.store.run import Run
from coloc_dist.text import Cell, text_table

_COUNTS = ("images", "outsiders", "dropped")
_BOXES = {
    "images": "images",
    "corloc": "CorLoc",
    "corloc_75": "IoU>0.75",
    "upper_bound": "upper bound",
    "prior_alone": "prior alone",
    "first_candidate": "first candidate",
    "whole_image": "whole image",
}
_OUTSIDERS = {
    "outsiders": "outsiders",
    "dropped": "dropped",
    "outsider_precision": "precision",
    "outsider_recall": "recall",
    "outsider_ap": "AP, joint",
    "outsider_ap_alone": "AP, image model",
}
_LEFT_OUT = {
    "uncovered": "Inputs that the truth does not cover",
    "given": "Images whose boxes were given as examples",
    "unfit": "Inputs that the truth does not fit (no frame numbers, or drawn before rotation)",
    "late": "Annotated frames past the last one that was decoded",
    "skipped": "Inputs that the run could not read",
    "unfinished": "Classes that failed or are not finished",
}


@dataclass(frozen=True)
class Evaluation:
    """Figures are in percent, and NaN where there is nothing to measure."""

    classes: pa.Table
    """A row for each class."""
    images: pa.Table
    """A row for each scored image or frame."""
    notes: list[str]
    """What was left out, and which labels were taken for which."""

    @property
    def mean(self) -> dict[str, float]:
        """Each figure's mean over the classes that have it. Counts are summed."""
        means = {}
        for name in self.classes.column_names[1:]:
            values = [value for value in self.classes[name].to_pylist() if not math.isnan(value)]
            mean = sum(values) / len(values) if values else math.nan
            means[name] = sum(values) if name in _COUNTS else mean
        return means

    def __str__(self) -> str:
        mean = self.mean
        rows = [row for row in self.classes.to_pylist() if row["images"] or row["outsiders"]]
        rows.append({"label": "mean"} | mean)

        def by_class(columns: dict[str, str]) -> str:
            cells = ([row["label"], *(row[name] for name in columns)] for row in rows)
            return text_table(["class", *columns.values()], cells)

        curve: list[Cell] = ["CorLoc", mean["corloc"], *(mean[f"keep_{share}"] for share in KEPT)]
        instances: list[list[Cell]] = [
            [name, mean[f"recall_{ranks}"], mean[f"ap50_{ranks}"]]
            for name, ranks in (("one box an image", "one"), ("with further boxes", "all"))
        ]
        parts = [
            by_class(_BOXES),
            text_table(["best-scored", *(f"{share}%" for share in (100, *KEPT))], [curve]),
            text_table(["instances", "recall", "AP50"], instances),
            by_class(_OUTSIDERS) if mean["outsiders"] or mean["dropped"] else "",
            "\n".join(self.notes),
        ]
        return "\n\n".join(filter(None, parts))


def evaluate(run_dir: str | os.PathLike[str], truth: str | os.PathLike[str] | Truth) -> Evaluation:
    """Score a run's finished classes."""
    run = Run.open(run_dir)
    return score_run(run, tie(run, truth))


def tie(run: Run, truth: str | os.PathLike[str] | Truth) -> Truth:
    """The truth, tied to a run's inputs."""
    inputs, fingerprints = {}, dict[str, str]()
    for label in run.labels():
        images = run.table("images", label)
        paths = images["path"].to_pylist()
        inputs[label] = list(dict.fromkeys(paths))
        fingerprints.update(zip(paths, images["fingerprint"].to_pylist(), strict=True))
    if not fingerprints:
        raise ColocError(f"{run.folder} has no boxes yet. `coloc status` shows how far it is.")
    truth = truth if isinstance(truth, Truth) else read_truth(truth)
    truth = truth.among(inputs, fingerprints)
    assert truth.matches
    if not any(truth.matches.images[label] for label in truth.matches.labels):
        if any(truth.matches.images.values()):
            cause = f"Its labels ({_some(truth.labels)}) are not the run's ({_some(inputs)})"
        elif truth.matches.ambiguous:
            cause = f"It does not tell {truth.matches.ambiguous[0]} from files of the same name"
        else:
            cause = f"It names files like {truth.paths[0]}, the run {next(iter(fingerprints))}"
        raise ColocError(f"The truth matches no image of the run. {cause}. Check --truth.")
    return truth


def score_run(run: Run, truth: Truth) -> Evaluation:
    """`truth` comes from `tie`."""
    records = run.records()
    done = [record for record in records if record.state == "done"]
    left_out = Counter(
        skipped=sum(record.skipped for record in done), unfinished=len(records) - len(done)
    )
    scored = [score_class(run, record.label, truth, left_out) for record in done]
    images = pa.concat_tables(images for images, _ in scored)
    notes = [f"{why}, not scored: {n:,}." for key, why in _LEFT_OUT.items() if (n := left_out[key])]
    if not len(images):
        raise ColocError(f"Nothing is left to score. {' '.join(notes)} Check --truth.")
    classes = pa.Table.from_pylist([figures for _, figures in scored])
    return Evaluation(classes, images, notes + _matching_notes(truth))


def _matching_notes(truth: Truth) -> list[str]:
    assert truth.matches
    codes, images, ambiguous = truth.matches.labels, truth.matches.images, truth.matches.ambiguous
    notes = []
    if ambiguous:
        notes.append(
            f"Inputs that the truth does not tell from others of the same name: {len(ambiguous):,},"
            f" such as {ambiguous[0]!r}. Give their folders in the truth."
        )
    if unused := len(truth.paths) - len({i for found in images.values() for i in found.values()}):
        notes.append(
            f"Annotated files that are not in the run: {unused:,} of {len(truth.paths):,}."
        )
    if unknown := [label for label in images if label not in codes]:
        notes.append(f"Classes that the truth does not name: {_some(unknown)}.")
    taken = {label: truth.labels[code] for label, code in sorted(codes.items())}
    renamed = [f"{a!r} as {b!r}" for a, b in taken.items() if b not in (a, ANY_LABEL)]
    if renamed:
        notes.append(f"Classes scored under another label: {_some(renamed, str)}.")
    if ANY_LABEL in taken.values():
        notes.append("Boxes without a label in the truth count for whichever class has the image.")
    return notes


def _some(names: Collection[str], show: Callable[[str], str] = repr, most: int = 5) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(show, islice(names, most))) + more
