"""One class's results against the truth."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from coloc_dist.annotations.truth import Truth
from coloc_dist.boxes import iou
from coloc_dist.evaluation.metrics import average_precision, found_instances, percent
from coloc_dist.settings import Settings
from coloc_dist.store.results import (
    Result,
    between,
    by_path,
    corners_of,
    neighbours,
    read_results,
)
from coloc_dist.store.run import Run

HIT, TIGHT = 0.5, 0.75
KEPT = (75, 50, 25)
BASELINES = ("upper_bound", "prior_alone", "first_candidate", "whole_image")

IMAGES = pa.schema(
    [
        ("label", pa.string()),
        ("path", pa.string()),
        ("frame", pa.int32()),
        ("objects", pa.int32()),  # true boxes; 0 in an outsider
        ("present", pa.bool_()),
        ("score", pa.float32()),
        ("order", pa.int32()),  # of the chosen candidate
        ("outsider", pa.float32()),
        ("outsider_alone", pa.float32()),
        ("iou", pa.float64()),
        ("hit", pa.bool_()),
        *[(name, pa.bool_()) for name in BASELINES],  # whether that box would be a hit
    ]
)


class _Candidates:
    def __init__(self, table: pa.Table) -> None:
        self.boxes = corners_of(table)
        self.prior, self.chosen = table["prior"].to_numpy(), table["chosen"].to_numpy()
        self.starts = [*np.flatnonzero(table["order"].to_numpy() == 0).tolist(), len(table)]

    def of(self, result: Result) -> tuple[NDArray, int, int]:
        """An image's candidates, and which of them the prior and the run prefer."""
        span = slice(self.starts[result.row], self.starts[result.row + 1])
        return self.boxes[span], int(self.prior[span].argmax()), int(self.chosen[span].argmax())

    def between(self, near: Result, far: Result, share: float) -> tuple[NDArray, int, int]:
        """The same between two samples, where each pair of their candidates is a candidate."""
        boxes, favourite, chosen = self.of(near)
        if near is far:
            return boxes, favourite, chosen
        others, other_favourite, _ = self.of(far)
        pairs = (1 - share) * boxes[:, None] + share * others[None]
        return pairs.reshape(-1, 4), favourite * len(others) + other_favourite, chosen


def score_class(
    run: Run, label: str, truth: Truth, left_out: Counter[str]
) -> tuple[pa.Table, dict[str, Any]]:
    """A class's rows of `IMAGES` and its figures. What is not scored is counted in `left_out`."""
    step = run.settings.get("frame_step", Settings.model_fields["frame_step"].default)
    candidates = _Candidates(run.table("candidates", label))
    rows, scores, found = [], [np.empty(0)], [np.empty(0, bool)]
    for path, samples in by_path(read_results(run, label)):
        if not truth.covers(label, path):
            left_out["uncovered"] += 1
            continue
        for frame, near, far, share in _moments(samples, truth.frames(label, path)):
            true = truth.boxes(label, path, frame, near.width, near.height)
            if near.given or far.given:
                left_out["given"] += 1
            elif true is None:
                left_out["unfit"] += 1
            elif frame is not None and frame >= (samples[-1].frame or 0) + step:
                left_out["late"] += 1
            else:
                result = near if near is far else between(near, far, share, frame or 0)
                boxes, favourite, chosen = candidates.between(near, far, share)
                whole = [[0, 0, result.width, result.height]]
                overlaps = iou(np.concatenate([result.boxes, boxes, whole]), true)
                best, ranks = overlaps.max(axis=1, initial=0), len(result.boxes)
                hits = (best[ranks:] > HIT).tolist()
                rows.append(
                    (
                        *(label, path, frame, len(true), result.present, result.scores[0], chosen),
                        *(result.outsider, result.outsider_alone),
                        *(best[0], result.present and bool(best[0] > HIT)),
                        *(any(hits[:-1]), hits[favourite], hits[0], hits[-1]),
                    )
                )
                if result.present:
                    order = np.argsort(-result.scores, kind="stable")
                    scores.append(result.scores[order])
                    found.append(found_instances(overlaps[order], HIT))
    columns = [list(column) for column in zip(*rows, strict=True)]
    images = pa.table(columns, schema=IMAGES) if rows else IMAGES.empty_table()
    return images, {"label": label} | _figures(images, *map(np.concatenate, (scores, found)))


def _moments(
    samples: list[Result], frames: list[int]
) -> Iterator[tuple[int | None, Result, Result, float]]:
    """A still, or each annotated frame of a video with the samples around it."""
    if samples[0].frame is None or not frames:
        yield None, samples[0], samples[0], 0.0
    else:
        yield from ((frame, *neighbours(samples, frame)) for frame in frames)


def _figures(images: pa.Table, scores: NDArray, found: NDArray) -> dict[str, Any]:
    column = {name: images[name].to_numpy() for name in IMAGES.names[3:]}
    hit, present, score = column["hit"], column["present"], column["score"]
    shown = column["objects"] > 0
    count, outsiders, objects = int(shown.sum()), int((~shown).sum()), int(column["objects"].sum())
    best_first = hit[shown][np.lexsort((-score[shown], ~present[shown]))]
    kept = {share: best_first[: math.ceil(count * share / 100)] for share in KEPT}
    caught = (~present & ~shown).sum()
    return {
        "images": count,
        "corloc": percent(hit.sum(), count),
        "corloc_75": percent((present & (column["iou"] > TIGHT)).sum(), count),
        **{name: percent(column[name].sum(), count) for name in BASELINES},
        **{f"keep_{share}": percent(hits.sum(), len(hits)) for share, hits in kept.items()},
        "recall_one": percent(hit.sum(), objects),
        "ap50_one": average_precision(score[present], hit[present], objects, envelope=True),
        "recall_all": percent(found.sum(), objects),
        "ap50_all": average_precision(scores, found, objects, envelope=True),
        "outsiders": outsiders,
        "dropped": int((~present).sum()),
        "outsider_precision": percent(caught, int((~present).sum())),
        "outsider_recall": percent(caught, outsiders),
        "outsider_ap": average_precision(column["outsider"], ~shown, outsiders),
        "outsider_ap_alone": average_precision(column["outsider_alone"], ~shown, outsiders),
    }
