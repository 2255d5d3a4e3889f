"""The boxes that a caller brings: examples, or candidates of their own."""

import os
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from coloc_dist.api.inputs import UNNAMED, Inputs, Path
from coloc_dist.errors import ColocError
from coloc_dist.evaluation import Truth, read_truth
from coloc_dist.evaluation.truth import ROW, STILL
from coloc_dist.sources import list_items

BoxesInOrder: TypeAlias = Sequence[ArrayLike | None]
Boxes: TypeAlias = Path | Truth | BoxesInOrder | Mapping[str, BoxesInOrder]


def boxes_by_class(boxes: Boxes | None, inputs: Inputs) -> dict[str, Truth]:
    """For the classes that have some."""
    if boxes is None:
        return {}
    if isinstance(boxes, str | os.PathLike):
        boxes = read_truth(boxes)
    elif not isinstance(boxes, Truth):
        boxes = _in_order(boxes if isinstance(boxes, Mapping) else {UNNAMED: boxes}, inputs.listed)
    paths = {source.label: [item.path for item in list_items(source)] for source in inputs.classes}
    truth = boxes.among(paths)
    found = {
        label: truth.of(label)
        for label in paths
        if any(truth.covers(label, path) for path in paths[label])
    }
    if not found:
        raise ColocError(
            "None of the given boxes is on an input of this run. Check their file names and labels."
        )
    return found


def _in_order(boxes: Mapping[str, BoxesInOrder], listed: Mapping[str, list[str]]) -> Truth:
    images: dict[str, int] = {}
    rows = []
    for code, (label, entries) in enumerate(boxes.items()):
        if len(entries) != len(listed.get(label, ())):
            raise ColocError(
                f"The boxes of {label!r} need a list of as many images. Give None for an image "
                "without boxes."
            )
        for path, entry in zip(listed.get(label, ()), entries, strict=True):
            for box in np.atleast_2d(np.asarray([] if entry is None else entry, float)):
                if len(box) == 4 and (box[:2] < box[2:]).all():
                    rows.append((images.setdefault(path, len(images)), STILL, code, box, (0, 0)))
                elif len(box):
                    raise ColocError(f"A box is x0, y0, x1, y1 in pixels, and {box} is not one.")
    return Truth(list(images), [""] * len(images), list(boxes), np.array(rows, ROW))
