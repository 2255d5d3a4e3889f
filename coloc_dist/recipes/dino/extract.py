"""What is stored of an image, or of a zoom window: the backbone's output and a few colours."""

import cv2
import numpy as np
from numpy.typing import NDArray

from coloc_dist.recipes.dino.backbone import Backbone
from coloc_dist.recipes.dino.backbone.patches import PATCH
from coloc_dist.recipes.interface import Arrays, Stored
from coloc_dist.settings import Settings

LINKS = 32  # kept for each patch; the rest are faint, and would make storage quadratic
CELLS = 4  # colours along a patch's side; more place a box's edges more finely, and take more room
MAX_ASPECT = 4  # up to which a decoded image has a pixel for each of the grid's; more is slower

STORED = {
    "grid": Stored(np.int32, "rows and columns of patches"),
    "tokens": Stored(np.int8, "each patch's token, scaled to fill the type"),
    "attention": Stored(np.float16, "the class token's attention to each patch"),
    "linked": Stored(np.uint16, "the patches that each patch most attends to, within its object"),
    "links": Stored(np.float16, "the strength of those links"),
    "colours": Stored(np.uint8, "a small copy of the image in CIELAB, a row for each cell"),
}


def side(settings: Settings) -> int:
    return round(MAX_ASPECT**0.5 * PATCH) * round(settings.patches**0.5)


def prepare(settings: Settings) -> None:
    Backbone(settings).prepare()


def extract(pixels: NDArray, settings: Settings, patches: int | None = None) -> Arrays:
    [encoded] = Backbone(settings).encode([pixels], patches or settings.patches)
    rows, columns, width = encoded.tokens.shape
    tokens = encoded.tokens.reshape(-1, width)
    # The padding gives a grid of few patches as many links as any other.
    links = np.pad(encoded.links, ((0, 0), (0, max(LINKS - len(tokens), 0))))
    linked = np.argpartition(links, -LINKS, axis=1)[:, -LINKS:]
    small = cv2.resize(pixels, (columns * CELLS, rows * CELLS), interpolation=cv2.INTER_AREA)
    arrays = {
        "grid": np.array([rows, columns]),
        "tokens": np.rint(tokens * (127 / np.abs(tokens).max(axis=1, keepdims=True))),
        "attention": encoded.attention.ravel(),
        "linked": linked,
        "links": np.take_along_axis(links, linked, axis=1),
        "colours": cv2.cvtColor(small, cv2.COLOR_RGB2Lab).reshape(-1, 3),
    }
    return {name: array.astype(STORED[name].dtype) for name, array in arrays.items()}
