"""The checkpoint, rewritten as an equivalent network that loses little in 8-bit arithmetic.

DINOv2 has a few channels some 20 times larger than the rest, which would use up the 8 bits. An
orthogonal change of basis spreads them over all channels. It costs nothing at run time, because
it folds into the weights once LayerNorm is split up: its centring goes into the layers that write
to the tokens, its scale and shift into those that read them, and what is left, division by the
root mean square, is the same in any basis. Nothing here is fitted to data.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from coloc_dist.recipes.dino.backbone.patches import DEVIATION, HEADS, LAYERS, MEAN, WIDTH


@dataclass(frozen=True)
class Linear:
    """x @ matrix + bias."""

    matrix: NDArray
    bias: NDArray

    def then(self, matrix: NDArray, bias: NDArray | float = 0) -> "Linear":
        return Linear(self.matrix @ matrix, self.bias @ matrix + bias)


@dataclass(frozen=True)
class Layer:
    query: Linear
    key: Linear
    value: Linear
    attn_out: Linear
    fc1: Linear
    fc2: Linear


@dataclass(frozen=True)
class Network:
    embed: Linear
    """From a patch's uint8 pixels, in the order row, column, channel."""
    positions: NDArray
    """`(37 * 37, 384)`."""
    special: NDArray
    """`(5, 384)`: the class token and the registers."""
    layers: list[Layer]
    final: Linear
    """From normalised tokens back to the checkpoint's basis."""


def fold(tensors: dict[str, NDArray]) -> Network:
    # In double precision, so that the rounded weights do not depend on the machine's BLAS.
    tensors = {name: tensor.astype(np.float64) for name, tensor in tensors.items()}
    basis = hartley(WIDTH)
    centring_basis = basis - basis.mean(axis=0)
    head_basis = np.kron(np.eye(HEADS), hartley(WIDTH // HEADS))

    def norm(name: str) -> Linear:
        return Linear(basis.T * tensors[f"{name}.weight"], tensors[f"{name}.bias"])

    def in_proj(name: str, norm_name: str) -> Linear:
        return norm(norm_name).then(tensors[f"{name}.weight"].T, tensors[f"{name}.bias"])

    def out_proj(name: str, scale_name: str) -> Linear:
        linear = Linear(tensors[f"{name}.weight"].T, tensors[f"{name}.bias"])
        return linear.then(tensors[f"{scale_name}.lambda1"][:, None] * centring_basis)

    def layer(at: str) -> Layer:
        query, key, value = (
            in_proj(f"{at}.attention.attention.{name}", f"{at}.norm1")
            for name in ("query", "key", "value")
        )
        attn_out = out_proj(f"{at}.attention.output.dense", f"{at}.layer_scale1")
        return Layer(
            query,
            key,
            value.then(head_basis),
            Linear(head_basis.T @ attn_out.matrix, attn_out.bias),
            in_proj(f"{at}.mlp.fc1", f"{at}.norm2"),
            out_proj(f"{at}.mlp.fc2", f"{at}.layer_scale2"),
        )

    projection = "embeddings.patch_embeddings.projection"
    kernel = tensors[f"{projection}.weight"].transpose(2, 3, 1, 0) / DEVIATION[:, None]
    bias = tensors[f"{projection}.bias"] - (kernel * MEAN[:, None]).sum(axis=(0, 1, 2))
    positions = tensors["embeddings.position_embeddings"][0]
    class_token = tensors["embeddings.cls_token"][0] + positions[0]
    return Network(
        Linear(kernel.reshape(-1, WIDTH), bias).then(centring_basis),
        positions[1:] @ centring_basis,
        np.vstack([class_token, tensors["embeddings.register_tokens"][0]]) @ centring_basis,
        [layer(f"encoder.layer.{index}") for index in range(LAYERS)],
        norm("layernorm"),
    )


def hartley(size: int) -> NDArray:
    """An orthogonal matrix with no entry above √(2 / size), so it flattens any single channel."""
    angles = 2 * np.pi / size * np.outer(np.arange(size), np.arange(size))
    return (np.cos(angles) + np.sin(angles)) / np.sqrt(size)


def quantise(matrix: NDArray) -> tuple[NDArray, NDArray]:
    """int8 weights, and the step of each column.

    x86 without VNNI adds the products of rows 2i and 2i + 1 in saturating 16 bits. Keeping the sum
    of those two weights within 128 makes that exact, and costs half a bit where 7-bit weights
    would cost a whole one.
    """
    peaks = np.abs(np.vstack([matrix, matrix[0::2] + matrix[1::2]])).max(axis=0)
    steps = np.where(peaks > 0, peaks / 127, 1)
    return np.rint(matrix / steps).astype(np.int8), steps
