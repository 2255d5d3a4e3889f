"""The network through torch and transformers, in batches. Importing it needs the `gpu` extra."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, product

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import Dinov2WithRegistersConfig, Dinov2WithRegistersModel

from coloc_dist.errors import ColocError
from coloc_dist.recipes.dino.backbone.patches import (
    DEVIATION,
    HEADS,
    LAYERS,
    MEAN,
    PATCH,
    PROBED,
    TRAINED_GRID,
    WIDTH,
    Encoded,
)
from coloc_dist.recipes.dino.backbone.weights import Weights

WINDOW = 64  # images sorted into batches at a time; trades memory for fuller batches


class Encoder:
    def __init__(
        self, weights: Weights, device: str = "cuda", dtype: torch.dtype = torch.float16
    ) -> None:
        if device == "cuda" and not torch.cuda.is_available():
            raise ColocError(
                f"torch {torch.__version__} finds no CUDA GPU. Check the driver with nvidia-smi "
                "and that torch is a CUDA build, or use --device cpu."
            )
        config = Dinov2WithRegistersConfig(
            hidden_size=WIDTH,
            num_attention_heads=HEADS,
            num_hidden_layers=LAYERS,
            patch_size=PATCH,
            image_size=PATCH * TRAINED_GRID,
        )
        tensors = {name: torch.from_numpy(tensor) for name, tensor in weights.read().items()}
        tensors["embeddings.mask_token"] = torch.zeros(1, WIDTH)
        model = Dinov2WithRegistersModel.from_pretrained(
            None, config=config, state_dict=tensors, dtype=dtype
        )
        self.model = torch.nn.Module.to(model, device)
        self.device = device
        self.probes = []
        for index, part in product(PROBED, ("query", "key")):
            name = f"encoder.layer.{index}.attention.attention.{part}"
            linear = [tensors[f"{name}.{kind}"].to(device, dtype) for kind in ("weight", "bias")]
            self.probes.append((index, linear))

    def __call__(self, images: Iterable[NDArray]) -> Iterator[Encoded]:
        for window in _prefetched(iter(images)):
            batches = defaultdict(list)
            for index, pixels in enumerate(window):
                batches[pixels.shape].append(index)
            encoded: dict[int, Encoded] = {}
            for batch in batches.values():
                outputs = self._forward(np.stack([window[index] for index in batch]))
                for index, *arrays in zip(batch, *outputs, strict=True):
                    encoded[index] = Encoded.of(window[index], *arrays)
            yield from (encoded[index] for index in range(len(window)))

    @torch.inference_mode()
    def _forward(self, pixels: NDArray) -> list[NDArray]:
        """The arguments of `Encoded.of`, for a batch of `(images, height, width, 3)`."""
        batch, mean, deviation = (
            torch.from_numpy(array).to(self.device) for array in (pixels, MEAN, DEVIATION)
        )
        batch = ((batch - mean) / deviation).permute(0, 3, 1, 2)
        output = self.model(batch, output_hidden_states=True)
        # Asking the model for its attention maps would rule out the fused attention kernels.
        arrays = [output.last_hidden_state]
        for index, linear in self.probes:
            norm = self.model.get_submodule(f"encoder.layer.{index}.norm1")
            arrays.append(torch.nn.functional.linear(norm(output.hidden_states[index]), *linear))
        return [array.float().cpu().numpy() for array in arrays]


def _prefetched(images: Iterator[NDArray]) -> Iterator[list[NDArray]]:
    """Windows of images, each decoded in a thread while the one before is in use."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(lambda: list(islice(images, WINDOW)))
        while window := coming.result():
            coming = thread.submit(lambda: list(islice(images, WINDOW)))
            yield window
