"""The boxes that a caller brings: examples, or candidates of their own."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from coloc_dist.api.inputs import UNNAMED, Inputs, Path
from coloc_dist.errors import ColocError, Unreadable
from coloc_dist.io import Item, decode, fingerprint, list_items, public, split
from coloc_dist.io.images import decode_image
from coloc_dist.io.storage import absolute, hash_of
from coloc_dist.store.examples import Example

if TYPE_CHECKING:
    from coloc_dist.annotations import Truth

BoxesInOrder: TypeAlias = Sequence[ArrayLike | None]
GivenBoxes: TypeAlias = "Path | Truth | BoxesInOrder | Mapping[str, BoxesInOrder]"

NO_MATCH = "None of the given boxes is on an input of this run. Check their file names and labels."


@dataclass(frozen=True)
class UserBoxes:
    """By label, for the classes that have some."""

    examples: dict[str, list[Example]] = field(default_factory=lambda: defaultdict(list))
    candidates: dict[str, "Truth"] = field(default_factory=dict)
    unused: list[str] = field(default_factory=list)
    """The annotated images that gave no example, each with the reason."""


def read_user_boxes(
    examples: "GivenBoxes | Sequence[Path] | None", candidates: "GivenBoxes | None", inputs: Inputs
) -> UserBoxes:
    found = UserBoxes()
    paths = isinstance(examples, list | tuple) and all(map(source_of, examples))
    each: Any = examples if paths else [] if examples is None else [examples]
    if not each and candidates is None:
        return found
    items = {
        source.label: {public(item.path): item for item in list_items(source)}
        for source in inputs.classes
    }
    for given in each:
        _add_examples(found, _truth(given, inputs).match(items), items, inputs, source_of(given))
    if candidates is not None:
        truth = _truth(candidates, inputs).match(items)
        covered = [it for it in items if any(truth.covers(it, path) for path in items[it])]
        if not covered:
            raise ColocError(NO_MATCH)
        found.candidates.update({label: truth.of(label) for label in covered})
    return found


def source_of(boxes: object) -> str:
    """The path that boxes are read from; empty if they are in memory."""
    return public(absolute(boxes)) if isinstance(boxes, str | os.PathLike) else ""


def _add_examples(
    found: UserBoxes,
    truth: "Truth",
    items: Mapping[str, Mapping[str, Item]],
    inputs: Inputs,
    source: str,
) -> None:
    assert truth.matches
    if not any(truth.matches.images.values()):
        raise ColocError(NO_MATCH)
    used, reasons = set(), dict[int, str]()
    for label, matched in truth.matches.images.items():
        said = {path: frames for path in matched if (frames := truth.statements(label, path))}
        empty = {path for path, frames in said.items() if not any(frames.values())}
        if len(empty) > len(items[label]) / 2:
            # A labelling tool also exports the images that nobody has looked at.
            why = f"it has no box, like most of {label!r}, so it is taken as not yet annotated"
            reasons |= {matched[path]: why for path in empty}
            said = {path: frames for path, frames in said.items() if path not in empty}
        for path, frames in said.items():
            own = list(_read(truth, label, items[label][path], inputs, frames, source))
            found.examples[label] += [it for it in own if isinstance(it, Example)]
            found.unused.extend(f"{path}: {it}" for it in own if isinstance(it, str))
            used.add(matched[path])
        for image in matched.values():
            reasons.setdefault(image, f"it has no box of its class, {label!r}")
    why = "it names no input of this run, or several"
    unused = (image for image in range(len(truth.paths)) if image not in used)
    found.unused.extend(f"{truth.paths[image]}: {reasons.get(image, why)}" for image in unused)


def _read(
    truth: "Truth",
    label: str,
    item: Item,
    inputs: Inputs,
    boxed: Mapping[int | None, bool],
    source: str,
) -> Iterator[Example | str]:
    """For each annotated frame of one file, its example or why there is none."""
    path = public(item.path)
    try:
        if item.path in inputs.arrays:  # it may not have been saved yet
            data = inputs.array_file(item.path)
            content, first = hash_of([data]), decode_image(data, side=32)
        else:
            content = fingerprint(item)
            first = next(decode(split(item, frame_step=2**31, size=1)[0], side=32))
    except Unreadable as error:
        yield str(error)
        return
    size = first.width, first.height
    if first.frame is None:
        boxed = {None: any(boxed.values())}
    for frame, has_boxes in boxed.items():
        boxes = truth.boxes(label, path, frame, *size) if has_boxes else np.empty((0, 4))
        if has_boxes and frame is None and first.frame is not None:
            yield "a box on a video needs a frame number"
        elif boxes is None:
            yield "its boxes were drawn on a frame, or before the photo's rotation"
        elif has_boxes and not (inside := (boxes[:, :2] < boxes[:, 2:]).all(axis=1)).any():
            yield "its boxes lie outside the image"
        else:
            fractions = (boxes[inside] / (size * 2)).tolist() if has_boxes else []
            yield Example(path, content, frame, fractions, source)


def _truth(boxes: Any, inputs: Inputs) -> "Truth":
    from coloc_dist.annotations import Truth, read_truth

    if isinstance(boxes, Truth):
        return boxes
    if source_of(boxes):
        return read_truth(boxes)
    return _in_order(boxes if isinstance(boxes, Mapping) else {UNNAMED: boxes}, inputs.listed)


def _in_order(boxes: Mapping[str, BoxesInOrder], listed: Mapping[str, list[str]]) -> "Truth":
    from coloc_dist.annotations.truth import NO_CLASS, NO_FRAME, ROW, Truth

    images: dict[str, int] = {}
    rows = []
    for code, (label, entries) in enumerate(boxes.items()):
        if len(entries) != len(listed.get(label, ())):
            raise ColocError(
                f"The boxes of {label!r} need a list of as many images. Give None for an image "
                "without boxes."
            )
        for path, entry in zip(listed.get(label, ()), entries, strict=True):
            for box in () if entry is None else _checked(entry):
                codes = (code, NO_CLASS) if box.any() else (NO_CLASS, code)
                image = images.setdefault(public(path), len(images))
                rows.append((image, NO_FRAME, *codes, box, 0))
    return Truth(list(images), [""] * len(images), list(boxes), np.array(rows, ROW))


def _checked(entry: ArrayLike) -> np.ndarray:
    """An image's boxes. One box of zeros stands for none, as in a table."""
    boxes = np.atleast_2d(np.asarray(entry, float))
    for box in boxes if boxes.size else ():
        if len(box) != 4 or not (box[:2] < box[2:]).all():
            raise ColocError(f"A box is x0, y0, x1, y1 in pixels, and {box} is not one.")
    return boxes if boxes.size else np.zeros((1, 4))
