"""The parameters of a run, and their presets. This package imports no numerical library."""

import difflib
from typing import Any, Literal, Self

from pydantic import Field, ValidationError

from coloc_dist.errors import ColocError
from coloc_dist.settings import dino, sift
from coloc_dist.settings.backbone import BackboneSettings
from coloc_dist.settings.masks import MaskSettings
from coloc_dist.settings.model import ModelSettings
from coloc_dist.settings.section import Section

PRESETS = {"dino": dino.PRESETS, "sift": sift.PRESETS}
_DINO_SECTIONS: list[type[Section]] = [dino.DinoSettings, BackboneSettings]


class RunSettings(Section):
    recipe: Literal["dino", "sift"] = Field("dino", description="How pixels become candidates.")
    preset: str = Field("default", description="A named set of the recipe's settings.")
    frame_step: int = Field(10, ge=1, description="Sample every Nth frame of a video.")
    frame_folders: bool = Field(
        False, description="Read each folder of images inside a class as one video."
    )


class Settings(
    MaskSettings, sift.SiftSettings, BackboneSettings, dino.DinoSettings, ModelSettings, RunSettings
):
    @classmethod
    def of(cls, **given: Any) -> Self:
        """The recipe's default preset, under the named preset, under the given values.

        >>> Settings.of(recipe="sift", noise=0.2).noise
        0.2
        """
        try:
            named = cls(**given)
        except ValidationError as error:
            raise ColocError(_explain(error)) from None
        presets = PRESETS[named.recipe]
        if named.preset not in presets:
            raise ColocError(
                f"The {named.recipe} recipe has no preset {named.preset!r}. "
                f"Choose one of: {', '.join(presets)}."
            )
        return cls(**presets["default"] | presets[named.preset] | given)

    @property
    def takes_negatives(self) -> bool:
        """Whether the recipe's `fit` has use for images from outside the class."""
        return self.recipe == "dino"

    @property
    def finds_instances(self) -> bool:
        """`sift` does not: its runners-up are mostly clutter."""
        return self.recipe == "dino"

    @property
    def seeks_other_classes(self) -> bool:
        return self.finds_instances and self.other_classes > 0

    def in_effect(self) -> dict[str, Any]:
        """Without the other recipe's settings."""
        sections = [sift.SiftSettings] if self.recipe == "dino" else _DINO_SECTIONS
        return self.model_dump(exclude={name for it in sections for name in it.model_fields})


def _explain(error: ValidationError) -> str:
    problem = error.errors()[0]
    name = str(problem["loc"][0])
    if problem["type"] != "extra_forbidden":
        return f"{name} cannot be {problem['input']!r}: {problem['msg'].lower()}."
    close = difflib.get_close_matches(name, Settings.model_fields, n=1)
    remedy = f"Did you mean {close[0]}?" if close else "`coloc run --help` lists them."
    return f"There is no setting {name!r}. {remedy}"
