"""The `dino` recipe: boxes from a self-supervised ViT's tokens and links."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from coloc_dist.boxes import Boxes, area, offsets_of
from coloc_dist.recipes.dino import generic
from coloc_dist.recipes.dino.backbone import Backbone
from coloc_dist.recipes.dino.backbone.patches import PATCH
from coloc_dist.recipes.dino.candidates import rate, shortlist
from coloc_dist.recipes.dino.direction import learn_direction
from coloc_dist.recipes.dino.moments import moments, whitened
from coloc_dist.recipes.dino.search import motion_focus, search, search_window, window_around
from coloc_dist.recipes.dino.view import STORED, View, describe
from coloc_dist.recipes.interface import Arrays, Block, Features, Proposal, Stored, Zoom
from coloc_dist.settings import Settings
from coloc_dist.workers import Workers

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

    def prepare(self) -> None:
        Backbone(self.settings).prepare()

    def extract(self, pixels: NDArray) -> Arrays:
        return self._describe(pixels, self.settings.patches)

    def extract_window(self, pixels: NDArray) -> Arrays:
        return self._describe(pixels, self.settings.zoom_patches)

    def learn(self, blocks: Sequence[Block], workers: Workers) -> Arrays:
        return learn_direction(blocks, generic.load(), self.settings.noise, workers)

    def propose(self, block: Block, learned: Arrays, zoom: Zoom) -> Proposal:
        found, evidence, summaries, windows = [], [], [], {}
        for image, (arrays, motion) in enumerate(zip(block.load(), block.motion(), strict=True)):
            view = View(arrays)
            found.append(search(view, learned, motion_focus(view, motion)))
            evidence.append(_evidence(view, learned))
            summaries.append(_summary(view))
            window = window_around(found[-1].best, view)
            if area(window) < self.settings.zoom_area and block.given[image] is None:
                windows[image] = window
        for image, view in zip(windows, map(View, zoom(windows)), strict=True):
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
        offsets = offsets_of([len(row.boxes) for row in rows])
        return Proposal(
            Boxes(boxes, score, offsets, {"prior": prior, "instance": instance}),
            np.array(evidence),
            Features(whitened(described)),
            Features(np.array(summaries)),
        )

    def add_histograms(self, proposal: Proposal, block: Block) -> Proposal:
        return proposal

    def _describe(self, pixels: NDArray, patches: int) -> Arrays:
        [encoded] = Backbone(self.settings).encode([pixels], patches)
        return describe(encoded, pixels)


def _evidence(view: View, learned: Arrays) -> float:
    narrow, _ = view.respond(learned["directions"], learned["origin"])
    return np.sort(narrow)[-PEAKS:].mean()


def _summary(view: View) -> NDArray:
    salient = view.attention @ view.tokens
    return salient / np.linalg.norm(salient)
