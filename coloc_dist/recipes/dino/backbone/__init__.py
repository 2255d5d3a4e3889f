"""DINOv2-S with registers: pixels in, a token for each patch out."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from numpy.typing import NDArray

from coloc_dist.errors import ColocError
from coloc_dist.recipes.dino.backbone import cpu
from coloc_dist.recipes.dino.backbone.patches import Encoded, resize_to_grid
from coloc_dist.recipes.dino.backbone.weights import Weights
from coloc_dist.settings.backbone import BackboneSettings

__all__ = ["Backbone", "Encoded"]

# The libraries read these as they load, and none of them is imported above.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")

Forward = Callable[[Iterable[NDArray]], Iterator[Encoded]]
_LOADING = threading.Lock()  # so that a worker's threads share one model


@dataclass(frozen=True)
class Backbone:
    """Cheap to make and to send to a worker; each process loads the model once."""

    settings: BackboneSettings

    def prepare(self) -> None:
        """Fetch, convert and load the weights, or raise `ColocError`."""
        self._encoder()

    def encode(self, images: Iterable[NDArray], patches: int) -> Iterator[Encoded]:
        """Encode each `(height, width, 3)` uint8 RGB image, in at most `patches` patches."""
        return self._encoder()(resize_to_grid(image, patches) for image in images)

    def _encoder(self) -> Forward:
        with _LOADING:
            return _load(Weights.at(self.settings.weights), self.settings.device)


@lru_cache(maxsize=2)
def _load(weights: Weights, device: str) -> Forward:
    if device == "cpu":
        return cpu.Encoder(weights)
    try:
        from coloc_dist.recipes.dino.backbone.gpu import TorchEncoder
    except ImportError as error:
        raise ColocError(
            f"--device cuda needs torch ({error}). Install coloc_dist[gpu], or use --device cpu."
        ) from None
    return TorchEncoder(weights)
