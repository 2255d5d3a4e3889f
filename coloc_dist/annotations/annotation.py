"""What every format is read into and written from, and the parsing that readers share."""

import math
import posixpath
from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from coloc_dist.errors import ColocError
from coloc_dist.io import public

FRACTIONS = (1.0, 1.0)
"""The size of the canvas for coordinates that are shares of the image."""
NO_BOX = [0.0, 0.0, 0.0, 0.0]
"""In place of corners, it says that the image lacks this label."""
ANY_LABEL = ""
"""The label of boxes that name no class, such as those of a plain mask."""


@dataclass(frozen=True)
class Annotation:
    """Boxes in one image or frame. With none, it says that the image shows nothing."""

    path: str
    boxes: list[tuple[str, list[float]]] = field(default_factory=list)
    """A label and two opposite corners each."""
    size: tuple[float, float] = (0.0, 0.0)
    """Of the canvas that the boxes were drawn on; 0 where unknown."""
    frame: int | None = None
    alias: str = ""
    """A second guess at the image's path."""
    unread: bool = False
    """Whether it also holds shapes that are not boxes, so that having no box says nothing."""
    scores: Sequence[float] = ()
    """One for each box, in an export."""
    masks: Sequence[str] = ()
    """One for each box, in an export with masks: COCO's run lengths, none of them empty."""
    listed: bool = True
    """In an export with the boxes of one class each, whether the image is listed under it."""


@dataclass(frozen=True)
class Dataset:
    """What an export gives to a writer. Corners are whole pixels."""

    labels: list[str]
    images: list[Annotation]
    """Each has its picture's new file name for a path, and the boxes of all classes. For a writer
    without `pictures`, each has the original path, and the boxes of one class by rank.
    A background has no boxes."""
    validation: Set[int]
    """The indices of the images that are held out."""

    def side(self, index: int) -> str:
        return "val" if index in self.validation else "train"


Reader = Callable[[Iterable[tuple[str, bytes]]], Iterable[Annotation]]
"""Takes the path and content of each file that has one of the format's suffixes."""


@dataclass(frozen=True)
class Writer:
    name: str
    """As `--format` takes it."""
    write: Callable[[Path, Dataset], list[str]]
    """Writes the boxes to a file or into a folder. Returns each image's path in `pictures`."""
    signature: bytes
    """A pattern for the start of a file of boxes, by which an earlier export is recognised."""
    pictures: str = ""
    """The folder that the export fills with pictures, if any. `{stem}` is that of the file."""
    entries: tuple[str, ...] = ()
    """What else is written into the folder. A format with none is one file, and has no split."""
    box_files: str = ""
    """A glob for the files of boxes in the folder."""
    has_masks: bool = False


def beside(file: str, name: str) -> str:
    """The path that an annotation file means by `name`."""
    folder = file.rpartition("/")[0]
    return posixpath.normpath(posixpath.join(folder, public(name.strip().replace("\\", "/"))))


def number(value: Any) -> float:
    """A finite number, written with a decimal point or a decimal comma."""
    try:
        result = float(value.replace(",", ".") if isinstance(value, str) else value)
    except (TypeError, ValueError):
        result = math.nan
    if not math.isfinite(result):
        raise ValueError(f"{'' if value is None else value!r:.40} is not a number")
    return result


def frame_number(text: str) -> int:
    frame = number(text)
    if not frame.is_integer() or not 0 <= frame < 2**31:
        raise ValueError(f"{text!r} is not a frame's number, counted from 0")
    return int(frame)


def corners(values: Iterable[Any]) -> list[float]:
    """The corners of a box given as left, top, width and height."""
    x, y, width, height = map(number, values)
    return [x, y, x + width, y + height]


def malformed(where: str, error: Exception) -> ColocError:
    cause = f"{error.args[0]} is missing" if isinstance(error, KeyError) else error
    return ColocError(f"Cannot read the annotations in {where}: {cause}. Correct or remove it.")
