"""JSON: COCO, and Label Studio's own."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

from coloc_dist.annotations.annotation import (
    Annotation,
    beside,
    corners,
    malformed,
    number,
)


def read(files: Iterable[tuple[str, bytes]]) -> Iterator[Annotation]:
    for path, data in files:
        try:
            content = json.loads(data, object_hook=_without_outline)
            if isinstance(content, list):
                yield from _label_studio(path, content)
            # COCO's caption files lie beside those with boxes, and have no categories.
            elif isinstance(content, dict) and content.keys() >= {"images", "categories"}:
                yield from _coco(path, content)
        except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
            raise malformed(path, error) from None


def _without_outline(record: dict[str, Any]) -> dict[str, Any]:
    record.pop("segmentation", None)  # most of a COCO file's memory
    return record


def _coco(path: str, content: dict[str, Any]) -> Iterator[Annotation]:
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


def _label_studio(path: str, tasks: list[Any]) -> Iterator[Annotation]:
    for task in tasks:
        if not isinstance(task, dict) or "data" not in task:
            continue
        done = [work for work in task.get("annotations", []) if not work.get("was_cancelled")]
        if done:
            regions = [result["value"] for result in done[-1]["result"]]
            yield studio_regions(path, task["data"]["image"], regions)


def studio_regions(path: str, url: str, regions: list[dict[str, Any]]) -> Annotation:
    """Label Studio's rectangles, which are in percent of the image."""
    boxes = [
        (label, corners(region[key] for key in ("x", "y", "width", "height")))
        for region in regions
        for label in region.get("rectanglelabels", [])
    ]
    name = beside(path, unquote(url).rpartition("?d=")[2])
    return Annotation(name, boxes, (100, 100), unread=len(boxes) < len(regions))
