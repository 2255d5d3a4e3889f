"""The `dino` recipe: boxes from a self-supervised ViT's tokens and links."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from coloc_dist.boxes import area
from coloc_dist.recipes.dino import generic
from coloc_dist.recipes.dino.backbone import Backbone
from coloc_dist.recipes.dino.backbone.patches import PATCH
from coloc_dist.recipes.dino.candidates import rate, shortlist
from coloc_dist.recipes.dino.direction import learn_direction
from coloc_dist.recipes.dino.moments import moments, whitened
from coloc_dist.recipes.dino.search import motion_focus, search, search_window, window_around
from coloc_dist.recipes.dino.view import STORED, View, describe
from coloc_dist.recipes.interface import Arrays, Block, Candidates, Features, Proposal, Stored
from coloc_dist.settings import Settings
from coloc_dist.workers import Workers

LAYOUT = 1  # of the stored arrays; raise it when `describe` changes
PEAKS = 3  # patches whose response is an image's evidence: few, so that small objects count


@dataclass(frozen=True)
class Dino:
    settings: Settings

    @property
    def side(self) -> int:
        return 2 * PATCH * round(self.settings.patches**0.5)  # enough for a 4:1 panorama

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
        found, evidence, summaries, windows = [], [], [], {}
        for image, (arrays, motion) in enumerate(zip(block.load(), block.motion(), strict=True)):
            view = View(arrays)
            found.append(search(view, learned, motion_focus(view, motion)))
            evidence.append(_evidence(view, learned))
            summaries.append(_summary(view))
            window = window_around(found[-1].best, view)
            if area(window) < self.settings.zoom_area and block.given[image] is None:
                windows[image] = window
        for image, view in zip(windows, self._zoom(block, windows), strict=True):
            found[image] = search_window(found[image], windows[image], view, learned)

        most = self.settings.candidates
        rows = [
            shortlist(own, most)
            if given is None
            else rate(own, given, moments(View(arrays), learned, given))
            for own, given, arrays in zip(found, block.given, block.load(), strict=True)
        ]
        boxes, prior, score, instance, described = map(np.concatenate, zip(*rows, strict=True))
        score = score * learned["trust"]
        counts = np.array([len(row.boxes) for row in rows])
        candidates = Candidates(counts, boxes, prior, score, instance, np.array(evidence))
        return Proposal(
            candidates, partial(_features, whitened(described)), partial(_features, summaries)
        )

    def _zoom(self, block: Block, windows: dict[int, NDArray]) -> Iterator[View]:
        if not windows:
            return iter(())
        images = block.read(list(windows), 2 * self.side)
        crops = map(_crop, images, windows.values())
        return map(View, self._describe(crops, self.settings.zoom_patches))

    def _describe(self, images: Iterable[NDArray], patches: int) -> Iterator[Arrays]:
        backbone = Backbone(self.settings)
        for image in images:
            [encoded] = backbone.encode([image], patches)
            yield describe(encoded, image)


def _evidence(view: View, learned: Arrays) -> float:
    narrow, _ = view.respond(learned["directions"], learned["origin"])
    return np.sort(narrow)[-PEAKS:].mean()


def _summary(view: View) -> NDArray:
    salient = view.attention @ view.tokens
    return salient / np.linalg.norm(salient)


def _crop(pixels: NDArray, window: NDArray) -> NDArray:
    height, width = pixels.shape[:2]
    x0, y0, x1, y1 = np.rint(window * [width, height, width, height]).astype(int).tolist()
    x0, y0 = min(x0, width - 1), min(y0, height - 1)
    return pixels[y0 : max(y1, y0 + 1), x0 : max(x1, x0 + 1)].copy()


def _features(vectors: ArrayLike) -> Features:
    return Features(np.asarray(vectors, np.float32))
