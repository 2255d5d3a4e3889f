"""YOLO: a text file for each image, and the class names in a YAML or a list."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import yaml

from coloc_dist.annotations.annotation import (
    FRACTIONS,
    Annotation,
    Dataset,
    Writer,
    malformed,
    number,
)
from coloc_dist.annotations.polygons import polygon
from coloc_dist.masks import decode

YAML = (".yaml", ".yml")
NAME_LISTS = ("/classes.txt", ".names")
LARGEST_SHARE = 2.0
"""A box may hang over the image's edge; a larger coordinate is in pixels."""


def read(files: Iterable[tuple[str, bytes]]) -> Iterator[Annotation]:
    names: dict[str, str] = {}
    images = []
    for path, data in files:
        try:
            if path.lower().endswith(YAML):
                names = _yaml_names(data) or names
            elif path.lower().endswith(NAME_LISTS):
                lines = data.decode("utf-8-sig").strip().splitlines()
                names = names or {str(code): line for code, line in enumerate(lines)}
            elif (image := _image(path, data)) is not None:
                images.append(image)
        except (RecursionError, ValueError, yaml.YAMLError) as error:
            raise malformed(path, ValueError(" ".join(str(error).split()))) from None
    if any(image.boxes for image in images):  # else the empty files were something else
        for image in images:
            boxes = [(names.get(code, code), box) for code, box in image.boxes]
            yield Annotation(image.path, boxes, FRACTIONS)


def _yaml_names(data: bytes) -> dict[str, str]:
    content = yaml.load(data, yaml.BaseLoader)  # which leaves `007` and `no` as text
    names = content.get("names") if isinstance(content, dict) else None
    pairs = names.items() if isinstance(names, dict) else enumerate(names or [])
    return {str(code): name for code, name in pairs if isinstance(name, str)}


def _image(path: str, data: bytes) -> Annotation | None:
    """None for other text, such as a README or a list of images."""
    lines = [line.split() for line in data.decode("utf-8-sig", "replace").splitlines()]
    if any(lines) and not any(len(words) > 2 and _is_row(words) for words in lines):
        return None
    boxes = []
    for line, words in enumerate(lines, 1):
        try:
            if words and not words[0].startswith("#"):
                boxes.append((str(int(number(words[0]))), _box([*map(number, words[1:])])))
        except ValueError as error:
            raise malformed(f"{path}, line {line}", error) from None
    return Annotation(path, boxes)


def _is_row(words: list[str]) -> bool:
    return all(word.lstrip("+-.")[:1].isdigit() for word in words[:3])


def _box(values: list[float]) -> list[float]:
    if any(abs(value) > LARGEST_SHARE for value in values):
        raise ValueError("YOLO's coordinates are shares of the image, from 0 to 1")
    if len(values) in (4, 5):  # a fifth is a confidence
        x, y, width, height = values[:4]
        return [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
    if len(values) < 6 or len(values) % 2:
        raise ValueError("expected a class, then a box's centre and size or a polygon's points")
    xs, ys = values[::2], values[1::2]
    return [min(xs), min(ys), max(xs), max(ys)]


def write(folder: Path, dataset: Dataset) -> list[str]:
    for name in ("images/train", "images/val", "labels/train", "labels/val"):
        (folder / name).mkdir(parents=True)
    codes = {label: code for code, label in enumerate(dataset.labels)}
    names = [f"{dataset.side(index)}/{image.path}" for index, image in enumerate(dataset.images)]
    for image, name in zip(dataset.images, names, strict=True):
        with open(f"{folder}/labels/{name.rpartition('.')[0]}.txt", "w", encoding="utf-8") as file:
            for (label, _), values in zip(image.boxes, _rows(image), strict=True):
                print(codes[label], " ".join(f"{value:.7f}" for value in values), file=file)
    # With no `path`, the folders are relative to this file, so the export can be moved.
    labels = dict(enumerate(dataset.labels))
    content = {"train": "images/train", "val": "images/val", "names": labels}
    (folder / "data.yaml").write_text(yaml.safe_dump(content, sort_keys=False), "utf-8")
    return names


def _rows(image: Annotation) -> list[list[float]]:
    """Each object's polygon, or else its centre and size, in shares of the image."""
    width, height = image.size
    if image.masks:
        polygons = (polygon(decode(mask, int(height))) for mask in image.masks)
        return [(points / image.size).ravel().tolist() for points in polygons]
    return [
        [(x0 + x1) / 2 / width, (y0 + y1) / 2 / height, (x1 - x0) / width, (y1 - y0) / height]
        for _, (x0, y0, x1, y1) in image.boxes
    ]


WRITER = Writer(
    "yolo",
    write,
    signature=rb"\d+( \d\.\d{7}){4}\r?\n",
    pictures="images",
    entries=("labels", "data.yaml"),
    box_files="labels/**/*.txt",
    has_masks=True,
)
