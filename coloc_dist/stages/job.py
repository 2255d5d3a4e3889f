"""All that the stages of one class need to know."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from coloc_dist.recipes.interface import Recipe
from coloc_dist.settings import Settings
from coloc_dist.store.examples import Example
from coloc_dist.store.names import file_stem
from coloc_dist.store.prompts import Prompt
from coloc_dist.store.records import ClassRecord
from coloc_dist.store.run import Run
from coloc_dist.store.stage_files import StageFiles

if TYPE_CHECKING:
    from coloc_dist.annotations.truth import Truth
    from coloc_dist.model.temporal import TemporalSimilarity
    from coloc_dist.stages.sample import Sample
    from coloc_dist.store.shards import Shards

UNLABELLED = ""
"""The label under which images without one go through the stages. No class has it."""


@dataclass(frozen=True)
class Job:
    label: str
    run: Run
    settings: Settings
    examples: tuple[Example, ...] = ()
    candidates: "Truth | None" = None
    """The user's own candidate boxes."""
    class_model: Mapping[str, NDArray] | None = None
    """What another run fitted, to apply in place of a model of these images."""
    temporal_similarity: "TemporalSimilarity | None" = None
    sources: tuple[str, ...] = ()
    annotations: tuple[str, ...] = ()
    """Both as in `ClassRecord`."""
    negatives: "Sample | None" = None
    """None unless the recipe takes negatives, and a model is to be fitted."""
    prompt: Prompt | None = None
    keys: Mapping[str, str] = field(default_factory=dict)
    """The key of each stage's output. The index stage fills them in."""

    @property
    def recipe(self) -> Recipe:
        return Recipe(self.settings)

    @property
    def files(self) -> StageFiles:
        return StageFiles(self.run.folder / "stages" / file_stem(self.label), self.keys)

    @property
    def shards(self) -> "Shards":
        """The features, which all classes share."""
        from coloc_dist.store.shards import Shards  # Zarr is slow to import

        name = f"{self.settings.recipe}-{self.keys['features'][:12]}"
        return Shards(self.run.folder / "features" / name)

    def without_boxes(self) -> "Job":
        """For a mapped task, which would otherwise carry the user's boxes of the whole class."""
        return replace(self, examples=(), candidates=None, negatives=None)

    def record(self, state: Any, **fields: Any) -> ClassRecord:
        origins: dict[str, Any] = {"sources": self.sources, "annotations": self.annotations}
        return ClassRecord(label=self.label, state=state, **origins, **fields)
