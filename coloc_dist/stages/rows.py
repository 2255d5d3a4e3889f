"""The boxes of several classes in the same images, as one table.

It has the columns of `boxes.parquet`, and each image's `fingerprint`.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from coloc_dist.boxes import Boxes, offsets_of, to_pixels
from coloc_dist.model.tracks import follow
from coloc_dist.nms import discount_rivals
from coloc_dist.stages import images, index
from coloc_dist.stages.job import Job
from coloc_dist.store.tables import CORNERS, SCHEMAS

SCHEMA = SCHEMAS["boxes"].append(pa.field("fingerprint", pa.string()))
RIVAL_IOU = 0.6  # over which two classes box one object; less also parts a rider from the horse


def detected(job: Job, found: Boxes, labels: Sequence[str]) -> pa.Table:
    """What `detect` has found, as unlisted rows that are yet to be ranked."""
    listed = images.load(job)
    owner, classes = found.image_of, found.data["label"]
    sizes = np.array([(image.width, image.height) for image in listed.images])[owner]
    pixels, score = to_pixels(found.xyxy, sizes), found.score.copy()
    track = np.full(len(found), -1)
    for start, end in pairwise(offsets_of(np.bincount(listed.shots))):
        if listed.images[start].frame is not None:
            shot = np.arange(found.offsets[start], found.offsets[end])
            for box in (shot[classes[shot] == it] for it in np.unique(classes[shot])):
                offsets = offsets_of(np.bincount(owner[box] - start, minlength=end - start))
                track[box], score[box] = follow(Boxes(pixels[box], score[box], offsets))

    def of_images(field: str) -> pa.Array:
        values = [getattr(image, field) for image in listed.images]
        return pa.array(values, SCHEMA.field(field).type).take(owner)

    rows = pa.table(
        {
            "label": pa.array(labels).take(classes),
            "frame": of_images("frame"),
            "rank": np.ones(len(found), int),
            **dict(zip([*CORNERS, "width", "height"], np.hstack([pixels, sizes]).T, strict=True)),
            "score": score,
            "present": np.ones(len(found), bool),
            **dict.fromkeys(["given", "listed"], np.zeros(len(found), bool)),
            "track": pa.array(track, mask=track < 0),
            "mask": pa.nulls(len(found)),
            "fingerprint": of_images("fingerprint"),
        }
    )
    # Identical files each get their own rows.
    paths = index.paths_by_content(index.load(job))
    lists = pa.array([paths[it.fingerprint] for it in listed.images], pa.list_(pa.string()))
    lists = lists.take(owner)
    rows = rows.take(pc.list_parent_indices(lists)).append_column("path", lists.flatten())
    return rows.select(SCHEMA.names).cast(SCHEMA)


def contested(rows: pa.Table) -> pa.Table:
    """Where two classes box one object, the less likely box loses most of its score.

    The user's boxes, and the box that a class was listed for, yield to none.
    """
    rows = rows.sort_by([(name, "ascending") for name in ("fingerprint", "frame")])
    score, present = rows["score"].to_numpy(), rows["present"].to_numpy()
    is_fixed = rows["given"].to_numpy() | (rows["rank"].to_numpy() == 0)
    corners = np.column_stack([rows[name].to_numpy() for name in CORNERS]).astype(float)
    classes = pc.index_in(rows["label"], rows["label"].unique()).to_numpy()
    claims = np.where(is_fixed, 1.0, score) * present
    starts = _runs(rows, "fingerprint", "frame")
    left = discount_rivals(corners, claims, classes, starts, RIVAL_IOU)
    return with_column(rows, "score", np.where(is_fixed, score, left))


def ranked(rows: pa.Table) -> pa.Table:
    """In the order of `boxes.parquet`. A box of rank 0 stays first, and the rest go by score."""
    keys = rows.append_column("further", pc.greater(rows["rank"], 0))
    names = "label", "listed", "path", "frame", "further", "score"
    order = [(it, "descending" if it in ("listed", "score") else "ascending") for it in names]
    rows = rows.take(pc.sort_indices(keys, order))
    starts = _runs(rows, "label", "listed", "path", "frame")
    places = np.arange(len(rows)) - np.repeat(starts[:-1], np.diff(starts))
    return with_column(rows, "rank", places + ~rows["listed"].to_numpy())


def by_label(rows: pa.Table) -> dict[str, pa.Table]:
    """Of rows that are sorted by label. Each part is a copy, so that it travels alone."""
    bounds = pairwise(_runs(rows, "label"))
    return {rows["label"][start].as_py(): rows.take(np.arange(start, end)) for start, end in bounds}


def with_column(rows: pa.Table, name: str, values: NDArray | list) -> pa.Table:
    field = rows.field(name)
    return rows.set_column(rows.column_names.index(name), field, pa.array(values, field.type))


def _runs(rows: pa.Table, *names: str) -> NDArray:
    """Where each run of rows that agree in these columns starts, and where the last one ends."""
    is_new = np.arange(len(rows)) == 0
    for column in (rows[name] for name in names if len(rows)):
        is_new[1:] |= np.diff(pc.index_in(column, column.unique()).to_numpy()) != 0
    return np.append(np.flatnonzero(is_new), len(rows))
