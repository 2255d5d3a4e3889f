"""Label Studio's own JSON. Its CSV holds the same regions, and `table` reads that."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from coloc_dist.annotations.annotation import Annotation, beside, corners


def read(path: str, tasks: Any) -> Iterator[Annotation]:
    if not isinstance(tasks, list):
        return
    for task in tasks:
        if not isinstance(task, dict) or "data" not in task:
            continue
        done = [work for work in task.get("annotations", []) if not work.get("was_cancelled")]
        if done:
            regions = [result["value"] for result in done[-1]["result"]]
            yield read_regions(path, task["data"]["image"], regions)


def read_regions(path: str, url: str, regions: list[dict[str, Any]]) -> Annotation:
    """One image's rectangles, which are in percent of its size."""
    boxes = [
        (label, corners(region[key] for key in ("x", "y", "width", "height")))
        for region in regions
        for label in region.get("rectanglelabels", [])
    ]
    name = beside(path, unquote(url).rpartition("?d=")[2])
    return Annotation(name, boxes, (100, 100), unread=len(boxes) < len(regions))
