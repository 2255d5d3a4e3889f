"""What an export wrote, and what it left out."""

from dataclasses import dataclass
from pathlib import Path

from coloc_dist.annotations.matching import some_of


@dataclass(frozen=True)
class Exported:
    path: Path
    images: int
    boxes: int
    unlisted: int
    """Of the boxes, those in images that are listed under other classes only."""
    masks: int
    """Of the boxes, those with a mask of their own."""
    backgrounds: int
    """Of the images, those written as empty."""
    classes: int
    validation: int | None
    """Images held out; None in a format without a split."""
    dropped: int
    """Images left out because they show none of the classes."""
    filtered: int
    """Images under `min_score` or outside `keep`, in any of their classes."""
    missing: list[str]
    """Finished classes with no box in the export."""
    unfinished: dict[str, str]
    """The state of each class that is not among the export's classes."""

    def __str__(self) -> str:
        lines = [
            f"Wrote {self.path}: {self.boxes:,} boxes, {self.images:,} images, "
            f"{self.classes:,} classes."
        ]
        if self.unlisted:
            lines += [f"Boxes found in other classes' images: {self.unlisted:,}."]
        if self.masks:
            lines += [f"Masks: {self.masks:,}."]
            if filled := self.boxes - self.masks:
                lines[-1] += f" Boxes without one, written as filled rectangles: {filled:,}."
        if self.backgrounds:
            lines += [f"Backgrounds, written as empty images: {self.backgrounds:,}."]
        if self.validation is not None:
            lines += [f"Train: {self.images - self.validation:,}. Validation: {self.validation:,}."]
        if self.dropped or self.filtered:
            lines += [f"Left out: {self.dropped:,} without the object, {self.filtered:,} by score."]
        if self.missing:
            lines += [f"Classes with no box: {len(self.missing):,}, such as {self.missing[0]!r}."]
        if self.unfinished:
            named = [f"{label!r} ({state})" for label, state in self.unfinished.items()]
            lines += [
                f"Unfinished classes, left out: {some_of(named, str)}. Their "
                "objects have no box, even in an image that is exported for another class."
            ]
        return "\n".join(lines)
