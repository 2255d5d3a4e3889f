"""DINOv2-S with registers: pixels in, a token for each patch out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from coloc_dist.recipes.dino.backbone import cpu
from coloc_dist.recipes.dino.backbone.patches import Encoded, fit
from coloc_dist.recipes.dino.backbone.weights import Weights
from coloc_dist.settings.backbone import BackboneSettings

__all__ = ["Backbone", "Encoded"]


@dataclass(frozen=True)
class Backbone:
    """Cheap to make and to send to a worker; each process loads the model once."""

    settings: BackboneSettings

    @property
    def identity(self) -> dict[str, Any]:
        """All that changes what `encode` yields, as JSON values. It needs no download."""
        weights = Weights(self.settings.weights)
        return {"weights": weights.digest, "numerics": cpu.NUMERICS, "device": self.settings.device}

    def prepare(self) -> None:
        """Fetch and convert the weights, or raise `ColocError`."""
        cpu.load(Weights(self.settings.weights))

    def encode(self, images: Iterable[NDArray], patches: int) -> Iterator[Encoded]:
        """Encode each `(height, width, 3)` uint8 RGB image, resized to about `patches` patches."""
        session = cpu.load(Weights(self.settings.weights))
        return (cpu.encode(session, fit(image, patches)) for image in images)
