"""What the coordinator of a class, and its tasks, need to know."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from coloc_dist.model.temporal import TemporalSimilarity, position_and_size
from coloc_dist.recipes import make_recipe
from coloc_dist.recipes.interface import Arrays, Recipe
from coloc_dist.settings import Settings
from coloc_dist.store.files import digest
from coloc_dist.store.run import Run
from coloc_dist.store.shards import Shards

if TYPE_CHECKING:
    from coloc_dist.evaluation.truth import Truth


@dataclass(frozen=True)
class Guidance:
    """What the user knows of a class beyond its label."""

    examples: "Truth | None" = None
    candidates: "Truth | None" = None
    learned: Arrays | None = None
    """What another run learned, to apply instead of learning from these images."""
    temporal_similarity: TemporalSimilarity = position_and_size


@dataclass(frozen=True)
class Job:
    label: str
    run: Run
    settings: Settings
    shards: Shards
    guidance: Guidance = field(default_factory=Guidance)

    @property
    def recipe(self) -> Recipe:
        return make_recipe(self.settings)


def shards_for(run: Run, settings: Settings) -> Shards:
    recipe = make_recipe(settings)
    key = digest([settings.recipe, recipe.side, recipe.extraction_settings])
    return Shards(run.folder / "features" / f"{settings.recipe}-{key[:12]}")
