"""The per-image statistics that `fit` reduces. Each function runs on a worker, over one block."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import binary_dilation

from coloc_dist.recipes.dino import background
from coloc_dist.recipes.dino import constants as const
from coloc_dist.recipes.dino.tokens import PatchFeatures, mover_likeness
from coloc_dist.recipes.interface import Arrays, Block

Row = TypeVar("Row", "MotionStats", "InitialMeans", "ObjectStats")
Column = Any  # one image's value or, after `stack`, an array of every image's


class LocationPrior(NamedTuple):
    allowed: NDArray  # (patches,), peaking at 1: an example's boxes, what moves, or everywhere
    weight: NDArray  # (patches,), positive: how much a patch counts, if it is on the object


class TrainingImage(NamedTuple):
    arrays: Arrays  # as stored, since unpacked tokens are four times larger
    without_motion: LocationPrior
    with_motion: LocationPrior
    motion_trust: float  # in [0, 1]: the most weight that `with_motion` may have
    person_mask: NDArray  # (patches,) bool
    is_example: bool

    def priors(self, trust: float) -> list[tuple[float, LocationPrior]]:
        """Those that count at some trust in motion, each after its share."""
        both = (1 - trust, self.without_motion), (trust, self.with_motion)
        return [(share, prior) for share, prior in both if share > 0]


class PseudoLabels(NamedTuple):
    mask: NDArray  # (patches,), in [0, 1]: on the object
    weights: NDArray  # (patches,), summing to 1 over the object
    peak: float  # the image's highest response


class MotionStats(NamedTuple):
    trust: Column
    is_example: Column
    moving_share: Column  # of an example's boxes


class InitialMeans(NamedTuple):
    salient: Column  # the mean token of the salient patches
    context: Column  # and of their surroundings


class ObjectStats(NamedTuple):
    mean: Column  # token
    peak: Column  # response
    person_share: Column  # of the object
    shows_people: Column  # in [0, 1], anywhere in the image


def stack(blocks: Sequence[list[Row]]) -> Row:
    """The rows of all blocks as one, whose fields have a leading axis of images."""
    rows = [row for block in blocks for row in block]
    return type(rows[0])(*map(np.array, zip(*rows, strict=True)))


def motion_stats(block: Block) -> list[MotionStats]:
    rows = []
    for image, (boxes, motion) in enumerate(zip(block.examples, block.motion(), strict=True)):
        trust, moving_share = 0.0 if motion is None else float(motion.max()), 0.0
        if trust and boxes is not None:
            features = PatchFeatures(block.load()[image])
            inside = features.coverage(boxes).max(axis=0)
            moving_share = inside @ features.moving(motion) / (trust * inside.sum() + 1e-9)
        rows.append(MotionStats(trust, boxes is not None, moving_share))
    return rows


def prepare(block: Block, groups: int, motion_scale: float) -> list[TrainingImage]:
    """`groups` counts the class's videos and distinct photos. `motion_scale` multiplies trust."""
    generic, images = background.load(), []
    power = const.ATTENTION_POWER + const.SINGLE_GROUP_ATTENTION_POWER / groups
    for arrays, boxes, motion in zip(block.load(), block.examples, block.motion(), strict=True):
        features = PatchFeatures(arrays)
        people = (features.tokens - generic.mean) @ generic.person_direction > const.PERSON_LEVEL
        moving = features.moving(motion)
        if boxes is None:
            prior = _location_prior(features, np.ones(len(people)), power)
            trust = min(motion_scale * float(moving.max()), 1)
        else:  # an example's boxes override attention and motion
            prior, trust = _location_prior(features, features.coverage(boxes).max(axis=0), 0), 0.0
        with_motion = _location_prior(features, moving, const.ATTENTION_POWER)
        images.append(TrainingImage(arrays, prior, with_motion, trust, people, boxes is not None))
    return images


def _location_prior(features: PatchFeatures, mask: NDArray, power: float) -> LocationPrior:
    allowed = (mask / max(mask.max(), 1e-9) + const.EPS_WEIGHT).astype(np.float32)
    allowed /= allowed.max()
    attention = features.attention / features.attention.max()
    return LocationPrior(allowed, allowed * attention**power)


