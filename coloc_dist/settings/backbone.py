"""Settings of the `dino` recipe's backbone."""

import os
from typing import Literal

from pydantic import Field, field_validator

from coloc_dist.settings.section import Section


class BackboneSettings(Section):
    weights: str | None = Field(
        None, description="dino: a folder with the backbone's model.safetensors; no download then."
    )
    device: Literal["cpu", "cuda"] = Field(
        "cpu", description="Where the backbone and the other models run."
    )
    prompt_weights: str | None = Field(
        None, description="dino: a folder with OWL-ViT's files, for --prompt; no download then."
    )

    @field_validator("weights", "prompt_weights", mode="before")
    @classmethod
    def _absolute(cls, folder: object) -> object:
        """A worker may have another working directory."""
        if isinstance(folder, str | os.PathLike):
            return os.path.abspath(os.path.expanduser(folder))
        return folder
