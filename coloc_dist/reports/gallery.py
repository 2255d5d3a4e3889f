"""What the report shows of one class, as JSON values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self, TypeVar

import numpy as np

from coloc_dist.annotations.truth import Truth
from coloc_dist.boxes import iou
from coloc_dist.exports.selection import limiting_score, without_unsure
from coloc_dist.reports.thumbnails import thumbnail_name
from coloc_dist.store.results import ImageResult, by_path

T = TypeVar("T")

STRIP = 24
"""Frames in a video's film strip."""
MOST_BOXES = 200_000
"""Drawn for a class: about 4 MB of script. More shows more of a crowded class, and loads slower."""


@dataclass(frozen=True)
class Gallery:
    """A class's pictures, the best-scored first."""

    stills: list[ImageResult]
    outsiders: list[ImageResult]
    strips: list[list[ImageResult]]
    totals: dict[str, int]
    """How many of each the class has, shown or not."""

    @classmethod
    def of(cls, results: list[ImageResult], most: int) -> Self:
        """About `most` pictures, spread evenly over the ranking, with their sure boxes."""
        results = [without_unsure(result) for result in results]
        stills = sorted((r for r in results if r.frame is None), key=lambda r: -r.score)
        videos = [samples for _, samples in by_path(results) if samples[0].frame is not None]
        videos.sort(key=lambda samples: -sum(r.score for r in samples) / len(samples))
        parts: dict[str, list] = {
            "stills": [result for result in stills if result.present],
            "outsiders": [result for result in stills if not result.present],
            "strips": [_spread(samples, STRIP) for samples in videos],
        }
        counts = [len(result.boxes) for result in chain(stills, *parts["strips"])] or [1]
        share = min(most / len(counts), MOST_BOXES / sum(counts))
        shown = {name: _spread(part, math.ceil(share * len(part))) for name, part in parts.items()}
        return cls(**shown, totals={name: len(part) for name, part in parts.items()})

    def files(self) -> list[list[ImageResult]]:
        """What needs a thumbnail, by file."""
        return [*([still] for still in self.stills + self.outsiders), *self.strips]

    def as_json(self, label: str, truth: Truth | None) -> dict[str, Any]:
        def cards(results: list[ImageResult]) -> list[dict[str, Any]]:
            return [_card(result, label, truth) for result in results]

        return {
            "stills": cards(self.stills),
            "outsiders": cards(self.outsiders),
            "strips": [cards(strip) for strip in self.strips],
            "totals": self.totals,
        }


def _spread(values: Sequence[T], count: int) -> list[T]:
    places = np.linspace(0, len(values) - 1, min(count, len(values))).round().astype(int)
    return [values[place] for place in places]


def _card(result: ImageResult, label: str, truth: Truth | None) -> dict[str, Any]:
    box, *further = result.boxes.xyxy.astype(int).tolist()
    card = {
        "path": result.path,
        "frame": result.frame,
        "shot": result.shot,
        "thumbnail": thumbnail_name(result),
        "size": [result.width, result.height],
        "box": box,
        "further": further,
        "score": shown_score(result.score),
        "limit": shown_score(limiting_score(result)),
        "present": result.present,
        "given": result.given,
    }
    image = result.path, result.frame, result.width, result.height
    if truth and (true := truth.boxes(label, *image)) is not None:
        card["truth"] = true.round().astype(int).tolist()
        card["iou"] = round(float(iou(result.boxes.xyxy[:1], true).max(initial=0)), 4)
    return card


def shown_score(score: float) -> float:
    """In thousandths, rounded down, so that the slider keeps what `--min-score` keeps."""
    return math.floor(score * 1000 + 1e-4) / 1000
