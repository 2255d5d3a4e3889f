"""One class's results against the truth."""

import math
from collections.abc import Iterator
from enum import Enum
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from coloc_dist.annotations.truth import Truth
from coloc_dist.boxes import Boxes, iou
from coloc_dist.evaluation.metrics import HIT, TIGHT, Ranking, average_precision, percent
from coloc_dist.settings import Settings
from coloc_dist.store.results import (
    ImageResult,
    between,
    by_path,
    is_applied,
    neighbours,
    read_candidates,
    read_results,
)
from coloc_dist.store.run import Run

KEPT = (75, 50, 25)
"""The best-scored shares of a class, in percent, whose CorLoc is given too."""
BASELINES = ("upper_bound", "prior_alone", "first_candidate", "whole_image")
_FRAME_STEP = Settings.model_fields["frame_step"].default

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


class Unscored(Enum):
    """Why something is not scored, as the notes under the tables say it."""

    UNCOVERED = "Inputs that the truth does not cover"
    EXAMPLE = "Images whose boxes were given as examples"
    INAPPLICABLE = "Inputs that the truth does not fit (no frame numbers, or drawn before rotation)"
    PAST_THE_END = "Annotated frames past the last one that was decoded"
    SKIPPED = "Inputs that the run could not read"
    UNFINISHED = "Classes that failed or are not finished"


LeftOut = dict[Unscored, set[tuple[str, int | None]]]
"""By reason, the path and frame of what is not scored."""


def score_class(
    run: Run, label: str, truth: Truth, left_out: LeftOut
) -> tuple[pa.Table, dict[str, Any], Ranking]:
    """Of the images that are listed under a class: rows of `IMAGES`, figures, and all boxes."""
    candidates, chosen = read_candidates(run, label)
    # In `apply`, a class is absent only because its score is low, and so its boxes rank by that.
    ranks_absent = is_applied(run)
    rows, rankings = [], []
    for _, samples in by_path(read_results(run, label)):
        for frame, near, far, share, true in scored_frames(run, samples, truth, label, left_out):
            result = near if near is far else between(near, far, share, frame or 0)
            options, likeliest = _candidates_between(candidates, near, far, share)
            overlaps, row = _compare(result, options, likeliest, true)
            rows.append(row | {"label": label, "frame": frame, "order": chosen[near.row]})
            ranks = len(overlaps) if result.present or ranks_absent else 0
            rankings.append(Ranking.of(result.boxes.score[:ranks], overlaps[:ranks]))
    images, ranking = pa.Table.from_pylist(rows, IMAGES), Ranking.concatenate(rankings)
    return images, {"label": label} | _figures(images, ranking, ranks_absent), ranking


def scored_frames(
    run: Run, samples: list[ImageResult], truth: Truth, label: str, left_out: LeftOut | None = None
) -> Iterator[tuple[int | None, ImageResult, ImageResult, float, NDArray]]:
    """A still, or each annotated frame of a video, with its `neighbours` and its true boxes."""
    step = run.settings.get("frame_step", _FRAME_STEP)
    first, path = samples[0], samples[0].path
    frames = [] if first.frame is None else truth.frames(label, path)
    places: list[tuple[int | None, ImageResult, ImageResult, float]]
    places = [(frame, *neighbours(samples, frame)) for frame in frames] or [(None, first, first, 0)]
    for frame, near, far, share in places:
        true = truth.boxes(label, path, frame, near.width, near.height)
        if true is None and not truth.covers(label, path):
            why = Unscored.UNCOVERED
        elif near.given or far.given:
            why = Unscored.EXAMPLE
        elif true is None:
            why = Unscored.INAPPLICABLE
        elif frame is not None and frame >= (samples[-1].frame or 0) + step:
            why = Unscored.PAST_THE_END
        else:
            yield frame, near, far, share, true
            continue
        if left_out is not None:
            left_out[why].add((path, frame))


def _candidates_between(
    candidates: Boxes, near: ImageResult, far: ImageResult, share: float
) -> tuple[NDArray, int]:
    """An image's candidates, and which has the highest prior.

    Between two samples, each pair of their candidates gives one.
    """
    first = candidates.image(near.row)
    if near is far:
        return first.xyxy, int(first.score.argmax())
    second = candidates.image(far.row)
    pairs = (1 - share) * first.xyxy[:, None] + share * second.xyxy[None]
    return pairs.reshape(-1, 4), int(first.score.argmax() * len(second) + second.score.argmax())


def _compare(
    result: ImageResult, candidates: NDArray, likeliest: int, true: NDArray
) -> tuple[NDArray, dict[str, Any]]:
    """The IoU of the result's boxes, `(ranks, true boxes)`, and most of its row of `IMAGES`."""
    whole_image, ranks = [[0, 0, result.width, result.height]], len(result.boxes)
    overlaps = iou(np.concatenate([result.boxes.xyxy, candidates, whole_image]), true)
    best = overlaps.max(axis=1, initial=0)
    candidate_hits = best[ranks:-1] > HIT
    return overlaps[:ranks], {
        "path": result.path,
        "objects": len(true),
        "present": result.present,
        "score": result.score,
        "outsider": result.outsider,
        "outsider_alone": result.outsider_alone,
        "iou": best[0],
        "hit": result.present and bool(best[0] > HIT),
        "upper_bound": candidate_hits.any(),
        "prior_alone": candidate_hits[likeliest],
        "first_candidate": candidate_hits[0],
        "whole_image": best[-1] > HIT,
    }


def _figures(images: pa.Table, ranking: Ranking, ranks_absent: bool) -> dict[str, Any]:
    column = {name: images[name].to_numpy() for name in IMAGES.names[3:]}
    hit, present, score = column["hit"], column["present"], column["score"]
    shown = column["objects"] > 0
    count, outsiders, objects = int(shown.sum()), int((~shown).sum()), int(column["objects"].sum())
    best_first = hit[shown][np.lexsort((-score[shown], ~present[shown]))]
    kept = {share: best_first[: math.ceil(count * share / 100)] for share in KEPT}
    ranked = present | ranks_absent
    right = column["iou"][ranked] > HIT
    caught = (~present & ~shown).sum()
    return {
        "images": count,
        "corloc": percent(hit.sum(), count),
        "corloc_75": percent((present & (column["iou"] > TIGHT)).sum(), count),
        **{name: percent(column[name].sum(), count) for name in BASELINES},
        **{f"keep_{share}": percent(hits.sum(), len(hits)) for share, hits in kept.items()},
        "recall_one": percent(right.sum(), objects),
        "ap50_one": average_precision(score[ranked], right, objects, envelope=True),
        "recall_all": percent(ranking.found[:, 0].sum(), objects),
        "ap50_all": ranking.average_precision(),
        "ap75_all": ranking.average_precision(tight=True),
        "outsiders": outsiders,
        "dropped": int((~present).sum()),
        "outsider_precision": percent(caught, int((~present).sum())),
        "outsider_recall": percent(caught, outsiders),
        "outsider_ap": average_precision(column["outsider"], ~shown, outsiders),
        "outsider_ap_alone": average_precision(column["outsider_alone"], ~shown, outsiders),
    }