def initial_means(images: Sequence[TrainingImage]) -> list[InitialMeans]:
    """The context is what does not move, or else the less salient patches of the border."""
    rows = []
    for image in images:
        features = PatchFeatures(image.arrays)
        attention, border = features.attention, np.ones(features.grid, bool)
        border[1:-1, 1:-1] = False
        emphasis = 1 if image.is_example else attention**const.INITIAL_ATTENTION_POWER
        means = np.zeros((2, features.tokens.shape[1]), np.float32)
        for share, prior in image.priors(image.motion_trust):
            salient = prior.weight * emphasis
            context = attention * (prior.allowed < const.MIN_ALLOWED)
            if image.is_example or not context.any():
                context = border.ravel() * (attention <= np.median(attention)) + const.EPS_WEIGHT
            means += share * np.stack([features.mean_token(salient), features.mean_token(context)])
        rows.append(InitialMeans(*means))
    return rows


def distractor_scatter(images: Sequence[TrainingImage]) -> NDArray:
    """The scatter, about the generic mean, of the salient patches clear of examples' boxes."""
    origin = background.load().mean
    scatter = np.zeros((len(origin), len(origin)), np.float32)
    for image in images:
        if image.is_example:
            features = PatchFeatures(image.arrays)
            inside = image.without_motion.allowed > const.DISTRACTOR_COVERAGE
            outside = ~binary_dilation(inside.reshape(features.grid)).ravel()
            attention = features.attention[outside]
            weights = attention / (attention.sum() + const.DISTRACTOR_ATTENTION)
            rows = (features.tokens[outside] - origin) * np.sqrt(weights)[:, None]
            scatter += rows.T @ rows
    return scatter


def find_object(
    images: Sequence[TrainingImage], directions: NDArray, no_people: bool
) -> list[ObjectStats]:
    """In each image, with that image's own direction."""
    rows = []
    for image, direction in zip(images, directions, strict=True):
        features = PatchFeatures(image.arrays)
        _, weights, peak = _pseudo_labels(image, features, direction, no_people)
        mean, person_share = features.mean_token(weights), weights @ image.person_mask
        shows_people = min(image.person_mask.mean() / const.PERSON_AREA, 1)
        rows.append(ObjectStats(mean, peak, person_share, shows_people))
    return rows


def background_scatter(
    images: Sequence[TrainingImage], directions: NDArray, shares: NDArray, no_people: bool
) -> tuple[NDArray, float]:
    """Of the tokens off the object, about the generic mean; and their total weight."""
    origin = background.load().mean
    scatter, total = np.zeros((len(origin), len(origin)), np.float32), 0.0
    for image, direction, share in zip(images, directions, shares.tolist(), strict=True):
        features = PatchFeatures(image.arrays)
        weights = share * (1 - _pseudo_labels(image, features, direction, no_people).mask)
        rows = (features.tokens[weights > 0] - origin) * np.sqrt(weights[weights > 0])[:, None]
        scatter, total = scatter + rows.T @ rows, total + float(weights.sum())
    return scatter, total


def _pseudo_labels(
    image: TrainingImage, features: PatchFeatures, direction: NDArray, no_people: bool
) -> PseudoLabels:
    heatmap = features.tokens @ direction - background.load().mean @ direction
    level = const.EXAMPLE_LEVEL if image.is_example else const.OBJECT_LEVEL
    mask, weights = np.zeros((2, len(heatmap)), np.float32)
    trust = image.motion_trust * mover_likeness(heatmap, image.with_motion.allowed)
    for share, prior in image.priors(trust):
        peak = heatmap[prior.allowed > const.PEAK_ALLOWED].max()  # it can be negative
        on = (heatmap >= min(level * peak, peak)) & (prior.allowed > const.MIN_ALLOWED)
        if no_people and (on & ~image.person_mask).any():
            on &= ~image.person_mask
        mask += share * on
        weights += share * on * prior.weight / (on @ prior.weight)
    return PseudoLabels(mask, weights, heatmap.max())
