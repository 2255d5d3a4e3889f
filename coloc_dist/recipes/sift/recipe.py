"""The papers' recipe: objectness candidates, described by pyramids of dense SIFT words."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from coloc_dist.boxes import Boxes, offsets_of
from coloc_dist.recipes.interface import Arrays, Block, Features, Proposal, Stored, Zoom
from coloc_dist.recipes.sift.candidates import candidates
from coloc_dist.recipes.sift.cues import Cues, shrink, to_lab
from coloc_dist.recipes.sift.descriptors import dense_sift
from coloc_dist.recipes.sift.fitted import fitted, vocabulary
from coloc_dist.recipes.sift.objectness import suppress
from coloc_dist.recipes.sift.pooling import pyramids, unit, vectors
from coloc_dist.recipes.sift.priors import regions
from coloc_dist.recipes.sift.saliency import enclosure
from coloc_dist.settings import Settings
from coloc_dist.workers import Workers

THUMBNAIL = 48  # pixels; up to here an image is too small for the cues, and saliency alone serves
SALIENCY_SIDE = 32  # of the stored map: a sharper saliency prior against disk
LEAST_PRIOR = 1e-4  # keeps the cost, -log(prior), finite
TYPICAL = 3  # best boxes of each image that say what the class looks like; more is vaguer
EXAMPLE_TRUST = 1.0  # how far likeness to the user's examples moves the log of the prior
PRIOR_IN_SCORE = 0.25  # a power: higher sorts misplaced boxes last, lower sorts outsiders last
WHOLE = np.array([[0.0, 0.0, 1.0, 1.0]])

STORED = {
    "words": Stored(np.uint16, "`(rows, columns)`: the visual word at each point of the grid"),
    "saliency": Stored(np.uint8, "`(height, width)`: a small saliency map"),
    "windows": Stored(np.float32, "`(boxes, 5)`: a box and its objectness, best first"),
}


@dataclass(frozen=True)
class Sift:
    settings: Settings

    @property
    def side(self) -> int:
        return self.settings.sift_side

    @property
    def stored(self) -> dict[str, Stored]:
        return STORED

    def prepare(self) -> None:
        fitted()

    def extract(self, pixels: NDArray) -> Arrays:
        image = shrink(pixels, self.side)
        boxes, scores, saliency = _objects(image)
        words = fitted().codebook.quantise(dense_sift(image, self.settings.sift_step))
        return {
            "words": words.astype(np.uint16),
            "saliency": np.rint(255 * shrink(saliency, SALIENCY_SIDE)).astype(np.uint8),
            "windows": np.column_stack([boxes, scores]).astype(np.float32),
        }

    extract_window = extract

    def learn(self, blocks: Sequence[Block], workers: Workers) -> Arrays:
        """The direction of the class's likeliest boxes, and that of its examples or else zero."""
        typical, examples = unit(np.sum(workers.map(self._sum_vectors, blocks), axis=0))
        return {"typical": typical, "examples": examples}

    def propose(self, block: Block, learned: Arrays, zoom: Zoom) -> Proposal:
        maps, boxes, priors = self._candidates(block)
        offsets = offsets_of([len(own) for own in boxes])
        starts = offsets[:-1]
        described = self._describe(maps, boxes)

        prior = np.concatenate(priors)
        if learned["examples"].any():
            prior = prior * np.exp(EXAMPLE_TRUST * (described @ learned["examples"] - 1))
        prior = prior.clip(LEAST_PRIOR, 1)
        likeness = described @ learned["typical"]
        score = prior**PRIOR_IN_SCORE * ((1 + likeness.clip(-1, 1)) / 2) ** 2
        instance = np.zeros(len(prior), bool)  # a runner-up off the chosen box is mostly clutter
        evidence = np.add.reduceat(prior * likeness, starts) / np.add.reduceat(prior, starts)
        return Proposal(
            Boxes(np.concatenate(boxes), score, offsets, {"prior": prior, "instance": instance}),
            evidence,
            Features(described),
            Features(self._describe(maps, [WHOLE] * len(maps))),
        )

    def add_histograms(self, proposal: Proposal, block: Block) -> Proposal:
        count = partial(self._histograms, [image["words"] for image in block.load()])
        boxes = np.split(proposal.candidates.xyxy, proposal.candidates.offsets[1:-1])
        whole = [WHOLE] * len(block)
        return replace(
            proposal,
            box_features=Features(proposal.box_features.vectors, partial(count, boxes)),
            image_features=Features(proposal.image_features.vectors, partial(count, whole)),
        )

    def _candidates(self, block: Block) -> tuple[list[NDArray], list[NDArray], list[NDArray]]:
        """Each image's word map, boxes and priors."""
        images = block.load()
        find = partial(candidates, settings=self.settings)
        boxes, priors = zip(*map(find, images, block.motion(), block.given), strict=True)
        return [image["words"] for image in images], list(boxes), list(priors)

    def _sum_vectors(self, block: Block) -> NDArray:
        """`(2, d)`: over the block's likeliest boxes, and over those that are examples."""
        maps, boxes, priors = self._candidates(block)
        orders = (np.argsort(-prior, kind="stable")[:TYPICAL] for prior in priors)
        best = [own[order] for own, order in zip(boxes, orders, strict=True)]
        weights = np.array([block.weights, [true is not None for true in block.examples]])
        counts = [len(own) for own in best]
        return np.repeat(weights / counts, counts, axis=1) @ self._describe(maps, best)

    def _describe(self, maps: list[NDArray], boxes: list[NDArray]) -> NDArray:
        _, topics = vocabulary(self.settings.words)
        x0, y0, x1, y1 = np.concatenate(boxes).T
        frames = np.repeat([words.shape[1] / len(words) for words in maps], list(map(len, boxes)))
        aspects = frames * (x1 - x0 + 1e-9) / (y1 - y0 + 1e-9)
        return vectors(self._histograms(maps, boxes), aspects, topics)

    def _histograms(self, maps: list[NDArray], boxes: list[NDArray]) -> NDArray:
        merged, topics = vocabulary(self.settings.words)
        counted = pyramids([merged.take(words) for words in maps], boxes, len(topics))
        return counted.reshape(len(counted), -1)


def _objects(image: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """An image's boxes and their objectness, best first, and its saliency map."""
    if max(image.shape[:2]) > THUMBNAIL:
        cues = Cues.of(image)
        return *fitted().objectness.candidates(cues), cues.saliency
    saliency = enclosure(to_lab(image))
    boxes, shares = regions(saliency)
    kept = suppress(boxes, shares)
    return boxes[kept], shares[kept], saliency
