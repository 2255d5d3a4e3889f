"""Which boxes go into an export, and the images that they are gathered on."""

import math
from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from coloc_dist.evaluation.results import Result, between, by_path, neighbours

Corners = tuple[int, int, int, int]


@dataclass(frozen=True, slots=True)
class Scene:
    """A still or a frame, with what each of its classes found in it."""

    image: Result
    results: dict[str, Result]

    def boxes(self) -> Iterator[tuple[str, Corners, float]]:
        """Label, corners and score."""
        for label, result in self.results.items():
            yield from ((label, *box) for box in scored_boxes(result))


def scored_boxes(result: Result) -> Iterator[tuple[Corners, float]]:
    for box, score in zip(result.boxes.tolist(), result.scores.tolist(), strict=True):
        x0, y0, x1, y1 = map(round, box)
        yield (x0, y0, max(x1, x0 + 1), max(y1, y0 + 1)), round(score, 6)


def select(results: list[Result], min_score: float, keep: float) -> list[Result]:
    """What passes both filters, of one class. The user's own examples always do."""
    present = [result for result in results if result.present]
    ranked = sorted(present, key=lambda result: -result.scores[0])
    best = {result.row for result in ranked[: math.ceil(round(keep * len(ranked), 9))]}
    kept = {}
    for result in present:
        passes = (result.scores >= min_score) | result.given
        if passes[0] and (result.row in best or result.given):
            kept[result.row] = replace(
                result, boxes=result.boxes[passes], scores=result.scores[passes]
            )
    return list(kept.values())


def interpolated(results: list[Result], damaged: Container[str]) -> list[Result]:
    """With the frames between samples, except in a damaged video, where they may not decode."""
    return [
        result
        for path, samples in by_path(results)
        for result in (samples if path in damaged else _filled(samples))
    ]


def _filled(samples: list[Result]) -> Iterator[Result]:
    """A video's kept samples, and the frames between those that follow each other in a shot."""
    yield samples[0]
    for first, second in pairwise(samples):
        if second.row == first.row + 1 and second.shot == first.shot:
            for frame in range((first.frame or 0) + 1, second.frame or 0):
                yield between(*neighbours([first, second], frame), frame)
        yield second


def gather(classes: dict[str, list[Result]]) -> list[Scene]:
    """One scene for an image under several labels, be it one file or a copy in each class.

    Copies inside a class stay apart, and each has the boxes of every class.
    """
    copies: dict[tuple, dict[str, list[Result]]] = defaultdict(dict)
    for label, results in classes.items():
        for result in results:
            copies[result.fingerprint, result.frame].setdefault(label, []).append(result)
    scenes = []
    for by_label in copies.values():
        label = max(by_label, key=lambda label: len(by_label[label]))
        firsts = {label: results[0] for label, results in by_label.items()}
        scenes += [Scene(result, firsts | {label: result}) for result in by_label[label]]
    return sorted(scenes, key=lambda scene: (scene.image.path, scene.image.frame or 0))
