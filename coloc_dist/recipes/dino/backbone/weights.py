"""Where the checkpoint comes from: the Hugging Face hub, or a folder that the user names."""

import os
from dataclasses import dataclass
from pathlib import Path

from numpy.typing import NDArray

from coloc_dist.downloads import download, file_digest
from coloc_dist.errors import ColocError
from coloc_dist.recipes.dino.backbone.patches import LAYERS, PATCH, SPECIAL, TRAINED_GRID, WIDTH

MODEL = "facebook/dinov2-with-registers-small"
REVISION = "0d9846e56b43a21fa46d7f3f5070f0506a5795a9"
FILE = "model.safetensors"
SHA256 = "78e7f952c5af83cf6da38f08ff52b062bbe00c1adf39c4c7e0361969f27abae7"
REMEDY = (
    f"Save https://huggingface.co/{MODEL}/resolve/{REVISION}/{FILE} in a folder and name that "
    "folder with --weights, or use --recipe sift, which needs no weights."
)


@dataclass(frozen=True)
class Weights:
    """A checkpoint, named by its content."""

    sha256: str
    file: Path | None
    """The user's copy; None for the hub's."""

    @staticmethod
    def at(folder: str | None) -> "Weights":
        if folder is None:
            return Weights(SHA256, None)
        file = Path(folder) if Path(folder).is_file() else Path(folder, FILE)
        return Weights(file_digest(file, REMEDY), file)

    def read(self) -> dict[str, NDArray]:
        """The tensors that the network uses, downloaded if need be."""
        from safetensors import SafetensorError
        from safetensors.numpy import load_file

        file = self.file or _download()
        try:
            tensors = load_file(file)
        except (SafetensorError, TypeError) as error:  # NumPy has no bfloat16
            raise ColocError(f"Cannot read {file} as weights: {error}. {REMEDY}") from None
        for name, shape in shapes().items():
            if name not in tensors or tensors[name].shape != shape:
                raise ColocError(f"{file} is not {MODEL}: it has no {name} of {shape}. {REMEDY}")
        return {name: tensors[name] for name in shapes()}


def shapes() -> dict[str, tuple[int, ...]]:
    """The checkpoint's tensors, less the mask token that only training uses."""
    tensors: dict[str, tuple[int, ...]] = {
        "embeddings.cls_token": (1, 1, WIDTH),
        "embeddings.register_tokens": (1, SPECIAL - 1, WIDTH),
        "embeddings.position_embeddings": (1, 1 + TRAINED_GRID**2, WIDTH),
    }
    modules: dict[str, tuple[int, ...]] = {
        "embeddings.patch_embeddings.projection": (WIDTH, 3, PATCH, PATCH),
        "layernorm": (WIDTH,),
    }
    for at in (f"encoder.layer.{index}" for index in range(LAYERS)):
        for name in ("attention.query", "attention.key", "attention.value", "output.dense"):
            modules[f"{at}.attention.{name}"] = (WIDTH, WIDTH)
        modules |= {f"{at}.mlp.fc1": (4 * WIDTH, WIDTH), f"{at}.mlp.fc2": (WIDTH, 4 * WIDTH)}
        for half in (1, 2):
            modules[f"{at}.norm{half}"] = tensors[f"{at}.layer_scale{half}.lambda1"] = (WIDTH,)
    for name, shape in modules.items():
        tensors |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    return tensors


def hub_home() -> Path:
    """`huggingface_hub.constants.HF_HOME`, without the time it takes to import."""
    default = os.path.join(os.getenv("XDG_CACHE_HOME", "~/.cache"), "huggingface")
    return Path(os.path.expandvars(os.path.expanduser(os.getenv("HF_HOME", default))))


def _download() -> Path:
    return download(MODEL, REVISION, FILE, SHA256, REMEDY)
