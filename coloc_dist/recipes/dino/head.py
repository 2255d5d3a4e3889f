"""The generic box head, which `jobs.box_head` trains: a box and a score for each patch."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from coloc_dist.boxes import Boxes
from coloc_dist.recipes.dino.backbone import cpu
from coloc_dist.recipes.dino.probes import responses
from coloc_dist.recipes.dino.tokens import PatchFeatures

SHIPPED = Path(__file__).with_name("head.onnx")
INPUTS = ["tokens", "affinity", "attention", "colours", "maps"]


def predict(features: PatchFeatures, probes: NDArray) -> Boxes:
    """For each patch, the box of the class's object that it lies on, in fractions of the view.

    `score` says how well that box fits, and `data["presence"]` whether the patch is on the class
    at all. An object too small to box has a low score, but is still present.
    """
    inputs = features.head_inputs(responses(features.tokens, probes))
    boxes, logits = _session().run(["boxes", "logits"], dict(zip(INPUTS, inputs, strict=True)))
    score, presence = expit(logits.T)
    return Boxes.of((boxes / np.tile(features.grid[::-1], 2)).clip(0, 1), score, presence=presence)


@cache
def _session() -> Any:
    return cpu.session(SHIPPED.read_bytes(), optimise=True)
