"""A class's tables, from the choice that was made."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from coloc_dist.model import Choice
from coloc_dist.model.instances import further_instances
from coloc_dist.pipeline.layout import Layout
from coloc_dist.recipes.interface import Candidates
from coloc_dist.store.tables import CORNERS, SCHEMAS


def skipped_tables(label: str, layout: Layout) -> dict[str, pa.Table]:
    """The tables of a class before any box is known."""
    rows = [{"label": label, "path": p, "reason": why} for p, why in sorted(layout.skipped.items())]
    empty = {name: schema.empty_table() for name, schema in SCHEMAS.items()}
    return empty | {"skipped": pa.Table.from_pylist(rows, SCHEMAS["skipped"])}


def box_tables(
    label: str, layout: Layout, candidates: Candidates, choice: Choice, given: NDArray
) -> dict[str, pa.Table]:
    """`given`, `(images,)`, marks the images whose candidates are the user's examples."""
    images, sizes = layout.images, layout.sizes
    # Rows are in the order of paths, and identical files each get their own.
    rows = sorted((path, i) for i, image in enumerate(images) for path in image.paths)
    row_image = np.array([i for _, i in rows])
    heads = pa.table(
        {
            "label": [label] * len(rows),
            "path": [path for path, _ in rows],
            "frame": pa.array([images[i].frame for i in row_image], pa.int32()),
        }
    )
    starts = np.cumsum([0, *candidates.counts])
    owner = np.repeat(np.arange(len(images)), candidates.counts)
    pixels = to_pixels(candidates.boxes, sizes[owner])
    present = choice.present | given

    def ranked(image: int) -> list[int]:
        own, chosen = slice(*starts[image : image + 2]), int(choice.selected[image])
        if given[image]:
            return [chosen, *(box for box in range(own.start, own.stop) if box != chosen)]
        eligible = candidates.instance[own] & present[image]
        further = further_instances(
            candidates.boxes[own], candidates.score[own], eligible, chosen - own.start
        )
        return [chosen, *(own.start + box for box in further)]

    def listed(boxes: list, place: str) -> tuple[pa.Table, NDArray]:
        """A row for each of the boxes listed by row, with its place in that list."""
        lengths, flat = [len(own) for own in boxes], np.concatenate(boxes)
        places = np.concatenate([np.arange(length) for length in lengths])
        table = heads.take(np.repeat(np.arange(len(rows)), lengths))
        corners = dict(zip(CORNERS, pixels[flat].T, strict=True))
        return _beside(table, **{place: places}, **corners), flat

    boxes, box = listed([ranked(i) for i in row_image], "rank")
    image = owner[box]
    every, candidate = listed([np.arange(*starts[i : i + 2]) for i in row_image], "order")
    alone = choice.outsider_alone
    return {
        "images": _beside(
            heads,
            shot=pa.array([images[i].shot for i in row_image], pa.int32()),
            fingerprint=[images[i].fingerprint for i in row_image],
            group=layout.groups[row_image],
            outsider=choice.outsider[row_image],
            outsider_alone=pa.nulls(len(rows)) if alone is None else alone[row_image],
        ),
        "candidates": _beside(
            every, prior=candidates.prior[candidate], chosen=np.isin(candidate, choice.selected)
        ),
        "boxes": _beside(
            boxes,
            width=sizes[image, 0],
            height=sizes[image, 1],
            score=np.where(given[image], 1, candidates.score[box]),
            present=present[image],
            given=given[image],
        ),
    }


def to_pixels(boxes: NDArray, sizes: NDArray) -> NDArray:
    """Whole pixels inside the image, at least one a side.

    >>> to_pixels(np.array([[0.1, 0.999, 0.5, 1.2]]), np.array([[100, 10]]))
    array([[10,  9, 50, 10]])
    """
    low = np.clip(np.rint(boxes[:, :2] * sizes), 0, sizes - 1)
    high = np.clip(np.rint(boxes[:, 2:] * sizes), low + 1, sizes)
    return np.hstack([low, high]).astype(int)


def _beside(table: pa.Table, **columns: object) -> pa.Table:
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | columns)
