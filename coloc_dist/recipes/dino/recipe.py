"""The `dino` recipe: boxes from a self-supervised ViT's tokens and links."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coloc_dist.boxes import area
from coloc_dist.recipes.dino import generic
from coloc_dist.recipes.dino.backbone import Backbone
from coloc_dist.recipes.dino.candidates import rate, shortlist
from coloc_dist.recipes.dino.direction import learn_direction
from coloc_dist.recipes.dino.search import search, search_window, window_around
from coloc_dist.recipes.dino.view import STORED, View, describe
from coloc_dist.recipes.interface import Arrays, Block, Candidates, Features, Proposal, Stored
from coloc_dist.settings import Settings
from coloc_dist.workers import Workers

LAYOUT = 1  # of the stored arrays; raise it when `describe` changes
PEAKS = 3  # patches whose response is an image's evidence: few, so that small objects count
STILL = 0.1  # weight of a patch that does not move in front of a fixed camera


@dataclass(frozen=True)
class Dino:
    settings: Settings

    @property
    def side(self) -> int:
        return 2 * 14 * round(self.settings.patches**0.5)  # enough for a 4:1 panorama

    @property
    def stored(self) -> dict[str, Stored]:
        return STORED

    @property
    def extraction_settings(self) -> dict[str, Any]:
        backbone = Backbone(self.settings).identity
        return {"backbone": backbone, "patches": self.settings.patches, "layout": LAYOUT}

    def prepare(self) -> None:
        Backbone(self.settings).prepare()

    def extract(self, images: Iterable[NDArray]) -> Iterator[Arrays]:
        return self._describe(images, self.settings.patches)

    def learn(self, blocks: Sequence[Block], workers: Workers) -> Arrays:
        return learn_direction(blocks, generic.load(), self.settings.noise, workers)

    def propose(self, block: Block, learned: Arrays) -> Proposal:
        stored = block.load()
        found, evidence, summaries, windows = [], [], [], {}
        for image, (view, motion) in enumerate(zip(map(View, stored), block.motion(), strict=True)):
            responses = view.respond(learned["directions"], learned["origin"])
            focus = (
                np.ones_like(view.attention) if motion is None else STILL + view.resampled(motion)
            )
            found.append(search(view, learned, focus / focus.max()))
            evidence.append(np.sort(responses[0])[-PEAKS:].mean())
            summaries.append(view.attention @ view.tokens)
            window = window_around(found[-1].best, view)
            if area(window) < self.settings.zoom_area and block.given[image] is None:
                windows[image] = window
        for image, view in zip(windows, self._zoom(block, windows), strict=True):
            found[image] = search_window(found[image], windows[image], view, learned)

        rows = [
            shortlist(own, self.settings.candidates)
            if given is None
            else rate(own, given, View(arrays))
            for own, given, arrays in zip(found, block.given, stored, strict=True)
        ]
        boxes, prior, score, instance, layouts = map(np.concatenate, zip(*rows, strict=True))
        counts = np.array([len(row.boxes) for row in rows])
        return Proposal(
            Candidates(counts, boxes, prior, score, instance, np.array(evidence)),
            partial(_features, layouts),
            partial(
                _features, np.array(summaries) / np.linalg.norm(summaries, axis=1, keepdims=True)
            ),
        )

    def _zoom(self, block: Block, windows: dict[int, NDArray]) -> Iterator[View]:
        if not windows:
            return iter(())
        images = block.read(list(windows), 2 * self.side)
        crops = map(_crop, images, windows.values())
        return map(View, self._describe(crops, self.settings.zoom_patches))

    def _describe(self, images: Iterable[NDArray], patches: int) -> Iterator[Arrays]:
        waiting: deque[NDArray] = deque()  # the backbone may read ahead, on another thread

        def noted() -> Iterator[NDArray]:
            for image in images:
                waiting.append(image)
                yield image

        for encoded in Backbone(self.settings).encode(noted(), patches):
            yield describe(encoded, waiting.popleft())


def _crop(pixels: NDArray, window: NDArray) -> NDArray:
    height, width = pixels.shape[:2]
    x0, y0, x1, y1 = np.rint(window * [width, height, width, height]).astype(int).tolist()
    x0, y0 = min(x0, width - 1), min(y0, height - 1)
    return pixels[y0 : max(y1, y0 + 1), x0 : max(x1, x0 + 1)].copy()


def _features(vectors: NDArray) -> Features:
    return Features(vectors.astype(np.float32))
