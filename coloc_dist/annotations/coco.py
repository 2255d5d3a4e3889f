"""COCO's JSON."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from coloc_dist.annotations.annotation import Annotation, Dataset, Writer, beside, corners, number
from coloc_dist.masks import decode

PICTURES = "{stem}-images"
_SIGNATURE = rb'{"info": {"description": "Model-labelled by coloc_dist"}'


def read(path: str, content: Any) -> Iterator[Annotation]:
    # COCO's caption files lie beside those with boxes, and have no categories.
    if not (isinstance(content, dict) and content.keys() >= {"images", "categories"}):
        return
    labels = {str(kind["id"]): str(kind["name"] or kind["id"]) for kind in content["categories"]}
    images = {
        str(image["id"]): Annotation(
            beside(path, image["file_name"]),
            size=(number(image.get("width") or 0), number(image.get("height") or 0)),
        )
        for image in content["images"]
    }
    if len(images) < len(content["images"]):
        raise ValueError("two images have the same id")
    for thing in content.get("annotations", []):
        image, category = str(thing["image_id"]), str(thing["category_id"])
        if image not in images or category not in labels:
            raise KeyError(f"category {category}" if image in images else f"image {image}")
        if number(thing.get("iscrowd") or 0):
            images[image] = replace(images[image], unread=True)
        else:
            images[image].boxes.append((labels[category], corners(thing["bbox"])))
    yield from images.values()


def write(file: Path, dataset: Dataset) -> list[str]:
    folder = PICTURES.format(stem=file.stem)
    categories = {label: code for code, label in enumerate(dataset.labels, 1)}
    images = []
    things: list[dict[str, Any]] = []
    for image_id, image in enumerate(dataset.images, 1):
        name, (width, height) = f"{folder}/{image.path}", image.size
        images.append({"id": image_id, "file_name": name, "width": width, "height": height})
        for index, (label, (x0, y0, x1, y1)) in enumerate(image.boxes):
            thing = {
                "id": len(things) + 1,
                "image_id": image_id,
                "category_id": categories[label],
                "bbox": [x0, y0, x1 - x0, y1 - y0],
                "area": (x1 - x0) * (y1 - y0),
                "iscrowd": 0,
                "segmentation": [],
                "score": image.scores[index],
            }
            if image.masks:
                thing["segmentation"] = {"size": [height, width], "counts": image.masks[index]}
                thing["area"] = int(decode(image.masks[index], int(height)).pixels.sum())
            things.append(thing)
    content = {
        "info": {"description": "Model-labelled by coloc_dist"},
        "licenses": [],
        "categories": [{"id": code, "name": label} for label, code in categories.items()],
        "images": images,
        "annotations": things,
    }
    file.write_text(json.dumps(content), "utf-8")
    return [image.path for image in dataset.images]


WRITER = Writer("coco", write, _SIGNATURE, PICTURES, has_masks=True)
