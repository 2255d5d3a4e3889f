"""One picture of the report, as JSON values."""

import math
from collections.abc import Sequence
from typing import Any

from coloc_dist.annotations.polygons import rings
from coloc_dist.annotations.truth import Truth
from coloc_dist.boxes import iou
from coloc_dist.exports.selection import limiting_score
from coloc_dist.masks import decode, is_empty
from coloc_dist.reports.others import OtherBox
from coloc_dist.reports.thumbnails import thumbnail_name
from coloc_dist.store.results import ImageResult

MASK_DETAIL = 400
"""A mask's outline is right to about this part of the image's longer side."""
MASK_POINTS = 80
"""In a mask's outline, at most. A more intricate one is drawn coarser."""


def card(
    result: ImageResult, label: str, truth: Truth | None, others: Sequence[OtherBox]
) -> dict[str, Any]:
    box, *further = result.boxes.xyxy.astype(int).tolist()
    masks = (mask for mask in result.boxes.data["mask"] if mask and not is_empty(mask))
    values = {
        "path": result.path,
        "frame": result.frame,
        "shot": result.shot,
        "thumbnail": thumbnail_name(result),
        "size": [result.width, result.height],
        "box": box,
        "further": further,
        "masks": [_outline(mask, result) for mask in masks],
        "others": [[other.label, *other.box] for other in others],
        "score": shown_score(result.score),
        "limit": shown_score(limiting_score(result)),
        "present": result.present,
        "given": result.given,
    }
    image = result.path, result.frame, result.width, result.height
    if truth and result.listed and (true := truth.boxes(label, *image)) is not None:
        values["truth"] = true.round().astype(int).tolist()
        values["iou"] = round(float(iou(result.boxes.xyxy[:1], true).max(initial=0)), 4)
    return values


def _outline(counts: str, image: ImageResult) -> str:
    """An SVG path."""
    parts = rings(decode(counts, image.height), max(image.width, image.height) / MASK_DETAIL)
    step = math.ceil(sum(map(len, parts)) / MASK_POINTS)
    return "".join(f"M{' '.join(map(str, part[::step].ravel()))}Z" for part in parts)


def shown_score(score: float) -> float:
    """In thousandths, rounded down, so that the slider keeps what `--min-score` keeps."""
    return math.floor(score * 1000 + 1e-4) / 1000
