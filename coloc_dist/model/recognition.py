"""The probability that a box is right, in an image that is not known to hold its class.

It starts from the odds that the box would have in one of the class's own images, and adds how
far the box looks like this class rather than like the others.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from coloc_dist.boxes import Boxes, log_sides, offsets_of
from coloc_dist.model.agreement import Profile
from coloc_dist.model.calibration import Cues, log_odds, weights
from coloc_dist.model.instances import instance_cues

NEIGHBOURS = 20  # classes that one is told from; more make each direction noisier
RIDGE = 0.05  # on their mean appearances; less tells closer classes apart, by fainter signs
UNKNOWN_IDENTITY = 0.75  # of every box of a class that has no profile: that of a usual object


def stack(learned: Sequence[Mapping[str, NDArray]]) -> dict[str, NDArray]:
    """Many classes' profiles, a row each, and the direction that tells each from its neighbours.

    That is the ridge regression that gives 1 for the class's mean appearance and 0 for theirs.
    """
    columns = map(np.stack, zip(*map(Profile.read, learned), strict=True))
    stacked = dict(zip(Profile._fields, columns, strict=True))
    means, directions = stacked["mean_appearance"], []
    for number, mean in enumerate(means):
        distances = np.linalg.norm(means - mean, axis=1)
        distances[number] = -1
        near = means[np.argsort(distances, kind="stable")[:NEIGHBOURS]]
        directions.append(np.linalg.inv(near @ near.T + RIDGE * np.eye(len(near)))[0] @ near)
    return stacked | {"identity": np.array(directions, np.float32)}


def recognition_cues(
    found: Boxes, sizes: NDArray, stacked: Mapping[str, NDArray], is_unlabelled: bool
) -> Cues:
    """`found` has, image after image and class after class, each class's boxes with the best first.

    `sizes` are those of the images.
    """
    classes, looks = found.data["label"], found.data["appearance"]
    sides = log_sides(found.xyxy, sizes[found.image_of])
    names = "listed_log_odds", "identity", "objects"
    odds, identity, objects = columns = np.zeros((len(names), len(found)))
    for number in np.unique(classes):
        own = np.flatnonzero(classes == number)
        profile = Profile(*(stacked[name][number] for name in Profile._fields))
        offsets = offsets_of(np.unique(found.image_of[own], return_counts=True)[1])
        boxes = Boxes(found.xyxy[own], found.score[own], offsets)
        agreement = profile.agreement(looks[own], sides[own])
        cues = instance_cues(boxes, offsets[:-1], agreement, profile)
        odds[own], objects[own] = log_odds(cues, weights("instances")), cues["objects"]
        direction = stacked["identity"][number]
        identity[own] = looks[own] @ direction if direction.any() else UNKNOWN_IDENTITY
    identity.clip(-0.2, 1, out=identity)
    one = np.ones(len(found))
    return dict(zip(names, columns, strict=True), unlabelled=is_unlabelled * one, one=one)


def recognise(
    found: Boxes, sizes: NDArray, stacked: Mapping[str, NDArray], is_unlabelled: bool
) -> NDArray:
    cues = recognition_cues(found, sizes, stacked, is_unlabelled)
    return stacked["trust"][found.data["label"]] * expit(log_odds(cues, weights("recognition")))
