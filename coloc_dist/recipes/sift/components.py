"""The connected components of a mask, as boxes."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray


class Components(NamedTuple):
    labels: NDArray  # (height, width): 0 off the mask, and i + 1 on component i
    xyxy: NDArray  # (components, 4), in fractions of the mask's size
    pixels: NDArray  # (components,): how many each has


def components(mask: NDArray) -> Components:
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    corners = stats[1:, :4].reshape(-1, 2, 2).cumsum(axis=1)  # from x, y, width, height
    return Components(labels, (corners / mask.shape[::-1]).reshape(-1, 4), stats[1:, 4])
