"""A run against the truth."""

import math
import os
from dataclasses import dataclass

import pyarrow as pa

from coloc_dist.annotations.matching import match_to_run, matching_notes
from coloc_dist.annotations.truth import Truth
from coloc_dist.errors import ColocError
from coloc_dist.evaluation.detection import detection_figures
from coloc_dist.evaluation.scoring import KEPT, LeftOut, Unscored, score_class
from coloc_dist.store.results import is_applied
from coloc_dist.store.run import Run
from coloc_dist.text import Cell, text_table

_COUNTS = ("images", "outsiders", "dropped", "objects")
_DETECTION = {
    "objects": "objects",
    "detection_ap50": "AP50",
    "detection_ap75": "AP75",
    "detection_precision": "precision",
    "detection_recall": "recall",
}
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
        rows = [row for row in self.classes.to_pylist() if any(map(row.get, _COUNTS))]
        rows.append({"label": "mean"} | mean)

        def by_class(columns: dict[str, str]) -> str:
            cells = ([row["label"], *(row[name] for name in columns)] for row in rows)
            return text_table(["class", *columns.values()], cells)

        curve: list[Cell] = ["CorLoc", mean["corloc"], *(mean[f"keep_{share}"] for share in KEPT)]
        instances: list[list[Cell]] = [
            ["one box an image", mean["recall_one"], mean["ap50_one"], math.nan],
            ["with further boxes", mean["recall_all"], mean["ap50_all"], mean["ap75_all"]],
        ]
        if "objects" in mean:
            parts = [by_class(_DETECTION), by_class(_BOXES)]
        else:
            parts = [
                by_class(_BOXES),
                text_table(["best-scored", *(f"{share}%" for share in (100, *KEPT))], [curve]),
                text_table(["instances", "recall", "AP50", "AP75"], instances),
                by_class(_OUTSIDERS) if mean["outsiders"] or mean["dropped"] else "",
            ]
        return "\n\n".join(filter(None, [*parts, "\n".join(self.notes)]))


def evaluate(run_dir: str | os.PathLike[str], truth: str | os.PathLike[str] | Truth) -> Evaluation:
    """Score a run's finished classes."""
    run = Run.open(run_dir)
    return score_run(run, match_to_run(run, truth))


def score_run(run: Run, truth: Truth) -> Evaluation:
    """`truth` comes from `match_to_run`."""
    records = run.records()
    done = [record for record in records if record.state == "done"]
    left_out: LeftOut = {why: set() for why in Unscored}
    scored = {record.label: score_class(run, record.label, truth, left_out) for record in done}
    images = pa.concat_tables(images for images, _, _ in scored.values())
    # A class that the truth does not name has a note of its own.
    left_out[Unscored.UNCOVERED] -= {(path, None) for path in images["path"].unique().to_pylist()}
    unscored = {why: len(places) for why, places in left_out.items()}
    unscored[Unscored.SKIPPED] = sum(record.skipped for record in done)
    unscored[Unscored.UNFINISHED] = len(records) - len(done)
    notes = [f"{why.value}, not scored: {unscored[why]:,}." for why in Unscored if unscored[why]]
    if not len(images):
        raise ColocError(f"Nothing is left to score. {' '.join(notes)} Check --truth.")
    rows = [figures for _, figures, _ in scored.values()]
    if is_applied(run):
        listed = {label: ranking for label, (_, _, ranking) in scored.items()}
        detection = detection_figures(run, truth, listed)
        rows = [row | detection[row["label"]] for row in rows]
    return Evaluation(pa.Table.from_pylist(rows), images, notes + matching_notes(truth))
