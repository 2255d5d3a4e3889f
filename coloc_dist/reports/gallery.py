"""What the report shows of one class, as JSON values."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self, TypeVar

import numpy as np

from coloc_dist.annotations.truth import Truth
from coloc_dist.exports.selection import without_unsure
from coloc_dist.reports.cards import MASK_POINTS, card
from coloc_dist.reports.others import Others
from coloc_dist.store.results import ImageResult, by_path

T = TypeVar("T")

STRIP = 24
"""Frames in a video's film strip."""
MOST_BOXES = 200_000
"""Drawn for a class: about 4 MB of script. More shows more of a crowded class, and loads slower."""
MASK_WEIGHT = MASK_POINTS // 4
"""A mask takes about as much script as this many boxes."""
NEAR_MISSES = 24
"""The absent images of a class that an `apply` run shows. Most of its images may be absent."""


@dataclass(frozen=True)
class Gallery:
    """A class's pictures, the best-scored first."""

    stills: list[ImageResult]
    outsiders: list[ImageResult]
    strips: list[list[ImageResult]]
    elsewhere: list[ImageResult]
    """What was found of the class in other classes' images."""
    totals: dict[str, int]
    """How many of each the class has, shown or not."""

    @classmethod
    def of(
        cls, results: list[ImageResult], elsewhere: list[ImageResult], most: int, is_applied: bool
    ) -> Self:
        """About `most` pictures, spread evenly over the ranking, with their sure boxes."""
        absent = _best_first(it for it in results if not it.present) if is_applied else []
        results = [without_unsure(it) for it in results if it.present or not is_applied]
        stills = _best_first(result for result in results if result.frame is None)
        videos = [samples for _, samples in by_path(results) if samples[0].frame is not None]
        videos.sort(key=lambda samples: -sum(r.score for r in samples) / len(samples))
        parts: dict[str, list] = {
            "stills": [result for result in stills if result.present],
            "outsiders": [result for result in stills if not result.present],
            "strips": [_spread(samples, STRIP) for samples in videos],
            "elsewhere": _best_first(elsewhere),
        }
        totals = {name: len(part) for name, part in parts.items()}
        if is_applied:
            parts["outsiders"] = [without_unsure(result) for result in absent[:NEAR_MISSES]]
            totals["outsiders"] = len(absent)
        weights = [_weight(result) for result in cls(**parts, totals=totals).pictures()] or [1]
        share = min(most / len(weights), MOST_BOXES / sum(weights))
        shown = {name: _spread(part, math.ceil(share * len(part))) for name, part in parts.items()}
        if is_applied:
            shown["outsiders"] = parts["outsiders"][: len(shown["outsiders"])]
        return cls(**shown, totals=totals)

    def pictures(self) -> list[ImageResult]:
        return list(chain(self.stills, self.outsiders, self.elsewhere, *self.strips))

    def as_json(self, label: str, truth: Truth | None, others: Others) -> dict[str, Any]:
        # Other classes' boxes may take as much room again.
        most = MOST_BOXES // max(len(self.pictures()), 1)

        def cards(results: list[ImageResult]) -> list[dict[str, Any]]:
            return [card(it, label, truth, others.beside(label, it)[:most]) for it in results]

        return {
            "stills": cards(self.stills),
            "outsiders": cards(self.outsiders),
            "strips": [cards(strip) for strip in self.strips],
            "elsewhere": cards(self.elsewhere),
            "totals": self.totals,
        }


def _best_first(results: Iterable[ImageResult]) -> list[ImageResult]:
    return sorted(results, key=lambda result: -result.score)


def _weight(result: ImageResult) -> int:
    return len(result.boxes) + MASK_WEIGHT * int(np.count_nonzero(result.boxes.data["mask"]))


def _spread(values: Sequence[T], count: int) -> list[T]:
    places = np.linspace(0, len(values) - 1, min(count, len(values))).round().astype(int)
    return [values[place] for place in places]
