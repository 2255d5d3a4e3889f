"""Every instance: the probability that each detection is right, and which of them are reported."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from coloc_dist.boxes import Boxes, log_sides
from coloc_dist.model.agreement import Profile, Rows
from coloc_dist.model.calibration import Cues, log_odds, weights
from coloc_dist.nms import crowding, nms

MEASURES = "regression", "likeness", "size"
"""The columns of an agreement."""

EXAMPLE_WEIGHT = 10  # of a box whose image is an example; more ignores the other images
MIN_TEACHING_SCORE = 0.1  # of a box that others are compared with; less lets faint ones decide
CHOICE_WEIGHT = 0.5  # of agreement's log-odds, beside the log prior; more favours typical boxes
TRUST_SCORE = 0.54  # of a class's best boxes, at which it has as likely failed as not
TRUST_SLOPE = 13  # of that log-odds; less also lowers the scores of sound classes
COHERENCES = 0.04, 0.1  # from a mixture of things to one class; higher doubts varied classes
MIXTURE_TRUST = 0.3  # less also hides the good boxes of a mixture
MIN_SCORE = 0.005  # of a further instance; less gives more rows, nearly all wrong
MAX_IOU = 0.5  # between two instances; more reports an object twice


def beliefs(
    detections: Boxes, examples: Sequence[NDArray | None], sizes: NDArray, groups: NDArray
) -> Rows:
    """What `agreement` learns from. The last three arguments have a row for each image.

    An example's own boxes come first among its detections, and the rest are known to be wrong.
    """
    image = detections.image_of
    drawn = np.array([-1 if boxes is None else len(boxes) for boxes in examples])[image]
    is_drawn = detections.places < drawn
    targets = np.where(drawn < 0, detections.score, is_drawn)
    shares = np.where(drawn < 0, 1 / np.bincount(groups)[groups[image]], EXAMPLE_WEIGHT)
    shares *= is_drawn | (detections.score > MIN_TEACHING_SCORE)
    return Rows(log_sides(detections.xyxy, sizes[image]), targets, shares, groups[image])


def support(agreement: NDArray) -> NDArray:
    """What each box's agreement adds to its log prior in the joint choice."""
    cues = dict(zip(MEASURES, agreement.T, strict=True))
    return CHOICE_WEIGHT * log_odds(cues, weights("instances"))


def instance_cues(boxes: Boxes, chosen: NDArray, agreement: NDArray, profile: Profile) -> Cues:
    """The signs that a box is right. Each is clipped to the range that its weight was fitted on."""
    odds, one = logit(boxes.score.clip(1e-6, 1 - 1e-6)), np.ones(len(boxes))
    objects = np.bincount(boxes.image_of, boxes.score)[boxes.image_of]
    return {
        "log_odds": odds,
        "sure_log_odds": odds.clip(0),
        "chosen": np.isin(np.arange(len(boxes)), chosen) * one,
        "objects": np.log(objects.clip(1, np.e**2)),
        "crowding": crowding(boxes.xyxy, boxes.score, boxes.offsets),
        **dict(zip(MEASURES, agreement.T, strict=True)),
        "coherence": profile.coherence.clip(0.2, 0.8) * one,
        "examples": profile.has_examples * one,
        "one": one,
    }


def probabilities(boxes: Boxes, chosen: NDArray, agreement: NDArray, profile: Profile) -> NDArray:
    """That each box overlaps an object by an IoU of over 0.5."""
    cues = instance_cues(boxes, chosen, agreement, profile)
    return profile.trust * expit(log_odds(cues, weights("instances")))


def trust(scores: NDArray, coherence: float) -> float:
    """The probability that a class has not failed.

    One that has failed has many middling boxes, or likely boxes with nothing in common.

    >>> clear, vague = np.array([0.9, 0.8, 0.3, 0.1]), np.full(50, 0.4)
    >>> [round(it, 2) for it in (trust(clear, 0.5), trust(vague, 0.5), trust(clear, 0))]
    [1.0, 0.02, 0.3]
    """
    best = np.average(scores, weights=scores.astype(float) ** 3 + 1e-12)
    is_clear = expit(TRUST_SLOPE * np.log(best / TRUST_SCORE + 1e-9))
    return float(is_clear * np.interp(coherence, COHERENCES, [MIXTURE_TRUST, 1]))


def further_instances(boxes: NDArray, scores: NDArray, chosen: int) -> list[int]:
    """Of one image's boxes, best first, those that repeat neither the chosen nor a better one.

    >>> boxes = np.array([[0, 0, 4, 4], [0, 0, 4, 3], [5, 0, 9, 4], [5, 0, 9, 3]])
    >>> further_instances(boxes, np.array([0.7, 0.8, 0.5, 0.6]), chosen=0)
    [3]
    """
    rows = np.r_[chosen, np.flatnonzero(scores >= MIN_SCORE)]
    return rows[nms(boxes[rows], np.r_[np.inf, scores[rows[1:]]], MAX_IOU)[1:]].tolist()
