"""Where the weights come from."""

from dataclasses import dataclass
from pathlib import Path

MODEL = "facebook/dinov2-with-registers-small"
REVISION = "0d9846e56b43a21fa46d7f3f5070f0506a5795a9"
SHA256 = "78e7f952c5af83cf6da38f08ff52b062bbe00c1adf39c4c7e0361969f27abae7"


@dataclass(frozen=True)
class Weights:
    folder: str | None

    @property
    def digest(self) -> str:
        return SHA256

    def fetch(self) -> Path:
        from huggingface_hub import hf_hub_download

        if self.folder:
            return Path(self.folder) / "model.safetensors"
        return Path(hf_hub_download(MODEL, "model.safetensors", revision=REVISION))
