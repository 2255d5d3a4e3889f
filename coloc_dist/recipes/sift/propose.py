"""The papers' candidates: objectness windows, described by pyramids of dense SIFT words."""

from dataclasses import replace
from functools import partial

import numpy as np

from coloc_dist.boxes import Boxes
from coloc_dist.recipes.interface import Arrays, Block, Features, Proposal
from coloc_dist.recipes.sift.candidates import candidates
from coloc_dist.recipes.sift.pooling import describe, histograms
from coloc_dist.settings import Settings

MIN_PRIOR = 1e-4  # keeps the cost, -log(prior), finite
EXAMPLE_WEIGHT = 1.0  # how far likeness to the user's examples moves the log of the prior
PRIOR_POWER = 0.25  # in the score: higher sorts misplaced boxes last, lower sorts outliers last
WHOLE_IMAGE = Boxes.of(np.array([[0.0, 0.0, 1.0, 1.0]]), np.ones(1))


def propose(block: Block, class_model: Arrays, settings: Settings) -> Proposal:
    maps = [image["words"] for image in block.load()]
    boxes = Boxes.concatenate(candidates(block, settings))
    features = describe(maps, boxes, settings.words)
    prior, starts = boxes.score, boxes.offsets[:-1]
    if class_model["examples"].any():
        prior = prior * np.exp(EXAMPLE_WEIGHT * (features @ class_model["examples"] - 1))
    prior = prior.clip(MIN_PRIOR, 1)
    likeness = features @ class_model["typical"]
    score = prior**PRIOR_POWER * ((1 + likeness.clip(-1, 1)) / 2) ** 2
    return Proposal(
        replace(boxes, score=score, data={"prior": prior}),
        np.add.reduceat(prior * likeness, starts) / np.add.reduceat(prior, starts),
        Features(features),
        Features(describe(maps, Boxes.concatenate([WHOLE_IMAGE] * len(maps)), settings.words)),
    )


def add_histograms(proposal: Proposal, block: Block, settings: Settings) -> Proposal:
    pool = partial(histograms, [image["words"] for image in block.load()], size=settings.words)
    whole_images = Boxes.concatenate([WHOLE_IMAGE] * len(block))
    return replace(
        proposal,
        box_features=Features(proposal.box_features.vectors, partial(pool, proposal.candidates)),
        image_features=Features(proposal.image_features.vectors, partial(pool, whole_images)),
    )
