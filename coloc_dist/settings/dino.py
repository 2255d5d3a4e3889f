"""Settings of the `dino` recipe."""

from typing import Any

from pydantic import Field

from coloc_dist.settings.section import Section


class DinoSettings(Section):
    patches: int = Field(300, ge=16, le=2000, description="dino: patches an image is cut into.")


PRESETS: dict[str, dict[str, Any]] = {"default": {}, "fast": {}, "best": {}}
