"""Tables with a box in each row, and Kaggle's and Label Studio's with all of an image's."""

import csv
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from coloc_dist.annotations.annotation import (
    ANY_LABEL,
    FRACTIONS,
    NO_BOX,
    Annotation,
    Dataset,
    Writer,
    beside,
    corners,
    frame_number,
    malformed,
    number,
)
from coloc_dist.annotations.label_studio import read_regions
from coloc_dist.errors import ColocError
from coloc_dist.io import manifest, read_table
from coloc_dist.store.tables import CORNERS

PATH = {"path": [*manifest.REQUIRED["path"], "image name", "image id", "img"]}
COLUMNS = {
    "label": [*manifest.REQUIRED["label"], "label name", "category name", "class id"],
    "frame": ["frame index", "frame number", "frame id"],
    "x0": ["xmin", "left", "xtl", "x", "bbox x"],
    "y0": ["ymin", "top", "ytl", "y", "bbox y"],
    "x1": ["xmax", "right", "xbr"],
    "y1": ["ymax", "bottom", "ybr"],
    "x2": [],
    "y2": [],
    "w": ["bbox width", "box width"],
    "h": ["bbox height", "box height"],
    "width": [],
    "height": [],
    "image_width": ["img width"],
    "image_height": ["img height"],
    "prediction_string": [],
}
# The columns of a box, and whether its last two are a size. The first that a table has is used.
LAYOUTS = [
    (CORNERS, False),
    (["x1", "y1", "x2", "y2"], False),
    (["x0", "y0", "w", "h"], True),
    (["x0", "y0", "width", "height"], True),
]
_HEADER = ["label", "path", "frame", "rank", *CORNERS, "width", "height", "score", "listed"]
_GUARDED_FORMULA = re.compile(r"^'(?=\s*[-=+@])")  # as spreadsheets and our exports write it


class _NoBoxes(ColocError):
    """A table of something else, such as a manifest beside the truth."""


def read(files: Iterable[tuple[str, bytes]]) -> Iterator[Annotation]:
    complaints, tables = [], 0
    for path, data in files:
        tables += 1
        try:
            yield from _read(path, data)
        except _NoBoxes as complaint:
            complaints.append(complaint)
    if complaints and len(complaints) == tables:
        raise complaints[0]


def _read(path: str, data: bytes) -> Iterator[Annotation]:
    table = read_table(path, PATH, COLUMNS, plain_spaces=["label"], data=data)
    present = set(table.column_names)
    box, sized = next((layout for layout in LAYOUTS if present >= {*layout[0]}), ([], False))
    in_json = "label" in present and pc.any(pc.starts_with(table["label"], "[{")).as_py()
    if not (box or in_json or "prediction_string" in present):
        missing = [name for name in CORNERS if name not in present]
        raise _NoBoxes(
            f"{path} has no column {' or '.join(missing)}. Truth needs path, label, x0, y0, x1, y1."
        )
    sizes = (["image_width", "image_height"], ["width", "height"])
    size = next((names for names in sizes if present - {*box} >= {*names}), [])
    _refuse_thousands(path, table, box + size)
    fractions = bool(box) and all(_all_match(table[name], _AT_MOST_ONE) for name in box)
    for batch in table.to_batches(max_chunksize=10_000):
        for row in batch.to_pylist():
            try:
                if not row["path"]:
                    raise KeyError("the image's path")
                if box:
                    yield _one_box(path, row, box, sized, size, fractions)
                elif in_json:
                    yield read_regions(path, row["path"], json.loads(row["label"] or "[]"))
                else:
                    yield _kaggle(path, row)
            except (AttributeError, KeyError, TypeError, ValueError) as error:
                raise malformed(f"{path}, line {row['line']}", error) from None


_AT_MOST_ONE = r"^(-?0?([.,]\d*)?|1([.,]0*)?|[\d.,]+[eE]-\d+)$"


def _all_match(cells: pa.ChunkedArray, pattern: str) -> bool:
    return pc.all(pc.match_substring_regex(cells, pattern), min_count=0).as_py()


def _refuse_thousands(path: str, table: pa.Table, names: list[str]) -> None:
    """1,024 and 1.024 may well mean 1024, unless another cell has that mark before a fraction."""
    for mark in ",.":
        firsts = {name: pc.index(pc.match_substring(table[name], mark), True) for name in names}
        marked = {name: row.as_py() for name, row in firsts.items() if row.as_py() >= 0}
        thousands_only = rf"^([^{mark}]*|[1-9]\d?[{mark}]\d{{3}})$"
        if marked and all(_all_match(table[name], thousands_only) for name in marked):
            name, row = next(iter(marked.items()))
            raise ColocError(
                f"{path}, line {table['line'][row]}: {table[name][row]} may be a fraction or "
                "thousands. Save the numbers without a thousands separator."
            )


def _one_box(
    path: str, row: dict[str, str], box: list[str], sized: bool, size: list[str], fractions: bool
) -> Annotation:
    cells = [row[name] for name in box]
    label = _GUARDED_FORMULA.sub("", row.get("label", ANY_LABEL))
    if not any(cells):  # an empty box still makes its label known
        boxes = [(label, NO_BOX)] if label else []
    elif "label" in row and not label:
        raise KeyError("the label")
    else:
        boxes = [(label, corners(cells) if sized else [*map(number, cells)])]
    width, height = [number(row[name] or 0) for name in size] or (0, 0)
    frame = frame_number(row["frame"]) if row.get("frame") else None
    return Annotation(
        beside(path, row["path"]), boxes, FRACTIONS if fractions else (width, height), frame
    )


def _kaggle(path: str, row: dict[str, str]) -> Annotation:
    words = row["prediction_string"].split()
    if len(words) % 5:
        raise ValueError("PredictionString should repeat a label and four numbers")
    boxes = [(words[i], [*map(number, words[i + 1 : i + 5])]) for i in range(0, len(words), 5)]
    return Annotation(beside(path, row["path"]), boxes)


def write(file: Path, dataset: Dataset) -> list[str]:
    with file.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(_HEADER)
        for image in dataset.images:
            place = _guarded(image.path), image.frame
            listed, first_rank = ("true", 0) if image.listed else ("false", 1)
            for index, (label, box) in enumerate(image.boxes):
                head = _guarded(label), *place, first_rank + index
                writer.writerow([*head, *box, *image.size, image.scores[index], listed])
            if not image.boxes:
                writer.writerow(["", *place, "", *[""] * len(CORNERS), *image.size, "", ""])
    return []


def _guarded(text: str) -> str:
    """Text that a spreadsheet does not run as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


# Older exports have no column `listed`.
WRITER = Writer("csv", write, signature=f"{','.join(_HEADER[:-1])}(,listed)?\r\n".encode())
