"""Settings of the `sift` recipe."""

from typing import Any, Literal

from pydantic import Field

from coloc_dist.settings.section import Section


class SiftSettings(Section):
    sift_step: int = Field(4, ge=1, le=32, description="sift: pixels between descriptors.")
    sift_side: int = Field(
        512, ge=32, le=1024, description="sift: a longer image is reduced to this many pixels."
    )
    words: int = Field(1000, ge=2, le=1000, description="sift: the size of the codebook.")
    box_prior: Literal["objectness", "saliency"] = Field(
        "objectness", description="sift: what a box's prior comes from."
    )


PRESETS: dict[str, dict[str, Any]] = {
    "default": {
        "discriminability": 3.0,
        "prior_weight": 0.35,
        "ridge": 2.0,
        "edge_threshold": 0.4,  # objectness boxes jitter, and a stricter cut removes the true path
        "evidence_weight": 0.6,
        "outlier_margin": 2.0,
    },
    "fast": {"sift_side": 256, "candidates": 10},
    "best": {"sift_step": 2},
    # The protocol of the ImageNet study in Tang et al.
    "imagenet": {"candidates": 10, "box_prior": "objectness"},
}
