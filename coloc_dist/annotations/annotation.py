"""What every format is read into."""

import math
import posixpath
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from coloc_dist.errors import ColocError
from coloc_dist.io import public

FRACTIONS = (1.0, 1.0)
"""The size of the canvas for coordinates that are shares of the image."""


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


def beside(file: str, name: str) -> str:
    """The path that an annotation file means by `name`."""
    folder = public(file).rpartition("/")[0]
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
    return ColocError(
        f"Cannot read the annotations in {public(where)}: {cause}. Correct or remove it."
    )
