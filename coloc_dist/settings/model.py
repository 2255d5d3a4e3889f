"""The objective and its solver. Each recipe's presets set the weights that suit it."""

from typing import Literal

from pydantic import Field

from coloc_dist.settings.section import Section


class ModelSettings(Section):
    candidates: int = Field(20, ge=1, le=200, description="Most candidate boxes in an image.")
    similarity: float = Field(1.0, ge=0, description="Weight of the similarity term L; 0 is off.")
    discriminability: float = Field(0.6, ge=0, description="μ, the weight of A; 0 is off.")
    temporal: float = Field(1.8, ge=0, description="μ_t, the weight of U; 0 is off.")
    prior_weight: float = Field(0.1, ge=0, description="λ, the weight of the priors; 0 is off.")
    image_weight: float = Field(1.0, ge=0, description="α, the image model's weight under noise.")
    neighbours: int = Field(20, ge=1, le=200, description="Nearest neighbours of a box in L.")
    bandwidth: float = Field(
        1.0, gt=0, description="Width of the similarity kernel, in the class's own distances."
    )
    ridge: float = Field(1.0, gt=0, description="κ, A's ridge, in units of feature variance.")
    dimensions: int = Field(256, ge=1, le=2048, description="Most principal axes of the features.")
    noise: float = Field(
        0.0, ge=0, lt=1, description="Largest share of a class that may lack the object."
    )
    evidence_weight: float = Field(
        1.0, ge=0, description="Under noise, the weight of the recipe's evidence for the object."
    )
    outlier_margin: float = Field(
        3.0, ge=0, description="Standard deviations by which an outsider's cost must stand out."
    )
    outlier_score: float = Field(
        1.0, ge=0, description="An outsider scores at most this times the median."
    )
    video_model: Literal["video", "smoothed", "image"] = Field(
        "video", description="Paths through shots, or the paper's two per-frame baselines."
    )
    edge_threshold: float = Field(
        0.6, ge=0, le=1, description="Temporal similarity under which an edge is pruned."
    )
    doubtful_score: float = Field(
        0.0, ge=0, le=1, description="A class whose median score is lower is pointed out."
    )
    method: Literal["blockwise", "away"] = Field("blockwise", description="The solver's method.")
    tolerance: float = Field(1e-3, gt=0, description="Relative duality gap at which to stop.")
