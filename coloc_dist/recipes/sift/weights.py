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
class SiftWeights:
    codebook: Codebook
    objectness: Objectness
    projection: NDArray
    """`(words, d)`: a histogram times this is its whitened difference from the generic mean."""


@cache
def load_weights() -> SiftWeights:
    with np.load(PATH) as file:
        arrays = {name: file[name].astype(np.float32) for name in file}
    return SiftWeights(
        Codebook(arrays["axes"], arrays["branches"], arrays["leaves"]),
        Objectness([arrays[name] for name in sorted(arrays) if name.startswith("layer")]),
        arrays["topics"],
    )
