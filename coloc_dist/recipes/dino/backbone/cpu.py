"""The network on one CPU thread, through ONNX Runtime."""

import os
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from coloc_dist.recipes.dino.backbone.patches import PATCH, Encoded
from coloc_dist.recipes.dino.backbone.weights import Weights

NUMERICS = "float32"
TRAINED_GRID = 37


@cache
def load(weights: Weights) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime
    from safetensors.numpy import load_file

    from coloc_dist.recipes.dino.backbone.graph import build

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False
    model = build(load_file(weights.fetch()))
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def encode(session: Any, pixels: NDArray) -> Encoded:
    return Encoded.of(pixels, *session.run(None, inputs(pixels)))


def inputs(pixels: NDArray) -> dict[str, NDArray]:
    rows, columns = pixels.shape[0] // PATCH, pixels.shape[1] // PATCH
    patches = pixels.reshape(rows, PATCH, columns, -1).swapaxes(1, 2).reshape(rows * columns, -1)
    return {"patches": patches, "rows": _resampling(rows), "columns": _resampling(columns)}


def _resampling(size: int) -> NDArray:
    """`(size, 37)`: antialiased bicubic interpolation along one axis of the trained positions."""
    identity = Image.fromarray(np.eye(TRAINED_GRID, dtype=np.float32))
    return np.asarray(identity.resize((TRAINED_GRID, size), Image.Resampling.BICUBIC))
