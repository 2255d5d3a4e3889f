"""The folded network as an ONNX graph: 8-bit linear layers, and the rest in float32.

Any change to what it computes needs a new `cpu.NUMERICS`, which names the converted model's file.
"""

from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from coloc_dist.recipes.dino.backbone.folding import Linear, Network, quantise
from coloc_dist.recipes.dino.backbone.patches import HEADS, PATCH, PROBED, TRAINED_GRID, WIDTH

# A normalised token's channels are near Gaussian with deviation 1. Trades clipping for rounding.
NORMALISED_STEP = 4.2 / 128
NORMALISED_ZERO = np.uint8(128)
GELU_DIP = 0.17  # GELU never falls further below zero
GELU_ZERO = np.uint8(24)  # levels kept for the dip; trades weak tokens' precision for strong ones'
ORT = "com.microsoft"  # the domain of ONNX Runtime's own operators


class Graph:
    """Calling it adds a node and names its output. Inputs are such names, or constants."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return self.constants[-1].name


def build(network: Network) -> bytes:
    """A model from `patches.inputs` to the arguments of `Encoded.of`."""
    op = Graph()
    tokens = _embed(op, network)
    probes = []
    for layer in network.layers:
        normalised = _normalise_to_bytes(op, tokens)
        query, key, value = (
            _in_proj(op, normalised, linear) for linear in (layer.query, layer.key, layer.value)
        )
        probes.append((query, key))
        mixed = op("Attention", query, key, value, q_num_heads=HEADS, kv_num_heads=HEADS)
        weights = quantise(layer.attn_out.matrix)
        update = op("DynamicQuantizeMatMul", mixed, *weights, "", layer.attn_out.bias, domain=ORT)
        tokens = op("Add", tokens, update)
        hidden = _in_proj(op, _normalise_to_bytes(op, tokens), layer.fc1)
        hidden = op("FastGelu", hidden, domain=ORT)
        tokens = op("Add", tokens, _fc2(op, hidden, layer.fc2))
    tokens = op("Squeeze", _normalise(op, tokens), [0])
    outputs = [op("Gemm", tokens, network.final.matrix, network.final.bias)]
    outputs += [op("Squeeze", probe, [0]) for index in PROBED for probe in probes[index]]

    declare = helper.make_tensor_value_info
    graph = helper.make_graph(
        op.nodes,
        "backbone",
        [
            declare("patches", TensorProto.UINT8, [None, PATCH * PATCH * 3]),
            declare("rows", TensorProto.FLOAT, [None, TRAINED_GRID]),
            declare("columns", TensorProto.FLOAT, [None, TRAINED_GRID]),
        ],
        [declare(name, TensorProto.FLOAT, [None, WIDTH]) for name in outputs],
        op.constants,
    )
    opsets = [helper.make_opsetid("", 23), helper.make_opsetid(ORT, 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()


def _embed(op: Graph, network: Network) -> str:
    """`(1, tokens, 384)`. In float32: rounding these weights doubles the network's whole error."""
    pixels = op("Cast", "patches", to=TensorProto.FLOAT)
    patches = op("Gemm", pixels, network.embed.matrix, network.embed.bias)
    positions = op("MatMul", "rows", network.positions.reshape(TRAINED_GRID, -1))
    positions = op("MatMul", "columns", op("Reshape", positions, [-1, TRAINED_GRID, WIDTH]))
    patches = op("Add", patches, op("Reshape", positions, [-1, WIDTH]))
    return op("Unsqueeze", op("Concat", network.special, patches, axis=0), [0])


def _normalise(op: Graph, tokens: str) -> str:
    return op("RMSNormalization", tokens, np.ones(WIDTH), epsilon=1e-6)


def _normalise_to_bytes(op: Graph, tokens: str) -> str:
    return op("QuantizeLinear", _normalise(op, tokens), NORMALISED_STEP, NORMALISED_ZERO)


def _in_proj(op: Graph, normalised: str, linear: Linear) -> str:
    weights, steps = quantise(linear.matrix)
    scaling = NORMALISED_STEP, steps, NORMALISED_ZERO, ""
    return op("MatMulIntegerToFloat", normalised, weights, *scaling, linear.bias, domain=ORT)


def _fc2(op: Graph, hidden: str, linear: Linear) -> str:
    """Each token has a step of its own: a register's peak can be 60 times a patch's."""
    peaks = op("Reshape", op("ReduceMax", hidden, [2]), [-1])
    token_steps = op("Max", op("Div", peaks, 255.0 - GELU_ZERO), GELU_DIP / GELU_ZERO)
    zeros = op("Expand", GELU_ZERO, op("Shape", peaks))
    levels = op("QuantizeLinear", hidden, token_steps, zeros, axis=1)
    weights, steps = quantise(linear.matrix)
    product = op("MatMulIntegerToFloat", levels, weights, 1.0, steps, GELU_ZERO, domain=ORT)
    return op("Add", op("Mul", product, op("Unsqueeze", token_steps, [1])), linear.bias)
