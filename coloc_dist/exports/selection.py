"""Which boxes go into an export, and the images that they lie in."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from coloc_dist.annotations.annotation import Annotation
from coloc_dist.store.results import ImageResult, between, by_path, neighbours

SURE = 0.5
"""The score from which a further instance is more likely an object than not."""


@dataclass(frozen=True, slots=True)
class LabelledImage:
    """A still or a frame, with what each of its classes found in it."""

    image: ImageResult
    """The one among `results` whose file is exported."""
    results: dict[str, ImageResult]

    def annotation(self, path: str) -> Annotation:
        """Under a path of the export, with corners in whole pixels."""
        boxes: list[tuple[str, list[float]]] = []
        scores = []
        for label, result in self.results.items():
            for box in result.boxes.xyxy.tolist():
                x0, y0, x1, y1 = map(round, box)
                boxes.append((label, [x0, y0, max(x1, x0 + 1), max(y1, y0 + 1)]))
            scores += [round(score, 6) for score in result.boxes.score.tolist()]
        size = self.image.width, self.image.height
        return Annotation(path, boxes, size, self.image.frame, scores=scores)


def limiting_score(result: ImageResult) -> float:
    """The highest `min_score` that keeps an image: above it, an object would lose its box."""
    scores = result.boxes.score
    return float(scores.min(where=scores >= SURE, initial=result.score))


def without_unsure(result: ImageResult, min_score: float = SURE) -> ImageResult:
    """Leaves out the further instances that score under both `min_score` and `SURE`."""
    kept = (result.boxes.score >= np.float32(min(min_score, SURE))) | result.given
    kept[0] = True
    return result if kept.all() else replace(result, boxes=result.boxes[kept])


def filter_results(
    classes: dict[str, list[ImageResult]],
    skipped: dict[str, set[str]],
    min_scores: Mapping[str, float],
    keep: float,
    interpolate: bool,
) -> dict[str, list[ImageResult]]:
    """By class, the images that pass both filters in every class that they show.

    A class that is not in `min_scores` loses no image to it, and keeps its sure instances only.
    """
    examples = {_image(r) for rows in classes.values() for r in rows if r.given and r.present}
    damaged = set().union(*skipped.values())  # their other frames may not decode
    kept: dict[str, list[ImageResult]] = {label: [] for label in classes}
    for label, rows in classes.items():
        for path, samples in by_path(_passing(rows, min_scores.get(label, 0), keep, examples)):
            # Unsure boxes go last, since a sure one may be on its way to one of them.
            frames = _filled(samples) if interpolate and path not in damaged else samples
            kept[label] += [without_unsure(it, min_scores.get(label, SURE)) for it in frames]

    # Each file's samples under each of its labels. A class that skipped the file has none.
    listed: dict[str, dict[str, list[ImageResult]]] = defaultdict(dict)
    fingerprints = {}
    for label, rows in classes.items():
        for path, samples in by_path(rows):
            fingerprints[path] = samples[0].fingerprint
            listed[fingerprints[path]][label] = samples
    for label, paths in skipped.items():
        for path in paths & fingerprints.keys():
            listed[fingerprints[path]].setdefault(label, [])
    boxed = {(label, *_image(result)) for label, rows in kept.items() for result in rows}

    def is_complete(result: ImageResult) -> bool:
        return all(
            (label, *_image(result)) in boxed or _is_absent(samples, result.frame or 0)
            for label, samples in listed[result.fingerprint].items()
        )

    return {label: [*filter(is_complete, rows)] for label, rows in kept.items()}


def _image(result: ImageResult) -> tuple[str, int | None]:
    return result.fingerprint, result.frame


def _passing(
    rows: list[ImageResult], min_score: float, keep: float, examples: Container
) -> list[ImageResult]:
    """What passes both filters, of one class. An image with an example of any class does."""
    present = [result for result in rows if result.present]
    ranked = sorted(present, key=lambda result: -result.score)
    best = {result.row for result in ranked[: math.ceil(round(keep * len(ranked), 9))]}
    lowest = float(np.float32(min_score))  # as scores are stored, so that 0.9 passes at 0.9
    return [
        result
        for result in present
        if (result.row in best and limiting_score(result) >= lowest) or _image(result) in examples
    ]


def _is_absent(samples: list[ImageResult], frame: int) -> bool:
    """Whether the run finds no object in a frame, or else in the samples on both sides of it."""
    at = bisect_left(samples, frame, key=lambda sample: sample.frame or 0)
    is_sample = at < len(samples) and (samples[at].frame or 0) == frame
    around = samples[at if is_sample else max(at - 1, 0) : at + 1]
    return bool(around) and not any(sample.present for sample in around)


def _filled(samples: list[ImageResult]) -> Iterator[ImageResult]:
    """A video's kept samples, and the frames between those that follow each other in a shot."""
    yield samples[0]
    for first, second in pairwise(samples):
        if second.row == first.row + 1 and second.shot == first.shot:
            for frame in range((first.frame or 0) + 1, second.frame or 0):
                yield between(*neighbours([first, second], frame), frame)
        yield second


def merge_classes(classes: dict[str, list[ImageResult]]) -> list[LabelledImage]:
    """One entry for an image under several labels, be it one file or a copy in each class.

    Copies inside a class stay apart, and each has the boxes of every class.
    """
    copies: dict[tuple, dict[str, list[ImageResult]]] = defaultdict(dict)
    for label, results in classes.items():
        for result in results:
            copies[_image(result)].setdefault(label, []).append(result)
    images = []
    for by_label in copies.values():
        label = max(by_label, key=lambda label: len(by_label[label]))
        firsts = {label: results[0] for label, results in by_label.items()}
        images += [LabelledImage(result, firsts | {label: result}) for result in by_label[label]]
    return sorted(images, key=lambda labelled: (labelled.image.path, labelled.image.frame or 0))
