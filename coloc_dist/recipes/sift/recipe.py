"""The papers' recipe: objectness candidates, described by pyramids of dense SIFT words."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coloc_dist.recipes.interface import Arrays, Block, Candidates, Features, Proposal, Stored
from coloc_dist.recipes.sift.cues import Cues, shrink
from coloc_dist.recipes.sift.descriptors import dense_sift
from coloc_dist.recipes.sift.fitted import fitted
from coloc_dist.recipes.sift.objectness import suppress
from coloc_dist.recipes.sift.pooling import pyramids
from coloc_dist.recipes.sift.priors import agreement, moving_boxes
from coloc_dist.settings import Settings
from coloc_dist.workers import Workers

SALIENCY_SIDE = 32
LEAST_PRIOR = 1e-3
WHOLE = np.array([[0.0, 0.0, 1.0, 1.0]])


@dataclass(frozen=True)
class Sift:
    settings: Settings

    @property
    def side(self) -> int:
        return self.settings.sift_side

    @property
    def stored(self) -> dict[str, Stored]:
        return STORED

    @property
    def extraction_settings(self) -> dict[str, Any]:
        return {"side": self.side, "step": self.settings.sift_step, "fitted": fitted().digest}

    def prepare(self) -> None:
        fitted()

    def extract(self, images: Iterable[NDArray]) -> Iterator[Arrays]:
        for image in images:
            image = shrink(image, self.side)
            words = fitted().codebook.quantise(dense_sift(image, self.settings.sift_step))
            cues = Cues.of(image)
            boxes, scores = fitted().objectness.candidates(cues)
            saliency = shrink(cues.saliency, SALIENCY_SIDE)
            yield {
                "words": words.ravel(),
                "saliency": np.rint(255 * saliency).astype(np.uint8).ravel(),
                "widths": np.array([words.shape[1], saliency.shape[1]], np.uint16),
                "windows": np.column_stack([boxes, scores]).astype(np.float32),
            }

    def learn(self, blocks: Sequence[Block], workers: Workers) -> Arrays:
        return {}

    def propose(self, block: Block, learned: Arrays) -> Proposal:
        images = block.load()
        found = list(map(self._candidates, images, block.motion(), block.given))
        boxes = [boxes for boxes, _ in found]
        prior = np.concatenate([prior for _, prior in found]).clip(LEAST_PRIOR, 1)
        candidates = Candidates(
            counts=np.array([len(own) for own in boxes]),
            boxes=np.concatenate(boxes),
            prior=prior,
            score=prior,
            instance=np.zeros(len(prior), bool),
            evidence=np.zeros(len(images)),
        )
        maps = [image["words"].reshape(-1, image["widths"][0]) for image in images]
        describe = partial(_features, self.settings.words, maps)
        return Proposal(
            candidates, partial(describe, boxes), partial(describe, [WHOLE] * len(maps))
        )

    def _candidates(
        self, image: Arrays, motion: NDArray | None, given: NDArray | None
    ) -> tuple[NDArray, NDArray]:
        boxes, prior = np.split(image["windows"].astype(float), [4], axis=1)
        prior = prior.ravel()
        count = self.settings.candidates
        if motion is not None and motion.any():
            motion = motion / motion.max()
            if given is not None:
                return given, agreement(motion, given)
            boxes = np.vstack([moving_boxes(motion), boxes])
            prior = agreement(motion, boxes)
            kept = suppress(boxes, prior)[:count]
            kept = kept[prior[kept] >= 0.5 * prior.max()]
            return boxes[kept], prior[kept]
        if given is not None or self.settings.box_prior == "saliency":
            boxes = boxes[:count] if given is None else given
            return boxes, agreement(image["saliency"].reshape(-1, image["widths"][1]) / 255, boxes)
        return boxes[:count], prior[:count]


STORED = {
    "words": Stored(np.uint16, "the visual word at each grid point, row after row"),
    "saliency": Stored(np.uint8, "a small saliency map, row after row"),
    "widths": Stored(np.uint16, "the length of a row of `words`, and of `saliency`"),
    "windows": Stored(np.float32, "`(boxes, 5)`: a box and its objectness, best first"),
}


@cache
def _vocabulary(size: int) -> tuple[NDArray, NDArray]:
    merged = fitted().codebook.merged(size)
    topics = np.zeros((size, fitted().topics.shape[1]), np.float32)
    np.add.at(topics, merged, fitted().topics)
    return merged.astype(np.uint16), topics


def _features(size: int, maps: list[NDArray], boxes: list[NDArray]) -> Features:
    merged, topics = _vocabulary(size)
    cells = np.concatenate([pyramids(merged[m], b, size) for m, b in zip(maps, boxes, strict=True)])
    vectors = (np.sqrt(cells).reshape(-1, size) @ topics).reshape(len(cells), -1)
    cells /= cells.shape[1]
    return Features(vectors, cells.reshape(len(cells), -1))
