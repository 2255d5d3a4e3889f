"""The network as an ONNX graph."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from coloc_dist.recipes.dino.backbone.patches import DEVIATION, HEADS, LAYERS, MEAN, WIDTH


def build(w: dict[str, NDArray]) -> bytes:
    nodes: list[Any] = []
    constants: list[Any] = []

    def op(kind: str, *inputs: Any, **attributes: Any) -> str:
        names = []
        for x in inputs:
            if not isinstance(x, str):
                constants.append(numpy_helper.from_array(np.asarray(x), f"c{len(constants)}"))
            names.append(x if isinstance(x, str) else constants[-1].name)
        nodes.append(helper.make_node(kind, names, [f"n{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def linear(x: str, name: str, scale: Any = 1) -> str:
        return op("Gemm", x, w[f"{name}.weight"].T * scale, w[f"{name}.bias"] * scale)

    def norm(x: str, name: str) -> str:
        return op("LayerNormalization", x, w[f"{name}.weight"], w[f"{name}.bias"], epsilon=1e-6)

    def heads(x: str, *order: int) -> str:
        return op("Transpose", op("Reshape", x, [-1, HEADS, WIDTH // HEADS]), perm=order)

    kernel = w["embeddings.patch_embeddings.projection.weight"].transpose(2, 3, 1, 0)
    kernel = kernel / DEVIATION[:, None]
    bias = w["embeddings.patch_embeddings.projection.bias"] - (kernel * MEAN[:, None]).sum(
        (0, 1, 2)
    )
    x = op("Gemm", op("Cast", "patches", to=TensorProto.FLOAT), kernel.reshape(-1, WIDTH), bias)
    table = w["embeddings.position_embeddings"][0]
    places = op("Reshape", op("MatMul", "rows", table[1:].reshape(37, -1)), [-1, 37, WIDTH])
    x = op("Add", x, op("Reshape", op("MatMul", "columns", places), [-1, WIDTH]))
    special = np.vstack(
        [w["embeddings.cls_token"][0] + table[0], w["embeddings.register_tokens"][0]]
    )
    x = op("Concat", special, x, axis=0)
    for layer in range(LAYERS):
        at = f"encoder.layer.{layer}"
        h = norm(x, f"{at}.norm1")
        q = heads(linear(h, f"{at}.attention.attention.query", 0.125), 1, 0, 2)
        k = heads(linear(h, f"{at}.attention.attention.key"), 1, 2, 0)
        v = heads(linear(h, f"{at}.attention.attention.value"), 1, 0, 2)
        logits = op("MatMul", q, k)
        h = op("Transpose", op("MatMul", op("Softmax", logits), v), perm=(1, 0, 2))
        h = op("Reshape", h, [-1, WIDTH])
        x = op("Add", x, linear(h, f"{at}.attention.output.dense", w[f"{at}.layer_scale1.lambda1"]))
        h = op("Gelu", linear(norm(x, f"{at}.norm2"), f"{at}.mlp.fc1"))
        x = op("Add", x, linear(h, f"{at}.mlp.fc2", w[f"{at}.layer_scale2.lambda1"]))
    outputs = [norm(x, "layernorm"), op("Gather", logits, 0, axis=1)]
    value = helper.make_tensor_value_info
    graph = helper.make_graph(
        nodes,
        "backbone",
        [value("patches", TensorProto.UINT8, ["n", 588])]
        + [value(name, TensorProto.FLOAT, [name, 37]) for name in ("rows", "columns")],
        [value(name, TensorProto.FLOAT, None) for name in outputs],
        constants,
    )
    opsets = [helper.make_opsetid("", 20)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()
