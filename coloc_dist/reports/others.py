"""The sure boxes of every class in the images that the report shows."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from coloc_dist.exports.selection import without_unsure
from coloc_dist.store.results import ImageResult


class OtherBox(NamedTuple):
    score: float
    label: str
    box: tuple[int, ...]


class Others:
    def __init__(
        self, shown: Iterable[ImageResult], classes: Iterable[tuple[str, list[ImageResult]]]
    ) -> None:
        """`classes` gives labels with their results, listed or not. One is held at a time."""
        wanted = {(image.fingerprint, image.frame) for image in shown}
        # Sets, since a class may hold several copies of a file.
        self._boxes: dict[tuple, set[OtherBox]] = defaultdict(set)
        for label, results in classes:
            for result in results:
                if result.present and (image := (result.fingerprint, result.frame)) in wanted:
                    boxes = without_unsure(result).boxes
                    pairs = zip(boxes.score.tolist(), boxes.xyxy.astype(int).tolist(), strict=True)
                    self._boxes[image].update(OtherBox(s, label, tuple(box)) for s, box in pairs)

    def beside(self, label: str, image: ImageResult) -> list[OtherBox]:
        """Those of the other classes in an image, the best-scored first."""
        boxes = self._boxes.get((image.fingerprint, image.frame), ())
        return sorted((box for box in boxes if box.label != label), reverse=True)
