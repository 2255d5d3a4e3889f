"""Settings of the `dino` recipe's backbone."""

from typing import Literal

from pydantic import Field

from coloc_dist.settings.section import Section


class BackboneSettings(Section):
    weights: str | None = Field(None, description="dino: a folder with the backbone's weights.")
    device: Literal["cpu", "cuda"] = Field("cpu", description="dino: where the backbone runs.")
