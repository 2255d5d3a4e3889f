"""The weights that turn a box's cues into log-odds. `jobs.calibrate` fits them."""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

SHIPPED = Path(__file__).with_name("calibration.json")

Cues = dict[str, NDArray]
"""By name, a value for each box."""


@cache
def weights(model: str) -> dict[str, float]:
    """Of `instances` or `recognition`, by cue."""
    return json.loads(SHIPPED.read_text())[model]


def log_odds(cues: Mapping[str, NDArray], fitted: Mapping[str, float]) -> NDArray:
    return np.sum([fitted[name] * values for name, values in cues.items()], axis=0)
