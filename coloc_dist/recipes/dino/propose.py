"""Each image's boxes: all that the search finds, of which the best enter the joint choice."""

import numpy as np
from numpy.typing import NDArray

from coloc_dist.boxes import Boxes, area, iou
from coloc_dist.recipes.dino import constants as const
from coloc_dist.recipes.dino.box_features import appearances, box_features, layouts
from coloc_dist.recipes.dino.class_model import ClassModel
from coloc_dist.recipes.dino.probes import responses
from coloc_dist.recipes.dino.search import search_one
from coloc_dist.recipes.dino.tokens import PatchFeatures, mover_likeness
from coloc_dist.recipes.interface import Arrays, Block, Features, Proposal
from coloc_dist.settings import Settings


def propose(block: Block, class_model: Arrays, settings: Settings) -> Proposal:
    model = ClassModel.read(class_model)
    searched = search_one(block, range(len(block)), model, settings)
    candidates, detections, shapes, looks, evidence, embeddings = [], [], [], [], [], []
    for i, (found, arrays, motion) in enumerate(
        zip(searched, block.load(), block.motion(), strict=True)
    ):
        features, given = PatchFeatures(arrays), block.given[i]
        heatmap = responses(features.tokens, model.probes)[:, 0]
        evidence.append(np.sort(heatmap)[-const.EVIDENCE_PATCHES :].mean())
        salient = features.mean_token(features.attention)
        embeddings.append(salient / np.linalg.norm(salient))
        if given is None:
            prior = _priors(found, features, heatmap, motion)
            order = np.argsort(-prior, kind="stable")
            boxes, prior = found[order], prior[order[: settings.candidates]]
        else:
            boxes = _rated(given, found, features)
            prior = _priors(boxes, features, heatmap, motion)
            if block.examples[i] is not None:
                wrong = found[iou(found.xyxy, given).max(axis=1) < const.NMS_IOU]
                boxes = Boxes.concatenate([boxes, wrong])
        first = boxes[: len(prior)]
        candidates.append(Boxes.of(first.xyxy, first.score, prior=prior))
        detections.append(Boxes.of(boxes.xyxy, boxes.score))
        shapes.append(layouts(first.data["features"]))
        looks.append(appearances(boxes.data["features"]))
    return Proposal(
        Boxes.concatenate(candidates),
        np.array(evidence),
        Features(np.concatenate(shapes)),
        Features(np.array(embeddings)),
        Boxes.concatenate(detections),
        np.concatenate(looks),
    )


def _priors(
    boxes: Boxes, features: PatchFeatures, heatmap: NDArray, motion: NDArray | None
) -> NDArray:
    """Relative to the image's best. What moves is favoured, as far as it looks like the class."""
    prior = boxes.score * area(boxes.xyxy) ** const.AREA_POWER + 1e-9
    moving = features.moving(motion)
    if trust := float(moving.max()):
        focus = (const.STATIC_WEIGHT + moving / trust) / (const.STATIC_WEIGHT + 1)
        trust *= mover_likeness(heatmap, focus)
        coverage = features.coverage(boxes.xyxy) + 1e-9
        prior = prior * (coverage @ focus / coverage.sum(axis=1)) ** (2 * trust)
    return prior / prior.max()


def _rated(given: NDArray, found: Boxes, features: PatchFeatures) -> Boxes:
    """The user's boxes, scored by the found boxes that they overlap."""
    overlaps = iou(given, found.xyxy)
    score, own = (overlaps**2 * found.score).max(axis=1), box_features(features, given)
    # A box takes the features of its match, which may have been seen at a better resolution.
    has_match = overlaps.max(axis=1) > const.VOTE_IOU
    own[has_match] = found.data["features"][overlaps[has_match].argmax(axis=1)]
    return Boxes.of(given, score, features=own)
