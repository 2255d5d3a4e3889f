"""An exported image, and its boxes as the writers take them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from coloc_dist.annotations.annotation import Annotation
from coloc_dist.masks import Mask, encode, is_empty
from coloc_dist.store.results import ImageResult
from coloc_dist.store.run import Run


@dataclass(frozen=True, slots=True)
class LabelledImage:
    """A still or a frame, with what each class found in it."""

    image: ImageResult
    """Stands for the file that is exported. Its boxes need not be."""
    results: dict[str, ImageResult]
    """By label, the boxes to export. A background has none."""
    groups: tuple[tuple[str, int], ...] = ()
    """Its `group` in each class that lists it."""

    @property
    def masks(self) -> list[str | None]:
        """One for each box; None where it has none, or an empty one."""
        masks = (mask for result in self.results.values() for mask in result.boxes.data["mask"])
        return [mask if mask and not is_empty(mask) else None for mask in masks]

    def annotation(self, path: str, with_masks: bool = False) -> Annotation:
        """Under a path of the export, with corners in whole pixels."""
        boxes: list[tuple[str, list[float]]] = []
        scores = []
        for label, result in self.results.items():
            for box in result.boxes.xyxy.tolist():
                x0, y0, x1, y1 = map(round, box)
                boxes.append((label, [x0, y0, max(x1, x0 + 1), max(y1, y0 + 1)]))
            scores += [round(score, 6) for score in result.boxes.score.tolist()]
        size = self.image.width, self.image.height
        # Trainers want a mask for every box or for none, so a box without one is filled.
        pairs = zip(boxes, self.masks, strict=True) if with_masks else ()
        masks = [mask or _filled(box, *size) for (_, box), mask in pairs]
        frame, listed = self.image.frame, self.image.listed
        return Annotation(path, boxes, size, frame, scores=scores, masks=masks, listed=listed)


def _filled(box: list[float], width: int, height: int) -> str:
    x0, y0, x1, y1 = map(int, box)
    return encode(Mask(np.ones((y1 - y0, x1 - x0), bool), x0, y0), width, height)


def with_own_paths(images: Iterable[LabelledImage], run: Run) -> list[Annotation]:
    """One for each class and path, in the order of the run's table, and then the backgrounds."""
    rows, backgrounds = {}, []
    for labelled in images:
        for label, result in labelled.results.items():
            key = label, not result.listed, result.path, result.frame or 0
            rows[key] = LabelledImage(result, {label: result})
        if not labelled.results:
            backgrounds.append(labelled)
    # With no fingerprint, `locate` follows arrays into a moved run, and leaves a URL as it is.
    return [
        row.annotation(run.locate(row.image.path, ""))
        for row in [*map(rows.__getitem__, sorted(rows)), *backgrounds]
    ]
