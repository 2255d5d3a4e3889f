"""The network through torch. Importing it needs the `gpu` extra."""

from collections.abc import Iterable, Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from coloc_dist.errors import ColocError
from coloc_dist.recipes.dino.backbone.folding import Linear, fold
from coloc_dist.recipes.dino.backbone.patches import (
    HEADS,
    PROBED,
    TRAINED_GRID,
    WIDTH,
    Encoded,
    inputs,
)
from coloc_dist.recipes.dino.backbone.weights import Weights

# Not cuDNN's, which compiles a plan for each number of tokens.
ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class TorchEncoder:
    """One image at a time: in a batch, an image's last bits would depend on the others."""

    def __init__(
        self, weights: Weights, device: str = "cuda", dtype: torch.dtype = torch.float16
    ) -> None:
        if device == "cuda" and not torch.cuda.is_available():
            raise ColocError(
                f"torch {torch.__version__} finds no CUDA GPU. Check the driver with nvidia-smi "
                "and that torch is a CUDA build, or use --device cpu."
            )

        def moved(array: NDArray, dtype: torch.dtype = torch.float32) -> Tensor:
            return torch.tensor(array, dtype=dtype, device=device)

        def joined(*parts: Linear, dtype: torch.dtype = dtype) -> tuple[Tensor, Tensor]:
            matrix, bias = np.hstack([p.matrix for p in parts]), np.hstack([p.bias for p in parts])
            return moved(np.ascontiguousarray(matrix.T), dtype), moved(bias, dtype)

        network = fold(weights.read())
        self.device, self.dtype = device, dtype
        self.embed = joined(network.embed, dtype=torch.float32)
        self.positions = moved(network.positions.reshape(TRAINED_GRID, -1))
        self.special = moved(network.special)
        self.layers = [
            (joined(it.query, it.key, it.value), *map(joined, (it.attn_out, it.fc1, it.fc2)))
            for it in network.layers
        ]
        self.final = joined(network.final)

    def __call__(self, images: Iterable[NDArray]) -> Iterator[Encoded]:
        for pixels in images:
            feed = {k: torch.tensor(it, device=self.device) for k, it in inputs(pixels).items()}
            with torch.inference_mode(), sdpa_kernel(ATTENTION):
                outputs = self._forward(**feed).float().cpu().numpy()
            yield Encoded.of(pixels, *outputs)

    def _forward(self, patches: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
        """The arguments of `Encoded.of`, stacked."""
        positions = columns @ (rows @ self.positions).view(-1, TRAINED_GRID, WIDTH)
        patches = functional.linear(patches.float(), *self.embed) + positions.view(-1, WIDTH)
        tokens = torch.cat([self.special, patches]).to(self.dtype)
        probes: list[Tensor] = []
        for index, (qkv, attn_out, fc1, fc2) in enumerate(self.layers):
            heads = functional.linear(_normalised(tokens), *qkv).view(1, len(tokens), 3, HEADS, -1)
            if index in PROBED:
                probes += heads[0, :, :2].flatten(2).unbind(1)
            mixed = functional.scaled_dot_product_attention(*heads.permute(2, 0, 3, 1, 4))
            tokens += functional.linear(mixed.transpose(1, 2).reshape(-1, WIDTH), *attn_out)
            hidden = functional.gelu(functional.linear(_normalised(tokens), *fc1))
            tokens += functional.linear(hidden, *fc2)
        return torch.stack([functional.linear(_normalised(tokens), *self.final), *probes])


def _normalised(tokens: Tensor) -> Tensor:
    return functional.rms_norm(tokens, (WIDTH,), eps=1e-6)
