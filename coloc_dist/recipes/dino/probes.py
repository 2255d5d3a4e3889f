"""Linear probes: what boxes teach about a class, as six linear functions of a token.

They are a whitened LDA, a logistic regression for "in a box", and ridge regressions for where in
its box a patch lies: x, y, x² and y² from the middle. The box head reads their responses.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve
from scipy.optimize import minimize
from scipy.special import expit

from coloc_dist.recipes.dino import background
from coloc_dist.recipes.dino import constants as const
from coloc_dist.recipes.dino.tokens import PatchFeatures

PROBES = 6


class Patches(NamedTuple):
    """Labelled patches, a row each."""

    tokens: NDArray
    positive: NDArray  # its weight as a patch of the object
    negative: NDArray  # and as background
    position: NDArray  # (patches, 2): in its box, from -1 to 1


def label_patches(features: PatchFeatures, boxes: NDArray, weights: NDArray) -> Patches:
    """A box's middle counts most, since its corners are often background."""
    patches = len(features.tokens)
    if not len(boxes):
        return Patches(features.tokens, np.zeros(patches), np.ones(patches), np.zeros((patches, 2)))
    coverage, position = features.coverage(boxes), features.positions(boxes)
    inside = coverage**2 * np.exp(-const.CENTRE_WEIGHT * (position**2).sum(axis=2))
    inside *= weights[:, None] / np.sqrt(inside.sum(axis=1, keepdims=True) + 1)
    negative = np.maximum(1 - 4 * coverage.max(axis=0), 0)
    owner = inside.argmax(axis=0), np.arange(patches)
    return Patches(features.tokens, inside[owner], negative, position[owner])


def pool(parts: Sequence[Patches]) -> Patches:
    """The object's patches weigh 1 in all, and so do the background's.

    Of many patches a sample is kept, in which heavier ones are likelier.
    """
    tokens, positive, negative, position = map(np.concatenate, zip(*parts, strict=True))
    positive, negative = (it / (it.sum() + 1e-9) for it in (positive, negative))
    chance = np.minimum((positive + negative) * const.POOLED_PATCHES, 1)
    kept = np.random.default_rng(0).random(len(chance)) < chance
    chance = chance[kept]
    return Patches(tokens[kept], positive[kept] / chance, negative[kept] / chance, position[kept])


def fit_probes(parts: Sequence[Patches], penalty: float) -> NDArray:
    """`(385, PROBES)`: the weights, and then the biases. `penalty` is the logistic regression's."""
    tokens, positive, negative, position = (
        np.concatenate(column, dtype=np.float32) for column in zip(*parts, strict=True)
    )
    origin, whitening = background.load().mean, background.generic_whitening()
    # One patch at the generic mean stands in for background where the boxes leave none.
    points = np.vstack([(tokens - origin) @ whitening, np.zeros_like(origin)])
    positive = np.append(positive, np.float32(0)) / positive.sum()
    negative = np.append(negative, np.float32(1e-4))
    negative /= negative.sum()
    on = np.flatnonzero(positive)
    targets = np.hstack([position[on], position[on] ** 2 - 1 / 3])
    probes = np.column_stack(
        [
            _lda(points, positive, negative),
            _logistic(points, positive, const.NEGATIVE_WEIGHT * negative, penalty),
            _ridge(points[on], positive[on], targets),
        ]
    )
    weights = whitening @ probes[:-1]
    return np.vstack([weights, probes[-1] - origin @ weights]).astype(np.float32)


def from_direction(direction: NDArray, origin: NDArray) -> NDArray:
    """The probes of a class that has only its LDA: the others respond with 0."""
    probes = np.zeros((len(direction) + 1, PROBES), np.float32)
    probes[:, 0] = np.append(direction, -direction @ origin)
    probes[-1, 1] = -np.finfo(np.float16).max
    return probes


def responses(tokens: NDArray, probes: NDArray) -> NDArray:
    """`(patches, PROBES)`. A position means nothing off the object, so it fades to 0 there."""
    maps = tokens @ probes[:-1] + probes[-1]
    maps[:, 1] = expit(maps[:, 1])
    maps[:, 2:] *= maps[:, 1:2]
    return maps


def _moments(points: NDArray, weights: NDArray) -> tuple[NDArray, NDArray]:
    mean = weights @ points
    spread = (points - mean) * np.sqrt(weights)[:, None]
    return mean, spread.T @ spread


def _lda(points: NDArray, positive: NDArray, negative: NDArray) -> NDArray:
    """Responds with 1 to the object's mean, and with 0 to the background's."""
    mean, scatter = _moments(points, negative)
    gap = positive @ points - mean
    direction = solve(scatter + np.eye(len(gap), dtype="f4"), gap, assume_a="pos")
    direction /= direction @ gap + 1e-9
    return np.append(direction, -direction @ mean)


def _logistic(points: NDArray, positive: NDArray, negative: NDArray, penalty: float) -> NDArray:
    def loss(probe: NDArray) -> tuple[float, NDArray]:
        weights = probe[:-1].astype(np.float32)
        logits = points @ weights + np.float32(probe[-1])
        value = (positive + negative) @ np.logaddexp(0, logits) - positive @ logits
        errors = (positive + negative) * expit(logits) - positive
        gradient = np.append(errors @ points + penalty * weights, errors.sum())
        return value + penalty / 2 * weights @ weights, gradient.astype(float)

    start = np.zeros(points.shape[1] + 1)
    return minimize(loss, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-5}).x


def _ridge(points: NDArray, weights: NDArray, targets: NDArray) -> NDArray:
    mean, scatter = _moments(points, weights)
    scatter += const.POSITION_RIDGE * np.eye(len(mean), dtype="f4")
    slopes = solve(scatter, (points - mean).T @ (weights[:, None] * targets), assume_a="pos")
    return np.vstack([slopes, weights @ targets - mean @ slopes])
