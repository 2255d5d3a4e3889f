"""The statistics of patches in generic photos: the negative class of the discriminant."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from coloc_dist.recipes.dino import constants as const
from coloc_dist.recipes.dino.tokens import PatchFeatures

SHIPPED = Path(__file__).with_name("generic.npz")
FILE_KEYS = "mean", "attended", "covariance", "commonest"  # of the fields below, in order


class BackgroundStats(NamedTuple):
    mean: NDArray
    salient_mean: NDArray
    """The mean under the class token's attention."""
    covariance: NDArray
    person_direction: NDArray
    """Responds with about 1 to the photos' commonest object, which is people."""

    def save(self, path: Path) -> None:
        np.savez_compressed(path, allow_pickle=False, **dict(zip(FILE_KEYS, self, strict=True)))


@cache
def load(path: Path = SHIPPED) -> BackgroundStats:
    with np.load(path) as arrays:
        return BackgroundStats(*(arrays[key] for key in FILE_KEYS))


def whitening(covariance: NDArray) -> NDArray:
    """Cholesky whitening: rows times this matrix have the identity as their covariance."""
    return np.linalg.inv(np.linalg.cholesky(covariance)).T


@cache
def generic_whitening() -> NDArray:
    covariance = load().covariance
    return whitening(covariance + const.RIDGE * np.eye(len(covariance), dtype=np.float32))


def estimate(images: Sequence[PatchFeatures]) -> BackgroundStats:
    """Each cluster of patches is weighted by 1 / (photos that hold it).

    Otherwise whitening would mute whatever is common in the photos, above all people.
    """
    tokens = np.concatenate([image.tokens for image in images])
    attention = np.concatenate([image.attention for image in images])
    photos = np.repeat(np.arange(len(images)), [len(image.tokens) for image in images])
    clusters = _spherical_k_means(tokens)
    holders = np.bincount(np.unique([clusters, photos], axis=1)[0])
    weights = (1 / holders[clusters]).astype(np.float32)
    weights /= weights.sum()
    mean = weights @ tokens
    spread = (tokens - mean) * np.sqrt(weights)[:, None]
    covariance = spread.T @ spread
    salient_mean = weights * attention @ tokens / (weights @ attention)
    surplus = attention @ tokens / attention.sum() - salient_mean
    person_direction = _person_direction(tokens - mean, attention, covariance, surplus)
    return BackgroundStats(mean, salient_mean, covariance, person_direction)


def _person_direction(
    centred: NDArray, attention: NDArray, covariance: NDArray, surplus: NDArray
) -> NDArray:
    """Self-trained LDA. It starts from `surplus`, what the weighting took off the salient mean."""
    inverse = np.linalg.inv(covariance + const.PERSON_RIDGE * np.eye(len(surplus), dtype="f4"))
    direction = inverse @ surplus
    for _ in range(const.BACKGROUND_ITERATIONS):
        response = centred @ direction
        level = const.PERSON_FIT_LEVEL * np.quantile(response, const.PERSON_PEAK_QUANTILE)
        weights = (response > level) * attention**const.PERSON_ATTENTION_POWER
        target = weights @ centred / weights.sum()
        direction = inverse @ target / (target @ inverse @ target)
    return direction


def _spherical_k_means(tokens: NDArray) -> NDArray:
    centres = tokens[np.random.default_rng(0).permutation(len(tokens))[: const.CLUSTERS]]
    for _ in range(const.BACKGROUND_ITERATIONS):
        clusters = (tokens @ centres.T).argmax(axis=1)
        centres = np.eye(len(centres), dtype=np.float32)[clusters].T @ tokens
        centres /= np.linalg.norm(centres, axis=1, keepdims=True) + 1e-9
    return clusters
