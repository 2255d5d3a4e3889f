"""Settings of the `sift` recipe."""

from typing import Any

from pydantic import Field

from coloc_dist.settings.section import Section


class SiftSettings(Section):
    sift_step: int = Field(4, ge=1, le=32, description="sift: pixels between descriptors.")


PRESETS: dict[str, dict[str, Any]] = {"default": {}}
