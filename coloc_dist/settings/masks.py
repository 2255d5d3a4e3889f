"""Settings of the masks, for either recipe."""

from pydantic import Field, field_validator

from coloc_dist.settings.backbone import BackboneSettings
from coloc_dist.settings.section import Section


class MaskSettings(Section):
    masks: bool = Field(
        False, description="Outline each kept box with SAM 2.1, and tighten it where the two agree."
    )
    mask_weights: str | None = Field(
        None, description="A folder with SAM's config.json and model.safetensors; no download then."
    )

    _absolute = field_validator("mask_weights", mode="before")(BackboneSettings._absolute)
