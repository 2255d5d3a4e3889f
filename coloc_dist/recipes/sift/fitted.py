"""The package data that `jobs/fit_sift.py` fits on generic photos."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from coloc_dist.recipes.sift.objectness import Objectness
from coloc_dist.recipes.sift.words import Codebook

PATH = Path(__file__).with_name("fitted.npz")


@dataclass(frozen=True)
class Fitted:
    codebook: Codebook
    objectness: Objectness
    topics: NDArray
    """`(words, d)`: a histogram times this is its whitened difference from the generic mean."""


@cache
def fitted() -> Fitted:
    with np.load(PATH) as file:
        arrays = {name: file[name].astype(np.float32) for name in file}
    return Fitted(
        Codebook(arrays["axes"], arrays["branches"], arrays["leaves"]),
        Objectness([arrays[name] for name in sorted(arrays) if name.startswith("layer")]),
        arrays["topics"],
    )


@cache
def vocabulary(size: int) -> tuple[NDArray, NDArray]:
    """A codebook of `size` words: the one that stands for each stored word, and their topics."""
    merged = fitted().codebook.merged(size)
    members = (merged == np.arange(size)[:, None]).astype(np.float32)
    topics = members @ fitted().topics / np.maximum(members.sum(axis=1, keepdims=True), 1)
    return merged.astype(np.uint16), topics
