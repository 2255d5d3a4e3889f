"""Loading a pinned transformers model, from the hub or from a folder that the user names."""

import gc
import hashlib
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from coloc_dist.downloads import download, file_digest, first_line
from coloc_dist.errors import ColocError

_LOADING = threading.Lock()  # so that a worker's threads share one model
_LOADED: dict[tuple, Any] = {}


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """A published model. Wherever a `folder` is None, the hub's copy is meant."""

    model: str
    revision: str
    files: Mapping[str, str]
    """The SHA-256 of each file that is needed, by its name."""
    architecture: str
    """The name of its class in transformers."""
    needed_by: str
    """The option that asks for the model."""
    folder_option: str
    adapter: Callable[[Any], Any] = field(default=lambda model: model, repr=False)
    """From the torch module, in float32, to what `load` returns."""

    @property
    def remedy(self) -> str:
        return (
            f"Save {', '.join(self.files)} from https://huggingface.co/{self.model}/tree/"
            f"{self.revision} in a folder and name that folder with {self.folder_option}, "
            f"or do without {self.needed_by}."
        )

    def digest(self, folder: str | None) -> str | None:
        """Of a folder's content, for a stage's key. None for any copy of the pinned files."""
        if folder is None:
            return None
        found = {name: file_digest(Path(folder, name), self.remedy) for name in self.files}
        if found == self.files:
            return None
        return hashlib.sha256("".join(found.values()).encode()).hexdigest()

    def locate(self, folder: str | None) -> Path:
        """The folder that holds the files, downloaded if need be."""
        if folder is not None:
            return Path(folder)
        files = [download(self.model, self.revision, *it, self.remedy) for it in self.files.items()]
        return files[0].parent

    def load(self, folder: str | None, device: str) -> Any:
        """The model, ready for inference. A process keeps one at a time, to stay within memory."""
        key = self, folder, self.digest(folder), device
        with _LOADING:
            if key not in _LOADED:
                _LOADED.clear()
                gc.collect()
                _LOADED[key] = self.adapter(_load(self, folder, device))
            return _LOADED[key]


def has_bfloat16(device: str) -> bool:
    """In hardware. It is then two or three times as fast as float32, and otherwise far slower."""
    import torch

    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def _load(checkpoint: Checkpoint, folder: str | None, device: str) -> Any:
    try:
        import torch
        import transformers

        architecture = getattr(transformers, checkpoint.architecture)
    except (ImportError, AttributeError) as error:  # an old transformers lacks the class
        raise ColocError(
            f"{checkpoint.needed_by} needs torch and transformers ({first_line(error)}). "
            "Install coloc_dist[pretrained]."
        ) from None
    if device == "cuda" and not torch.cuda.is_available():
        raise ColocError(
            f"torch {torch.__version__} finds no CUDA GPU. Check the driver with nvidia-smi "
            "and that torch is a CUDA build, or use --device cpu."
        )
    torch.set_num_threads(1)  # there is a worker for each core
    place = checkpoint.locate(folder)
    try:
        with _quiet():
            model, report = architecture.from_pretrained(
                place,
                dtype=torch.float32,
                local_files_only=True,
                use_safetensors=True,
                output_loading_info=True,
            )
        if report["missing_keys"]:  # transformers would fill them with random numbers
            raise ValueError(f"it has no {min(report['missing_keys'])}")
    except Exception as error:  # from JSON, safetensors, torch or transformers
        raise ColocError(
            f"Cannot load {place} as {checkpoint.model}: {first_line(error)}. {checkpoint.remedy}"
        ) from None
    return model.to(device).eval().requires_grad_(False)


@contextmanager
def _quiet() -> Iterator[None]:
    """Without transformers' warnings and progress bars, which a caller may want for itself."""
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
