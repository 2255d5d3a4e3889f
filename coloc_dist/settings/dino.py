"""Settings of the `dino` recipe."""

from typing import Any

from pydantic import Field

from coloc_dist.settings.section import Section


class DinoSettings(Section):
    patches: int = Field(300, ge=16, le=1200, description="dino: patches an image is cut into.")
    zoom_patches: int = Field(
        200, ge=16, le=1200, description="dino: patches of a zoom window on small objects."
    )
    zoom_area: float = Field(
        0.5, ge=0, le=1, description="dino: largest share of an image in one window; 0 is no zoom."
    )
    other_classes: int = Field(
        16, ge=0, le=100, description="dino: most other classes to look for in an image; 0 is off."
    )


PRESETS: dict[str, dict[str, Any]] = {
    "default": {
        "candidates": 15,  # further ones have low priors, and only add noise to the joint choice
        "prior_weight": 0.75,
        "neighbours": 40,
        "discriminability": 6.0,
        "ridge": 2.5,
        "dimensions": 128,
        "temporal": 0.3,
        "edge_threshold": 0.3,  # candidates are few, so pruning harder cuts the right path
        "evidence_weight": 10.0,
        "outlier_score": 0.7,
        "doubtful_score": 0.6,
    },
    "fast": {"patches": 110, "zoom_patches": 64, "zoom_area": 0.2},
    "best": {"patches": 500, "zoom_patches": 350},
}
