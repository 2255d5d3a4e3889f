"""Each image's candidates: the boxes that the search finds, with priors, scores and features."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from coloc_dist.boxes import Boxes, area, iou
from coloc_dist.nms import nms
from coloc_dist.recipes.dino import constants as const
from coloc_dist.recipes.dino.layout_features import layout_features, whitened
from coloc_dist.recipes.dino.search import raw_prior, search, search_window, zoom_window
from coloc_dist.recipes.dino.tokens import PatchFeatures
from coloc_dist.recipes.interface import Arrays, Block, Features, Proposal
from coloc_dist.settings import Settings


def propose(block: Block, class_model: Arrays, settings: Settings) -> Proposal:
    found, evidence, embeddings, windows = [], [], [], {}
    for image, (arrays, motion) in enumerate(zip(block.load(), block.motion(), strict=True)):
        features = PatchFeatures(arrays)
        found.append(search(features, class_model, motion))
        part, _ = features.heatmaps(class_model["directions"], class_model["origin"])
        evidence.append(np.sort(part)[-const.EVIDENCE_PATCHES :].mean())
        salient = features.attention @ features.tokens
        embeddings.append(salient / np.linalg.norm(salient))
        window = zoom_window(found[-1], features.grid)
        if area(window) < settings.zoom_area and block.given[image] is None:
            windows[image] = window
    zoomed = block.zoom({i: it[None] for i, it in windows.items()}, settings.zoom_patches)
    for image, features in zip(windows, map(PatchFeatures, zoomed), strict=True):
        found[image] = search_window(found[image], windows[image], features, class_model)

    candidates, layouts = [], []
    for own, given, arrays in zip(found, block.given, block.load(), strict=True):
        if given is None:
            kept = own[nms(own.xyxy, _prior(own.xyxy, own), const.NMS_IOU)[: settings.candidates]]
            xyxy, layout = kept.xyxy, kept.data["layout"]
        else:
            xyxy, layout = given, layout_features(PatchFeatures(arrays), class_model, given)
        candidates.append(_rate(xyxy, own, class_model["trust"]))
        layouts.append(layout)
    box_features = Features(whitened(np.concatenate(layouts)))
    image_features = Features(np.array(embeddings))
    return Proposal(Boxes.concatenate(candidates), np.array(evidence), box_features, image_features)


def _prior(xyxy: NDArray, found: Boxes) -> NDArray:
    """Each found box votes for the boxes that nearly coincide with it."""
    votes = raw_prior(found)
    support = iou(xyxy, found.xyxy) ** const.SUPPORT_POWER @ (votes / votes.max()) + 1e-9
    return support / support.max()


def _rate(xyxy: NDArray, found: Boxes, class_coherence: NDArray) -> Boxes:
    """Score any boxes, the user's too, by the found boxes that they overlap."""
    overlap = iou(xyxy, found.xyxy)
    size, strength = (found.data[name][overlap.argmax(axis=1)] for name in ("size", "strength"))
    objectness = expit(const.MATCH_SLOPE * (overlap - const.MATCH_IOU)) @ found.score
    cues = np.log(objectness + const.OBJECTNESS_FLOOR), strength, np.log(size)
    score = expit(np.dot(const.SCORE_WEIGHTS, cues) + const.SCORE_OFFSET)
    instance = score > const.MIN_INSTANCE_SCORE
    return Boxes.of(xyxy, score * class_coherence, prior=_prior(xyxy, found), instance=instance)
