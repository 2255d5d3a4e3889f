"""The network on one CPU thread, through ONNX Runtime."""

import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from coloc_dist.atomic import staged_file
from coloc_dist.recipes.dino.backbone.patches import Encoded, inputs
from coloc_dist.recipes.dino.backbone.weights import Weights, hub_home

NUMERICS = "int8-2"


class Encoder:
    def __init__(self, weights: Weights) -> None:
        # The graph is already fused, so the optimiser would only slow the start.
        self.session = session(converted(weights), optimise=False)

    def __call__(self, images: Iterable[NDArray]) -> Iterator[Encoded]:
        for pixels in images:
            yield Encoded.of(pixels, *self.session.run(None, inputs(pixels)))


def session(model: bytes, optimise: bool) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # it would keep a plan for every grid shape
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def converted(weights: Weights) -> bytes:
    """The ONNX model. The first process to want it builds it, and the others wait for that."""
    file = hub_home() / "coloc_dist" / f"{weights.sha256[:16]}-{NUMERICS}.bin"
    model = None
    with suppress(OSError):  # where it cannot be kept, each process builds its own
        if model := _read(file):
            return model
        from filelock import FileLock

        file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(file.with_suffix(".lock")):
            if model := _read(file):
                return model
            model = _convert(weights)
            with staged_file(file) as stream:
                stream.write(_checksum(model) + model)
    return model or _convert(weights)


def _convert(weights: Weights) -> bytes:
    from coloc_dist.recipes.dino.backbone.folding import fold
    from coloc_dist.recipes.dino.backbone.graph import build

    return build(fold(weights.read()))


def _read(file: Path) -> bytes | None:
    """None if it is missing or damaged."""
    if not file.is_file():
        return None
    with file.open("rb", buffering=0) as stream:
        checksum, model = stream.read(4), stream.read()
    return model if checksum == _checksum(model) else None


def _checksum(model: bytes) -> bytes:
    return zlib.crc32(model).to_bytes(4)
