"""Scores any detector's boxes in one way, so that ours and a peer's can be compared."""

import csv
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from coloc_dist.boxes import iou
from coloc_dist.evaluation.metrics import average_precision, found_instances

Key = tuple[str, str]
"""A label, and the name of an image filed under it."""
Detections = dict[Key, NDArray]
"""`(boxes, 5)`: corners in pixels, and a score. An image's first box is its answer for CorLoc."""
NOTHING = np.zeros((0, 5))
VOC_CORNERS = "xmin", "ymin", "xmax", "ymax"


def read_csv(table: Path) -> list[dict]:
    with table.open(newline="") as file:
        return list(csv.DictReader(file))


def detections_of(rows: Iterable[dict]) -> Detections:
    found = defaultdict(list)
    for row in rows:
        box = [row[corner] for corner in ("x0", "y0", "x1", "y1")]
        found[row["label"], Path(row["path"]).name].append([*box, row.get("score", 1)])
    return {key: np.array(boxes, float) for key, boxes in found.items()}


def voc_truth(voc: Path, names: Iterable[str]) -> Detections:
    """Every box of these images. Those marked difficult have a score of 0, and do not count."""
    found = defaultdict(list)
    for name in names:
        for thing in ElementTree.parse(voc / "Annotations" / f"{name}.xml").findall("object"):
            x0, y0, x1, y1 = (float(thing.findtext(f"bndbox/{it}")) for it in VOC_CORNERS)
            counts = thing.findtext("difficult") != "1"
            found[thing.findtext("name"), f"{name}.jpg"].append([x0 - 1, y0 - 1, x1, y1, counts])
    return {key: np.array(boxes, float) for key, boxes in found.items()}


def objects(truth: Detections, keys: Iterable[Key]) -> int:
    return sum(np.count_nonzero(truth.get(key, NOTHING)[:, 4]) for key in keys)


def verdicts(boxes: NDArray, true: NDArray, threshold: float = 0.5) -> tuple[NDArray, NDArray]:
    """Whether each box of an image is the first to find an object, and whether it counts."""
    order, overlaps = np.argsort(-boxes[:, 4], kind="stable"), iou(boxes, true)
    right = found_instances(overlaps[order], threshold)[np.argsort(order)]
    closest = (overlaps > threshold) & (overlaps == overlaps.max(axis=1, initial=0)[:, None])
    return right, ~closest[:, true[:, 4] == 0].any(axis=1)


def matches(
    found: Detections, truth: Detections, keys: Iterable[Key], threshold: float = 0.5
) -> tuple[NDArray, NDArray]:
    """The score of each box in these images, and whether it is right."""
    scores, right = [], []
    for key in keys:
        boxes = found.get(key, NOTHING)
        is_right, counts = verdicts(boxes, truth.get(key, NOTHING), threshold)
        scores.append(boxes[counts, 4])
        right.append(is_right[counts])
    return np.concatenate(scores), np.concatenate(right)


def figures(found: Detections, kept: Detections, truth: Detections, keys: list[Key]) -> NDArray:
    """CorLoc, AP50 and AP75 of `found`, and F1 of `kept`, in percent."""
    count = objects(truth, keys)
    firsts = (iou(found.get(key, NOTHING)[:1], truth[key]) for key in keys if key in truth)
    corloc = 100 * np.mean([overlaps.max(initial=0) > 0.5 for overlaps in firsts])
    precisions = [
        average_precision(*matches(found, truth, keys, threshold), count, envelope=True)
        for threshold in (0.5, 0.75)
    ]
    _, right = matches(kept, truth, keys)
    return np.array([corloc, *precisions, 200 * right.sum() / (len(right) + count)])
