"""Which boxes go into an export, and the images that they lie in."""

import math
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import starmap

import numpy as np

from coloc_dist.exports.labelled import LabelledImage
from coloc_dist.exports.samples import File, Sample
from coloc_dist.store.results import SURE, ImageResult, between, nearer_first

ABSENT = 0.2
"""The score under which an absent class is surely so. Higher gives more backgrounds, less clean."""


def limiting_score(result: ImageResult) -> float:
    """The highest `min_score` that keeps an image: above it, an object would lose its box."""
    scores = result.boxes.score
    return float(scores.min(where=scores >= SURE, initial=result.score if result.listed else 1))


def without_unsure(result: ImageResult, min_score: float = SURE) -> ImageResult:
    """Leaves out the boxes, other than of rank 0, that score under both `min_score` and `SURE`."""
    kept = (result.boxes.score >= np.float32(min(min_score, SURE))) | result.given
    kept[0] |= result.listed
    return result if kept.all() else replace(result, boxes=result.boxes[kept])


def with_unsure_present(results: list[ImageResult], min_score: float) -> list[ImageResult]:
    """For `apply`, where `present` only says that a box is sure: a lower `min_score` moves that."""
    if min_score >= SURE:
        return results
    lowest = np.float32(min_score)
    return [
        replace(it, present=True) if not (it.present or it.given) and it.score >= lowest else it
        for it in results
    ]


def best_rows(results: list[ImageResult], keep: float) -> set[int]:
    """The best-scored share of the images that show a class."""
    ranked = sorted((it for it in results if it.present), key=lambda result: -result.score)
    return {result.row for result in ranked[: math.ceil(round(keep * len(ranked), 9))]}


@dataclass(frozen=True)
class Selection:
    best: Mapping[str, Container[int]]
    """The `best_rows` of each exported class. Other classes give no box, and filter no image."""
    min_scores: Mapping[str, float]
    """A class that has none loses no image to it, and keeps its sure instances only."""
    interpolate: bool
    background: bool

    def images(self, files: Iterable[File]) -> tuple[list[LabelledImage], int, int]:
        """The images to export, by path and frame; how many others have no box; and how many are
        filtered out."""
        images: list[LabelledImage] = []
        empty = filtered = 0
        for file in files:
            previous: list[LabelledImage] = []
            for sample in file.samples:
                is_whole = all(it in sample.listed for it in file.labels if it in self.best)
                copies = []
                if self._has_boxes(sample):
                    copies = self._passing(sample) if is_whole else []
                    filtered += not copies
                elif self.background and is_whole and self._is_background(sample):
                    images += _copies(sample, {}, {})
                else:
                    empty += 1
                if self.interpolate and not file.is_damaged:
                    # Unsure boxes go last, since a sure one may be on its way to one of them.
                    for first, second in zip(previous, copies, strict=False):
                        images += map(self._without_unsure, _frames_between(first, second))
                images += map(self._without_unsure, copies)
                previous = copies
        images.sort(key=lambda labelled: (labelled.image.path, labelled.image.frame or 0))
        return images, empty, filtered

    def _has_boxes(self, sample: Sample) -> bool:
        return any(
            copies[0].present for label, copies in sample.listed.items() if label in self.best
        ) or any(len(self._kept(*found).boxes) for found in sample.unlisted.items())

    def _is_background(self, sample: Sample) -> bool:
        """Whether some class was looked for, and every box in the image is most unlikely."""
        absent = [copies[0] for label, copies in sample.listed.items() if label in self.best]
        is_sure = all(it.given or it.boxes.score.max() < np.float32(ABSENT) for it in absent)
        return bool(absent) and is_sure and not sample.unlisted

    def _passing(self, sample: Sample) -> list[LabelledImage]:
        """The copies of an image that pass the filters of every class in it. An example does."""
        shown = {
            label: copies
            for label, copies in sample.listed.items()
            if label in self.best and copies[0].present
        }
        if not any(copies[0].given for copies in shown.values()):
            shown = {
                label: [
                    it for it in copies if it.row in self.best[label] and self._reaches(label, it)
                ]
                for label, copies in shown.items()
            }
            if not all(shown.values()) or not all(starmap(self._reaches, sample.unlisted.items())):
                return []
        return _copies(sample, shown, sample.unlisted)

    def _reaches(self, label: str, result: ImageResult) -> bool:
        # As scores are stored, so that 0.9 passes at 0.9.
        return limiting_score(result) >= float(np.float32(self.min_scores.get(label, 0)))

    def _kept(self, label: str, result: ImageResult) -> ImageResult:
        return without_unsure(result, self.min_scores.get(label, SURE))

    def _without_unsure(self, labelled: LabelledImage) -> LabelledImage:
        kept = {label: self._kept(label, result) for label, result in labelled.results.items()}
        return replace(labelled, results={label: it for label, it in kept.items() if len(it.boxes)})


def _copies(
    sample: Sample, shown: dict[str, list[ImageResult]], unlisted: dict[str, ImageResult]
) -> list[LabelledImage]:
    """One entry for an image under several labels, be it one file or a copy in each class.

    Copies inside a class stay apart, and each has the boxes of every class.
    """
    groups = tuple((label, copies[0].group) for label, copies in sample.listed.items())
    most, images = max((shown or sample.listed).values(), key=len), []
    for index, image in enumerate(most):
        results = {label: copies[index % len(copies)] for label, copies in shown.items()}
        results |= {label: replace(result, path=image.path) for label, result in unlisted.items()}
        images.append(LabelledImage(image, results, groups))
    return images


def _frames_between(first: LabelledImage, second: LabelledImage) -> Iterator[LabelledImage]:
    """None across a cut, or where a class that lists the video comes or goes."""
    before, after = (
        [(label, result.path) for label, result in it.results.items() if result.listed]
        for it in (first, second)
    )
    if before != after or first.image.shot != second.image.shot:
        return
    start, end = first.image.frame or 0, second.image.frame or 0
    for frame in range(start + 1, end):
        near, far, share = nearer_first(first, second, frame - start, end - frame)
        results = {
            label: between(result, far.results.get(label, result), share, frame)
            for label, result in near.results.items()
        }
        yield replace(near, image=replace(near.image, frame=frame), results=results)
