"""What patches look like in photos of anything: the foil against which a class stands out."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from coloc_dist.recipes.dino.view import View

SHIPPED = Path(__file__).with_name("generic.npz")
KINDS = 64  # clusters of patches; more balance finer kinds, from fewer patches each
ROUNDS = 10
RIDGE = 0.002  # more whitens less: broader objects, and more of their surroundings
COMMON_RIDGE = 0.01  # high, so that the commonest object is covered from head to foot
COMMON_CUT = 0.47  # of the strongest responses, above which a patch belongs to it


@dataclass(frozen=True)
class Generic:
    mean: NDArray
    attended: NDArray
    """The mean under the class token's attention: a typical salient patch."""
    covariance: NDArray
    commonest: NDArray
    """A direction that responds with about 1 to the photos' commonest object: people."""

    @cached_property
    def whitening(self) -> NDArray:
        """The matrix that gives tokens, as rows, about equal variance in every direction."""
        ridged = self.covariance + RIDGE * np.eye(len(self.mean), dtype=np.float32)
        return np.linalg.inv(np.linalg.cholesky(ridged)).T

    def save(self, path: Path) -> None:
        np.savez_compressed(path, allow_pickle=False, **asdict(self))


@cache
def load(path: Path = SHIPPED) -> Generic:
    with np.load(path) as arrays:
        return Generic(**arrays)


def fit(views: Sequence[View]) -> Generic:
    """Each kind of patch is weighted by 1 / (photos that hold it).

    Whitening mutes whatever fills the photos, which would otherwise be people.
    """
    tokens = np.concatenate([view.tokens for view in views])
    attention = np.concatenate([view.attention for view in views])
    photos = np.repeat(np.arange(len(views)), [len(view.tokens) for view in views])
    kinds = _cluster(tokens)
    holders = np.bincount(np.unique([kinds, photos], axis=1)[0])
    weights = (1 / holders[kinds]).astype(np.float32)
    weights /= weights.sum()
    mean = weights @ tokens
    spread = (tokens - mean) * np.sqrt(weights)[:, None]
    covariance = spread.T @ spread
    attended = weights * attention @ tokens / (weights @ attention)
    surplus = attention @ tokens / attention.sum() - attended
    commonest = _commonest(tokens - mean, attention, covariance, surplus)
    return Generic(mean, attended, covariance, commonest)


def _commonest(
    centred: NDArray, attention: NDArray, covariance: NDArray, surplus: NDArray
) -> NDArray:
    """Start from what balancing took from the salient patches, and settle on what responds."""
    whitening = np.linalg.inv(covariance + COMMON_RIDGE * np.eye(len(surplus), dtype=np.float32))
    direction = whitening @ surplus
    for _ in range(ROUNDS):
        response = centred @ direction
        weights = (response > COMMON_CUT * np.quantile(response, 0.99)) * attention**0.25
        target = weights @ centred / weights.sum()
        direction = whitening @ target / (target @ whitening @ target)
    return direction


def _cluster(tokens: NDArray) -> NDArray:
    """Spherical k-means from a seeded start."""
    centres = tokens[np.random.default_rng(0).permutation(len(tokens))[:KINDS]]
    for _ in range(ROUNDS):
        kinds = (tokens @ centres.T).argmax(axis=1)
        centres = np.eye(len(centres), dtype=np.float32)[kinds].T @ tokens
        centres /= np.linalg.norm(centres, axis=1, keepdims=True) + 1e-9
    return kinds
